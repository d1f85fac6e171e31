//! Folds a whole log, and compares the result with everything that is stored about it.
//!
//! The stored tables are whole up to their mark. A crash, or a server that goes on writing, can leave
//! later entries in them, so each entry must be borne out by some event, and each event up to the
//! mark by its entries.

use std::{
    collections::{BTreeMap, HashSet},
    fmt::Display,
};

use cos_engine::{
    alias::Alias,
    driver::Folded,
    event::Event,
    ids::{Seq, Time},
    log::{LogError, Projections},
    machine::Machine,
    projection::{Listing, begun_meeting, settled_gate},
    record::{Entity, Head, Header, Record},
};

use super::world::{Witness, World};
use crate::{
    ReplayError, limits,
    source::{HomeFiles, Live, Source},
};

const MINUTE_MS: u64 = 60_000;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Report {
    pub events: u64,
    pub turns: u64,
    pub unfinished_turns: u64,
    /// How far the stored tables go. Zero if there are none.
    pub indexed: Seq,
    /// How many entries each stored table has.
    pub compared: BTreeMap<&'static str, u64>,
    /// The first of them.
    pub differences: Vec<Difference>,
    pub difference_count: u64,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Difference {
    pub projection: &'static str,
    /// Facts only.
    pub detail: String,
}

pub fn check_served(log: &Live) -> Result<Report, ReplayError> {
    let stored = log.0.projections()?;
    check(&HomeFiles::served(log)?, stored)
}

/// `log` must reach at least as far as it did when `stored` was read.
pub fn check(log: &dyn Source, stored: Projections) -> Result<Report, ReplayError> {
    let (mut world, mut checker) = (World::default(), Checker::new(log, stored));
    for record in log.after(Seq::ZERO) {
        let record = record?;
        world.apply(&record, Event::read(&record, log.keys())?, &mut checker)?;
    }
    let unfinished_turns = world.turns.len() as u64;
    let turns = unfinished_turns + world.ended.values().sum::<u64>();
    Ok(Report { events: world.events, turns, unfinished_turns, ..checker.finish() })
}

struct Checker<'a> {
    log: &'a dyn Source,
    /// An entry is taken out once an event has borne it out.
    stored: Projections,
    /// As the fold has it at the mark, and the entities that have had events since.
    unfinished: HashSet<Entity>,
    moved_on: HashSet<Entity>,
    /// The latest record, if its flag is not what the fold gives. It may be the middle of an append.
    doubtful_flag: Option<Header>,
    latest_minute: Option<Time>,
    report: Report,
}

impl<'a> Checker<'a> {
    fn new(log: &'a dyn Source, stored: Projections) -> Self {
        let sizes = [
            ("heads", stored.heads.len()),
            ("unfinished", stored.unfinished.len()),
            ("listings", stored.listings.len()),
            ("gates", stored.settled_gates.len()),
            ("aliases", stored.aliases.len()),
            ("times", stored.minutes.len()),
            ("snapshots", stored.snapshots.len()),
            ("meetings", stored.meetings.len()),
        ];
        let compared = sizes.into_iter().map(|(table, size)| (table, size as u64)).collect();
        Self {
            log,
            report: Report { indexed: stored.mark, compared, ..Report::default() },
            stored,
            unfinished: HashSet::new(),
            moved_on: HashSet::new(),
            doubtful_flag: None,
            latest_minute: None,
        }
    }

    fn differ(&mut self, projection: &'static str, detail: String) {
        self.report.difference_count += 1;
        if self.report.differences.len() < limits::NAMED_DIFFERENCES {
            self.report.differences.push(Difference { projection, detail });
        }
    }

    /// For a table whose entries are written once.
    fn expect<T: PartialEq>(
        &mut self,
        table: &'static str,
        seq: Seq,
        what: impl Display,
        folded: T,
        stored: Option<T>,
    ) {
        match stored {
            Some(stored) if stored == folded => {}
            Some(_) => self.differ(table, format!("{what} is not what event {seq} says")),
            None if seq <= self.stored.mark => {
                self.differ(table, format!("{what}, of event {seq}, is missing"))
            }
            None => {}
        }
    }

    fn check_head(&mut self, Header { entity, seq, version, .. }: &Header) {
        match self.stored.heads.get(entity).copied() {
            Some(head) if head.seq > *seq => {}
            Some(head) if head == (Head { seq: *seq, version: *version }) => {
                self.stored.heads.remove(entity);
            }
            None if *seq > self.stored.mark => {}
            _ => {
                self.stored.heads.remove(entity);
                self.differ(
                    "heads",
                    format!("the head of {entity} lacks event {seq}, its version {version}"),
                );
            }
        }
    }

