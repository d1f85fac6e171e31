//! What every round offers a model, until the tools change.

use std::sync::Arc;

use cos_engine::{
    ids::ToolName,
    ports::tool::Tool,
    prompt::{Catalog, Preamble},
    refusal::Error,
};
use serde_json::Value;

use crate::core::Core;

pub struct Offer {
    pub catalog: Catalog,
    pub preamble: Preamble,
}

impl Core {
    pub fn objection(&self, tools: &[Tool], tool: &ToolName, arguments: &Value) -> Option<String> {
        self.ports.tools.objection(&tools.iter().find(|it| it.name == *tool)?.parameters, arguments)
    }

    /// It may append, so it belongs on the actors' thread.
    pub fn offer(&self) -> Result<Arc<Offer>, Error> {
        let tools = self.ports.tools.tools();
        let mut current = self.offer.lock();
        if let Some(offer) = current.as_ref().filter(|offer| Arc::ptr_eq(&offer.catalog.source, &tools)) {
            return Ok(offer.clone());
        }
        let catalog = Catalog::new(tools, &self.settings.redactor);
        let preamble = Preamble::store(&*self.log, catalog.schemas.clone(), &self.context())?;
        Ok(current.insert(Arc::new(Offer { catalog, preamble })).clone())
    }
}
