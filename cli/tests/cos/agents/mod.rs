//! The agent CLIs, as stand-ins. None is ever found on the `PATH`.

mod codex;
mod ordinary;
mod workspaces;

use std::{fs, path::PathBuf};

use cos_fixtures::agents::{AgentStandIn, steps};
use serde_json::{Value, json};

use crate::harness::*;

/// A home whose only model is an agent CLI. The two that can have it get the workspace `shop`.
struct Desk {
    home: Home,
    agent: AgentStandIn,
    shop: PathBuf,
}

impl Desk {
    fn new(cli: &'static str) -> Self {
        Self::with(cli, "")
    }

    /// `more` goes on from the workspace's table.
    fn with(cli: &'static str, more: &str) -> Self {
        let mut home = home();
        // A kill leaves an agent's folder behind.
        home.set_variable("TMPDIR", home.scratch().to_owned());
        let (agent, shop) = (AgentStandIn::new(cli, home.scratch()), home.scratch().join("shop"));
        fs::create_dir(&shop).unwrap();
        fs::write(shop.join("price.txt"), "12 euros").unwrap();
        let workspace = if cli == "cursor" { "" } else { "[workspaces.shop]\npath = \"~/shop\"\n" };
        home.configure(|usual| {
            let usual =
                usual.replace("quick = \"test/stand-in\"", &format!("quick = \"{cli}/best\"\nfallback = []"));
            format!("{usual}{}{workspace}{more}", agent.provider())
        });
        Self { home, agent, shop }
    }

    /// The turn, however it ends.
    #[track_caller]
    fn ask(&self, options: &[&str], script: Value) -> Value {
        self.home.run(&[&["--json", "ask"], options, &[&steps(script)]].concat()).object()
    }

    fn allow_fallback(&self) {
        let config = fs::read_to_string(self.home.path("config.toml")).unwrap();
        self.home.configure(|_| config.replace("fallback = []", "fallback = [\"test/stand-in\"]"));
    }

    fn file(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.shop.join(name)).ok()
    }
}

const ASK: &[&str] = &["--workspace", "shop"];
const EDIT: &[&str] = &["--workspace", "shop", "--mode", "edit"];

fn sms() -> Value {
    json!(["call", "phone_send_sms", { "to": "+15550100", "text": "Late" }])
}

/// Its `reply` or its `error` has these words.
#[track_caller]
fn assert_says(turn: &Value, field: &str, words: &str) {
    assert!(turn[field].as_str().is_some_and(|text| text.contains(words)), "no {words:?} in {turn:#}");
}
