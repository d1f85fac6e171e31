mod files;
mod filing;
mod marks;
mod notes;

use std::{fs, path::PathBuf};

use cos_engine::ports::tool::{Outcome, ToolOutcome};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    Builtin, BuiltinConfig, FilesConfig, Grant,
    testing::{self, assert_failed, redactor},
};

/// A folder with files in it, and one set of tools on it.
struct Home {
    dir: TempDir,
    tools: Builtin,
    source: &'static str,
}

impl Home {
    /// The folder is the notes.
    fn with(files: &[(&str, &str)]) -> Self {
        Self::granting(&[], files)
    }

    /// A grant is a name, a path in the folder, and its switches. `cos` and `keys/api.txt` are secret.
    fn granting(grants: &[(&str, &str, &str)], files: &[(&str, &str)]) -> Self {
        let dir = TempDir::new().unwrap();
        let root = dir.path().join("folder");
        fs::create_dir(&root).unwrap();
        for (path, text) in files {
            fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
            fs::write(root.join(path), text).unwrap();
        }
        let grant = |&(name, path, switches): &(&str, &str, &str)| Grant {
            name: name.into(),
            root: root.join(path),
            writable: switches.contains("writable"),
            trusted: switches.contains("trusted"),
        };
        let secrets = vec![root.join("cos"), root.join("keys/api.txt")];
        let files = FilesConfig { grants: grants.iter().map(grant).collect(), secrets };
        let tools = Builtin::new(BuiltinConfig { notes: root, files, ..Default::default() }, &redactor());
        Self { dir, tools, source: if grants.is_empty() { "notes" } else { "files" } }
    }

    fn path(&self, file: &str) -> PathBuf {
        self.dir.path().join("folder").join(file)
    }

    fn stored(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).unwrap()
    }

    fn file_count(&self) -> usize {
        fs::read_dir(self.path("")).unwrap().count()
    }

    async fn call(&self, tool: &str, arguments: &Value, in_tainted_turn: bool) -> ToolOutcome {
        testing::call(&self.tools, &format!("{}.{tool}", self.source), arguments, in_tainted_turn).await
    }

    /// And its result is not tainted.
    async fn works(&self, tool: &str, arguments: Value) -> String {
        let ToolOutcome { outcome, text, tainted } = self.call(tool, &arguments, false).await;
        let reads = ["list", "read", "search"].contains(&tool);
        let expected = if reads { Outcome::Reported } else { Outcome::Confirmed };
        assert_eq!((outcome, tainted), (expected, false), "{tool} {arguments}: {text}");
        text
    }

    async fn gives_outside_text(&self, tool: &str, arguments: Value) -> String {
        let ToolOutcome { outcome, text, tainted } = self.call(tool, &arguments, false).await;
        assert_eq!((outcome, tainted), (Outcome::Reported, true), "{tool} {arguments}: {text}");
        text
    }

    async fn writes_when_tainted(&self, tool: &str, arguments: Value) {
        assert_eq!(self.call(tool, &arguments, true).await.outcome, Outcome::Confirmed);
    }

    async fn fails(&self, tool: &str, arguments: Value, cause: &str) {
        assert_failed(&self.call(tool, &arguments, false).await, cause);
    }

    async fn refuses_every_write(&self, path: &str, cause: &str) {
        for tool in ["create", "edit"].into_iter().chain((self.source == "notes").then_some("append")) {
            self.fails(tool, json!({"path": path, "text": "x", "old": "a", "new": "x"}), cause).await;
        }
    }
}
