//! The running core: one actix actor for each busy entity, and the effects that they ask for.
//!
//! Every actor lives on the thread that started the [`Runtime`]. Its handle can be used from any thread,
//! and is all that a face needs: each method checks the caller's rights and returns only what is durable.

mod almanac;
mod asking;
mod attachments;
mod captions;
mod core;
mod directory;
mod drafts;
mod effects;
mod feed;
mod hosted;
mod invitations;
mod lanes;
mod mail;
mod numbering;
mod offer;
mod presence;
mod registry;
mod retention;
mod runtime;
mod schedules;
mod shell;
mod stored;
mod system;
mod workspaces;

pub use self::{
    captions::Caption,
    core::{MeetingPorts, Ports, Scope, Settings},
    directory::Caller,
    feed::{Delta, Feed, FeedItem, Start, Subscription},
    invitations::{Collection, Invitation},
    lanes::LaneFile,
    presence::Device,
    runtime::{
        Briefing, Chat, DaySummary, GateAnswer, Gesture, GistOutcome, GistSource, LaneListing,
        MeetingCalendar, MeetingPage, NewChunk, NewMeeting, NewRule, Repeats, Runtime, Said, Screen, Speaker,
        Status, Steering, Submit, Tap, ToolList, TurnPage, TurnQuery, Until, UploadState, Variant, Welcome,
    },
    schedules::Plan,
    stored::Stored,
    system::{SystemClock, SystemEntropy},
};
