//! The stored form of an event: a header, readable facts and sealed content. `docs/format.md` has the bytes.

mod append;
mod content;
mod page;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use self::{
    append::{Append, Draft, Head},
    content::{Content, Slot, Stored},
    page::Page,
};
use crate::{
    codec::{self, DecodeError},
    ids::{
        ConversationId, Digest, EndpointId, Hash, LogId, MeetingId, ScheduleId, Seq, Time, TurnId, Version,
        VoiceId,
    },
    keys::Keys,
    log::LogError,
    ports::Entropy,
};

/// The version of the events' encoding that this build writes.
pub const SCHEMA: u8 = 1;

/// Whatever has events of its own, and one writer.
#[derive(
    Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, strum::IntoStaticStr,
)]
#[strum(serialize_all = "snake_case")]
pub enum Entity {
    System,
    Broker,
    Endpoint(EndpointId),
    Conversation(ConversationId),
    Turn(TurnId),
    Text(Digest),
    Meeting(MeetingId),
    Voice(VoiceId),
    Views,
    Schedule(ScheduleId),
}

impl fmt::Display for Entity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind: &str = self.into();
        match self {
            Self::System | Self::Broker | Self::Views => f.write_str(kind),
            Self::Endpoint(id) => write!(f, "{kind}/{id}"),
            Self::Conversation(id) => write!(f, "{kind}/{id}"),
            Self::Turn(id) => write!(f, "{kind}/{id}"),
            Self::Text(id) => write!(f, "{kind}/{id}"),
            Self::Meeting(id) => write!(f, "{kind}/{id}"),
            Self::Schedule(id) => write!(f, "{kind}/{id}"),
            Self::Voice(id) => write!(f, "{kind}/{id}"),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Header {
    pub seq: Seq,
    pub time: Time,
    pub entity: Entity,
    pub version: Version,
    /// The entity's record before this one, so that loading it needs no index but its newest.
    pub previous: Option<Seq>,
    pub cause: Option<Seq>,
    /// On whose behalf it happened.
    pub endpoint: Option<EndpointId>,
    pub schema: u8,
    /// The entity has work owed after this append, so a start-up must load it.
    pub unfinished: bool,
}

/// Positions are stored as distances back, which mostly fit one byte. Zero stands for none.
type StoredHeader<E, P> = (u8, Time, E, Option<P>, Version, u64, u64, bool);

impl Header {
    fn encode(&self, facts: &mut Vec<u8>) {
        let distance = |earlier: Option<Seq>| earlier.map_or(0, |seq| self.seq.0.saturating_sub(seq.0));
        let stored: StoredHeader<&Entity, &EndpointId> = (
            self.schema,
            self.time,
            &self.entity,
            self.endpoint.as_ref(),
            self.version,
            distance(self.previous),
            distance(self.cause),
            self.unfinished,
        );
        codec::encode_into(facts, &stored);
    }

    fn decode(seq: Seq, facts: &[u8]) -> Result<(Self, &[u8]), DecodeError> {
        let ((schema, time, entity, endpoint, version, previous, cause, unfinished), event) =
            codec::decode_prefix::<StoredHeader<Entity, EndpointId>>(facts)?;
        let earlier = |distance| (1..seq.0).contains(&distance).then(|| Seq(seq.0 - distance));
        let (previous, cause) = (earlier(previous), earlier(cause));
        Ok((Self { seq, time, entity, version, previous, cause, endpoint, schema, unfinished }, event))
    }

    pub fn head(&self) -> Head {
        Head { seq: self.seq, version: self.version }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Body {
    /// The event has no content.
    Empty,
    Sealed(#[serde(with = "serde_bytes")] Vec<u8>),
    /// The content is gone. Its digest keeps the chain whole.
    Erased(Hash),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Record {
    pub header: Header,
    /// The header, then the event, whose first byte is its kind. The chain runs over these very bytes.
    facts: Vec<u8>,
    event_at: usize,
    body: Body,
}

impl Record {
    fn new(header: Header, draft: Draft) -> Self {
        let mut facts = Vec::with_capacity(48 + draft.event.len());
        header.encode(&mut facts);
        let event_at = facts.len();
        facts.extend(draft.event);
        Self { header, facts, event_at, body: draft.body }
    }

    pub fn from_parts(seq: Seq, facts: Vec<u8>, body: Body) -> Result<Self, DecodeError> {
        let (header, event) = Header::decode(seq, &facts)?;
        Ok(Self { header, event_at: facts.len() - event.len(), facts, body })
    }

    pub fn seq(&self) -> Seq {
        self.header.seq
    }

    pub fn facts(&self) -> &[u8] {
        &self.facts
    }

    pub fn body(&self) -> &Body {
        &self.body
    }

    /// Its length before compression.
    pub fn size(&self) -> usize {
        self.facts.len() + if let Body::Sealed(sealed) = &self.body { sealed.len() } else { 0 }
    }

    /// The event, with its content if there are keys and it has not been erased.
    pub fn event<E: Stored>(&self, keys: Option<&Keys>) -> Result<E, LogError> {
        self.decode_event(keys).map_err(|cause| LogError::unreadable(self.seq(), cause))
    }

    fn decode_event<E: Stored>(&self, keys: Option<&Keys>) -> Result<E, DecodeError> {
        if self.header.schema != SCHEMA {
            return Err(DecodeError(format!("its schema is {}, from a newer cos", self.header.schema)));
        }
        let mut event: E = codec::decode(&self.facts[self.event_at..])?;
        if let (Some(keys), Body::Sealed(sealed), Some(slot)) = (keys, &self.body, event.content()) {
            let bytes = keys
                .unseal(sealed, &place(&self.header.entity, self.header.version))
                .ok_or_else(|| DecodeError("its content does not open with this key".into()))?;
            slot.fill(&bytes)?;
        }
        Ok(event)
    }

    /// The same facts with other content, which is in its plain encoding.
    pub fn with_content(&self, plain: Vec<u8>, keys: &Keys, entropy: &dyn Entropy) -> Self {
        let sealed = keys.seal(plain, &place(&self.header.entity, self.header.version), entropy);
        Self { body: Body::Sealed(sealed), ..self.clone() }
    }

    pub fn erased(&self) -> Self {
        let body = self.content_digest().map_or(Body::Empty, Body::Erased);
        Self { header: self.header.clone(), facts: self.facts.clone(), event_at: self.event_at, body }
    }

    /// The chain's value after this record.
    pub fn link(&self, before: Hash) -> Hash {
        let mut hasher = blake3::Hasher::new();
        hasher.update(&before.0).update(&self.seq().0.to_le_bytes());
        hasher.update(&(self.facts.len() as u64).to_le_bytes()).update(&self.facts);
        if let Some(digest) = self.content_digest() {
            hasher.update(&digest.0);
        }
        Hash(hasher.finalize().into())
    }

    fn content_digest(&self) -> Option<Hash> {
        match &self.body {
            Body::Empty => None,
            Body::Sealed(sealed) => Some(Hash(blake3::hash(sealed).into())),
            Body::Erased(digest) => Some(*digest),
        }
    }
}

/// The chain's value before a log's first record.
pub fn chain_start(log: LogId) -> Hash {
    Hash(blake3::hash(&log.0).into())
}

/// The associated data of sealed content.
fn place(entity: &Entity, version: Version) -> Vec<u8> {
    codec::encode(&(entity, version))
}
