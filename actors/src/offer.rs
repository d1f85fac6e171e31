//! What every round offers a model, until the tools change.

use std::sync::Arc;

use cos_engine::{
    prompt::{Catalog, Preamble},
    refusal::Error,
};

use crate::core::Core;

pub struct Offer {
    pub catalog: Catalog,
    pub preamble: Preamble,
}

impl Core {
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
