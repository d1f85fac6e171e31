//! The core's tools for reminders and jobs, and for what waits on the owner or was done for them.

use crate::{
    ids::ToolName,
    ports::tool::{Class, Prominence, Tool, Traits},
};

pub const SET_REMINDER: ToolName = ToolName::fixed("reminders.set");
pub const LIST: ToolName = ToolName::fixed("reminders.list");
pub const CANCEL_REMINDER: ToolName = ToolName::fixed("reminders.cancel");
pub const SET_JOB: ToolName = ToolName::fixed("jobs.set");
pub const CANCEL_JOB: ToolName = ToolName::fixed("jobs.cancel");
pub const WAITING: ToolName = ToolName::fixed("owner.waiting");
pub const RECEIPTS: ToolName = ToolName::fixed("owner.receipts");

const REMINDER_CUES: &str = "remind* snooze nudge ping alarm timer later forget";
const LIST_CUES: &str = "reminder* job* schedule* recurring routine*";
const JOB_CUES: &str = "every each daily weekly monthly hourly weekday* job* schedule* recurring routine*";
const WAITING_CUES: &str = "wait* pending approv* open outstanding need* owe block* plate attention";
const RECEIPT_CUES: &str = "did done sent behalf receipt* happened booked";
const NOTHING: &str = r#"{"type":"object","properties":{}}"#;
const ID: &str = r#"{"type":"object","properties":{"id":{"type":"string"}},"required":["id"]}"#;

const TOOLS: [(ToolName, Class, &str, &str, &str); 7] = [
    (
        SET_REMINDER,
        Class::Draft,
        REMINDER_CUES,
        "Sends the owner these words once, at a time.",
        r#"{"type":"object","properties":{"text":{"type":"string"},"when":{"type":"string","description":"Local YYYY-MM-DD HH:MM, a date for 09:00, or a wait such as 20m"}},"required":["text","when"]}"#,
    ),
    (LIST, Class::Read, LIST_CUES, "The reminders and recurring jobs, with their ids.", NOTHING),
    (CANCEL_REMINDER, Class::Draft, LIST_CUES, "Cancels a reminder.", ID),
    (
        SET_JOB,
        Class::Execute,
        JOB_CUES,
        "Has a request put to you again and again, with no history. With id, changes that job.",
        r#"{"type":"object","properties":{"request":{"type":"string"},"cron":{"type":"string","description":"Five fields, local time: 0 9 * * mon-fri"},"id":{"type":"string"}},"required":["request","cron"]}"#,
    ),
    (CANCEL_JOB, Class::Execute, JOB_CUES, "Ends a recurring job.", ID),
    (WAITING, Class::Read, WAITING_CUES, "The approvals and questions that wait on the owner now.", NOTHING),
    (
        RECEIPTS,
        Class::Read,
        RECEIPT_CUES,
        "What was done on the owner's behalf, and how it came out.",
        r#"{"type":"object","properties":{"since":{"type":"string","description":"YYYY-MM-DD; default yesterday"}}}"#,
    ),
];

/// Each write names its schedule, or derives that from its call's id, so a repeat does nothing more.
pub fn tools() -> impl Iterator<Item = Tool> {
    TOOLS.into_iter().map(|(name, class, cues, description, parameters)| Tool {
        name,
        description: description.into(),
        parameters: parameters.into(),
        traits: Traits { class, idempotent: class != Class::Read },
        prominence: Prominence::Occasional(cues),
    })
}

pub fn includes(tool: &ToolName) -> bool {
    TOOLS.iter().any(|(name, ..)| name == tool)
}

/// A job acts with nobody watching, so only the owner's own answer makes or changes one.
pub fn changes_a_job(tool: &ToolName) -> bool {
    [SET_JOB, CANCEL_JOB].contains(tool)
}
