//! The running core: one actix actor for each busy entity, and the effects that they ask for.
//!
//! Every actor lives on the thread that started the [`Runtime`]. Its handle can be used from any thread,
//! and is all that a face needs: each method checks the caller's rights and returns only what is durable.

mod core;
mod directory;
mod drafts;
mod effects;
mod feed;
mod hosted;
mod mail;
mod offer;
mod registry;
mod runtime;
mod shell;
mod system;

pub use self::{
    core::{Ports, Scope, Settings},
    directory::Caller,
    feed::{Delta, Feed, FeedItem, Start, Subscription},
    runtime::{GateAnswer, NewRule, Runtime, Status, Submit, ToolList, TurnPage, TurnQuery},
    system::{SystemClock, SystemEntropy},
};
