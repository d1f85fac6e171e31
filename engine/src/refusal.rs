//! Why a command was not carried out. A refusal stores nothing, and goes only to its caller.

use crate::{
    endpoint::Role,
    ids::{AttachmentId, EndpointId, GateId, MeetingId, MessageNumber, RuleId, ScheduleId, TurnId},
    limits,
    log::LogError,
};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Log(#[from] LogError),
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Refusal {
    #[error("the {0} is empty")]
    Empty(&'static str),
    #[error("the {what} is {bytes} bytes, over the limit of {}; shorten it", Size(*.limit))]
    TooLong { what: &'static str, bytes: usize, limit: usize },
    #[error("this idempotency key was already used for turn {0}, with other content; use a new key")]
    KeyReused(TurnId),
    #[error(
        "{} turns are unfinished, which is the limit; answer their gates or cancel some",
        limits::UNFINISHED_TURNS
    )]
    TooManyTurns,
    #[error("more than {} commands are waiting; try again in a moment", limits::MAILBOX_COMMANDS)]
    Busy,
    #[error("there is no turn {0}")]
    UnknownTurn(TurnId),
    #[error("there is no turn {0}")]
    #[strum(serialize = "unknown_turn")]
    UnknownNumber(MessageNumber),
    #[error("there is no gate {0}; `cos gates` lists the open ones")]
    UnknownGate(GateId),
    #[error("gate {gate} is closed: {how}")]
    GateClosed { gate: GateId, how: String },
    #[error("one card answers at most {} gates", limits::CALLS_PER_ROUND)]
    TooManyAnswers,
    #[error("that answer does not fit gate {gate}: {advice}")]
    WrongAnswer { gate: GateId, advice: &'static str },
    #[error("the edited arguments cannot be used: {0}")]
    BadEdit(String),
    #[error("there is no such view; it may have been answered or replaced, or have expired")]
    UnknownView,
    #[error("that does not fit the view: {0}")]
    BadView(String),
    #[error("there is no such workspace; those under [workspaces] in config.toml are: {0}")]
    UnknownWorkspace(String),
    /// It may quote the dashboard.
    #[error("{0}")]
    BoardUnavailable(String),
    #[error("{0}")]
    BadEnquiry(&'static str),
    #[error("there is no such ticket; search the board for its name")]
    UnknownTicket,
    #[error("edit mode needs a workspace; name one")]
    ModeWithoutWorkspace,
    #[error("a battery's percent is from 0 to 100")]
    BadBattery,
    #[error("the rule cannot be added: {0}")]
    BadRule(&'static str),
    #[error("there is no rule {0}; `cos rule list` shows them")]
    UnknownRule(RuleId),
    #[error("there are {} rules, which is the limit; revoke one first", limits::RULES)]
    TooManyRules,
    #[error("there is no endpoint named {0}; `cos endpoint list` shows them")]
    UnknownEndpoint(EndpointId),
    #[error("the endpoint {0} already exists; revoke it first, or choose another name")]
    EndpointExists(EndpointId),
    #[error("the endpoint {0} had another role, and its turns stay under that name; choose another name")]
    EndpointHadAnotherRole(EndpointId),
    #[error(
        "the endpoint {0} was revoked; the owner can let it in again with `cos endpoint add {0} --role {1}`"
    )]
    EndpointRevoked(EndpointId, Role),
    #[error("the endpoint {0} is built in, and can be neither added nor revoked")]
    BuiltInEndpoint(EndpointId),
    #[error("there are {} endpoints, which is the limit; revoke one first", limits::ENDPOINTS)]
    TooManyEndpoints,
    #[error("there is no meeting {0}; `cos meeting list` shows them")]
    UnknownMeeting(MeetingId),
    #[error("meeting {0} was forgotten; record under a new key")]
    ForgottenMeeting(MeetingId),
    #[error("this key was already used for {0}, which is another kind of recording; use a new key")]
    MeetingKeyReused(MeetingId),
    #[error("chunk {0} is already held, with other bytes; keep these, and send them under a new number")]
    ChunkConflict(u32),
    #[error("chunks are numbered from 0 and below {}; send longer ones", limits::MEETING_CHUNKS)]
    TooManyChunks,
    #[error(
        "a meeting has at most {} hours and {} GiB of audio; save it, and go on in a new one",
        limits::MEETING_LENGTH.as_secs() / 3600,
        limits::MEETING_BYTES >> 30
    )]
    MeetingTooLong,
    #[error("{} meetings are unfinished, which is the limit; save some", limits::UNFINISHED_MEETINGS)]
    TooManyMeetings,
    #[error("meeting {0} has no audio to save")]
    NothingToSave(MeetingId),
    #[error("{0} is a meeting, and only a dictation can become a turn")]
    NotADictation(MeetingId),
    #[error("the dictation lacks chunks ({0}); send them, or save it and submit its text yourself")]
    DictationHasGaps(String),
    #[error("meeting {0} has no such speaker; `cos meeting show {0}` names them")]
    UnknownSpeaker(MeetingId),
    #[error("nobody of that name is enrolled; `cos voice list` shows who is")]
    UnknownVoice,
    /// It holds what a speech adapter said.
    #[error("{0}")]
    SpeechUnavailable(String),
    #[error("no voice can be taken from that: {0}")]
    BadRecording(String),
    #[error("there is no attachment {0}; it may have expired or been forgotten, so send the file again")]
    UnknownAttachment(AttachmentId),
    #[error("{name} cannot be attached: {cause}")]
    BadAttachment { name: String, cause: String },
    #[error("attachment {0} is a document, and has no picture")]
    NoPicture(AttachmentId),
    #[error("a message has at most {} attachments", limits::ATTACHMENTS_PER_TURN)]
    TooManyAttachments,
    #[error("{} files wait for a message, which is the limit; use or release some", limits::UNATTACHED_FILES)]
    TooManyUploads,
    #[error("the next piece of this upload is number {0}; go on from there")]
    ChunkOutOfOrder(u32),
    #[error("{received} of this upload's {total} bytes have come; send the rest first")]
    IncompleteUpload { received: u64, total: u64 },
    #[error("today's {0} gists are used up; raise `budgets.gists_per_day` in config.toml for more")]
    TooManyGists(u32),
    #[error("that cannot be scheduled: {0}")]
    BadSchedule(String),
    #[error("that is no clear time; write 2027-01-08 15:00, 2027-01-08, tomorrow 9:00, friday or 20m")]
    BadTime,
    #[error("there is no such reminder or job as {0}; `cos reminders` and `cos jobs` list them")]
    UnknownSchedule(ScheduleId),
    #[error("this idempotency key was already used for {0}, with other content; use a new key")]
    ScheduleKeyReused(ScheduleId),
    #[error("there are {} reminders and jobs, which is the limit; cancel some", limits::SCHEDULES)]
    TooManySchedules,
    #[error("its last run has not ended; wait for that turn, or cancel it")]
    AlreadyRunning,
    #[error("{} briefs were made by hand today, which is the limit", limits::BRIEFS_BY_HAND)]
    TooManyBriefs,
    #[error("no calendar is set up; add one under [calendars] in config.toml")]
    NoCalendar,
    #[error("{0}")]
    BadPeriod(String),
    #[error("this cursor is from another history, such as the one before a restore; list the turns afresh")]
    ForeignCursor,
    #[error("cos was restored or repaired since; review it on the host, then run `cos resume` there")]
    UnderReview,
    #[error("a {role} endpoint may not {deed}")]
    Forbidden { role: Role, deed: &'static str },
    #[error("this token is unknown or was revoked; get a new one with `cos endpoint add`")]
    UnknownToken,
    #[error("this pairing code is wrong, used or expired; `cos endpoint pair` makes a new one")]
    UnknownCode,
    #[error("generation {0} of this job has not ended; wait for it or cancel it")]
    JobGenerationActive(u32),
    #[error("this job has reached generation {0}; use a higher one")]
    JobGenerationOutOfOrder(u32),
    #[error("this device counts its messages in another era now; read the message counter again")]
    MessageEraMismatch,
    /// These three hold what the memory said.
    #[error("{0}")]
    BadNotesRequest(String),
    #[error("{0}")]
    NotInNotes(String),
    #[error("{0}")]
    NotesUnavailable(String),
}

impl Refusal {
    pub fn check_length(what: &'static str, text: impl AsRef<[u8]>, limit: usize) -> Result<(), Self> {
        let bytes = text.as_ref().len();
        if bytes > limit { Err(Self::TooLong { what, bytes, limit }) } else { Ok(()) }
    }
}

struct Size(usize);

impl std::fmt::Display for Size {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.0 {
            bytes if bytes % (1 << 20) == 0 => write!(f, "{} MiB", bytes >> 20),
            bytes if bytes % 1024 == 0 => write!(f, "{} KiB", bytes / 1024),
            bytes => write!(f, "{bytes} bytes"),
        }
    }
}
