//! The checks that need memory of earlier records: versions, back-links, and content against `Forgotten`.

use std::collections::HashMap;

use cos_engine::{
    event::Event,
    ids::Seq,
    record::{Body, Entity, Head, Page, Record},
    system,
};

use super::{Problem, Side, Survey};
use crate::keep::forgotten::source;

#[derive(Default)]
pub struct Ledger {
    accounts: HashMap<Entity, Account>,
    /// The first content that a copy lacks, for each entity that has not been forgotten since.
    gaps: HashMap<Entity, (Seq, Side)>,
    /// Each `Forgotten` record that awaits its `Erased`, with the first content that is still there.
    unerased: Vec<(Seq, Option<Seq>)>,
}

#[derive(Default)]
struct Account {
    head: Head,
    /// The first content from it that a copy holds, since it was last forgotten. Zero stands for none.
    first_content: Seq,
}

impl Ledger {
    /// For each copy's version of a page, before the page is entered.
    pub fn note_gaps(&mut self, page: &Page, side: Side) {
        for record in page.records.iter().filter(|record| matches!(record.body(), Body::Erased(_))) {
            self.gaps.entry(source(record)).or_insert((record.seq(), side));
        }
    }

    pub fn enter(&mut self, page: &Page, survey: &mut Survey) {
        for record in &page.records {
            if let Err(what) = self.enter_record(record, survey)
                && survey.flaw.is_none()
            {
                survey.problems.add(survey.flaw.insert(Problem::at(record.seq(), what)).clone());
            }
        }
    }

    pub fn close(self, survey: &mut Survey) {
        survey.has_unerased = !self.unerased.is_empty();
        if let Some((seq, side)) = self.gaps.values().min_by_key(|(seq, _)| *seq) {
            survey.problems.add(Problem::at(*seq, format!("{side} lacks content that was never forgotten")));
        }
    }

    fn enter_record(&mut self, record: &Record, survey: &mut Survey) -> Result<(), String> {
        let header = &record.header;
        let account = self.accounts.entry(header.entity.clone()).or_default();
        let before = std::mem::replace(&mut account.head, header.head());
        if header.version != before.version.next() {
            return Err(format!(
                "{} goes from version {} to {}",
                header.entity, before.version, header.version
            ));
        }
        if header.previous.unwrap_or_default() != before.seq {
            return Err(format!("{} does not link back to its event {}", header.entity, before.seq));
        }
        let event = Event::read(record, None)
            .map_err(|_| "the event is of a kind that this cos does not know; a newer one may".to_owned())?;
        match (record.body(), &event) {
            (Body::Sealed(_), _) => {
                let first = &mut self.accounts.entry(source(record)).or_default().first_content;
                *first = if *first == Seq::ZERO { header.seq } else { *first };
            }
            (Body::Erased(_), _) => drop(survey.bereft.insert(source(record))),
            (_, Event::System(system::Event::Forgotten { entities })) => {
                self.forget(entities, header.seq, survey)
            }
            (_, Event::System(system::Event::Erased { through })) => {
                let settled = self.unerased.extract_if(.., |(forgotten, _)| *forgotten <= *through);
                if let Some(seq) = settled.filter_map(|(_, content)| content).min() {
                    survey
                        .problems
                        .add(Problem::at(seq, "a stale copy holds content that was forgotten".into()));
                }
            }
            (Body::Empty, _) => {}
        }
        Ok(())
    }

    fn forget(&mut self, entities: &[Entity], at: Seq, survey: &mut Survey) {
        let mut contents = Vec::new();
        for entity in entities {
            self.gaps.remove(entity);
            survey.bereft.remove(entity);
            contents.extend(self.accounts.get_mut(entity).map(|it| std::mem::take(&mut it.first_content)));
        }
        self.unerased.push((at, contents.into_iter().filter(|seq| *seq > Seq::ZERO).min()));
        survey.forgotten.add(entities.iter().cloned(), at);
    }
}
