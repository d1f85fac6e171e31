//! Lookups and snapshots, in a sled database of their own under `cache/`.
//!
//! It is written behind the commit path and only ever describes durable records. Its mark is written
//! last, so after a crash the records past the mark are simply applied again.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    path::Path,
    sync::Arc,
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{error::LogError, store::Store};
use crate::{
    alias::{Alias, Book},
    codec,
    ids::{EndpointId, GateId, Hash, LogId, MeetingId, MessageNumber, Seq, Time},
    limits,
    projection::{Listing, Tally, begun_meeting, settled_gate},
    record::{Entity, Head, Record, chain_start},
};

/// sled counts entries by their stored size, and these small ones take ten times that in memory.
const CACHE_BYTES: u64 = 1 << 20;
/// Raise it when a table or the state of any entity changes shape: the index is then built afresh.
const LAYOUT: u32 = 5;

#[derive(Clone, Copy)]
enum Table {
    Mark,
    Heads,
    Unfinished,
    Listings,
    Gates,
    Minutes,
    Snapshots,
    Meetings,
    Aliases,
}

impl Table {
    fn prefix(self) -> [u8; 1] {
        [self as u8]
    }

    fn key(self, id: &impl Serialize) -> Vec<u8> {
        codec::encode(&(self as u8, id))
    }

    fn ordered_key(self, position: u64) -> Vec<u8> {
        self.key(&position.to_be_bytes())
    }
}

/// How far the index has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Mark {
    layout: u32,
    pub log: LogId,
    pub seq: Seq,
    /// Ties the index to one history.
    pub chain: Hash,
    pub latest_time: Time,
}

impl Mark {
    pub fn start(log: LogId) -> Self {
        Self { layout: LAYOUT, log, seq: Seq::ZERO, chain: chain_start(log), latest_time: Time::default() }
    }
}

/// An entity's sealed state.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    pub head: Head,
    #[serde(with = "serde_bytes")]
    pub sealed: Vec<u8>,
}

/// All that an index holds. The tables are whole up to `mark`, and may hold later entries too.
#[derive(Debug, Clone, Default)]
pub struct Projections {
    pub mark: Seq,
    pub heads: HashMap<Entity, Head>,
    pub unfinished: HashSet<Entity>,
    pub listings: HashMap<MessageNumber, Listing>,
    pub settled_gates: HashMap<GateId, Seq>,
    /// Each minute that was later than all before it, by its start, with its first record.
    pub minutes: HashMap<Time, Seq>,
    pub snapshots: HashMap<Entity, Snapshot>,
    /// By their first records.
    pub meetings: HashMap<Seq, MeetingId>,
    pub aliases: HashMap<(Alias, Seq), ()>,
}

impl Projections {
    /// Opening changes sled's files, so give it a copy of the index.
    pub fn of_copy(path: &Path) -> Result<Self, LogError> {
        Index::open(path)?.projections()
    }
}

pub(super) struct Index(Store);

impl Index {
    pub fn open(path: &Path) -> Result<Self, LogError> {
        Store::open(path, CACHE_BYTES).map(Self)
    }

    /// Nothing if the index is new, or was written by another version.
    pub fn mark(&self) -> Result<Option<Mark>, LogError> {
        Ok(self.get::<Mark>(&Table::Mark.prefix())?.filter(|mark| mark.layout == LAYOUT))
    }

    /// Reads all of it, and gives the record that it has reached.
    pub fn check(&self) -> Result<Seq, LogError> {
        self.0.with_prefix(&[]).try_for_each(|entry| entry.map(drop))?;
        Ok(self.mark()?.map_or(Seq::ZERO, |mark| mark.seq))
    }

    pub fn is_empty(&self) -> bool {
        self.0.with_prefix(&[]).next().is_none()
    }

    pub fn head(&self, entity: &Entity) -> Result<Option<Head>, LogError> {
        self.get(&Table::Heads.key(entity))
    }

    pub fn settled_gate(&self, gate: GateId) -> Result<Option<Seq>, LogError> {
        self.get(&Table::Gates.key(&gate))
    }

