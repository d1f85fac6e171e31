//! What a round offers its model, kept until the tools or the outfit change.

use std::sync::Arc;

use cos_engine::{
    ids::{EndpointId, ToolName},
    lane::Charter,
    limits,
    ports::{board, tool::Tool},
    prompt::{Catalog, Outfit, Preamble},
    refusal::Error,
    schedule::brief,
    turn::Turn,
};
use serde_json::Value;

use crate::core::Core;

pub struct Offer {
    outfit: Outfit,
    pub catalog: Catalog,
    pub preamble: Preamble,
}

impl Core {
    pub fn objection(&self, tools: &[Tool], tool: &ToolName, arguments: &Value) -> Option<String> {
        self.ports.tools.objection(&tools.iter().find(|it| it.name == *tool)?.parameters, arguments)
    }

    /// It may append, so it belongs on the actors' thread.
    pub fn offer(&self, turn: &Turn) -> Result<Arc<Offer>, Error> {
        let (tools, outfit) = (self.ports.tools.tools(), self.outfit(turn));
        let mut kept = self.offers.lock();
        kept.retain(|offer| Arc::ptr_eq(&offer.catalog.source, &tools));
        if let Some(offer) = kept.iter().find(|offer| offer.outfit == outfit) {
            return Ok(offer.clone());
        }
        let catalog = Catalog::outfitted(tools, &outfit, &self.settings.redactor);
        let preamble = Preamble::store(&*self.log, &catalog, &self.context())?;
        let offer = Arc::new(Offer { outfit, catalog, preamble });
        kept.truncate(limits::KEPT_OFFERS - 1);
        kept.insert(0, offer.clone());
        Ok(offer)
    }

    pub fn outfit(&self, turn: &Turn) -> Outfit {
        if let Some(visit) = &turn.visit {
            return visit.outfit();
        }
        let mut outfit = turn.charter().map_or_else(|| self.owners_outfit(turn), Charter::outfit);
        if turn.is_brief() {
            brief::dress(&mut outfit);
        }
        let is_stranger = |id: &EndpointId| *id == EndpointId::LOCAL || self.directory.author(id).is_program;
        if self.ports.tools.board().is_some()
            && turn.accepted.as_ref().is_some_and(|it| is_stranger(&it.endpoint))
        {
            outfit.withheld = board::TOOLS;
        }
        self.equip(turn, outfit)
    }

    /// The persona and the skills. A lane has instructions of its own.
    fn owners_outfit(&self, turn: &Turn) -> Outfit {
        let mut outfit = Outfit::default();
        if let Some(memory) = &self.ports.memory {
            memory.dress(&mut outfit, turn.text());
        }
        outfit
    }
}
