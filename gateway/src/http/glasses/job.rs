//! A turn as the app's job: a fold of the turn's records, with the steps that each of them is.

use std::collections::VecDeque;

use cos_actors::Runtime;
use cos_engine::{
    alias,
    ids::{JobId, Seq, Time, TurnId, Version},
    journal::Records,
    log::LogError,
    machine::Machine,
    record::Header,
    turn::{Ending, Event, Standing, State, Turn},
};
use serde_json::{Value, json};

use super::{cut, limits, media, merged, slots, uuid};
use crate::{safe, wire};

/// A step's place is its record's version times this, plus the bytes of text since. So a place means the
/// same after a restart, although chunks are not stored. No round has this many bytes.
pub const STRIDE: u64 = 10_000_000;
/// A turn is kept until its owner forgets it.
const FOREVER: &str = "9999-12-31T00:00:00.000Z";

#[derive(Default)]
pub struct Job {
    pub turn: Turn,
    /// The text of the latest round, as far as it has come.
    pub text: String,
    /// How much of that has been a step.
    told: usize,
    /// Of the latest step.
    pub place: u64,
    pub version: Version,
    pub updated: Time,
    started: Option<Time>,
    answered: Option<Time>,
    activity: VecDeque<Value>,
}

pub enum Step {
    Accepted,
    Starting,
    Running,
    Status(String),
    /// A call's `input` or `output`.
    Line(&'static str, String),
    Chunk(String),
    AnswerReady,
    Ended,
}

impl Job {
    pub fn new(id: TurnId) -> Self {
        Self { turn: Turn::new(id), ..Self::default() }
    }

    /// As it was after the turn's record at `newest`.
    pub fn load(runtime: &Runtime, id: TurnId, newest: Seq) -> Result<Self, LogError> {
        let (log, mut job) = (runtime.log(), Self::new(id));
        for record in log.trail(newest, Seq::ZERO)? {
            job.apply(&record.header, &record.event(log.keys())?, &mut |_, _| {});
        }
        Ok(job)
    }

    /// Shows `tell` each step that the event is, with the job as it stands then.
    pub fn apply(&mut self, header: &Header, event: &Event, tell: &mut impl FnMut(&Self, Step)) {
        if let Event::RoundFinished { output, .. } = event {
            self.write(0, output.get().map_or("", |output| &output.text));
        }
        self.flush(tell);
        self.turn.evolve(header, event.clone());
        (self.version, self.updated) = (header.version, header.time);
        match event {
            Event::Admitted { .. } => self.started = Some(header.time),
            Event::RoundStarted { .. } | Event::RoundFailed { .. } => {
                (self.text, self.told) = Default::default()
            }
            Event::RoundFinished { calls, .. } if calls.is_empty() => self.answered = Some(header.time),
            _ => {}
        }
        for (nth, step) in (0..).zip(self.steps(event)) {
            self.place = self.version.0 * STRIDE + nth;
            if let Some(activity) = step.activity() {
                self.activity.drain(..(self.activity.len() + 1).saturating_sub(limits::ACTIVITY_LINES));
                let at = json!({ "eventSeq": self.place, "at": header.time.to_string() });
                self.activity.push_back(merged([at, activity]));
            }
            tell(self, step);
        }
    }

    /// Takes whatever is new in a piece of the round's text.
    pub fn write(&mut self, offset: usize, piece: &str) {
        let new = self.text.len().checked_sub(offset).and_then(|known| piece.get(known..));
        self.text.push_str(new.unwrap_or_default());
    }

    pub fn has_untold_text(&self) -> bool {
        self.told < self.text.len()
    }

    pub fn flush(&mut self, tell: &mut impl FnMut(&Self, Step)) {
        if self.has_untold_text() {
            let new = self.text[self.told..].to_owned();
            (self.told, self.place) = (self.text.len(), self.version.0 * STRIDE + self.text.len() as u64);
            tell(self, Step::Chunk(new));
        }
    }

    fn steps(&self, event: &Event) -> Vec<Step> {
        let mode = self.turn.preferences.as_ref().and_then(|it| it.activity.as_deref()).unwrap_or("status");
        let tool = |index| wire::text(self.turn.call(index).and_then(|call| Some(&call.action()?.tool)));
        let work = |status, kind, line: Option<&str>| {
            let status = (mode != "off").then_some(Step::Status(status));
            let line = line.filter(|_| mode == "preview").map(|line| Step::Line(kind, line.into()));
            status.into_iter().chain(line).collect()
        };
        let step = match event {
            Event::Accepted { .. } => Step::Accepted,
            Event::Admitted { .. } => Step::Starting,
            Event::RoundStarted { .. } => Step::Running,
            Event::RoundFinished { calls, .. } if calls.is_empty() => Step::AnswerReady,
            Event::Ended { .. } => Step::Ended,
            // A job that waits for the owner says so in every mode.
            Event::CallGated { call, .. } => Step::Status(format!("{} waits for your answer", tool(*call))),
            Event::LaneReported { standing: Standing::Gated, .. } => {
                Step::Status("A lane waits for your answer".into())
            }
            Event::LaneReported { standing: Standing::Held, .. }
            | Event::Held {}
            | Event::Recovered {}
            | Event::Parked {} => Step::Status("Waiting for `cos resume`".into()),
            Event::CallStarted { call, .. } => {
                let arguments = self.turn.call(*call).and_then(|call| call.arguments.as_deref());
                return work(format!("Running {}", tool(*call)), "input", arguments);
            }
            Event::CallFinished { call: index, .. }
            | Event::CallDropped { call: index, .. }
            | Event::CallChecked { call: index, .. } => {
                let Some(call) = self.turn.call(*index) else { return Vec::new() };
                let result = call.text.as_deref().map(String::as_str);
                return work(format!("{}: {}", tool(*index), call.status()), "output", result);
            }
            _ => return Vec::new(),
        };
        vec![step]
    }

