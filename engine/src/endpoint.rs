//! An endpoint is one front end: who it is, what it may do, and what it has received.

use serde::{Deserialize, Serialize};

use crate::{
    alias::{Era, Eras, Shown},
    device::{Hardware, Report},
    ids::{EndpointId, Hash, MessageNumber, Seq, Time},
    machine::{Context, Decision, Machine, NoWork},
    ports::Entropy,
    record::{Entity, Header, Stored},
    refusal::Refusal,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    Host,
    Device,
    Local,
    Program,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rights {
    pub role: Role,
    /// The owner lets it answer gates, which its role alone would not.
    pub may_answer: bool,
}

impl Rights {
    pub fn sees_every_turn(self) -> bool {
        self.role != Role::Program
    }

    pub fn answers_gates(self) -> bool {
        self.is_the_owner() || self.may_answer
    }

    pub fn is_the_owner(self) -> bool {
        matches!(self.role, Role::Host | Role::Device)
    }
}

/// A bearer token. Only its hash is stored.
pub struct Token(pub String);

impl Token {
    pub fn generate(entropy: &dyn Entropy) -> Self {
        Self(format!("cos_{}", hex::encode(entropy.bytes::<32>())))
    }

    pub fn hash(text: &str) -> Hash {
        Hash(blake3::derive_key("cos 1 token", text.trim().as_bytes()))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Endpoint {
    pub id: EndpointId,
    /// Absent until it is added, and once it is revoked.
    pub grant: Option<Grant>,
    pub received: Seq,
    /// It outlasts a revocation, since the turns under this name do.
    pub role: Option<Role>,
    pub hardware: Hardware,
    pub eras: Eras,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    pub rights: Rights,
    pub token: Hash,
    pub since: Time,
}

#[derive(Debug)]
pub enum Command {
    Add {
        rights: Rights,
        token: Hash,
    },
    /// Makes this the host's token, in place of any other.
    SetHostToken(Hash),
    /// The same rights under another token.
    Rotate(Hash),
    Revoke,
    Acknowledge(Seq),
    /// Only a change is stored, so it may come as a heartbeat.
    Report(Report),
    BeginEra,
    Dismiss(Shown),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Event {
    Granted { rights: Rights, token: Hash },
    Revoked {},
    Acknowledged { seq: Seq },
    Reported { report: Report },
    EraBegun { after: MessageNumber },
    Dismissed { shown: Shown },
}

impl Stored for Event {}

impl Machine for Endpoint {
    type Id = EndpointId;
    type Command = Command;
    type Event = Event;
    type Work = NoWork;

    fn new(id: EndpointId) -> Self {
        Self {
            id,
            grant: None,
            received: Seq::ZERO,
            role: None,
            hardware: Hardware::default(),
            eras: Eras::default(),
        }
    }

    fn entity(id: &EndpointId) -> Entity {
        Entity::Endpoint(id.clone())
    }

    fn decide(&self, command: Command, context: &Context) -> Result<Decision<Event>, Refusal> {
        let id = self.id.clone();
        let is_built_in = [EndpointId::HOST, EndpointId::LOCAL].contains(&id);
        let holds = |token| self.grant.is_some_and(|grant| grant.token == token);
        let event = match command {
            Command::Add { .. } | Command::Revoke if is_built_in => return Err(Refusal::BuiltInEndpoint(id)),
            Command::Add { token, .. } | Command::SetHostToken(token) if holds(token) => None,
            Command::Add { .. } if self.grant.is_some() => return Err(Refusal::EndpointExists(id)),
            Command::Add { rights, .. } if self.role.is_some_and(|role| role != rights.role) => {
                return Err(Refusal::EndpointHadAnotherRole(id));
            }
            Command::Add { rights, token } => Some(Event::Granted { rights, token }),
            Command::SetHostToken(token) => {
                Some(Event::Granted { rights: Rights { role: Role::Host, may_answer: true }, token })
            }
            Command::Rotate(token) => {
                let grant = self.grant.ok_or_else(|| Refusal::UnknownEndpoint(id.clone()))?;
                Some(Event::Granted { rights: grant.rights, token })
            }
            Command::BeginEra => Some(Event::EraBegun { after: context.log.last_number }),
            Command::Dismiss(shown) => Some(Event::Dismissed { shown }),
            Command::Revoke if self.grant.is_none() => return Err(Refusal::UnknownEndpoint(id)),
            Command::Revoke => Some(Event::Revoked {}),
            Command::Acknowledge(seq) => (seq > self.received).then_some(Event::Acknowledged { seq }),
            Command::Report(report) if report.battery.is_some_and(|battery| battery.percent > 100) => {
                return Err(Refusal::BadBattery);
            }
            Command::Report(report) => (self.hardware.after(report, context.now) != self.hardware)
                .then_some(Event::Reported { report }),
        };
        Ok(Decision::events(event).on_behalf_of(id))
    }

    fn evolve(&mut self, header: &Header, event: Event) {
        match event {
            Event::Granted { rights, token } => {
                self.grant = Some(Grant { rights, token, since: header.time });
                self.role = Some(rights.role);
            }
            Event::Revoked {} => self.grant = None,
            Event::Acknowledged { seq } => self.received = seq,
            Event::Reported { report } => self.hardware = self.hardware.after(report, header.time),
            Event::EraBegun { after } => self.eras.begin(Era { begun: header.seq, time: header.time, after }),
            Event::Dismissed { .. } => {}
        }
    }
}
