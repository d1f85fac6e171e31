//! A prompt as the body of `/api/chat`.

use serde_json::{Value, json};

use crate::{
    limits,
    server::{
        Question, Request,
        history::{self, Call, Entry, History},
    },
};

/// Fails if a schema or a call's arguments are not the JSON that they should be.
pub(crate) fn request(question: &Question) -> serde_json::Result<Request> {
    let Question { prompt, card, .. } = question;
    let system =
        (!prompt.system.is_empty()).then(|| Ok(json!({ "role": "system", "content": prompt.system })));
    let history = History::new(question, card.may_call_tools()).entries.into_iter().map(message);
    // There is no way to list tools and yet forbid them.
    let tools = prompt.tools.iter().filter(|_| card.may_call_tools() && prompt.parameters.may_call_tools);
    let tools = tools.map(|tool| {
        let parameters: Value = serde_json::from_str(&tool.parameters)?;
        let function =
            json!({ "name": tool.name, "description": tool.description, "parameters": parameters });
        Ok(json!({ "type": "function", "function": function }))
    });
    let mut body = json!({
        "model": question.model,
        "stream": true,
        // Or else it drops old messages, and then the middle of the prompt, without a word.
        "truncate": false,
        "shift": false,
        "options": {
            "num_ctx": card.context_tokens.unwrap_or(limits::OLLAMA_CONTEXT_TOKENS),
            "num_predict": question.output_tokens(),
        },
    });
    body["messages"] = system.into_iter().chain(history).collect::<Result<_, _>>()?;
    body["tools"] = tools.collect::<serde_json::Result<_>>()?;
    if let Some(temperature) = question.temperature() {
        body["options"]["temperature"] = temperature.into();
    }
    Ok(Request { path: "chat", header: None, json: serde_json::to_vec(&body)? })
}

fn message(entry: Entry) -> serde_json::Result<Value> {
    Ok(match entry {
        Entry::User { text, images } if images.is_empty() => json!({ "role": "user", "content": text }),
        Entry::User { text, images } => {
            let images: Vec<_> = images.into_iter().map(history::base64).collect();
            json!({ "role": "user", "content": text, "images": images })
        }
        Entry::Assistant { text, calls, state } => {
            let mut message = json!({ "role": "assistant", "content": text });
            if !calls.is_empty() {
                message["tool_calls"] = calls.iter().map(call).collect::<Result<_, _>>()?;
            }
            if let Some(thinking) = state {
                message["thinking"] = thinking.into();
            }
            message
        }
        Entry::Result { id, name, text } => {
            json!({ "role": "tool", "content": text, "tool_name": name, "tool_call_id": id })
        }
    })
}

fn call(call: &Call) -> serde_json::Result<Value> {
    let arguments: Value = serde_json::from_str(call.arguments)?;
    Ok(json!({ "id": call.id, "function": { "name": call.name, "arguments": arguments } }))
}
