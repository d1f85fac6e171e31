//! Model providers and the model hub, behind their ports.

mod discover;
#[cfg(feature = "embedded")]
mod embedded;
mod fixed;
mod http;
mod hub;
pub mod limits;
mod on_demand;
mod openai;
mod provider;

pub use discover::{Candidate, DEFAULT_CANDIDATES, discover, first_model};
#[cfg(feature = "embedded")]
pub use embedded::{Embedded, EmbeddedConfig};
pub use fixed::Fixed;
pub use hub::HuggingFace;
pub use on_demand::OnDemand;
pub use openai::{ConfigError, OpenAi, OpenAiConfig};
pub use provider::Provider;
