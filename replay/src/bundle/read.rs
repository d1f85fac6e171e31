//! Opening a bundle. It comes from somebody else, so every size is checked before it is believed.

use std::{collections::HashMap, fs::File, io::BufReader, path::Path, sync::Arc};

use cos_engine::{
    codec,
    event::Event,
    ids::{Hash, TurnId},
    keys::Keys,
    limits::{CALLS_PER_ROUND, ROUNDS_IN_WORKSPACE, ROUNDS_PER_TURN},
    log::{
        At, LogError,
        frames::{Frame, Frames},
    },
    ports::Entropy,
    record::{Entity, Page, Record},
    turn::{self, Proposal},
};

use super::{Bundle, Manifest, VERSION};
use crate::{ReplayError, limits, source::Source};

/// What is wrong with the file.
struct Flaw(String);

impl<T: Into<String>> From<T> for Flaw {
    fn from(problem: T) -> Self {
        Self(problem.into())
    }
}

/// The log's own advice, to repair it, does not apply to a bundle.
fn flaw(error: LogError) -> Flaw {
    match error {
        LogError::Damaged(problem) => Flaw(problem),
        other => Flaw(other.to_string()),
    }
}

/// The content is already readable, so neither the key that it is sealed under in memory nor the nonce matters.
struct NoSecret;

impl Entropy for NoSecret {
    fn fill(&self, bytes: &mut [u8]) {
        bytes.fill(0);
    }
}

impl Bundle {
    /// Reads all of it, and refuses it unless it passes [`Self::verify`].
    pub fn open(path: &Path) -> Result<Self, ReplayError> {
        let bad = |Flaw(problem)| ReplayError::BadBundle { path: path.to_owned(), problem };
        let frames =
            Frames::new(BufReader::new(File::open(path).at(path)?), path).map_err(|error| match error {
                LogError::Damaged(_) => bad("it does not start as one".into()),
                other => other.into(),
            })?;
        let bundle =
            Reading { frames, bytes: 0, events: 0, rounds_left: HashMap::new() }.bundle().map_err(bad)?;
        bundle.verify()?;
        Ok(bundle)
    }
}

struct Reading {
    frames: Frames,
    bytes: usize,
    events: usize,
    /// Absent once the turn has ended.
    rounds_left: HashMap<TurnId, Option<usize>>,
}

impl Reading {
    fn bundle(mut self) -> Result<Bundle, Flaw> {
        let Manifest { turns, runs, contents, .. } = self.manifest()?;
        let mut bundle = Bundle {
            path: self.frames.path.clone(),
            format: self.frames.format,
            turns,
            runs: Vec::new(),
            records: Vec::new(),
            heads: HashMap::new(),
            keys: None,
        };
        for before in runs {
            self.add_run(&mut bundle, before)?;
        }
        if let Some(contents) = contents {
            let keys = Keys::derive(&[0; 32]);
            for seq in contents {
                let place = bundle.place(seq).map_err(flaw)?;
                let record = bundle.records[place].with_content(self.frame()?, &keys, &NoSecret);
                Event::read(&record, Some(&keys)).map_err(flaw)?;
                bundle.records[place] = Arc::new(record);
            }
            bundle.keys = Some(keys);
        }
        match self.frames.next_frame().map_err(flaw)? {
            Frame::End => Ok(bundle),
            _ => Err("it goes on after its end".into()),
        }
    }

    fn manifest(&mut self) -> Result<Manifest, Flaw> {
        let text = Some(self.frame()?).filter(|text| text.len() <= limits::BUNDLE_MANIFEST_BYTES);
        let manifest = text.and_then(|text| serde_json::from_slice::<Manifest>(&text).ok());
        match manifest.ok_or("it has no list of contents, so it may be a backup or a file of an archive")? {
            manifest if manifest.bundle == VERSION => Ok(manifest),
            Manifest { bundle, .. } => Err(format!("it is of version {bundle}, from a newer cos").into()),
        }
    }

