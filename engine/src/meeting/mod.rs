//! A meeting, or a dictation: numbered chunks of audio that become one transcript, in whatever order
//! and however often they come.

mod decide;
mod event;
mod evolve;
pub mod notes;
mod pending;
mod recording;
pub mod render;
pub mod speakers;
mod tape;
mod transcript;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    sync::Arc,
    time::Duration,
};

use jiff::{
    ZonedDateTime,
    tz::{Offset, TimeZone},
};
use serde::{Deserialize, Serialize};

use self::notes::Noting;
pub use self::{
    decide::{Answer, Asked, Command, Hearing, Save},
    event::{Chunk, Event, Job, Kind, Line, Passage, Place, Renaming, Spot, Wishes, Words},
    pending::{Stretch, Task, Work},
    recording::{Held, Recording},
    tape::{Tape, Window},
    transcript::{Transcript, milliseconds},
};
use crate::{
    ids::{EndpointId, MeetingId, Seq, Time, TurnId},
    limits,
    machine::{Context, Decision, Found, Machine, Step},
    record::{Entity, Header},
    refusal::Refusal,
    voice::Sample,
};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Meeting {
    pub id: MeetingId,
    /// Its newest record.
    pub seq: Seq,
    pub begun: Option<Begun>,
    /// Empty if it has none.
    pub title: String,
    /// What its client calls it, if the client needs to be told.
    pub label: Option<String>,
    pub recording: Recording,
    pub transcript: Transcript,
    /// Recognition does not wait for missing chunks below this.
    passed: u32,
    /// It has changed since its last receipt.
    is_revised: bool,
    /// A save has been asked for, and is not done.
    is_closing: bool,
    /// A save was asked for, and the recording went on before it was done.
    was_overtaken: bool,
    was_left: bool,
    /// Of the transcript at its last save.
    saved_words: u64,
    pub receipt: Option<Receipt>,
    pub noting: Noting,
    pub filing: Filing,
    /// The voices heard so far, under their labels.
    pub voices: Vec<Sample>,
    /// What the owner calls the speakers that the client labels.
    aliases: BTreeMap<String, String>,
    /// Of a dictation that is to become a turn.
    pub conversation: Option<String>,
    pub turn: Option<TurnId>,
    pub troubles: BTreeMap<Job, Trouble>,
    pub is_discarded: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Begun {
    pub seq: Seq,
    pub endpoint: EndpointId,
    pub kind: Kind,
    pub started: Time,
    pub utc_offset_minutes: i16,
}

/// What a save came to. It stays the same until a late chunk revises it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    pub revision: u32,
    pub time: Time,
    /// Nobody had asked for it.
    pub is_automatic: bool,
    pub chunks: u32,
    pub gaps: Vec<Range<u32>>,
    pub unreadable: Vec<Range<u32>>,
    pub duration_ms: u32,
}