    /// The highest line of its book up to this one, with the newest record that wrote it.
    pub fn alias_up_to(&self, alias: &Alias) -> Result<Option<(u64, Seq)>, LogError> {
        let book = Table::Aliases.key(&(&alias.endpoint, alias.book));
        let last = self.0.range(&book, &alias_key(alias, Seq::MAX)).next_back();
        let found = last.map(|entry| self.decode(&entry?.0[1..]).map(alias_of)).transpose()?;
        Ok(found.map(|(alias, seq)| (alias.line, seq)))
    }

    /// The entities of the same kind as `example`.
    pub fn entities_like(&self, example: &Entity) -> Result<Vec<Entity>, LogError> {
        self.entities(&Table::Heads.key(example)[..2])
    }

    pub fn tally(&self) -> Result<Tally, LogError> {
        let last = self.listings(MessageNumber::MAX).next().transpose()?;
        let unfinished = self.entities(&Table::Unfinished.prefix())?.into_iter().collect();
        Ok(Tally::new(last.map_or(MessageNumber::ZERO, |listing| listing.number), unfinished))
    }

    /// Newest first, from `newest` down.
    pub fn listings(&self, newest: MessageNumber) -> impl Iterator<Item = Result<Listing, LogError>> {
        let entries = self.0.range(&Table::Listings.prefix(), &Table::Listings.ordered_key(newest.0));
        entries.rev().map(|entry| self.decode(&entry?.1))
    }

    /// Those that began before a record, newest first.
    pub fn meetings(&self, before: Seq) -> impl Iterator<Item = Result<(Seq, MeetingId), LogError>> {
        let entries =
            self.0.range(&Table::Meetings.prefix(), &Table::Meetings.ordered_key(before.previous().0));
        entries.rev().map(|entry| {
            let (key, id) = entry?;
            Ok((Seq(u64::from_be_bytes(self.decode(&key[1..])?)), self.decode(&id)?))
        })
    }

    /// No record before this one is as late as `time`, whatever the clock has done.
    pub fn first_seq_near(&self, time: Time) -> Result<Option<Seq>, LogError> {
        let (from, to) = (Table::Minutes.ordered_key(minute(time)), Table::Minutes.ordered_key(u64::MAX));
        self.0.range(&from, &to).next().map(|entry| self.decode(&entry?.1)).transpose()
    }

    pub fn snapshot(&self, entity: &Entity) -> Result<Option<Snapshot>, LogError> {
        self.0.get_large(&Table::Snapshots.key(entity))?.map(|bytes| self.decode(&bytes)).transpose()
    }

    pub fn projections(&self) -> Result<Projections, LogError> {
        let Some(mark) = self.mark()? else { return Ok(Projections::default()) };
        let Tally { last_number, unfinished, .. } = self.tally()?;
        // Growing these as they fill would take half as much memory again.
        let turns = last_number.0.min(mark.seq.0) as usize;
        let heads: HashMap<Entity, Head> = self.table(Table::Heads, turns, |entity| entity)?;
        let mut snapshots = HashMap::new();
        for (entity, _) in heads.iter().filter(|(_, head)| head.version.0 >= limits::EVENTS_PER_SNAPSHOT) {
            snapshots.extend(self.snapshot(entity)?.map(|snapshot| (entity.clone(), snapshot)));
        }
        let number = |key| MessageNumber(u64::from_be_bytes(key));
        let start = |key| Time(u64::from_be_bytes(key).saturating_mul(60_000));
        Ok(Projections {
            mark: mark.seq,
            heads,
            unfinished,
            listings: self.table(Table::Listings, turns, number)?,
            settled_gates: self.table(Table::Gates, 0, |gate| gate)?,
            minutes: self.table(Table::Minutes, 0, start)?,
            snapshots,
            meetings: self.table(Table::Meetings, 0, |key| Seq(u64::from_be_bytes(key)))?,
            aliases: self.table(Table::Aliases, 0, alias_of)?,
        })
    }

    pub fn put_snapshot(&self, entity: &Entity, snapshot: &Snapshot) -> Result<(), LogError> {
        let key = Table::Snapshots.key(entity);
        self.0.remove_large(&key)?;
        self.0.put_large(&key, &codec::encode(snapshot))
    }

