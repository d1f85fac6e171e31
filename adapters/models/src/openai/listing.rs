//! Which models an OpenAI-compatible server has, and the little that it says about them.

use cos_engine::{policy::Price, ports::model::ModelError};
use serde::Deserialize;
use serde_json::Value;

use super::llama_server;
use crate::{
    limits, ollama, prices,
    server::{Card, Deadline, Listing, Server},
};

/// Words in the names of models that cannot chat. Most servers give no other sign.
#[rustfmt::skip]
const NOT_FOR_CHAT: &[&str] = &[
    "rerank", "reranker", "bge", "gte", "e5", "minilm", "whisper", "tts", "transcribe", "audio", "realtime",
    "dall", "image", "sora", "moderation", "guard", "babbage", "davinci",
];

/// The `owned_by` of servers that run their models themselves: llama.cpp, vLLM and LM Studio. Any other on this
/// machine may be a proxy to a paid service.
const SELF_HOSTED: [&str; 3] = [llama_server::OWNER, "vllm", "organization_owner"];

/// The answer to `GET /v1/models`. Together's is the bare list.
#[derive(Deserialize)]
#[serde(untagged)]
enum Answer {
    Bare(Vec<Listed>),
    /// Null from an Ollama that has no models.
    Wrapped {
        data: Option<Vec<Listed>>,
    },
}

#[derive(Deserialize)]
struct Listed {
    id: String,
    /// Each server has fields of its own, of types of its own.
    #[serde(flatten)]
    more: Value,
}

/// What holds where the server says nothing.
pub(crate) fn assumed(server: &Server, model: &str) -> Card {
    if prices::rank(server.host(), model).is_some() {
        let context_tokens = Some(limits::OPENAI_CONTEXT_TOKENS);
        return Card { context_tokens, sees_images: Some(true), ..Card::default() };
    }
    let is_ollama = server.port() == Some(ollama::PORT);
    Card { context_tokens: is_ollama.then_some(limits::OLLAMA_V1_CONTEXT_TOKENS), ..Card::default() }
}

pub(crate) async fn list(server: &Server, deadline: Deadline) -> Result<Listing, ModelError> {
    let listed = fetch(server, deadline).await?;
    let is_owned_by = |owner| listed.iter().any(|model| model.more["owned_by"] == owner);
    if is_owned_by(ollama::OWNER) || server.port() == Some(ollama::PORT) {
        return ollama::list(server, deadline).await;
    }
    let mut listing = listing(server, &listed);
    if is_owned_by(llama_server::OWNER) {
        // A proxy in front of it may pass on only `/v1`.
        listing.common = llama_server::card(server, deadline).await.unwrap_or_default();
    }
    if server.is_on_this_machine() && SELF_HOSTED.into_iter().any(is_owned_by) {
        listing.common.price = Some(Price::FREE);
    }
    Ok(listing)
}

/// Nothing if the server is anything else.
pub(crate) async fn list_llama_server(server: &Server, deadline: Deadline) -> Option<Listing> {
    let listed = fetch(server, deadline).await.ok()?;
    let card = llama_server::card(server, deadline).await?;
    Some(Listing { common: Card { price: Some(Price::FREE), ..card }, ..listing(server, &listed) })
}

async fn fetch(server: &Server, deadline: Deadline) -> Result<Vec<Listed>, ModelError> {
    Ok(match server.fetch(server.get("models"), deadline).await? {
        Answer::Bare(listed) => listed,
        Answer::Wrapped { data } => data.unwrap_or_default(),
    })
}

fn listing(server: &Server, listed: &[Listed]) -> Listing {
    let chatting = listed.iter().filter(|model| is_chat_name(&model.id));
    let mut models: Vec<_> = chatting.map(|model| (model.id.clone(), model.card())).collect();
    models.sort_by_cached_key(|(name, card)| {
        (!card.may_call_tools(), prices::rank(server.host(), name).unwrap_or(usize::MAX))
    });
    Listing { models, ..Listing::default() }
}

impl Listed {
    /// As vLLM, OpenRouter, Groq and Mistral put it.
    fn card(&self) -> Card {
        let field = |path: &str| self.more.pointer(path);
        let tokens = |path: &str| field(path)?.as_u64()?.try_into().ok();
        let holds = |path, word: &str| Some(field(path)?.as_array()?.iter().any(|it| it == word));
        let flag = |path| field(path)?.as_bool();
        let windows = ["/max_model_len", "/context_length", "/context_window", "/max_context_length"];
        Card {
            context_tokens: windows.into_iter().find_map(tokens),
            output_tokens: tokens("/top_provider/max_completion_tokens").or(tokens("/max_completion_tokens")),
            calls_tools: holds("/supported_parameters", "tools").or(flag("/capabilities/function_calling")),
            sees_images: holds("/architecture/input_modalities", "image").or(flag("/capabilities/vision")),
            price: self.price(),
        }
    }

    /// OpenRouter's, in dollars a token. It is negative where it depends on the request.
    fn price(&self) -> Option<Price> {
        let micros = |name: &str| {
            let dollars: f64 = self.more["pricing"][name].as_str()?.parse().ok()?;
            (dollars >= 0.0).then(|| (dollars * 1e12).round() as u64)
        };
        let input = micros("prompt")?;
        Some(Price {
            input,
            cached: micros("input_cache_read").unwrap_or(input),
            cache_write: micros("input_cache_write").unwrap_or(input),
            output: micros("completion")?,
            surcharge: None,
        })
    }
}

fn is_chat_name(model: &str) -> bool {
    let model = model.to_lowercase();
    let mut words = model.split(|letter: char| !letter.is_alphanumeric());
    !model.contains("embed") && !words.any(|word| NOT_FOR_CHAT.contains(&word))
}
