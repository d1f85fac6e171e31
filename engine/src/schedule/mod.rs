//! A schedule: a reminder, a recurring job or the morning brief. Each time that it comes due is one turn.

pub mod brief;
mod decide;
mod event;
mod timing;
pub mod tools;

use std::{collections::VecDeque, sync::Arc};

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

pub use self::{
    brief::Brief,
    decide::{Command, Order, Tick},
    event::{Event, Kind, Occurrence, Outcome, Pause, Terms, Words},
    timing::{Due, Slot, Timing},
};
use crate::{
    ids::{Digest, EndpointId, ScheduleId, Seq, Time, TurnId},
    limits,
    machine::{Context, Decision, Effect, Found, Machine, Step},
    policy::Day,
    record::{Entity, Header},
    refusal::Refusal,
};

/// The request of a reminder's turn. Its words are the reply.
pub const REMINDER_IS_DUE: &str = "A reminder is due.";

impl ScheduleId {
    pub const BRIEF: Self = Self([0; 6]);
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Schedule {
    pub id: ScheduleId,
    /// Absent for an id that no schedule has.
    pub setting: Option<Setting>,
    /// Nothing that was due by then is owed.
    pub since: Time,
    /// The latest time that it ran or was skipped for.
    pub handled: Option<Due>,
    /// The local date that it last ran for.
    pub ran_on: Option<Day>,
    /// The latest, oldest first. Only the last can be under way.
    pub runs: VecDeque<Run>,
    /// The day of its latest run by hand, and how many that day had.
    pub by_hand: Option<(Day, u8)>,
    /// Runs in a row whose provider refused the key or had no credit.
    pub lockouts: u8,
    pub pause: Option<Pause>,
    pub is_cancelled: bool,
    /// Of the brief's settings in the configuration, when they were last taken from there.
    pub file: Option<Digest>,
    /// Its newest record.
    pub seq: Seq,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Setting {
    pub terms: Terms,
    /// Its turns are this endpoint's, and have no other rights.
    pub endpoint: EndpointId,
    pub fingerprint: Digest,
    pub time: Time,
    /// Absent once forgotten.
    pub words: Option<Arc<Words>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Run {
    Fired { turn: TurnId, due: Option<Due>, time: Time, seq: Seq, outcome: Option<Outcome> },
    Skipped { first: Due, last: Due, count: u32 },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Work {
    /// For the next time after this record.
    Wait(Seq),
    /// Start this turn, and see how it ends.
    Run(TurnId),
}

#[derive(Debug)]
pub struct Task {
    pub schedule: Box<Schedule>,
    pub work: Work,
}

impl Schedule {
    pub fn kind(&self) -> Option<Kind> {
        self.setting.as_ref().map(|it| it.terms.kind)
    }

    pub fn words(&self) -> Option<&Words> {
        self.setting.as_ref()?.words.as_deref()
    }

    /// A reminder's words or a job's request. Empty once forgotten.
    pub fn text(&self) -> &str {
        if let Some(Words::Text(text)) = self.words() { text } else { "" }
    }

    pub fn brief(&self) -> Brief {
        if let Some(Words::Brief(brief)) = self.words() { brief.clone() } else { Brief::default() }
    }

    /// Its own zone, if it names one, or else the owner's.
    pub fn zone(&self, owners: &TimeZone) -> TimeZone {
        let named = if let Some(Words::Brief(brief)) = self.words() { brief.zone.as_deref() } else { None };
        named.and_then(|name| TimeZone::get(name).ok()).unwrap_or_else(|| owners.clone())
    }

    /// The turn of the run that is under way, with its occurrence and the record that fired it.
    pub fn running(&self) -> Option<(TurnId, Occurrence, Seq)> {
        let Run::Fired { turn, due, seq, outcome: None, .. } = *self.runs.back()? else { return None };
        Some((turn, Occurrence { schedule: self.id, kind: self.kind()?, due }, seq))
    }

    /// The turns of its latest runs, newest first.
    pub fn turns(&self) -> impl Iterator<Item = TurnId> {
        self.runs.iter().rev().filter_map(|run| match run {
            Run::Fired { turn, .. } => Some(*turn),
            Run::Skipped { .. } => None,
        })
    }

    /// Whether it has times ahead of it, paused or not.
    pub fn is_standing(&self) -> bool {
        !self.is_cancelled
            && self.setting.as_ref().is_some_and(|it| match it.terms.timing {
                Timing::Never => false,
                Timing::Once(_) => self.handled.is_none(),
                Timing::Cron(_) => true,
            })
    }

    /// The times that it is still owed for, in order. The first may be past.
    pub fn dues(&self, owners: &TimeZone) -> impl Iterator<Item = Due> {
        let timing = self.setting.as_ref().filter(|_| self.is_standing()).map(|it| &it.terms.timing);
        let dues = timing.unwrap_or(&Timing::Never).dues(self.since, self.handled, self.zone(owners));
        let had_its_brief = self.ran_on.filter(|_| self.kind() == Some(Kind::Brief));
        dues.filter(move |due| Some(due.slot.day()) > had_its_brief)
    }

    pub fn next(&self, owners: &TimeZone) -> Option<Due> {
        self.dues(owners).next().filter(|_| self.pause.is_none())
    }

    /// Whether the clock was far ahead for a while. Waiting for it to get there again would silence the schedule.
    pub fn is_ahead_of(&self, now: Time) -> bool {
        let reached = self.handled.map_or(self.since, |due| due.time.max(self.since));
        self.kind() != Some(Kind::Reminder) && reached.since(now) > limits::CLOCK_SETBACK
    }

    fn note(&mut self, run: Run) {
        self.runs.drain(..(self.runs.len() + 1).saturating_sub(limits::KEPT_RUNS));
        self.runs.push_back(run);
    }
}

impl Machine for Schedule {
    type Id = ScheduleId;
    type Command = Command;
    type Event = Event;
    type Work = Work;

    fn new(id: ScheduleId) -> Self {
        Self { id, ..Self::default() }
    }

    fn entity(id: &ScheduleId) -> Entity {
        Entity::Schedule(*id)
    }

    fn decide(&self, command: Command, context: &Context) -> Result<Decision<Event>, Refusal> {
        decide::decide(self, command, context)
    }

    fn evolve(&mut self, header: &Header, event: Event) {
        let Header { seq, time, .. } = *header;
        self.seq = seq;
        match event {
            Event::Set { terms, fingerprint, words, .. } => {
                // A change of words must not lose a time that is due and has yet to run.
                if self.pause.is_some()
                    || self.is_cancelled
                    || self.setting.as_ref().is_none_or(|it| it.terms.timing != terms.timing)
                {
                    self.since = time;
                }
                let endpoint = header.endpoint.clone().unwrap_or(EndpointId::HOST);
                self.setting = Some(Setting { terms, endpoint, fingerprint, time, words: words.0 });
                (self.pause, self.lockouts, self.is_cancelled) = (None, 0, false);
            }
            Event::FileRead { digest } => self.file = digest,
            Event::Fired { turn, due } => {
                (self.handled, self.ran_on) = (Some(due), Some(due.slot.day()));
                self.note(Run::Fired { turn, due: Some(due), time, seq, outcome: None });
            }
            Event::Triggered { turn, day } => {
                self.by_hand = Some((day, self.runs_by_hand(day).saturating_add(1)));
                self.note(Run::Fired { turn, due: None, time, seq, outcome: None });
            }
            Event::Skipped { first, last, count } => {
                self.handled = Some(last);
                self.note(Run::Skipped { first, last, count });
            }
            Event::Finished { outcome: how, .. } => {
                self.lockouts = if how.is_lockout() { self.lockouts.saturating_add(1) } else { 0 };
                if let Some(Run::Fired { outcome, .. }) = self.runs.back_mut() {
                    *outcome = Some(how);
                }
            }
            Event::Paused { why } => self.pause = Some(why),
            Event::Resumed {} => (self.pause, self.lockouts, self.since) = (None, 0, time),
            Event::Rewound {} => (self.since, self.handled, self.ran_on) = (time, None, None),
            Event::Cancelled {} => self.is_cancelled = true,
        }
    }

    /// One run at a time: a time that comes meanwhile waits, for as long as its grace lasts.
    fn pending(&self) -> Vec<Work> {
        let wait = (self.is_standing() && self.pause.is_none()).then_some(Work::Wait(self.seq));
        self.running().map(|(turn, ..)| Work::Run(turn)).or(wait).into_iter().collect()
    }

    fn step(&self, work: Work, _: Found) -> Option<Step> {
        Some(Effect::TendSchedule(Task { schedule: Box::new(self.clone()), work }).because(self.seq))
    }

    /// A paused one counts too, since this is how they are listed.
    fn is_unfinished(&self) -> bool {
        self.is_standing() || self.running().is_some()
    }
}
