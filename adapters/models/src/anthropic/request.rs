//! A prompt as the body of `/v1/messages`.

use cos_engine::ports::model::{Image, ToolSchema};
use serde::Serialize;
use serde_json::{Value, json};

use super::layout::{self, Slot};
use crate::server::{
    Question, Request,
    history::{self, Call, EMPTY, Entry, History},
};

const BINDING_BETA: (&str, &str) = ("anthropic-beta", "thinking-binding-controls-2026-08-01");

#[derive(Serialize)]
struct Message {
    role: &'static str,
    content: Vec<Value>,
}

/// Fails if a schema or a provider state is not the JSON that it should be.
///
/// Three prefixes are marked for the cache: the tools and instructions, which outlast a summary; the earlier
/// turns, which the next turn starts with; and the whole, which the next round starts with.
pub(crate) fn request(question: &Question) -> serde_json::Result<Request> {
    let Question { prompt, dialect, .. } = question;
    let mut tools = prompt.tools.iter().map(tool).collect::<Result<Vec<_>, _>>()?;
    let mut system = Vec::from_iter((!prompt.system.trim().is_empty()).then(|| text(&prompt.system)));
    mark(system.last_mut().or(tools.last_mut()));

    let mut body = json!({ "model": question.model, "max_tokens": question.output_tokens(), "stream": true });
    body["messages"] = serde_json::to_value(messages(question)?)?;
    if !system.is_empty() {
        body["system"] = system.into();
    }
    if !tools.is_empty() {
        body["tools"] = tools.into();
        if !prompt.parameters.may_call_tools {
            body["tool_choice"] = json!({ "type": "none" });
        }
    }
    if let Some(temperature) = question.temperature() {
        body["temperature"] = temperature.min(1.0).into();
    }
    if dialect.drops_stale_thinking {
        // These models think in this way unasked.
        body["thinking"] =
            json!({ "type": "adaptive", "block_binding": { "prefix_mismatch_behavior": "drop_block" } });
    }
    let header = dialect.drops_stale_thinking.then_some(BINDING_BETA);
    Ok(Request { path: "messages", header, json: serde_json::to_vec(&body)? })
}

/// The roles alternate, starting with the user's, and so results lead the message after their calls.
fn messages(question: &Question) -> serde_json::Result<Vec<Message>> {
    let History { entries, settled } = History::new(question, !question.prompt.tools.is_empty());
    let mut messages = Vec::<Message>::new();
    if !matches!(entries.first(), Some(Entry::User { .. })) {
        messages.push(Message { role: "user", content: vec![text(EMPTY)] });
    }
    let marked = [settled, entries.len()];
    for (count, entry) in (1..).zip(entries) {
        let mut next = message(entry, !question.dialect.no_thinking)?;
        if marked.contains(&count) {
            mark(next.content.last_mut());
        }
        match messages.last_mut() {
            Some(last) if last.role == next.role => last.content.append(&mut next.content),
            _ => messages.push(next),
        }
    }
    Ok(messages)
}

fn message(entry: Entry, keeps_thinking: bool) -> serde_json::Result<Message> {
    let (role, content) = match entry {
        Entry::User { text: words, images } => {
            ("user", images.into_iter().map(image).chain([text(&words)]).collect())
        }
        Entry::Result { id, text, .. } => {
            let content = history::or_empty(text);
            ("user", vec![json!({ "type": "tool_result", "tool_use_id": id, "content": content })])
        }
        Entry::Assistant { text, calls, state } => {
            let slots: Option<Vec<Slot>> =
                state.filter(|_| keeps_thinking).map(serde_json::from_str).transpose()?;
            let calls = calls.iter().map(call).collect::<Result<_, _>>()?;
            ("assistant", layout::blocks(&slots.unwrap_or_default(), &text, calls))
        }
    };
    Ok(Message { role, content })
}

fn text(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

fn image(image: &Image) -> Value {
    let source = json!({ "type": "base64", "media_type": image.media_type, "data": history::base64(image) });
    json!({ "type": "image", "source": source })
}

fn call(call: &Call) -> serde_json::Result<Value> {
    let input: Value = serde_json::from_str(call.arguments)?;
    Ok(json!({ "type": "tool_use", "id": call.id, "name": call.name, "input": input }))
}

/// One MCP tool whose schema is not a plain object would have every request refused. The engine still checks
/// arguments against the whole schema.
fn tool(tool: &ToolSchema) -> serde_json::Result<Value> {
    let mut schema: serde_json::Map<String, Value> = serde_json::from_str(&tool.parameters)?;
    schema.retain(|keyword, _| !matches!(&**keyword, "oneOf" | "anyOf" | "allOf"));
    schema.insert("type".into(), "object".into());
    Ok(json!({ "name": tool.name, "description": tool.description, "input_schema": schema }))
}

fn mark(block: Option<&mut Value>) {
    if let Some(block) = block {
        block["cache_control"] = json!({ "type": "ephemeral" });
    }
}