    fn check_lookups(&mut self, record: &Record) -> Result<(), LogError> {
        let (seq, time) = (record.seq(), record.header.time);
        if let Some(listing) = Listing::of(record)? {
            let (number, stored) = (listing.number, self.stored.listings.remove(&listing.number));
            self.expect("listings", seq, format_args!("the listing of turn #{number}"), listing, stored);
        }
        if let Some((gate, seq)) = settled_gate(record)? {
            let stored = self.stored.settled_gates.remove(&gate);
            self.expect("gates", seq, format_args!("the settlement of gate {gate}"), seq, stored);
        }
        if let Some(meeting) = begun_meeting(record) {
            let stored = self.stored.meetings.remove(&seq);
            self.expect("meetings", seq, format_args!("the listing of meeting {meeting}"), meeting, stored);
        }
        for alias in Alias::all_of(record)? {
            let stored = self.stored.aliases.remove(&(alias, seq));
            self.expect("aliases", seq, "an alias", (), stored);
        }
        let minute = Time(time.0 - time.0 % MINUTE_MS);
        if Some(minute) > self.latest_minute {
            self.latest_minute = Some(minute);
            let stored = self.stored.minutes.remove(&minute);
            self.expect("times", seq, format_args!("the first event of the minute {minute}"), seq, stored);
        }
        Ok(())
    }

    fn check_snapshot<M: Machine>(&mut self, entity: &Entity, folded: &Folded<M>) {
        if self.stored.snapshots.get(entity).is_none_or(|snapshot| snapshot.head.seq != folded.head.seq) {
            return;
        }
        let stored = self.stored.snapshots.remove(entity).zip(self.log.keys());
        let problem = match stored.and_then(|(snapshot, keys)| Folded::<M>::unseal(entity, &snapshot, keys)) {
            Some(stored) if stored == *folded => return,
            Some(_) => "is not the state that its events give",
            None => "does not open",
        };
        self.differ("snapshots", format!("the snapshot of {entity} at event {} {problem}", folded.head.seq));
    }

    /// Every record of an append carries the flag of its last.
    fn settle_flag(&mut self, next: Option<&Header>) {
        let Some(last) = self.doubtful_flag.take() else { return };
        let goes_on = |next: &Header| {
            (&next.entity, next.cause, next.time, next.unfinished)
                == (&last.entity, Some(last.seq), last.time, last.unfinished)
        };
        if !next.is_some_and(goes_on) {
            let (entity, seq, said) =
                (&last.entity, last.seq, if last.unfinished { "unfinished" } else { "finished" });
            self.differ("flags", format!("event {seq} marks {entity} as {said}, and its events do not"));
        }
    }

    fn finish(mut self) -> Report {
        self.settle_flag(None);
        let Projections {
            mark,
            heads,
            unfinished,
            listings,
            settled_gates,
            minutes,
            snapshots,
            meetings,
            aliases,
        } = std::mem::take(&mut self.stored);
        if mark > self.log.last() {
            self.differ("mark", format!("the index goes on to event {mark}, and the log ends before that"));
        }
        let wrong =
            unfinished.symmetric_difference(&self.unfinished).filter(|it| !self.moved_on.contains(it));
        let wrong: Vec<_> = wrong.map(|entity| (entity.clone(), unfinished.contains(entity))).collect();
        for (entity, is_listed) in wrong {
            let problem = if is_listed {
                "is listed, and has no work owed"
            } else {
                "has work owed, and is not listed"
            };
            self.differ("unfinished", format!("{entity} {problem}"));
        }
        self.leftovers(
            "heads",
            heads.iter().map(|(entity, head)| format!("the head of {entity} at {}", head.seq)),
        );
        self.leftovers("listings", listings.keys().map(|number| format!("the listing of turn #{number}")));
        self.leftovers("gates", settled_gates.keys().map(|gate| format!("the settlement of gate {gate}")));
        self.leftovers("aliases", aliases.keys().map(|(_, seq)| format!("an alias of event {seq}")));
        self.leftovers("times", minutes.keys().map(|minute| format!("the minute {minute}")));
        self.leftovers("snapshots", snapshots.keys().map(|entity| format!("the snapshot of {entity}")));
        self.leftovers("meetings", meetings.values().map(|id| format!("the listing of meeting {id}")));
        self.report
    }

    fn leftovers(&mut self, table: &'static str, entries: impl Iterator<Item = String>) {
        entries.for_each(|entry| self.differ(table, format!("no event bears out {entry}")));
    }
}

impl Witness for Checker<'_> {
    fn before<M: Machine>(&mut self, header: &Header, folded: &Folded<M>) {
        self.settle_flag(Some(header));
        let follows = header.previous.unwrap_or_default() == folded.head.seq
            && header.version == folded.head.version.next();
        if !follows && self.log.is_whole() {
            self.differ("versions", format!("event {} does not follow on in {}", header.seq, header.entity));
        }
    }

    fn after<M: Machine>(&mut self, record: &Record, folded: &Folded<M>) -> Result<(), LogError> {
        let (header, entity) = (&record.header, &record.header.entity);
        let is_unfinished = folded.state.is_unfinished();
        // Of any other entity, a bundle has only some events.
        if header.unfinished != is_unfinished && (self.log.is_whole() || matches!(entity, Entity::Turn(_))) {
            self.doubtful_flag = Some(header.clone());
        }
        if header.seq > self.stored.mark {
            let is_listed = self.unfinished.contains(entity) || self.stored.unfinished.contains(entity);
            self.moved_on.extend(is_listed.then(|| entity.clone()));
        } else if is_unfinished {
            self.unfinished.insert(entity.clone());
        } else {
            self.unfinished.remove(entity);
        }
        self.check_head(header);
        self.check_snapshot(entity, folded);
        self.check_lookups(record)
    }
}
