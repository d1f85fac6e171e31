//! `board.propose`

use std::path::Path;

use cos_engine::{
    ids::CallId,
    log::files,
    ports::tool::{Outcome, ToolOutcome},
};
use serde_json::{Map, Value, json};
use tokio::task::spawn_blocking;

pub const PARAMETERS: &str = r#"{"type":"object","properties":{"title":{"type":"string","minLength":1,"maxLength":300},"outcome":{"type":"string"},"acceptance":{},"requirements":{},"evidence":{},"refs":{},"turn_owner":{"type":"string"}},"required":["title","outcome","acceptance"]}"#;

const FIELDS: [&str; 7] =
    ["title", "outcome", "acceptance", "requirements", "evidence", "refs", "turn_owner"];

pub async fn run(proposals: &Path, call: CallId, proposal: Map<String, Value>) -> ToolOutcome {
    // Each JSON value is a YAML value too, in which no text can begin another key.
    let lines = FIELDS.iter().filter_map(|field| Some(format!("{field}: {}\n", yaml(proposal.get(*field)?))));
    let text: String = lines.collect();
    let (folder, name) = (proposals.to_owned(), format!("proposal-{}-{}.yaml", call.turn, call.index));
    let write = move || {
        files::create_folder(&folder)?;
        files::write_atomically(&folder.join(&name), text.as_bytes()).map(|()| folder.join(name))
    };
    let (outcome, text) = match spawn_blocking(write).await {
        Ok(Ok(path)) => {
            let staged =
                json!({ "staged_path": path.to_string_lossy(), "next_mover": "owner", "applied": false });
            (Outcome::Reported, staged.to_string())
        }
        Ok(Err(cause)) => (Outcome::Failed, cause.to_string()),
        Err(crash) => (Outcome::Unknown, crash.to_string()),
    };
    ToolOutcome::trusted(outcome, text)
}

/// JSON leaves a few letters bare that YAML refuses, or takes for the end of a line.
fn yaml(value: &Value) -> String {
    let escaped = |letter: char| match letter {
        '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{fffe}' | '\u{ffff}' => {
            format!("\\u{:04x}", letter as u32)
        }
        _ => letter.into(),
    };
    value.to_string().chars().map(escaped).collect()
}
