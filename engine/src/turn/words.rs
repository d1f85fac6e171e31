//! What a face that has only words says of a turn.

use serde_json::Value;

use super::{Call, Stage, State, Turn};
use crate::{ids::GateId, prompt::QUESTION_TOOL};

impl Turn {
    /// Empty once forgotten.
    pub fn text(&self) -> &str {
        self.accepted.as_ref().and_then(|it| it.request.as_ref()).map_or("", |request| &request.text)
    }

    /// A call's tool or, if there is no such tool, what the model called it.
    pub fn tool_name(&self, index: u16) -> &str {
        let mut made = self.made_calls();
        let known = self.call(index).and_then(Call::action).map(|action| action.tool.as_str());
        known.or_else(|| Some(&made.nth(index.into())?.name)).unwrap_or_default()
    }

    /// The calls that wait for the owner, each with its gate. Its lanes' are among them.
    pub fn gated_calls(&self) -> impl Iterator<Item = (GateId, &Call)> {
        self.all_calls()
            .map(|(_, call, _)| call)
            .filter(|call| call.stage == Stage::Gated)
            .filter_map(|call| Some((call.gate?, call)))
    }

    /// Its reply, what it waits for, or why there is no reply. Nothing while it runs.
    pub fn last_word(&self) -> Option<String> {
        self.last_word_naming(&|_| Vec::new())
    }

    /// `recipients` gives the sentences that say whom a gated call's arguments would reach.
    pub fn last_word_naming(&self, recipients: &dyn Fn(&str) -> Vec<String>) -> Option<String> {
        let error = self.ended.as_ref().and_then(|ended| ended.error.as_ref());
        Some(match self.state() {
            State::Accepted | State::Running => return None,
            State::Completed => self.reply().unwrap_or_default().into(),
            State::Cancelled => "This request was cancelled.".into(),
            State::Failed => {
                error.map_or("This request failed.".into(), |it| format!("This request failed: {it}"))
            }
            State::Waiting if self.awaits_resume() => {
                "This request waits until `cos resume` lets it go on.".into()
            }
            State::Waiting => {
                Vec::from_iter(self.gated_calls().filter_map(|it| request(it, recipients))).join("\n\n")
            }
        })
    }
}

/// It gives all the arguments, since a yes approves all of them.
fn request((gate, call): (GateId, &Call), recipients: &dyn Fn(&str) -> Vec<String>) -> Option<String> {
    let (tool, arguments, code) = (&call.action()?.tool, call.arguments.as_deref()?, gate.code());
    if *tool == QUESTION_TOOL {
        return serde_json::from_str::<Value>(arguments).ok()?["question"].as_str().map(String::from);
    }
    // As a block of code, the model's arguments cannot turn into markup.
    let (state, question) = match call.in_doubt {
        true => ("was cut off, and may or may not have taken effect", "Try it again?"),
        false => ("has not run yet, and needs your approval", "Go ahead?"),
    };
    let whom = String::from_iter(recipients(arguments).iter().map(|sentence| format!("\n    {sentence}")));
    Some(format!("{tool} {state}:\n\n    {arguments}{whom}\n\n{question} Say yes or no (code {code})."))
}