/// The Markdown file.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Filing {
    /// Counts the changes to what it should say.
    pub edition: u32,
    pub owed: Option<Change>,
    pub path: Option<Arc<String>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Change {
    /// Not worth a second file, if the owner has edited or moved the first.
    Minor,
    Major,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trouble {
    /// Failures in a row.
    pub count: u32,
    pub time: Time,
    pub is_lasting: bool,
    pub cause: Option<Arc<String>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    /// It takes chunks, and has not been saved since the last.
    Open,
    Saving,
    Saved,
    /// Its audio is kept, and it can be tried again.
    Failed,
    Forgotten,
}

impl Meeting {
    pub fn kind(&self) -> Kind {
        self.begun.as_ref().map(|begun| begun.kind).unwrap_or_default()
    }

    pub fn state(&self) -> State {
        let is_lost = self.is_saved() && !self.transcript.has_words() && !self.transcript.is_whole();
        match self {
            Self { is_discarded: true, .. } => State::Forgotten,
            _ if is_lost || self.troubles.contains_key(&Job::Recognise) => State::Failed,
            _ if self.is_saved() => State::Saved,
            Self { is_closing: true, .. } => State::Saving,
            _ => State::Open,
        }
    }

    /// Whether its receipt covers every chunk that it holds.
    pub fn is_saved(&self) -> bool {
        self.receipt.is_some() && !self.is_revised
    }

    /// Whether it has had a save, other than the one that a meeting gets when its client has left it.
    pub fn was_saved_on_request(&self) -> bool {
        self.receipt.is_some() && !self.was_left
    }

    /// Whether nothing is left of a save, and of these jobs after it, that a client could wait for.
    pub fn has_done(&self, jobs: &[Job]) -> bool {
        let is_left = |job| self.is_owed(job) && !self.troubles.contains_key(&job);
        let is_going = match self.state() {
            State::Saving => true,
            State::Saved => jobs.iter().copied().any(is_left),
            State::Failed => self.is_saved() && jobs.iter().copied().any(is_left),
            State::Open | State::Forgotten => false,
        };
        !is_going
    }

    /// In the owner's time zone as it was then.
    pub fn started(&self) -> ZonedDateTime {
        let (time, minutes) =
            self.begun.as_ref().map(|it| (it.started, it.utc_offset_minutes)).unwrap_or_default();
        let offset = Offset::from_seconds(i32::from(minutes) * 60).unwrap_or(Offset::UTC);
        time.timestamp().to_zoned_datetime(TimeZone::fixed(offset))
    }

    pub fn speakers(&self) -> BTreeSet<String> {
        self.transcript.lines().filter_map(|line| line.speaker).collect()
    }

    /// When it will be saved by itself, unless more chunks come.
    pub fn saves_at(&self) -> Option<Time> {
        if !self.is_revised || self.is_closing || self.is_discarded {
            return None;
        }
        // Each revision may cost a request for notes, so a client that goes on recording gets ever fewer.
        let after_save = |revision: u32| {
            limits::IDLE_AFTER_LATE_CHUNK
                .saturating_mul(4u32.saturating_pow(revision - 1))
                .min(limits::IDLE_MEETING)
        };
        let idle = match &self.receipt {
            None if self.was_overtaken => after_save(1),
            None => limits::IDLE_MEETING,
            Some(receipt) if !receipt.gaps.is_empty() && self.recording.gaps().is_empty() => Duration::ZERO,
            Some(receipt) => after_save(receipt.revision.max(1)),
        };
        Some(self.recording.last_stored.after(idle))
    }

    /// Absent if there is no audio, and for as long as any of it is not in a saved transcript.
    pub fn audio_expires(&self) -> Option<Time> {
        let is_spare = self.is_saved() && self.transcript.is_whole() && self.recording.bytes > 0;
        let kept = match self.kind() {
            Kind::Meeting => limits::MEETING_AUDIO_LIFETIME,
            Kind::Dictation => limits::DICTATION_AUDIO_LIFETIME,
        };
        self.receipt.as_ref().filter(|_| is_spare).map(|receipt| receipt.time.after(kept))
    }

    /// A sentence for each thing that the owner should see to.
    pub fn problems(&self, now: Time) -> Vec<String> {
        let (id, kind) = (self.id, self.kind());
        let mut problems = Vec::new();
        for (job, trouble) in &self.troubles {
            let cause = trouble.cause.as_deref().map_or("", |cause| cause.trim_end_matches('.'));
            let next = if trouble.is_lasting { "" } else { "It is tried again by itself. " };
            let deed = job.deed();
            problems.push(format!(
                "The {kind} {id} could not {deed}: {cause}. {next}`cos meeting recover {id}` tries now."
            ));
        }
        if let Some(flaw) = self.transcript.first_flaw() {
            let chunks = render::numbers(&self.transcript.unreadable());
            problems.push(format!(
                "The {kind} {id} has chunks that cannot be decoded, and are kept ({chunks}): {flaw}"
            ));
        }
        if self.state() == State::Failed && self.is_saved() {
            problems
                .push(format!("The {kind} {id} has no transcript. `cos forget --meeting {id}` gives it up."));
        }
        if self.is_stranded(now) {
            problems.push(format!("The {kind} {id} was never saved. `cos meeting recover {id}` saves it."));
        }
        problems
    }

    /// Whether its client seems to have gone without saving it.
    pub fn is_stranded(&self, now: Time) -> bool {
        let is_unsaved = self.receipt.is_none() && self.saves_at().is_some();
        is_unsaved && now.since(self.recording.last_stored) >= limits::STRANDED_MEETING
    }
}

impl Machine for Meeting {
    type Id = MeetingId;
    type Command = Command;
    type Event = Event;
    type Work = Work;

    const TAKES_SNAPSHOTS: bool = false;

    fn new(id: MeetingId) -> Self {
        Self { id, ..Self::default() }
    }

    fn entity(id: &MeetingId) -> Entity {
        Entity::Meeting(*id)
    }

    fn decide(&self, command: Command, context: &Context) -> Result<Decision<Event>, Refusal> {
        decide::decide(self, command, context)
    }

    fn evolve(&mut self, header: &Header, event: Event) {
        evolve::evolve(self, header, event);
    }

    fn pending(&self) -> Vec<Work> {
        pending::pending(self)
    }

    fn step(&self, work: Work, found: Found) -> Option<Step> {
        Some(pending::effect(self, work, found).because(self.seq))
    }

    /// A polish alone waits for the sweep of the audio to wake it. What the owner has to hear of counts, too.
    fn is_unfinished(&self) -> bool {
        let is_polish = |work: &Work| *work == Work::Job { job: Job::Polish, failures: 0 };
        self.state() == State::Failed || !self.pending().iter().all(is_polish)
    }
}
