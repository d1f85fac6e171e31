//! The app's model slots, and the models behind them.

use cos_actors::Status;
use cos_engine::turn::Turn;
use serde_json::{Value, json};

const DEFAULT: &str = "sonnet";
/// Each is answered by `models.quick`.
const SLOTS: [&str; 9] = [
    "opus",
    "fable",
    DEFAULT,
    "haiku",
    "codex-frontier",
    "codex-balanced",
    "cursor-grok",
    "cursor-composer",
    "ollama",
];

/// The one that a turn asked for. Any that is unknown counts as the default.
pub fn of(turn: &Turn) -> &'static str {
    let asked = turn.preferences.as_ref().and_then(|preferences| preferences.model.as_deref());
    SLOTS.into_iter().find(|slot| Some(*slot) == asked).unwrap_or(DEFAULT)
}

/// Who really answered, once a model has been asked.
pub fn answerer(turn: &Turn) -> Value {
    let model = turn.model().map(|model| model.as_str());
    json!({ "provider": model.and_then(|model| model.split('/').next()), "resolvedModel": model })
}

/// The models to choose from.
pub fn options(status: &Status) -> Vec<Value> {
    let option = |model| {
        json!({
            "preference": DEFAULT, "id": model, "displayName": model, "description": "Answers for every slot",
            "hidden": false, "isDefault": true,
            "supportedReasoningEfforts": [], "defaultReasoningEffort": null, "serviceTiers": [],
        })
    };
    status.model.name.iter().map(option).collect()
}
