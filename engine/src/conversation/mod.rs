//! A conversation gives the floor to one turn at a time, in the order that they came, and keeps their summary.

mod summary;

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

pub use self::summary::{Job, Need, Summary, Written};
use crate::{
    ids::{ConversationId, ModelName, Seq, TurnId},
    machine::{Context, Decision, Effect, Found, Machine, Message, Step},
    ports::model::{ModelFault, Usage},
    record::{Content, Entity, Header, Slot, Stored},
    refusal::Refusal,
    turn::{self, Place},
};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conversation {
    pub id: ConversationId,
    /// The first has the floor. Each comes with the record that queued it.
    pub queue: VecDeque<(TurnId, Seq)>,
    /// Where the next turn to get the floor stands.
    pub next: Place,
    pub summary: Option<Summary>,
    pub need: Option<Need>,
    /// The position before which none is tried again.
    no_summary_before: u64,
}

#[derive(Debug)]
pub enum Command {
    Join(TurnId),
    /// The turn has ended, or waits for the owner. It `took_part` if it had been admitted.
    Release {
        turn: TurnId,
        took_part: bool,
    },
    /// These two change nothing unless `latest` still is the latest summary.
    WantSummary {
        latest: Option<Summary>,
        need: Need,
    },
    EndSummary {
        latest: Option<Summary>,
        result: Result<Written, ModelFault>,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Event {
    Queued {
        turn: TurnId,
    },
    Released {
        turn: TurnId,
        took_part: bool,
    },
    SummaryWanted {
        need: Need,
    },
    /// It stands for the conversation's first `turns`, which are its sources: forgetting one erases it.
    Summarised {
        turns: u64,
        model: ModelName,
        usage: Option<Usage>,
        took_ms: u32,
        tainted: bool,
        #[serde(skip)]
        text: Content<String>,
    },
    SummaryFailed {
        fault: ModelFault,
    },
}

impl Stored for Event {
    fn content(&mut self) -> Option<&mut dyn Slot> {
        if let Self::Summarised { text, .. } = self { Some(text) } else { None }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Work {
    Admit(TurnId),
    /// It names the summary that it follows.
    Summarise(Option<Seq>),
}

impl Conversation {
    fn holds(&self, turn: TurnId) -> bool {
        self.queue.iter().any(|(queued, _)| *queued == turn)
    }
}

impl Machine for Conversation {
    type Id = ConversationId;
    type Command = Command;
    type Event = Event;
    type Work = Work;

    fn new(id: ConversationId) -> Self {
        Self {
            id,
            queue: VecDeque::new(),
            next: Place::default(),
            summary: None,
            need: None,
            no_summary_before: 0,
        }
    }

    fn entity(id: &ConversationId) -> Entity {
        Entity::Conversation(*id)
    }

    fn decide(&self, command: Command, context: &Context) -> Result<Decision<Event>, Refusal> {
        Ok(match command {
            Command::Join(turn) => Decision::events((!self.holds(turn)).then_some(Event::Queued { turn })),
            Command::Release { turn, took_part } => {
                Decision::events(self.holds(turn).then_some(Event::Released { turn, took_part }))
            }
            Command::WantSummary { latest, need } if latest == self.summary => self.want_summary(need),
            Command::EndSummary { latest, result } if latest == self.summary => {
                self.end_summary(result, context)
            }
            Command::WantSummary { .. } | Command::EndSummary { .. } => Decision::nothing(),
        })
    }

    fn evolve(&mut self, header: &Header, event: Event) {
        match event {
            Event::Queued { turn } => self.queue.push_back((turn, header.seq)),
            Event::Released { turn, took_part } => {
                self.queue.retain(|(queued, _)| *queued != turn);
                if took_part {
                    self.next = Place { previous: Some(turn), position: self.next.position + 1 };
                }
            }
            Event::SummaryWanted { need } => self.need = Some(need),
            Event::Summarised { turns, tainted, .. } => {
                self.note_summary(Summary { seq: header.seq, turns, tainted })
            }
            Event::SummaryFailed { .. } => self.note_failed_summary(),
        }
    }

    fn pending(&self) -> Vec<Work> {
        let summarise = self.is_summarising().then(|| Work::Summarise(self.summary.map(|it| it.seq)));
        self.queue.front().map(|(turn, _)| Work::Admit(*turn)).into_iter().chain(summarise).collect()
    }

    fn step(&self, work: Work, _: Found) -> Option<Step> {
        let Work::Admit(turn) = work else {
            let job = Job { conversation: self.id, latest: self.summary, need: self.need.clone()? };
            return Some(Step { cause: None, effect: Effect::Summarise(job) });
        };
        let (_, queued) = self.queue.front()?;
        Some(Message::Turn(turn, turn::Command::Admit(self.next)).because(*queued))
    }
}
