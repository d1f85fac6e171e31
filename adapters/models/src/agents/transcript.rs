//! A prompt as the one message that a new run takes. All but the request is JSON, so that no text in it
//! can pass for another speaker's.

use std::sync::Arc;

use cos_engine::{
    ports::model::{Message, Prompt},
    prompt::is_recall,
};
use serde_json::{Value, json};

const HISTORY: &str = "Earlier messages, as JSON lines:";
const REQUEST: &str = "The owner's message now:";
const PROGRESS: &str = "You have begun on it. Your steps so far, as JSON lines:";
const GO_ON: &str = "Go on from there. Do not make those calls again unless a result tells you to.";
const NO_MORE_CALLS: &str = "Answer now in words, without calling a tool.";

pub fn whole(prompt: &Prompt) -> String {
    told(prompt, |_| true)
}

/// For a session that knows the earlier turns of its conversation.
pub fn news(prompt: &Prompt) -> String {
    told(prompt, is_recall)
}

fn told(prompt: &Prompt, is_told: fn(&[Message]) -> bool) -> String {
    let earlier = prompt.turns.split_last().map_or(&[][..], |(_, earlier)| earlier);
    match lines(earlier.iter().filter(|turn| is_told(turn)).flat_map(|turn| turn.iter())) {
        history if history.is_empty() => current(prompt),
        history => format!("{HISTORY}\n{history}\n{REQUEST}\n{}", current(prompt)),
    }
}

fn current(prompt: &Prompt) -> String {
    let (request, steps) = match prompt.turns.last().map(Arc::as_ref) {
        Some([Message::User { text }, steps @ ..]) => (text.as_str(), lines(steps)),
        other => ("", lines(other.unwrap_or_default())),
    };
    let mut message = request.to_owned();
    if !steps.is_empty() {
        message += &format!("\n\n{PROGRESS}\n{steps}\n{GO_ON}");
    }
    if !prompt.parameters.may_call_tools && !prompt.tools.is_empty() {
        message += &format!("\n\n{NO_MORE_CALLS}");
    }
    message
}

/// The results that the prompt ends in, in order.
pub fn last_results(prompt: &Prompt) -> Vec<&str> {
    let results = prompt.messages().rev().filter(|message| !matches!(message, Message::Image(_)));
    let results = results.map_while(|message| match message {
        Message::Tool { text, .. } => Some(text.as_str()),
        _ => None,
    });
    results.collect::<Vec<_>>().into_iter().rev().collect()
}

fn lines<'a>(messages: impl IntoIterator<Item = &'a Message>) -> String {
    let entries = messages.into_iter().flat_map(|message| match message {
        Message::User { text } => vec![json!({ "owner": text })],
        Message::Assistant { text, calls, .. } => {
            let calls = calls.iter().map(|call| {
                let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
                json!({ "you_called": call.name, "arguments": arguments })
            });
            (!text.is_empty()).then(|| json!({ "you": text })).into_iter().chain(calls).collect()
        }
        Message::Tool { name, text, .. } => vec![json!({ "result_of": name, "text": text })],
        Message::Image(_) => Vec::new(),
    });
    entries.map(|entry| format!("{entry}\n")).collect()
}
