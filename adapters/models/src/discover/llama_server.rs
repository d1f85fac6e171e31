//! What llama.cpp's server says about itself.

use serde::Deserialize;

use super::{Listing, fetch};
use crate::openai::{Deadline, Offer, Server};

/// The `owned_by` of its models.
pub(super) const OWNER: &str = "llamacpp";

#[derive(Deserialize)]
struct Properties {
    default_generation_settings: Settings,
    chat_template_caps: Option<TemplateCapabilities>,
}

#[derive(Deserialize)]
struct Settings {
    /// The window of one request. Zero from a router, which loads its models on demand.
    n_ctx: u32,
}

#[derive(Deserialize)]
struct TemplateCapabilities {
    supports_tools: Option<bool>,
}

pub(super) async fn offer(server: &Server, listing: &Listing, deadline: Deadline) -> Option<Offer> {
    let model = listing.offer()?.model;
    let properties: Properties = fetch(server, "../props", deadline).await.ok()?;
    Some(Offer {
        model,
        context_tokens: Some(properties.default_generation_settings.n_ctx),
        calls_tools: properties
            .chat_template_caps
            .and_then(|template| template.supports_tools)
            .unwrap_or(true),
    })
}
