//! Model providers and the model hub, behind their ports.

mod anthropic;
mod discover;
#[cfg(feature = "embedded")]
mod embedded;
mod fixed;
mod http;
mod hub;
pub mod limits;
mod ollama;
mod on_demand;
mod openai;
mod prices;
mod provider;
mod server;

pub use discover::{Candidate, DEFAULT_CANDIDATES, discover};
#[cfg(feature = "embedded")]
pub use embedded::{Embedded, EmbeddedConfig};
pub use fixed::Fixed;
pub use hub::HuggingFace;
pub use on_demand::OnDemand;
pub use provider::Provider;
pub use server::{Api, ConfigError, ServerConfig, ServerProvider, Start};
