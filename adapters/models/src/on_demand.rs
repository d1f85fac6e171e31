//! Models that have to be looked for. That happens when a turn first needs one, and again after a failure.

use std::sync::Arc;

use async_trait::async_trait;
use cos_engine::ports::model::{Model, ModelError, ModelStatus, Models, Wish};
use futures::{FutureExt, future::BoxFuture};
use tokio::sync::OnceCell;

type Found = Result<Arc<dyn Models>, ModelError>;

pub struct OnDemand {
    find: Box<dyn Fn() -> BoxFuture<'static, Found> + Send + Sync>,
    found: OnceCell<Arc<dyn Models>>,
}

impl OnDemand {
    pub fn new<F: Future<Output = Found> + Send + 'static>(
        find: impl Fn() -> F + Send + Sync + 'static,
    ) -> Self {
        Self { find: Box::new(move || find().boxed()), found: OnceCell::new() }
    }
}

#[async_trait]
impl Models for OnDemand {
    async fn choose(&self, wish: &Wish) -> Result<Arc<dyn Model>, ModelError> {
        self.found.get_or_try_init(&self.find).await?.choose(wish).await
    }

    fn status(&self) -> ModelStatus {
        self.found.get().map(|models| models.status()).unwrap_or_default()
    }
}
