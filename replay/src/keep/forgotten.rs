//! Whose content may not be kept.

use std::{collections::HashMap, sync::Arc};

use cos_engine::{
    event::Event,
    ids::Seq,
    log::LogError,
    record::{Body, Entity, Page, Record},
    system,
};

/// Each entity with the record that forgot it. What it came to own after that is not forgotten.
#[derive(Debug, Clone, Default)]
pub struct Forgotten(HashMap<Entity, Seq>);

impl Forgotten {
    pub fn add(&mut self, entities: impl IntoIterator<Item = Entity>, at: Seq) {
        for entity in entities {
            let until = self.0.entry(entity).or_default();
            *until = at.max(*until);
        }
    }

    pub fn names(&self, entity: &Entity) -> bool {
        self.0.contains_key(entity)
    }

    pub fn erase(&self, page: &Page) -> Page {
        self.erase_by(page, Record::seq)
    }

    /// For a page of another history, whose positions say nothing about ours.
    pub fn erase_stray(&self, page: &Page) -> Page {
        self.erase_by(page, |_| Seq::ZERO)
    }

    fn erase_by(&self, page: &Page, position: impl Fn(&Record) -> Seq) -> Page {
        let mut page = page.clone();
        for record in page.records.iter_mut().filter(|it| matches!(it.body(), Body::Sealed(_))) {
            if self.0.get(&source(record)).is_some_and(|until| position(record) < *until) {
                *record = Arc::new(record.erased());
            }
        }
        page
    }
}

/// The entity that has to be forgotten for a record's content to go.
pub fn source(record: &Record) -> Entity {
    let entity = &record.header.entity;
    let turn = match entity {
        Entity::Turn(_) => None,
        _ => Event::read(record, None).ok().and_then(|event| event.turn(entity)),
    };
    turn.map_or_else(|| entity.clone(), Entity::Turn)
}

/// The entities that a record forgets, which for most is none.
pub fn forgotten_by(record: &Record) -> Result<Vec<Entity>, LogError> {
    if record.header.entity != Entity::System {
        return Ok(Vec::new());
    }
    let system::Event::Forgotten { entities } = record.event(None)? else { return Ok(Vec::new()) };
    Ok(entities)
}
