//! What Ollama says about its models.

use futures::{StreamExt, stream};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::fetch;
use crate::{
    limits,
    openai::{Deadline, Offer, Server},
};

/// The `owned_by` of its own library's models.
pub(super) const OWNER: &str = "library";

/// Ollama reads a model's file to describe it, so asking about all at once would delay every answer.
const QUESTIONS_AT_ONCE: usize = 4;

#[derive(Deserialize)]
struct Tags {
    /// Newest first.
    models: Vec<Tag>,
}

#[derive(Deserialize)]
struct Tag {
    name: String,
    #[serde(default)]
    remote_host: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Description {
    capabilities: Vec<String>,
    remote_host: String,
    /// The Modelfile's, as lines of a name and a value.
    parameters: String,
    model_info: Option<Map<String, Value>>,
}

/// The newest local model that can call tools, or else the newest that can chat.
pub(super) async fn offer(server: &Server, deadline: Deadline) -> Option<Offer> {
    let tags: Tags = fetch(server, "../api/tags", deadline).await.ok()?;
    let local = tags.models.into_iter().filter(Tag::is_local).take(limits::OLLAMA_MODELS);
    let mut offers =
        stream::iter(local).map(|tag| describe(server, tag.name, deadline)).buffered(QUESTIONS_AT_ONCE);
    let mut chat_only = None;
    while let Some(offer) = offers.next().await {
        match offer {
            Some(offer) if offer.calls_tools => return Some(offer),
            offer => chat_only = chat_only.or(offer),
        }
    }
    chat_only
}

async fn describe(server: &Server, model: String, deadline: Deadline) -> Option<Offer> {
    let question = json!({ "model": model });
    let answer =
        async { server.read(server.post("../api/show", &question).await?, limits::LISTING_BYTES).await };
    let description: Description = deadline.wait(server, answer).await.flatten().ok()?;
    (description.remote_host.is_empty() && description.can("completion") && !description.can("embedding"))
        .then(|| Offer {
            model,
            context_tokens: Some(description.context_tokens()),
            calls_tools: description.can("tools"),
        })
}

impl Tag {
    /// A cloud model is listed like any other, but its prompts leave the machine.
    fn is_local(&self) -> bool {
        self.remote_host.is_empty() && !self.name.ends_with(":cloud") && !self.name.ends_with("-cloud")
    }
}

impl Description {
    fn can(&self, capability: &str) -> bool {
        self.capabilities.iter().any(|listed| listed == capability)
    }

    /// What the `/v1` route will use: the Modelfile's size or the default, up to what the model was trained for.
    fn context_tokens(&self) -> u32 {
        let configured =
            self.parameters.lines().find_map(|line| line.strip_prefix("num_ctx")?.trim().parse().ok());
        configured
            .unwrap_or(limits::OLLAMA_CONTEXT_TOKENS)
            .min(self.trained_context_tokens().unwrap_or(u32::MAX))
    }

    fn trained_context_tokens(&self) -> Option<u32> {
        let info = self.model_info.as_ref()?;
        let architecture = info.get("general.architecture")?.as_str()?;
        info.get(&format!("{architecture}.context_length"))?.as_u64()?.try_into().ok()
    }
}
