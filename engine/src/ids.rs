//! Identifiers and positions. All of them are facts: none holds the owner's words.

use std::{fmt, str::FromStr, time::Duration};

use compact_str::CompactString;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("that is not a {what}: expected {expected}")]
pub struct ParseIdError {
    what: &'static str,
    expected: &'static str,
}

macro_rules! hex_id {
    ($(#[$doc:meta])* $name:ident, $bytes:literal, $what:literal, $expected:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub [u8; $bytes]);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&hex::encode(self.0))
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        impl FromStr for $name {
            type Err = ParseIdError;

            fn from_str(text: &str) -> Result<Self, ParseIdError> {
                let mut bytes = [0; $bytes];
                hex::decode_to_slice(text.trim(), &mut bytes)
                    .map_err(|_| ParseIdError { what: $what, expected: $expected })?;
                Ok(Self(bytes))
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                if to.is_human_readable() { to.collect_str(self) } else { self.0.serialize(to) }
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                if from.is_human_readable() {
                    String::deserialize(from)?.parse().map_err(serde::de::Error::custom)
                } else {
                    Deserialize::deserialize(from).map(Self)
                }
            }
        }
    };
}

hex_id!(
    /// Derived from the endpoint and its idempotency key, so a repeat finds its turn.
    TurnId, 16, "turn id", "32 hex digits"
);
hex_id!(
    /// Derived from the conversation's name, which is sealed.
    ConversationId, 8, "conversation id", "16 hex digits"
);
hex_id!(
    /// Derived from what the rule allows, so that adding it again renews it.
    RuleId, 6, "rule id", "12 hex digits"
);
hex_id!(
    /// Derived from the endpoint and its own name for the recording.
    MeetingId, 8, "meeting id", "16 hex digits"
);
hex_id!(
    /// Derived from the person's name, which is sealed.
    VoiceId, 8, "voice id", "16 hex digits"
);
hex_id!(
    /// A client's own name for a request.
    JobId, 16, "job id", "32 hex digits"
);
hex_id!(AttachmentId, 12, "attachment id", "24 hex digits");
hex_id!(
    /// Derived from the call that made it, or from the endpoint and its idempotency key.
    ScheduleId, 6, "reminder's or job's id", "12 hex digits"
);
hex_id!(GateId, 8, "gate id", "16 hex digits");
hex_id!(
    /// A keyed digest: it shows that two things are equal and, without the key, nothing else.
    Digest, 16, "digest", "32 hex digits"
);
hex_id!(Hash, 32, "hash", "64 hex digits");
hex_id!(LogId, 16, "log id", "32 hex digits");
hex_id!(KeyId, 8, "key id", "16 hex digits");
hex_id!(
    /// A stretch of history between two recoveries. Random, so that two restores never share one.
    Epoch, 4, "epoch", "8 hex digits"
);

macro_rules! counter {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub u64);

        impl $name {
            pub const ZERO: Self = Self(0);
            pub const MAX: Self = Self(u64::MAX);

            pub fn next(self) -> Self {
                Self(self.0.saturating_add(1))
            }

            pub fn previous(self) -> Self {
                Self(self.0.saturating_sub(1))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

counter!(
    /// A position in the log. The first record is 1.
    Seq
);
counter!(
    /// How many events an entity has.
    Version
);
counter!(
    /// A turn's permanent number. The first is 1.
    MessageNumber
);

/// Milliseconds since the Unix epoch.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Time(pub u64);

impl Time {
    pub fn after(self, wait: Duration) -> Self {
        Self(self.0.saturating_add(u64::try_from(wait.as_millis()).unwrap_or(u64::MAX)))
    }

    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }

    pub fn timestamp(self) -> jiff::Timestamp {
        let millis = i64::try_from(self.0).unwrap_or(i64::MAX);
        jiff::Timestamp::from_millisecond(millis).unwrap_or(jiff::Timestamp::MAX)
    }
}

/// A positive length of time, such as `90s`, `24h` or `30d`. A day is 24 hours.
pub fn parse_duration(text: &str) -> Option<Duration> {
    let span: jiff::Span = text.trim().parse().ok()?;
    let length = span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()?;
    length.is_positive().then(|| length.unsigned_abs())
}

impl From<jiff::Timestamp> for Time {
    fn from(timestamp: jiff::Timestamp) -> Self {
        Self(u64::try_from(timestamp.as_millisecond()).unwrap_or(0))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3}", self.timestamp())
    }
}

/// One tool call of one turn. It stays the same over attempts, so a tool can use it as an idempotency key.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CallId {
    pub turn: TurnId,
    /// Counts the turn's calls from 0, over all its rounds.
    pub index: u16,
}

