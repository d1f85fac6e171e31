//! A conversation gives the floor to one turn at a time, in the order that they came.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::{
    ids::{ConversationId, Seq, TurnId},
    machine::{Context, Decision, Found, Machine, Message, Step},
    record::{Entity, Header, Stored},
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
}

#[derive(Debug)]
pub enum Command {
    Join(TurnId),
    /// The turn has ended, or waits for the owner. It `took_part` if it had been admitted.
    Release {
        turn: TurnId,
        took_part: bool,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Event {
    Queued { turn: TurnId },
    Released { turn: TurnId, took_part: bool },
}

impl Stored for Event {}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Admit(pub TurnId);

impl Conversation {
    fn holds(&self, turn: TurnId) -> bool {
        self.queue.iter().any(|(queued, _)| *queued == turn)
    }
}

impl Machine for Conversation {
    type Id = ConversationId;
    type Command = Command;
    type Event = Event;
    type Work = Admit;

    fn new(id: ConversationId) -> Self {
        Self { id, queue: VecDeque::new(), next: Place::default() }
    }

    fn entity(id: &ConversationId) -> Entity {
        Entity::Conversation(*id)
    }

    fn decide(&self, command: Command, _: &Context) -> Result<Decision<Event>, Refusal> {
        Ok(Decision::events(match command {
            Command::Join(turn) => (!self.holds(turn)).then_some(Event::Queued { turn }),
            Command::Release { turn, took_part } => {
                self.holds(turn).then_some(Event::Released { turn, took_part })
            }
        }))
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
        }
    }

    fn pending(&self) -> Vec<Admit> {
        self.queue.front().map(|(turn, _)| Admit(*turn)).into_iter().collect()
    }

    fn step(&self, Admit(turn): Admit, _: Found) -> Option<Step> {
        let (_, queued) = self.queue.front()?;
        Some(Message::Turn(turn, turn::Command::Admit(self.next)).because(*queued))
    }
}
