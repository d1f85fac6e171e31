//! What llama.cpp's server says about itself.

use serde::Deserialize;

use crate::server::{Card, Deadline, Server};

/// The `owned_by` of its models.
pub(super) const OWNER: &str = "llamacpp";

#[derive(Deserialize)]
struct Properties {
    default_generation_settings: Settings,
    chat_template_caps: Option<TemplateCapabilities>,
    modalities: Option<Modalities>,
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

#[derive(Deserialize)]
struct Modalities {
    vision: Option<bool>,
}

pub(super) async fn card(server: &Server, deadline: Deadline) -> Option<Card> {
    let properties: Properties = server.fetch(server.get("../props"), deadline).await.ok()?;
    Some(Card {
        context_tokens: Some(properties.default_generation_settings.n_ctx),
        calls_tools: properties.chat_template_caps.and_then(|template| template.supports_tools),
        sees_images: properties.modalities.and_then(|modalities| modalities.vision),
        ..Card::default()
    })
}
