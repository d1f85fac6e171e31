//! The core of cos: events, pure state machines, policy, the ports, and the log.
//!
//! It knows no actix and no network. Time and randomness come in through [`ports`], and [`log`] is
//! its only I/O.

pub mod alias;
pub mod arguments;
pub mod attachment;
pub mod broker;
pub mod codec;
pub mod conversation;
pub mod cues;
pub mod device;
pub mod driver;
pub mod endpoint;
pub mod event;
pub mod gist;
pub mod ids;
pub mod intake;
pub mod journal;
pub mod keys;
pub mod lane;
pub mod limits;
pub mod local;
pub mod log;
pub mod machine;
pub mod meeting;
pub mod policy;
pub mod ports;
pub mod projection;
pub mod prompt;
pub mod record;
pub mod redact;
pub mod refusal;
pub mod routing;
pub mod schedule;
pub mod system;
pub mod text;
pub mod turn;
pub mod view;
pub mod voice;
pub mod workspace;
