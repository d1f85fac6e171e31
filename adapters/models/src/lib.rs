//! Model providers behind the model port.

mod discover;
mod fixed;
mod http;
pub mod limits;
mod openai;

pub use discover::{Candidate, DEFAULT_CANDIDATES, discover, first_model};
pub use fixed::Fixed;
pub use openai::{ConfigError, OpenAi, OpenAiConfig};
