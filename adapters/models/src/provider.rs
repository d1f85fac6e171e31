//! One account, server or program that has models.

use std::sync::Arc;

use async_trait::async_trait;
use cos_engine::ports::model::{Download, Model, ModelError};

/// Making one does no I/O.
#[async_trait]
pub trait Provider: Send + Sync {
    /// Asks which chat models it has now, within a deadline. The best default comes first.
    async fn list(&self) -> Result<Vec<String>, ModelError>;

    /// The model of this name, which need not be listed. Callers keep it for later rounds.
    async fn model(&self, name: &str) -> Result<Arc<dyn Model>, ModelError>;

    /// Learns what it can of its models' windows and prices. They work without that, on assumptions.
    async fn study(&self) {}

    /// For a provider whose default takes more than the first of its list. Unattended, it downloads nothing.
    async fn own_choice(&self, _is_unattended: bool) -> Option<Result<Arc<dyn Model>, ModelError>> {
        None
    }

    fn download(&self) -> Option<Download> {
        None
    }

    /// What the owner should know about all its models, in a sentence or two.
    fn caveat(&self) -> Option<String> {
        None
    }
}
