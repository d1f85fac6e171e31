//! The work that a meeting is owed.

use super::{Command, Job, Kind, Meeting, Spot};
use crate::{
    ids::{MeetingId, Time},
    limits,
    machine::{Effect, Found, Message},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Work {
    /// One task does all that there is of a job. A failure gives it a new name, and so a new task.
    Job {
        job: Job,
        failures: u32,
    },
    PassGap {
        before: u32,
        at: Time,
    },
    SaveIfIdle(Time),
    Conclude,
}

#[derive(Debug, Clone, Copy)]
pub struct Task {
    pub meeting: MeetingId,
    pub job: Job,
    pub not_before: Option<Time>,
}

/// Unbroken audio that has yet to be heard.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stretch {
    pub from: Spot,
    pub to: Spot,
    /// Nothing will be added to it, so its last window need not end in a pause.
    pub is_closed: bool,
    /// The audio after it is held, and has been heard.
    pub goes_on: bool,
}

const JOBS: [Job; 5] = [Job::Recognise, Job::TakeNotes, Job::File, Job::Polish, Job::Submit];

impl Meeting {
    /// The first one, unless it follows a gap that may yet be filled.
    pub fn stretch(&self) -> Option<Stretch> {
        let span = self.transcript.first_unheard()?;
        let is_awaited = |chunk| !self.is_closing && chunk >= self.passed && !self.recording.holds(chunk);
        let follows_gap = span.start.edge.checked_sub(1).is_some_and(is_awaited);
        let is_closed = span.end.back > 0 || !is_awaited(span.end.edge);
        (!follows_gap).then_some(Stretch {
            from: span.start,
            to: span.end,
            is_closed,
            goes_on: self.recording.holds(span.end.chunk()),
        })
    }

    pub fn is_owed(&self, job: Job) -> bool {
        let is_given_up = self.troubles.get(&job).is_some_and(|trouble| trouble.is_lasting);
        let is_saved_meeting = self.is_saved() && self.kind() == Kind::Meeting;
        let is_wanted = match job {
            Job::Recognise => self.stretch().is_some(),
            Job::TakeNotes => is_saved_meeting && self.transcript.has_words() && !self.noting.is_done(),
            Job::File => is_saved_meeting && self.filing.owed.is_some(),
            // The lines stay as they are while the notes are taken from them.
            Job::Polish => {
                is_saved_meeting && !self.transcript.unpolished.is_empty() && !self.is_owed(Job::TakeNotes)
            }
            Job::Submit => self.is_saved() && self.conversation.is_some() && self.turn.is_none(),
        };
        is_wanted && !is_given_up && !self.is_discarded
    }

    pub(super) fn may_conclude(&self) -> bool {
        self.is_closing && self.transcript.first_unheard().is_none()
    }

    /// A gap holds the live transcript up for a while, and for as long as the client is filling gaps.
    pub(super) fn gap_to_pass(&self) -> Option<(u32, Time)> {
        let is_waiting = self.is_revised && !self.is_closing;
        let (before, held) = self.recording.after_first_gap(self.passed).filter(|_| is_waiting)?;
        Some((before, held.stored.max(self.recording.last_backfilled).after(limits::GAP_PATIENCE)))
    }
}

pub(super) fn pending(meeting: &Meeting) -> Vec<Work> {
    if meeting.is_discarded {
        return Vec::new();
    }
    let failures = |job| meeting.troubles.get(&job).map_or(0, |trouble| trouble.count);
    let jobs = JOBS.into_iter().filter(|job| meeting.is_owed(*job));
    jobs.map(|job| Work::Job { job, failures: failures(job) })
        .chain(meeting.gap_to_pass().map(|(before, at)| Work::PassGap { before, at }))
        .chain(meeting.saves_at().map(Work::SaveIfIdle))
        .chain(meeting.may_conclude().then_some(Work::Conclude))
        .collect()
}

pub(super) fn effect(meeting: &Meeting, work: Work, found: Found) -> Effect {
    let to_self = |command| Message::Meeting(meeting.id, command);
    match work {
        Work::Job { job, failures } => {
            let delay =
                limits::FIRST_MEETING_RETRY.saturating_mul(4u32.saturating_pow(failures.saturating_sub(1)));
            // A restart is how the owner mends a configuration, so it ends the wait.
            let trouble = meeting.troubles.get(&job).filter(|_| found == Found::Live);
            let not_before = trouble.map(|trouble| trouble.time.after(delay.min(limits::MEETING_RETRY)));
            Effect::TendMeeting(Task { meeting: meeting.id, job, not_before })
        }
        Work::PassGap { before, at } => Effect::SendAt(at, to_self(Command::PassGap { before })),
        Work::SaveIfIdle(due) => Effect::SendAt(due, to_self(Command::SaveIfIdle { due })),
        Work::Conclude => Effect::Send(to_self(Command::Conclude)),
    }
}