    /// Takes in the records that follow `cursor`, after which the chain stands at `chain`.
    pub fn advance(&self, cursor: &mut Cursor, records: &[Arc<Record>], chain: Hash) -> Result<(), LogError> {
        let mut newest = HashMap::new();
        let mut entries = BTreeMap::new();
        for record in records {
            let header = &record.header;
            newest.insert(&header.entity, header);
            if let Some(listing) = Listing::of(record)? {
                entries.insert(Table::Listings.ordered_key(listing.number.0), codec::encode(&listing));
            }
            if let Some((gate, seq)) = settled_gate(record)? {
                entries.insert(Table::Gates.key(&gate), codec::encode(&seq));
            }
            if let Some(meeting) = begun_meeting(record) {
                entries.insert(Table::Meetings.ordered_key(header.seq.0), codec::encode(&meeting));
            }
            for alias in Alias::all_of(record)? {
                entries.insert(alias_key(&alias, header.seq), Vec::new());
            }
            if minute(header.time) > minute(cursor.mark.latest_time) || header.seq == Seq(1) {
                entries.insert(Table::Minutes.ordered_key(minute(header.time)), codec::encode(&header.seq));
                cursor.mark.latest_time = header.time;
            }
            cursor.mark.seq = header.seq;
        }
        for (entity, header) in newest {
            entries.insert(Table::Heads.key(entity), codec::encode(&header.head()));
            if header.unfinished && cursor.unfinished.insert(entity.clone()) {
                entries.insert(Table::Unfinished.key(entity), Vec::new());
            } else if !header.unfinished && cursor.unfinished.remove(entity) {
                self.0.remove(&Table::Unfinished.key(entity))?;
            }
        }
        entries.iter().try_for_each(|(key, value)| self.0.put(key, value))?;
        cursor.mark.chain = chain;
        self.0.put(&Table::Mark.prefix(), &codec::encode(&cursor.mark))
    }

    pub fn sync(&self) -> Result<(), LogError> {
        self.0.sync()
    }

    fn entities(&self, prefix: &[u8]) -> Result<Vec<Entity>, LogError> {
        self.0.with_prefix(prefix).map(|entry| self.decode(&entry?.0[1..])).collect()
    }

    fn table<S: DeserializeOwned, K: Eq + std::hash::Hash, V: DeserializeOwned>(
        &self,
        table: Table,
        capacity: usize,
        key_of: fn(S) -> K,
    ) -> Result<HashMap<K, V>, LogError> {
        let mut entries = HashMap::with_capacity(capacity);
        for entry in self.0.with_prefix(&table.prefix()) {
            let (key, value) = entry?;
            entries.insert(key_of(self.decode(&key[1..])?), self.decode(&value)?);
        }
        Ok(entries)
    }

    fn get<T: DeserializeOwned>(&self, key: &[u8]) -> Result<Option<T>, LogError> {
        self.0.get(key)?.map(|bytes| self.decode(&bytes)).transpose()
    }

    fn decode<T: DeserializeOwned>(&self, bytes: &[u8]) -> Result<T, LogError> {
        codec::decode(bytes).map_err(|cause| LogError::Damaged(format!("{}: {cause}", self.0.path.display())))
    }
}

/// What the index's one writer remembers of it.
pub(super) struct Cursor {
    pub mark: Mark,
    pub unfinished: HashSet<Entity>,
}

/// Its numbers are big-endian, so that the lines of a book lie in order.
fn alias_key(alias: &Alias, seq: Seq) -> Vec<u8> {
    Table::Aliases.key(&(&alias.endpoint, alias.book, alias.line.to_be_bytes(), seq.0.to_be_bytes()))
}

fn alias_of((endpoint, book, line, seq): (EndpointId, Book, [u8; 8], [u8; 8])) -> (Alias, Seq) {
    (Alias { endpoint, book, line: u64::from_be_bytes(line) }, Seq(u64::from_be_bytes(seq)))
}

fn minute(time: Time) -> u64 {
    time.0 / 60_000
}
