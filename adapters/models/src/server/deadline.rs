//! How long a server may stay silent.

use std::time::Duration;

use cos_engine::ports::model::{ModelError, ModelFault};
use tokio::time::{Instant, timeout_at};

use super::Server;

#[derive(Clone, Copy)]
pub(crate) struct Deadline {
    at: Instant,
    allowed: Duration,
}

impl Deadline {
    pub fn after(allowed: Duration) -> Self {
        Self { at: Instant::now() + allowed, allowed }
    }

    pub async fn wait<T>(self, server: &Server, work: impl Future<Output = T>) -> Result<T, ModelError> {
        timeout_at(self.at, work).await.map_err(|_| {
            let seconds = self.allowed.as_secs();
            let advice = "Check that it is not stuck, or choose a smaller model.";
            server.error(ModelFault::Broken, format!("said nothing for {seconds} seconds. {advice}"))
        })
    }
}
