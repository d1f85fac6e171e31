//! The core's types as `cos.v1` messages. Wire types go no further in than this crate.

pub mod audit;
pub(crate) mod days;
mod error;
mod feed;
mod gate;
mod meeting;
mod turn;
mod upkeep;
mod view;

use cos_engine::{
    endpoint::{Rights, Role},
    ids::{EndpointId, Time},
    policy::Stance,
    ports::tool::{Class, Tool},
};
use cos_proto::v1;
use prost_types::Timestamp;

pub use self::upkeep::{repair_report, verdict};
pub(crate) use self::{
    error::{
        TOO_MANY_GUESSES, barred, body_too_slow, invalid, keep_status, status, token_needed, too_many_guesses,
    },
    feed::feed_item,
    gate::gate,
    meeting::{meeting, meeting_with_text},
    turn::{attachment, lane_at_work, turn, usage},
    view::{layout, view},
};

pub(crate) fn endpoint(id: &EndpointId, rights: Rights) -> v1::Endpoint {
    let role = match rights.role {
        Role::Host => v1::Role::Host,
        Role::Device => v1::Role::Device,
        Role::Local => v1::Role::Local,
        Role::Program => v1::Role::Program,
    };
    v1::Endpoint {
        name: id.to_string(),
        role: role.into(),
        may_answer: rights.answers_gates(),
        added_at: None,
    }
}

pub(crate) fn tool((tool, stance): (Tool, Stance)) -> v1::Tool {
    let stance = match stance {
        Stance::Allow => v1::Stance::Allow,
        Stance::Ask => v1::Stance::Ask,
        Stance::Deny => v1::Stance::Deny,
    };
    v1::Tool {
        name: tool.name.to_string(),
        class: class(tool.traits.class).into(),
        stance: stance.into(),
        description: tool.description,
    }
}

pub fn timestamp(time: Time) -> Timestamp {
    let time = time.timestamp();
    Timestamp { seconds: time.as_second(), nanos: time.subsec_nanosecond() }
}

pub fn time(time: Timestamp) -> Time {
    let millis = time.seconds.saturating_mul(1000).saturating_add((time.nanos / 1_000_000).into());
    Time(u64::try_from(millis).unwrap_or(0))
}

/// Protobuf has an empty string for an absent one.
pub(crate) fn text(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

fn class(class: Class) -> v1::ToolClass {
    match class {
        Class::Read => v1::ToolClass::Read,
        Class::Draft => v1::ToolClass::Draft,
        Class::Send => v1::ToolClass::Send,
        Class::Delete => v1::ToolClass::Delete,
        Class::Spend => v1::ToolClass::Spend,
        Class::Book => v1::ToolClass::Book,
        Class::Execute => v1::ToolClass::Execute,
        Class::Credential => v1::ToolClass::Credential,
    }
}
