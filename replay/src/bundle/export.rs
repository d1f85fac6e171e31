//! Writing a bundle.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, BufWriter, Write},
    path::Path,
    sync::Arc,
};

use cos_engine::{
    event::Event,
    ids::{Hash, Seq, Time, TurnId},
    keys::Keys,
    log::{At, LogError, files, frames},
    record::{Entity, Page, Record},
    turn,
};

use super::{Manifest, VERSION, read::weight};
use crate::{
    ReplayError, limits,
    source::{Source, TurnName},
    story::{Story, Thread},
};

pub enum Selection {
    Turns(Vec<TurnName>),
    /// Every turn with an event from the first time up to the second.
    Between(Time, Time),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Exported {
    pub turns: Vec<TurnId>,
    pub events: usize,
}

/// The file appears whole or not at all, and only its owner can read it.
pub fn export(
    log: &dyn Source,
    selection: &Selection,
    unseal: bool,
    path: &Path,
    may_replace: bool,
) -> Result<Exported, ReplayError> {
    let mut draft = Draft {
        log,
        keys: log.keys_if(unseal)?,
        records: BTreeMap::new(),
        contents: BTreeMap::new(),
        bytes: 0,
        events: 0,
    };
    let mut turns = selection.turns(log)?;
    for (accepted, turn) in turns.clone() {
        for record in Story::read(log, Thread::with_lanes(turn), accepted)?.records {
            if let (&Entity::Turn(begun), None) = (&record.header.entity, record.header.previous) {
                turns.insert(record.seq(), begun);
            }
            for seq in references(&record)? {
                draft.add(&*log.record(seq)?)?;
            }
            draft.add(&record)?;
        }
    }
    let turns: Vec<_> = turns.into_values().collect();
    let runs = draft.runs()?;
    let manifest = Manifest {
        bundle: VERSION,
        turns: turns.clone(),
        runs: runs.iter().map(|(before, _)| *before).collect(),
        contents: unseal.then(|| draft.contents.keys().copied().collect()),
    };
    save(path, may_replace, |file| {
        frames::write_start(file, &log.format())?;
        frames::write_frame(file, &serde_json::to_vec(&manifest)?)?;
        let pages = runs.iter().map(|(_, page)| page.encode());
        pages.chain(draft.contents.into_values()).try_for_each(|it| frames::write_frame(file, &it).map(drop))
    })?;
    Ok(Exported { turns, events: draft.records.len() })
}

impl Selection {
    /// By the records that accepted them.
    fn turns(&self, log: &dyn Source) -> Result<BTreeMap<Seq, TurnId>, ReplayError> {
        let (since, until) = match self {
            Self::Turns(names) => {
                return names.iter().map(|name| log.find(*name).map(|(turn, seq)| (seq, turn))).collect();
            }
            Self::Between(since, until) => (*since, *until),
        };
        let (mut met, mut turns) = (BTreeSet::new(), BTreeMap::new());
        for record in log.after(log.before(since)?) {
            let header = &record?.header;
            let Entity::Turn(turn) = header.entity else { continue };
            if (since..=until).contains(&header.time) && met.insert(turn) {
                turns.extend(log.first_of(header.seq)?.map(|accepted| (accepted, turn)));
            }
            if turns.len() > limits::BUNDLE_EVENTS {
                return Err(ReplayError::BundleTooLarge);
            }
        }
        Some(turns).filter(|turns| !turns.is_empty()).ok_or(ReplayError::NothingToExport)
    }
}

/// The start of the process that ran a round, and the texts that its prompt began with.
fn references(record: &Record) -> Result<Vec<Seq>, LogError> {
    Ok(match Event::read(record, None)? {
        Event::Turn(turn::Event::RoundStarted { intent, boot }) => vec![boot, intent.system, intent.tools],
        _ => Vec::new(),
    })
}

struct Draft<'a> {
    log: &'a dyn Source,
    keys: Option<&'a Keys>,
    records: BTreeMap<Seq, Arc<Record>>,
    contents: BTreeMap<Seq, Vec<u8>>,
    bytes: usize,
    events: usize,
}

