//! Which models an account has, and what their names tell.

use cos_engine::ports::model::ModelError;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    limits::ANTHROPIC_CONTEXT_TOKENS,
    server::{Card, Deadline, Listing, Server},
};

#[derive(Deserialize)]
struct Page {
    /// Newest first.
    data: Vec<Listed>,
}

#[derive(Deserialize)]
struct Listed {
    id: String,
    max_input_tokens: Option<u32>,
    max_tokens: Option<u32>,
    #[serde(default)]
    capabilities: Value,
}

/// The newest Sonnet comes first, since the newest of all may cost five times as much.
pub(crate) async fn list(server: &Server, deadline: Deadline) -> Result<Listing, ModelError> {
    let page: Page = server.fetch(server.get("models?limit=1000"), deadline).await?;
    let described = page.data.into_iter().map(|model| {
        let card = Card {
            context_tokens: model.max_input_tokens.map(|tokens| tokens.min(ANTHROPIC_CONTEXT_TOKENS)),
            output_tokens: model.max_tokens,
            sees_images: model.capabilities["image_input"]["supported"].as_bool(),
            ..Card::default()
        };
        (model.id, card)
    });
    let mut models: Vec<_> = described.collect();
    if let Some(at) = models.iter().position(|(name, _)| name.contains("sonnet")) {
        models[..=at].rotate_right(1);
    }
    Ok(Listing { models, ..Listing::default() })
}

/// What holds where the server says nothing. Other vendors speak this API too.
pub(crate) fn assumed(model: &str) -> Card {
    if !model.contains("claude") {
        return Card::default();
    }
    Card { context_tokens: Some(ANTHROPIC_CONTEXT_TOKENS), sees_images: Some(true), ..Card::default() }
}

/// Whether its thinking is valid only after the very prompt that it came from: from Fable 5.1 and the 5.5s on.
pub(crate) fn binds_thinking(model: &str) -> bool {
    let Some((_, name)) = model.split_once("claude-") else { return false };
    let mut words = name.split(|letter: char| !letter.is_ascii_alphanumeric());
    let line = words.next();
    // A date does not fit, so it is not taken for a version.
    let mut number = || words.next().and_then(|word| word.parse::<u8>().ok()).unwrap_or(0);
    match (line, (number(), number())) {
        (Some("fable" | "mythos"), version) => version >= (5, 1),
        (Some("opus" | "sonnet" | "haiku"), version) => version >= (5, 5),
        _ => false,
    }
}