    fn page(&mut self) -> Result<Page, Flaw> {
        let payload = self.frame()?;
        let (_, size) = Page::outline(&payload).map_err(|cause| cause.0)?;
        if size > limits::BUNDLE_PAGE_BYTES {
            return Err(format!("a run of events claims to hold {size} bytes").into());
        }
        let page = self.frames.decode(&payload).map_err(flaw)?;
        let events = page.records.iter().map(|record| weight(record)).sum::<Result<_, _>>().map_err(flaw)?;
        self.charge(size.saturating_sub(payload.len()), events).map(|()| page)
    }

    fn frame(&mut self) -> Result<Vec<u8>, Flaw> {
        let offset = self.frames.offset;
        match self.frames.next_frame().map_err(flaw)? {
            Frame::Whole(payload) => self.charge(payload.len(), 0).map(|()| payload),
            Frame::Broken => Err(format!("it is cut short or changed after byte {offset}").into()),
            Frame::End => Err(format!("it is cut short at byte {offset}").into()),
        }
    }

    fn charge(&mut self, bytes: usize, events: usize) -> Result<(), Flaw> {
        (self.bytes, self.events) = (self.bytes + bytes, self.events + events);
        let is_within = self.bytes <= limits::BUNDLE_BYTES && self.events <= limits::BUNDLE_EVENTS;
        is_within.then_some(()).ok_or_else(|| "it is larger than any that cos exports".into())
    }

    fn add_run(&mut self, bundle: &mut Bundle, before: Hash) -> Result<(), Flaw> {
        let page = self.page()?;
        for record in &page.records {
            let header = &record.header;
            if bundle.last() >= header.seq {
                return Err(format!("event {} is out of order", header.seq).into());
            }
            let head = bundle.heads.insert(header.entity.clone(), header.head());
            let follows = header.previous == head.map(|head| head.seq)
                && header.version == head.unwrap_or_default().version.next();
            if matches!(header.entity, Entity::Turn(_)) && !follows {
                return Err(format!("{} lacks the event before {}", header.entity, header.seq).into());
            }
            if !self.is_plausible(record).map_err(flaw)? {
                return Err(format!("event {} is past the limits of any turn", header.seq).into());
            }
            bundle.records.push(record.clone());
        }
        bundle.runs.push((before, Arc::new(page)));
        Ok(())
    }

    /// A turn's names and calls are repeated for each of its events, so huge ones would multiply.
    fn is_plausible(&mut self, record: &Record) -> Result<bool, LogError> {
        let event = Event::read(record, None)?;
        let calls = proposals(&event);
        let is_short = |call: &Proposal| codec::encode(call).len() <= limits::BUNDLE_FACT_BYTES;
        let is_small = calls.len() <= CALLS_PER_ROUND
            && calls.iter().all(is_short)
            && record.size() <= limits::BUNDLE_FACT_BYTES * (1 + calls.len());
        let (Entity::Turn(id), Event::Turn(event)) = (&record.header.entity, &event) else {
            return Ok(is_small);
        };
        let left = self.rounds_left.entry(*id).or_insert(Some(ROUNDS_PER_TURN));
        let was_open = left.is_some();
        match event {
            turn::Event::RoundFinished { .. } => *left = left.and_then(|left| left.checked_sub(1)),
            turn::Event::Situated { .. } if *left == Some(ROUNDS_PER_TURN) => {
                *left = Some(ROUNDS_IN_WORKSPACE)
            }
            turn::Event::Ended { .. } => *left = None,
            _ => {}
        }
        Ok(is_small && was_open)
    }
}

/// What a record counts for against the limit. A call takes as much memory as an event.
pub(super) fn weight(record: &Record) -> Result<usize, LogError> {
    Ok(1 + proposals(&Event::read(record, None)?).len())
}

fn proposals(event: &Event) -> &[Proposal] {
    if let Event::Turn(turn::Event::RoundFinished { calls, .. }) = event { calls } else { &[] }
}
