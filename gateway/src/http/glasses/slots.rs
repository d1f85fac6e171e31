//! The app's model slots, and the models behind them.

use cos_actors::Status;
use cos_engine::{ids::ModelName, turn::Turn};
use serde_json::{Value, json};

const DEFAULT: &str = "sonnet";
/// One that is no alias leaves the model to the routing.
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
    let option = |slot: &str, model: &ModelName| {
        json!({
            "preference": slot, "id": model, "displayName": model, "hidden": false, "isDefault": slot == DEFAULT,
            "description": if slot == DEFAULT { "Answers for every other slot" } else { "" },
            "supportedReasoningEfforts": [], "defaultReasoningEffort": null, "serviceTiers": [],
        })
    };
    let aliased = |slot| status.model.aliases.iter().find(|(alias, _)| alias == slot).map(|(_, model)| model);
    let model = |slot| aliased(slot).or(status.model.name.as_ref().filter(|_| slot == DEFAULT));
    SLOTS.into_iter().filter_map(|slot| Some(option(slot, model(slot)?))).collect()
}