impl Draft<'_> {
    /// More than a record adds to the file besides its facts and its content.
    const OVERHEAD_BYTES: usize = 256;

    fn add(&mut self, record: &Record) -> Result<(), ReplayError> {
        if self.records.contains_key(&record.seq()) {
            return Ok(());
        }
        // Its page has it as the chain covers it, which an unsealed bundle's own record does not.
        let erased = self.log.page(record.seq())?.record(record.seq()).map_or(record, |it| it).erased();
        let content = Event::read(record, self.keys)?.content().and_then(|slot| slot.bytes());
        self.bytes += Self::OVERHEAD_BYTES + erased.size() + content.as_ref().map_or(0, Vec::len);
        self.events += weight(record)?;
        self.contents.extend(content.map(|content| (record.seq(), content)));
        self.records.insert(record.seq(), Arc::new(erased));
        let is_within = self.bytes <= limits::BUNDLE_BYTES && self.events <= limits::BUNDLE_EVENTS;
        is_within.then_some(()).ok_or(ReplayError::BundleTooLarge)
    }

    /// Each with the chain's value before it.
    fn runs(&self) -> Result<Vec<(Hash, Page)>, LogError> {
        let (mut runs, mut bytes) = (Vec::<Vec<Arc<Record>>>::new(), 0);
        for record in self.records.values() {
            let size = Self::OVERHEAD_BYTES + record.size();
            let has_room = bytes + size <= limits::BUNDLE_PAGE_BYTES;
            match runs.last_mut().filter(|run| run.last().is_some_and(|it| it.seq().next() == record.seq())) {
                Some(run) if has_room => run.push(record.clone()),
                _ => {
                    runs.push(vec![record.clone()]);
                    bytes = 0;
                }
            }
            bytes += size;
        }
        runs.into_iter().map(|run| self.anchor(run)).collect()
    }

    /// It checks the run against the chain that the log has stored, so a bundle never vouches for changed events.
    fn anchor(&self, run: Vec<Arc<Record>>) -> Result<(Hash, Page), LogError> {
        let (first, last) = (run[0].seq(), run[run.len() - 1].seq());
        let before = self.chain_at(first, false)?;
        let page = Page::new(run, before);
        if page.chain != self.chain_at(last, true)? {
            return Err(LogError::Damaged(format!("its chain breaks in events {first} to {last}")));
        }
        Ok((before, page))
    }

    /// The chain's value just before a record, or just after it.
    fn chain_at(&self, seq: Seq, is_after: bool) -> Result<Hash, LogError> {
        let page = self.log.page(seq)?;
        let start = self.log.chain_before(&page)?;
        if !page.follows(page.first().previous(), start) {
            return Err(LogError::Damaged(format!("its chain breaks near event {seq}")));
        }
        let linked = page.records.iter().take_while(|it| it.seq() < seq || (is_after && it.seq() == seq));
        Ok(linked.fold(start, |chain, record| record.link(chain)))
    }
}

fn save(
    path: &Path,
    may_replace: bool,
    write: impl FnOnce(&mut BufWriter<&mut tempfile::NamedTempFile>) -> io::Result<()>,
) -> Result<(), ReplayError> {
    let folder = path.parent().unwrap_or(path);
    let mut staged = tempfile::Builder::new().prefix(".cos-export-").tempfile_in(folder).at(path)?;
    let mut file = BufWriter::new(&mut staged);
    write(&mut file).and_then(|()| file.flush()).at(path)?;
    drop(file);
    staged.as_file().sync_all().at(path)?;
    match if may_replace { staged.persist(path) } else { staged.persist_noclobber(path) } {
        Ok(_) => Ok(files::sync_parent(path)?),
        Err(failed) if failed.error.kind() == io::ErrorKind::AlreadyExists => {
            Err(ReplayError::BundleExists(path.to_owned()))
        }
        Err(failed) => Ok(Err(failed.error).at(path)?),
    }
}
