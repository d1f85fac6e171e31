//! The one place where an error becomes a gRPC status.

use std::fmt::Display;

use cos_engine::{
    log::LogError,
    refusal::{Error, Refusal},
};
use cos_replay::keep::KeepError;
use tonic::{Code, Status, metadata::MetadataValue};

use crate::{access::Bar, limits};

pub const TOO_MANY_GUESSES: &str = "too_many_guesses";

pub fn status(error: impl Into<Error>) -> Status {
    let error = error.into();
    let (code, name) = match &error {
        Error::Refused(refusal) => (refusal_code(refusal), refusal.into()),
        Error::Log(LogError::Closed) => (Code::Unavailable, "shutting_down"),
        Error::Log(LogError::DiskFull { .. }) => (Code::ResourceExhausted, "disk_full"),
        Error::Log(LogError::NoSuchEvent(_)) => (Code::NotFound, "unknown_event"),
        Error::Log(LogError::Damaged(_)) => (Code::DataLoss, "log_damaged"),
        Error::Log(_) => (Code::Internal, "log_failed"),
    };
    coded(code, name, error)
}

pub fn keep_status(error: KeepError) -> Status {
    match error {
        KeepError::Core(error) => status(error),
        KeepError::UnknownConversation => coded(Code::NotFound, "unknown_conversation", error),
        KeepError::NoRoom { .. } => coded(Code::ResourceExhausted, "disk_full", error),
        KeepError::BeyondRepair(_) => coded(Code::DataLoss, "beyond_repair", error),
        _ => coded(Code::FailedPrecondition, "upkeep_refused", error),
    }
}

pub fn invalid(problem: impl Display) -> Status {
    coded(Code::InvalidArgument, "malformed", problem)
}

pub fn token_needed() -> Status {
    let message = "send a token as `authorization: Bearer <token>`; `cos endpoint add NAME` makes one";
    coded(Code::Unauthenticated, "token_needed", message)
}

pub fn too_many_guesses() -> Status {
    let message = format!("this address has tried {} wrong tokens or codes; wait a minute", limits::GUESSES);
    coded(Code::ResourceExhausted, TOO_MANY_GUESSES, message)
}

pub fn body_too_slow() -> Status {
    let (silence, rate) = (limits::BODY_SILENCE.as_secs(), limits::BODY_BYTES_PER_SECOND >> 10);
    let message = format!("the body paused for {silence} s, or came at under {rate} KiB/s; send it again");
    coded(Code::DeadlineExceeded, "body_too_slow", message)
}

pub fn barred(bar: Bar) -> Status {
    match bar {
        Bar::Foreign(peer) => {
            let message = format!("{peer} is not a private address; add it to `allow_peers` on the server");
            coded(Code::PermissionDenied, "peer_not_allowed", message)
        }
        Bar::Unencrypted => {
            let message = "this server takes only TLS from other machines; use https:// on the same port";
            coded(Code::PermissionDenied, "tls_required", message)
        }
        Bar::Crowded { limit } => {
            let message =
                format!("{limit} connections are open, which is the limit; close some and try again");
            coded(Code::Unavailable, "too_many_connections", message)
        }
    }
}

fn refusal_code(refusal: &Refusal) -> Code {
    use Refusal::*;
    match refusal {
        Empty(_) | TooLong { .. } | BuiltInEndpoint(_) | BadEdit(_) | BadRule(_) | TooManyAnswers => {
            Code::InvalidArgument
        }
        KeyReused(_) | EndpointExists(_) | EndpointHadAnotherRole(_) | EndpointRevoked(..) => {
            Code::AlreadyExists
        }
        TooManyTurns | TooManyEndpoints | TooManyRules | Busy => Code::ResourceExhausted,
        UnknownTurn(_) | UnknownNumber(_) | UnknownGate(_) | UnknownRule(_) | UnknownEndpoint(_) => {
            Code::NotFound
        }
        GateClosed { .. } | WrongAnswer { .. } => Code::FailedPrecondition,
        NotADictation(_) | BadRecording(_) | TooManyChunks => Code::InvalidArgument,
        MeetingKeyReused(_) | ChunkConflict(_) => Code::AlreadyExists,
        MeetingTooLong | TooManyMeetings => Code::ResourceExhausted,
        UnknownMeeting(_) | UnknownSpeaker(_) | UnknownVoice => Code::NotFound,
        ForgottenMeeting(_) | NothingToSave(_) | DictationHasGaps(_) | SpeechUnavailable(_) => {
            Code::FailedPrecondition
        }
        BadView(_) | BadBattery => Code::InvalidArgument,
        BadSchedule(_) | BadTime | BadPeriod(_) => Code::InvalidArgument,
        UnknownSchedule(_) => Code::NotFound,
        ScheduleKeyReused(_) => Code::AlreadyExists,
        TooManySchedules | TooManyBriefs => Code::ResourceExhausted,
        AlreadyRunning | NoCalendar => Code::FailedPrecondition,
        BadNotesRequest(_) => Code::InvalidArgument,
        NotInNotes(_) => Code::NotFound,
        NotesUnavailable(_) => Code::FailedPrecondition,
        UnknownView => Code::NotFound,
        BoardUnavailable(_) => Code::FailedPrecondition,
        UnknownWorkspace(_) | UnknownTicket => Code::NotFound,
        ModeWithoutWorkspace | BadEnquiry(_) => Code::InvalidArgument,
        JobGenerationActive(_) | JobGenerationOutOfOrder(_) | MessageEraMismatch => Code::FailedPrecondition,
        BadAttachment { .. } | TooManyAttachments | IncompleteUpload { .. } => Code::InvalidArgument,
        UnknownAttachment(_) | NoPicture(_) => Code::NotFound,
        TooManyUploads | TooManyGists(_) => Code::ResourceExhausted,
        ChunkOutOfOrder(_) => Code::FailedPrecondition,
        UnknownCode => Code::PermissionDenied,
        ForeignCursor => Code::OutOfRange,
        Forbidden { .. } | UnderReview => Code::PermissionDenied,
        UnknownToken => Code::Unauthenticated,
    }
}

pub(super) fn coded(code: Code, name: &'static str, message: impl Display) -> Status {
    let mut status = Status::new(code, message.to_string());
    status.metadata_mut().insert(cos_proto::ERROR_CODE_KEY, MetadataValue::from_static(name));
    status
}
