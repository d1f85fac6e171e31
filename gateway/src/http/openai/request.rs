//! What a client sends. Sampling settings and tools of its own are passed over.

use cos_engine::{limits::ATTACHMENTS_PER_TURN, refusal::Refusal};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::http::{Fault, Reply, glasses::media};

/// Its name and its bytes.
type File = (String, Vec<u8>);

#[derive(Deserialize)]
pub struct Chat {
    messages: Vec<Message>,
    pub model: Option<String>,
    stream: Option<bool>,
    n: Option<u32>,
    #[serde(default)]
    stream_options: Value,
    #[serde(default)]
    response_format: Value,
    #[serde(default)]
    tool_choice: Value,
}

#[derive(Deserialize)]
struct Message {
    role: String,
    /// Text, a list of parts, or null.
    #[serde(default)]
    content: Value,
}

impl Chat {
    /// The last user message, and its files. What cos cannot honour is refused, rather than answered wrongly.
    pub fn request(&self) -> Reply<(String, Vec<File>)> {
        let unmet = [
            (
                "n",
                self.n.is_some_and(|n| n != 1),
                "cos gives one answer, since a turn may act; leave `n` out",
            ),
            (
                "response_format",
                self.response_format["type"].as_str().is_some_and(|format| format != "text"),
                "cos answers in text; leave `response_format` out",
            ),
            (
                "tool_choice",
                self.tool_choice == "required" || self.tool_choice.is_object(),
                "cos calls its own tools, and never a client's; leave `tool_choice` out",
            ),
        ];
        if let Some((param, _, message)) = unmet.into_iter().find(|(_, is_asked, _)| *is_asked) {
            return Err(refuse(param, message));
        }
        let last = self.messages.iter().rfind(|message| message.role == "user");
        let content =
            &last.ok_or_else(|| refuse("messages", "`messages` needs one whose role is \"user\""))?.content;
        let advice = "the last user message must be text, or parts that are text, or images or files as \
                      `data:` addresses; cos fetches none";
        let Value::Array(parts) = content else {
            return Ok((content.as_str().ok_or_else(|| refuse("messages", advice))?.into(), Vec::new()));
        };
        let (texts, others): (Vec<_>, Vec<_>) = parts.iter().partition(|part| part["text"].is_string());
        if others.len() > ATTACHMENTS_PER_TURN {
            return Err(Refusal::TooManyAttachments.into());
        }
        let files =
            others.into_iter().map(file).collect::<Option<_>>().ok_or_else(|| refuse("messages", advice))?;
        Ok((Vec::from_iter(texts.iter().filter_map(|part| part["text"].as_str())).join("\n"), files))
    }

    /// The same for a retry, and different for the same words later in a chat.
    pub fn transcript(&self) -> String {
        self.messages.iter().map(|message| json!([message.role, message.content]).to_string()).collect()
    }

    pub fn is_streamed(&self) -> bool {
        self.stream == Some(true)
    }

    pub fn wants_usage(&self) -> bool {
        self.stream_options["include_usage"] == true
    }
}

fn file(part: &Value) -> Option<File> {
    let address = part["image_url"]["url"].as_str().or(part["file"]["file_data"].as_str());
    let bytes = media::decoded(address.filter(|it| it.starts_with("data:"))?)?;
    Some((part["file"]["filename"].as_str().unwrap_or("image").into(), bytes))
}

fn refuse(param: &str, message: &str) -> Fault {
    Fault::malformed(message).with("param", param)
}
