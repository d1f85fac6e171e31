//! Model providers and the model hub, behind their ports.

mod agents;
mod anthropic;
mod discover;
#[cfg(feature = "embedded")]
mod embedded;
#[cfg(feature = "embedded")]
mod embedder;
mod http;
mod hub;
pub mod limits;
mod nearby;
mod ollama;
mod openai;
mod prices;
mod provider;
mod reply;
mod roster;
mod server;

pub use agents::{AgentCli, AgentConfig, Workspaces};
pub use discover::{Candidate, DEFAULT_CANDIDATES, discover};
#[cfg(feature = "embedded")]
pub use embedded::{Embedded, EmbeddedConfig, EmbeddedProvider};
#[cfg(feature = "embedded")]
pub use embedder::SentenceEmbedder;
pub use hub::HuggingFace;
pub use nearby::Nearby;
pub use provider::Provider;
pub use roster::{Member, Roster, Routes};
pub use server::{Api, ConfigError, ServerConfig, ServerProvider, Start};
