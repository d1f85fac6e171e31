//! The log as the owner reviews it: a timeline, the actions, the usage, a chain of causes and a waterfall.

mod actions;
mod entry;
mod filter;
mod meeting_words;
mod scan;
mod schedule_words;
mod timeline;
mod trace;
mod usage;
mod views;
mod why;
pub mod words;

pub use self::{
    actions::{Action, Actions},
    entry::Entry,
    filter::{Filter, Kind, class, outcome},
    scan::{Query, Scan, View},
    timeline::Timeline,
    trace::{Activity, Span, Trace, trace},
    usage::{Usage, UsageRow},
    why::{Link, Part, why},
};