impl TurnId {
    /// How the id of a lane's turn ends, so that whoever reads the stream can tell without loading it.
    const LANE_MARK: [u8; 6] = [0x1a, 0x4e, 0x1a, 0x4e, 0x1a, 0x4e];

    /// The digest counts, since a turn that a restore lost can come again and make other calls.
    pub fn of_lane(call: CallId, digest: Digest) -> Self {
        let hash = blake3::hash(&[&call.turn.0[..], &call.index.to_le_bytes(), &digest.0].concat());
        let mut id: [u8; 16] = crate::keys::leading(hash.as_bytes());
        id[16 - Self::LANE_MARK.len()..].copy_from_slice(&Self::LANE_MARK);
        Self(id)
    }

    pub fn is_a_lanes(self) -> bool {
        self.0.ends_with(&Self::LANE_MARK)
    }
}

impl fmt::Display for CallId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.turn, self.index)
    }
}

macro_rules! name {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(CompactString);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

name!(
    /// One front end, such as `phone`.
    EndpointId
);
name!(
    /// A source, a dot, then the tool's own name: `phone.send_sms`.
    ToolName
);
name!(
    /// A provider, a slash, then the model's own name: `local/qwen3`.
    ModelName
);

impl EndpointId {
    pub const HOST: Self = Self(CompactString::const_new("host"));
    /// Whoever connects from this machine, as the same user, without a token.
    pub const LOCAL: Self = Self(CompactString::const_new("local"));

    /// The name of a device that was paired without one. They count from 1.
    pub fn nth_device(nth: usize) -> Self {
        Self(if nth == 1 { "device".into() } else { compact_str::format_compact!("device-{nth}") })
    }
}

impl FromStr for EndpointId {
    type Err = ParseIdError;

    fn from_str(text: &str) -> Result<Self, ParseIdError> {
        let allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-');
        if (1..=32).contains(&text.len()) && text.bytes().all(allowed) {
            Ok(Self(text.into()))
        } else {
            Err(ParseIdError { what: "valid endpoint name", expected: "1 to 32 of a-z, 0-9, _ and -" })
        }
    }
}

impl ToolName {
    pub const fn fixed(name: &'static str) -> Self {
        Self(CompactString::const_new(name))
    }

    pub fn new(source: &str, tool: &str) -> Self {
        Self(compact_str::format_compact!("{source}.{tool}"))
    }

    /// The source and the tool's own name.
    pub fn parts(&self) -> (&str, &str) {
        self.0.split_once('.').unwrap_or(("", &self.0))
    }
}

impl FromStr for ToolName {
    type Err = ParseIdError;

    fn from_str(text: &str) -> Result<Self, ParseIdError> {
        let is_valid =
            |(source, tool): &(&str, &str)| !source.is_empty() && !tool.is_empty() && text.len() <= 256;
        let parts = text.trim().split_once('.').filter(is_valid);
        let error = ParseIdError {
            what: "tool's name",
            expected: "its source, a dot and its own name, as `cos tools` shows",
        };
        parts.map(|(source, tool)| Self::new(source, tool)).ok_or(error)
    }
}

impl From<&str> for ModelName {
    fn from(name: &str) -> Self {
        Self(name.into())
    }
}

impl ModelName {
    pub fn new(provider: &str, model: &str) -> Self {
        Self(compact_str::format_compact!("{provider}/{model}"))
    }
}
