//! What the tests of the built-in tools share.

use std::{path::Path, sync::LazyLock};

use cos_engine::{
    ids::{CallId, ToolName, TurnId},
    ports::tool::{Outcome, ToolOutcome},
    redact::Redactor,
};
use serde_json::Value;

use crate::{Builtin, BuiltinConfig, builtin::Call};

/// A configured secret. Its spaces tempt a page or a snippet to end inside it.
pub const SECRET: &str = "plover xyzzy frotz";

pub fn redactor() -> Redactor {
    static SHARED: LazyLock<Redactor> = LazyLock::new(|| Redactor::new([SECRET.into()]).unwrap());
    SHARED.clone()
}

pub fn notes_in(folder: &Path) -> Builtin {
    Builtin::new(BuiltinConfig { notes: folder.into(), ..Default::default() }, &redactor())
}

pub fn call_of(arguments: &Value, tainted: bool) -> Call {
    Call { id: CallId { turn: TurnId([1; 16]), index: 0 }, arguments: arguments.to_string().into(), tainted }
}

pub async fn call(tools: &Builtin, tool: &str, arguments: &Value, tainted: bool) -> ToolOutcome {
    let (source, name) = tool.split_once('.').unwrap();
    tools.call(&ToolName::new(source, name), call_of(arguments, tainted)).await.unwrap()
}

#[track_caller]
pub fn assert_failed(result: &ToolOutcome, cause: &str) {
    assert!(
        result.outcome == Outcome::Failed && result.text.contains(cause),
        "expected `{cause}`: {result:?}"
    );
}