    pub fn status(&self) -> &'static str {
        match self.turn.state() {
            State::Completed => "completed",
            State::Failed => "failed",
            State::Cancelled => "canceled",
            State::Accepted => "accepted",
            _ if self.answered.is_some() => "answer_ready",
            _ if self.turn.requests == 0 => "starting",
            State::Running | State::Waiting => "running",
        }
    }

    /// Its ids. Only `turnId` is as cos spells it.
    pub fn names(&self, job: alias::Job) -> Value {
        let id = self.turn.id;
        json!({ "jobId": uuid(id.0), "clientJobId": uuid(job.id.0), "generation": job.generation, "turnId": id })
    }

    /// Opaque, and as long as the app expects.
    pub fn fingerprint(&self) -> String {
        wire::text(self.turn.accepted.as_ref().map(|it| format!("{}{}", it.fingerprint, self.turn.id)))
    }

    pub fn partial(&self) -> Value {
        let (text, is_cut) = cut(&self.text, limits::ANSWER_LETTERS);
        json!({ "partialText": text, "partialTruncated": is_cut })
    }

    /// Its answer or its error, and what it really did.
    pub fn outcome(&self) -> Value {
        let turn = &self.turn;
        let response = turn.reply().map(|reply| cut(reply, limits::ANSWER_LETTERS));
        let ran_out = turn.rounds.last().is_some_and(|round| round.truncated);
        let receipts = turn
            .all_calls()
            .filter_map(|(_, it, _)| Some(json!({ "tool": it.action()?.tool, "status": it.status() })));
        json!({
            "response": response.map(|(text, _)| text),
            "responseTruncated": response.map(|(_, is_cut)| is_cut || ran_out),
            "error": self.error().map(|(code, message)| json!({ "code": code, "message": message })),
            "attachments": media::of(turn), "receipts": Vec::from_iter(receipts),
        })
    }

    /// A code and a message, if it has ended without an answer.
    pub fn error(&self) -> Option<(String, String)> {
        let ended = self.turn.ended.as_ref()?;
        let code = match ended.ending {
            Ending::Completed => return None,
            Ending::Cancelled => return Some(("canceled".into(), "the query was cancelled".into())),
            Ending::ModelFailed(fault) => format!("model_{fault}"),
            Ending::OutOfRounds => "out_of_rounds".into(),
            Ending::Looping => "looping".into(),
        };
        Some((code, wire::text(ended.error.as_ref())))
    }

    /// All of it but for what depends on who asks.
    pub fn snapshot(&self) -> Value {
        let (turn, time) = (&self.turn, |time: Option<Time>| time.map(|time| time.to_string()));
        let preferences = turn.preferences.as_deref().cloned().unwrap_or_default();
        let own = json!({
            "schemaVersion": 1, "requestFingerprint": self.fingerprint(), "status": self.status(),
            "eventSeq": self.place, "oldestEventSeq": STRIDE, "sessionId": session(turn),
            "requestedModel": preferences.model, "effort": preferences.effort, "activity": self.activity,
            "acceptedAt": time(turn.accepted.as_ref().map(|accepted| accepted.time)),
            "startedAt": time(self.started), "answerReadyAt": time(self.answered),
            "completedAt": time(turn.ended.as_ref().map(|ended| ended.time)),
            "updatedAt": self.updated.to_string(), "retentionUntil": FOREVER,
        });
        merged([own, self.names(client_job(turn)), slots::answerer(turn), self.partial(), self.outcome()])
    }
}

impl Step {
    /// What a tool is doing, fit for one line of a lens.
    pub fn activity(&self) -> Option<Value> {
        let (kind, text) = match self {
            Self::Status(text) => ("status", text),
            Self::Line(kind, text) => (*kind, text),
            _ => return None,
        };
        let (text, is_cut) = cut(text, limits::ACTIVITY_LETTERS);
        Some(json!({ "kind": kind, "text": safe::line(text), "truncated": is_cut }))
    }
}

/// A turn from another face counts as the first generation of a job of its own id.
pub fn client_job(turn: &Turn) -> alias::Job {
    turn.tag.and_then(|tag| tag.job).unwrap_or(alias::Job { id: JobId(turn.id.0), generation: 1 })
}

/// Its conversation's name or, once that is forgotten, its id.
pub fn session(turn: &Turn) -> Option<String> {
    let accepted = turn.accepted.as_ref()?;
    Some(accepted.request.as_ref().map_or(accepted.conversation.to_string(), |it| it.conversation.clone()))
}
