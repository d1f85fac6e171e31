//! The adapter for each kind of provider.

use std::sync::Arc;

use anyhow::Result;
use cos_engine::ports::agent::Cli;
use cos_models::{Api, Provider, ServerConfig, ServerProvider, Start};
use cos_tools::Processes;

use super::agents;
use crate::config::{Choice, Kind};

/// It fetches the provider's key and adds it to `secrets`, but sends nothing and starts no server.
pub fn provider(choice: &Choice, secrets: &mut Vec<String>) -> Result<Arc<dyn Provider>> {
    match choice.provider.kind {
        Kind::Openai => server(Api::OpenAi, choice, secrets),
        Kind::Anthropic => server(Api::Anthropic, choice, secrets),
        Kind::Ollama => server(Api::Ollama, choice, secrets),
        Kind::ClaudeCli => Ok(Arc::new(agents::cli(Cli::Claude, choice)?)),
        Kind::CodexCli => Ok(Arc::new(agents::cli(Cli::Codex, choice)?)),
        Kind::CursorCli => Ok(Arc::new(agents::cli(Cli::Cursor, choice)?)),
        kind @ Kind::Embedded => Err(choice.fault(format!("this version has no kind \"{kind}\""))),
    }
}

fn server(api: Api, choice: &Choice, secrets: &mut Vec<String>) -> Result<Arc<dyn Provider>> {
    let config = ServerConfig {
        provider: choice.name.into(),
        api,
        url: choice.provider.url.clone(),
        key: choice.key()?,
        context_tokens: choice.provider.context_tokens,
        sees_images: choice.provider.images,
        is_free: choice.provider.free,
        start: choice.start()?.map(|program| Start { program, launcher: Arc::new(Processes) }),
    };
    secrets.extend(config.key.clone());
    Ok(Arc::new(ServerProvider::new(config).map_err(|problem| choice.fault(problem))?))
}
