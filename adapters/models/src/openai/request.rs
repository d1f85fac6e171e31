//! A prompt as the body of a chat request.

use cos_engine::ports::model::{Image, ToolSchema};
use serde::Serialize;
use serde_json::{Value, json, value::RawValue};

use super::reasoning::Reasoning;
use crate::server::{
    Dialect, Question, Request,
    history::{self, Call, Entry, History},
};

/// What Gemini takes for the signature of a call that it did not make.
const FOREIGN_SIGNATURE: &str = "skip_thought_signature_validator";

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    messages: Vec<WireMessage<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Function<Schema<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_choice: Option<&'static str>,
    #[serde(flatten)]
    output_limit: OutputLimit,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_effort: Option<&'static str>,
    stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    stream_options: Option<StreamOptions>,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum OutputLimit {
    MaxTokens(u32),
    MaxCompletionTokens(u32),
}

#[derive(Serialize)]
struct StreamOptions {
    include_usage: bool,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "lowercase")]
enum WireMessage<'a> {
    System {
        content: &'a str,
    },
    User {
        content: &'a str,
    },
    #[serde(rename = "user")]
    UserWithImages {
        content: Vec<Value>,
    },
    Assistant {
        content: Option<&'a str>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<WireCall<'a>>,
        #[serde(flatten)]
        reasoning: Reasoning,
    },
    Tool {
        tool_call_id: &'a str,
        content: &'a str,
    },
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Function<T> {
    function: T,
}

#[derive(Serialize)]
struct Schema<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a RawValue,
}

#[derive(Serialize)]
struct WireCall<'a> {
    id: &'a str,
    #[serde(flatten)]
    function: Function<Invocation<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<Value>,
}

#[derive(Serialize)]
struct Invocation<'a> {
    name: &'a str,
    arguments: &'a str,
}

/// Fails if a schema or a provider state is not the JSON that it should be.
pub(crate) fn request(question: &Question) -> serde_json::Result<Request> {
    let Question { prompt, card, dialect, .. } = *question;
    let system = (!prompt.system.is_empty()).then_some(Ok(WireMessage::System { content: &prompt.system }));
    let history = History::new(question, card.may_call_tools());
    let messages = history.entries.iter().map(|entry| wire_message(entry, dialect));
    let tools = if card.may_call_tools() { &*prompt.tools } else { &[] };
    let output_limit =
        if dialect.max_completion_tokens { OutputLimit::MaxCompletionTokens } else { OutputLimit::MaxTokens };
    let body = Body {
        model: question.model,
        messages: system.into_iter().chain(messages).collect::<Result<_, _>>()?,
        // They are listed even when they may not be called, so that the cached prefix still matches.
        tools: tools.iter().map(wire_tool).collect::<Result<_, _>>()?,
        tool_choice: (!tools.is_empty() && !prompt.parameters.may_call_tools).then_some("none"),
        output_limit: output_limit(question.output_tokens()),
        temperature: question.temperature(),
        reasoning_effort: (dialect.no_reasoning_with_tools && !tools.is_empty()).then_some("none"),
        stream: true,
        stream_options: (!dialect.no_stream_options).then_some(StreamOptions { include_usage: true }),
    };
    Ok(Request { path: "chat/completions", header: None, json: serde_json::to_vec(&body)? })
}

fn wire_tool(tool: &ToolSchema) -> serde_json::Result<Function<Schema<'_>>> {
    let parameters = serde_json::from_str(&tool.parameters)?;
    Ok(Function { function: Schema { name: &tool.name, description: &tool.description, parameters } })
}

fn wire_message<'a>(entry: &'a Entry, dialect: Dialect) -> serde_json::Result<WireMessage<'a>> {
    Ok(match entry {
        Entry::User { text, images } if images.is_empty() => WireMessage::User { content: text },
        Entry::User { text, images } => {
            let text = json!({ "type": "text", "text": text });
            WireMessage::UserWithImages {
                content: images.iter().copied().map(wire_image).chain([text]).collect(),
            }
        }
        Entry::Result { id, text, .. } => WireMessage::Tool { tool_call_id: id, content: text },
        Entry::Assistant { text, calls, state } => {
            let reasoning = state.map(serde_json::from_str).transpose()?;
            assistant_message(text, calls, reasoning.unwrap_or_else(|| foreign_reasoning(calls, dialect)))
        }
    })
}

fn wire_image(image: &Image) -> Value {
    let url = format!("data:{};base64,{}", image.media_type, history::base64(image));
    json!({ "type": "image_url", "image_url": { "url": url } })
}

/// What stands in for the reasoning behind calls, for a server that insists on some.
fn foreign_reasoning(calls: &[Call], dialect: Dialect) -> Reasoning {
    let signature = || Some(json!({ "google": { "thought_signature": FOREIGN_SIGNATURE } }));
    Reasoning {
        reasoning_content: (dialect.reasons_for_calls && !calls.is_empty()).then(String::new),
        call_extras: dialect.signs_calls.then(signature).into_iter().collect(),
        ..Reasoning::default()
    }
}

fn assistant_message<'a>(text: &'a str, calls: &'a [Call], mut reasoning: Reasoning) -> WireMessage<'a> {
    let mut extras = std::mem::take(&mut reasoning.call_extras).into_iter();
    let tool_calls = calls.iter().map(|call| WireCall {
        id: &call.id,
        function: Function { function: Invocation { name: call.name, arguments: call.arguments } },
        extra_content: extras.next().flatten(),
    });
    let content = (!text.is_empty() || calls.is_empty()).then_some(text);
    WireMessage::Assistant { content, tool_calls: tool_calls.collect(), reasoning }
}
