//! A prompt as the body of a chat request.

use cos_engine::{
    ids::ModelName,
    ports::model::{Message, Prompt, ProviderState, ToolCall, ToolSchema},
};
use serde::Serialize;
use serde_json::{Value, value::RawValue};

use super::{OpenAi, dialect::Dialect, reasoning::Reasoning};

#[derive(Serialize)]
pub(super) struct Body<'a> {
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

impl<'a> Body<'a> {
    /// Fails if a schema or a provider state is not the JSON that it should be.
    pub fn new(model: &'a OpenAi, dialect: Dialect, prompt: &'a Prompt) -> serde_json::Result<Self> {
        let parameters = prompt.parameters;
        let system =
            (!prompt.system.is_empty()).then_some(Ok(WireMessage::System { content: &prompt.system }));
        let history = prompt.messages().map(|message| wire_message(message, &model.name));
        let tools = if model.calls_tools { &*prompt.tools } else { &[] };
        let output_limit = if dialect.max_completion_tokens {
            OutputLimit::MaxCompletionTokens
        } else {
            OutputLimit::MaxTokens
        };
        Ok(Self {
            model: &model.model,
            messages: system.into_iter().chain(history).collect::<Result<_, _>>()?,
            // They are listed even when they may not be called, so that the cached prefix still matches.
            tools: tools.iter().map(wire_tool).collect::<Result<_, _>>()?,
            tool_choice: (!tools.is_empty() && !parameters.may_call_tools).then_some("none"),
            output_limit: output_limit(parameters.max_output_tokens),
            temperature: parameters
                .temperature
                .filter(|_| dialect.temperature)
                .map(|hundredths| f64::from(hundredths) / 100.0),
            stream: true,
            stream_options: dialect.stream_options.then_some(StreamOptions { include_usage: true }),
        })
    }
}

fn wire_tool(tool: &ToolSchema) -> serde_json::Result<Function<Schema<'_>>> {
    let parameters = serde_json::from_str(&tool.parameters)?;
    Ok(Function { function: Schema { name: &tool.name, description: &tool.description, parameters } })
}

fn wire_message<'a>(message: &'a Message, model: &ModelName) -> serde_json::Result<WireMessage<'a>> {
    match message {
        Message::User { text } => Ok(WireMessage::User { content: text }),
        Message::Image(_) => Ok(WireMessage::User { content: "[An image.]" }),
        Message::Tool { call_id, text, .. } => Ok(WireMessage::Tool { tool_call_id: call_id, content: text }),
        Message::Assistant { text, calls, state } => {
            assistant_message(text, calls, state.as_ref().filter(|state| state.model == *model))
        }
    }
}

fn assistant_message<'a>(
    text: &'a str,
    calls: &'a [ToolCall],
    state: Option<&ProviderState>,
) -> serde_json::Result<WireMessage<'a>> {
    let mut reasoning: Reasoning =
        state.map(|state| serde_json::from_str(&state.opaque)).transpose()?.unwrap_or_default();
    let mut extras = std::mem::take(&mut reasoning.call_extras).into_iter();
    let tool_calls = calls.iter().map(|call| WireCall {
        id: &call.id,
        function: Function { function: Invocation { name: &call.name, arguments: &call.arguments } },
        extra_content: extras.next().flatten(),
    });
    let content = (!text.is_empty() || calls.is_empty()).then_some(text);
    Ok(WireMessage::Assistant { content, tool_calls: tool_calls.collect(), reasoning })
}
