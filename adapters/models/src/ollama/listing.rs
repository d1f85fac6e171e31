//! What Ollama says about its models.

use cos_engine::{
    policy::Price,
    ports::model::{ModelError, ModelFault},
};
use futures::{StreamExt, stream};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{
    limits,
    server::{Api, Card, Deadline, Listing, Request, Server},
};

/// The `owned_by` of its own library's models.
pub(crate) const OWNER: &str = "library";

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
    /// Absent before version 0.6.4.
    capabilities: Option<Vec<String>>,
    remote_host: String,
    /// The Modelfile's, as lines of a name and a value.
    parameters: String,
    model_info: Option<Map<String, Value>>,
}

/// Its local chat models, newest first, but those that can call tools before the rest.
pub(crate) async fn list(server: &Server, deadline: Deadline) -> Result<Listing, ModelError> {
    let tags: Tags = server.fetch(server.get("../api/tags"), deadline).await?;
    let local = tags.models.into_iter().filter(|tag| !is_cloud(&tag.name, &tag.remote_host));
    let answers = stream::iter(local.take(limits::OLLAMA_MODELS)).map(|tag| async move {
        // One damaged or slow model does not cost the others.
        let description = show(server, &tag.name, deadline).await.ok()?;
        let card = description.card(server, &tag.name);
        (description.remote_host.is_empty() && description.chats()).then_some((tag.name, card))
    });
    let answers: Vec<_> = answers.buffered(QUESTIONS_AT_ONCE).collect().await;
    let mut models: Vec<_> = answers.into_iter().flatten().collect();
    models.sort_by_key(|(_, card)| !card.may_call_tools());
    Ok(Listing { models, ..Listing::default() })
}

pub(crate) async fn describe(server: &Server, model: &str, deadline: Deadline) -> Result<Card, ModelError> {
    let description = show(server, model, deadline).await?;
    if !description.chats() {
        let event = format!("cannot chat with {}. Name another model.", server.quote(model));
        return Err(server.error(ModelFault::Rejected, event));
    }
    Ok(description.card(server, model))
}

async fn show(server: &Server, model: &str, deadline: Deadline) -> Result<Description, ModelError> {
    let request =
        Request { path: "../api/show", header: None, json: json!({ "model": model }).to_string().into() };
    server.fetch(server.post(&request), deadline).await
}

/// A cloud model is listed like any other, but its prompts leave the machine.
fn is_cloud(model: &str, remote_host: &str) -> bool {
    !remote_host.is_empty() || model.ends_with(":cloud") || model.ends_with("-cloud")
}

impl Description {
    fn can(&self, capability: &str) -> Option<bool> {
        Some(self.capabilities.as_ref()?.iter().any(|listed| listed == capability))
    }

    fn chats(&self) -> bool {
        self.can("completion") != Some(false) && self.can("embedding") != Some(true)
    }

    fn card(&self, server: &Server, model: &str) -> Card {
        let is_hosted = is_cloud(model, &self.remote_host) || server.host() == "ollama.com";
        let usual_tokens = match server.api() {
            Api::Ollama => limits::OLLAMA_CONTEXT_TOKENS,
            _ => limits::OLLAMA_V1_CONTEXT_TOKENS,
        };
        let configured =
            self.parameters.lines().find_map(|line| line.strip_prefix("num_ctx")?.trim().parse().ok());
        let trained = self.trained_context_tokens();
        Card {
            context_tokens: Some(configured.unwrap_or(usual_tokens).min(trained.unwrap_or(u32::MAX))),
            calls_tools: self.can("tools"),
            sees_images: self.can("vision"),
            price: (!is_hosted).then_some(Price::FREE),
            ..Card::default()
        }
    }

    fn trained_context_tokens(&self) -> Option<u32> {
        let info = self.model_info.as_ref()?;
        let architecture = info.get("general.architecture")?.as_str()?;
        info.get(&format!("{architecture}.context_length"))?.as_u64()?.try_into().ok()
    }
}
