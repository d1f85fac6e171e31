//! One model for every turn.

use std::sync::Arc;

use async_trait::async_trait;
use cos_engine::ports::model::{Model, ModelError, ModelStatus, Models, Wish};

pub struct Fixed {
    model: Arc<dyn Model>,
    notice: Option<String>,
}

impl Fixed {
    pub fn new(model: Arc<dyn Model>, notice: Option<String>) -> Self {
        Self { model, notice }
    }
}

#[async_trait]
impl Models for Fixed {
    async fn choose(&self, _: &Wish) -> Result<Arc<dyn Model>, ModelError> {
        Ok(self.model.clone())
    }

    fn status(&self) -> ModelStatus {
        ModelStatus { name: Some(self.model.name().clone()), download: None, notice: self.notice.clone() }
    }
}
