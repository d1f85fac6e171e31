//! What a meeting makes of a command. A job's result that has been overtaken is dropped, and the job looks again.

use super::{
    Chunk, Event, Job, Kind, Line, Meeting, Passage, Renaming, Spot, Wishes, Words,
    notes::{Notes, Progress},
    render, speakers,
};
use crate::{
    broker,
    ids::{Digest, EndpointId, ModelName, Time, TurnId},
    limits,
    machine::{Context, Decision, Message},
    policy::{Day, Spend},
    ports::model::Usage,
    record::Content,
    refusal::Refusal,
};

#[derive(Debug)]
pub enum Command {
    Begin {
        by: EndpointId,
        kind: Kind,
        title: String,
        started: Time,
        utc_offset_minutes: i16,
    },
    /// Its bytes are on disk by now.
    StoreChunk {
        number: u32,
        chunk: Chunk,
        speaker: Option<String>,
    },
    Save(Save),
    Rename(Renaming),
    Label(String),
    Discard,
    PassGap {
        before: u32,
    },
    SaveIfIdle {
        due: Time,
    },
    Conclude,
    Recognised(Hearing),
    Polished {
        from: Spot,
        model: Option<String>,
        lines: Vec<Line>,
    },
    SkipPolish,
    /// The answer is absent if the model's reply was of no use.
    Noted {
        at: Progress,
        asked: Asked,
        answer: Option<Answer>,
    },
    Filed {
        edition: u32,
        path: Option<String>,
    },
    Submitted(TurnId),
    Fail {
        job: Job,
        is_lasting: bool,
        cause: String,
    },
    ExpireAudio,
}

#[derive(Debug, Clone, Default)]
pub struct Save {
    /// How many chunks the client made, so that missing last ones count as a gap. 0 if it does not say.
    pub chunks: u32,
    /// Make a dictation a turn.
    pub submit: bool,
    /// Also try again what was given up on.
    pub recover: bool,
    pub wishes: Wishes,
}

/// What the recogniser made of a window.
#[derive(Debug)]
pub struct Hearing {
    pub from: Spot,
    pub to: Spot,
    /// It ends where the audio did, rather than in a pause.
    pub is_last: bool,
    pub samples: u32,
    pub model: Option<String>,
    pub words: Words,
}

#[derive(Debug)]
pub struct Asked {
    pub model: ModelName,
    pub usage: Option<Usage>,
    pub spend: Spend,
    pub took_ms: u32,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Answer {
    Part { notes: Notes, next_ms: Option<u32> },
    Merged { count: u32, summary: String },
}

impl Meeting {
    /// Whether such a chunk is new. It is asked before the bytes are written, and again after.
    pub fn wants_chunk(&self, number: u32, digest: Digest) -> Result<bool, Refusal> {
        self.require()?;
        let recording = &self.recording;
        let is_over = number >= recording.end()
            && u128::from(self.transcript.heard_ms()) >= limits::MEETING_LENGTH.as_millis();
        match recording.get(number) {
            Some(held) if held.chunk.digest == digest => Ok(false),
            Some(_) => Err(Refusal::ChunkConflict(number)),
            None if number >= limits::MEETING_CHUNKS => Err(Refusal::TooManyChunks),
            None if is_over || recording.bytes >= limits::MEETING_BYTES => Err(Refusal::MeetingTooLong),
            None => Ok(true),
        }
    }

    fn require(&self) -> Result<&super::Begun, Refusal> {
        match &self.begun {
            None => Err(Refusal::UnknownMeeting(self.id)),
            Some(_) if self.is_discarded => Err(Refusal::ForgottenMeeting(self.id)),
            Some(begun) => Ok(begun),
        }
    }
}

pub(super) fn decide(
    meeting: &Meeting,
    command: Command,
    context: &Context,
) -> Result<Decision<Event>, Refusal> {
    if let (Command::Begin { by, kind, title, started, utc_offset_minutes }, None) =
        (&command, &meeting.begun)
    {
        let (kind, started, utc_offset_minutes) = (*kind, *started, *utc_offset_minutes);
        let begun = Event::Begun { kind, started, utc_offset_minutes, title: title.clone().into() };
        return Ok(Decision::events([begun]).on_behalf_of(by.clone()));
    }
    if matches!(command, Command::Discard) && meeting.require().is_err() {
        return Ok(Decision::nothing());
    }
    let begun = meeting.require()?;
    let only_if = |is_due: bool, event| Decision::events(is_due.then_some(event));
    let decision = match command {
        Command::Begin { kind, .. } if kind != begun.kind => {
            return Err(Refusal::MeetingKeyReused(meeting.id));
        }
        Command::Begin { .. } => Decision::nothing(),
        Command::StoreChunk { number, chunk, speaker } => {
            let is_new = meeting.wants_chunk(number, chunk.digest)?;
            // The file that it went to has expired meanwhile.
            if is_new && chunk.place.file != meeting.recording.file {
                return Err(Refusal::Busy);
            }
            only_if(is_new, Event::ChunkStored { number, chunk, speaker: Content(speaker.map(Into::into)) })
        }
        Command::Save(request) => Decision::events(save(meeting, request)?),
        Command::Rename(renaming) => rename(meeting, renaming)?,
        Command::Label(label) => only_if(meeting.label.is_none(), Event::Labelled { label: label.into() }),
        Command::Discard => Decision::events([Event::Discarded {}]),
        Command::PassGap { before } => only_if(before > meeting.passed, Event::GapPassed { before }),
        Command::SaveIfIdle { due } => {
            let save =
                Event::SaveRequested { is_automatic: true, chunks: 0, submit: false, wishes: Content(None) };
            only_if(meeting.saves_at() == Some(due), save)
        }
        Command::Conclude => {
            let revision = meeting.receipt.as_ref().map_or(0, |receipt| receipt.revision) + 1;
            let has_new_words = meeting.transcript.fingerprint() != meeting.saved_words;
            only_if(meeting.may_conclude(), Event::Saved { revision, has_new_words })
        }
        Command::Recognised(hearing) => Decision::events(recognised(meeting, hearing)),
        Command::Polished { from, model, mut lines } => {
            let rough = meeting.transcript.first_unpolished().filter(|(passage, _)| passage.from == from);
            Decision::events(rough.map(|(rough, words)| {
                speakers::carry_over(&words.lines, &mut lines);
                let passage = Passage { model, start_ms: meeting.transcript.start_ms(from), ..rough.clone() };
                Event::Polished { passage, words: Words { lines, ..Words::default() }.into() }
            }))
        }
        Command::SkipPolish => only_if(meeting.is_owed(Job::Polish), Event::PolishSkipped {}),
        Command::Noted { at, asked: Asked { model, usage, spend, took_ms }, answer } => {
            let noted = answer.filter(|_| at == meeting.noting.progress).map(|answer| match answer {
                Answer::Part { notes, next_ms } => Event::PartNoted { next_ms, notes: notes.into() },
                Answer::Merged { count, summary } => {
                    Event::SummariesMerged { count, summary: summary.into() }
                }
            });
            let spent = context.policy.budgets.tracks(&begun.endpoint, spend).then(|| {
                let (endpoint, day) =
                    (begun.endpoint.clone(), Day::of(context.now, begun.utc_offset_minutes));
                Message::Broker(broker::Command::SpendOnMeeting { meeting: meeting.id, endpoint, day, spend })
            });
            Decision::events([Event::ModelAsked { model, usage, took_ms }].into_iter().chain(noted))
                .and_reply(spent)
        }
        Command::Filed { edition, path } => {
            Decision::events([Event::Filed { edition, path: Content(path.map(Into::into)) }])
        }
        Command::Submitted(turn) => only_if(meeting.turn.is_none(), Event::Submitted { turn }),
        Command::Fail { job, is_lasting, cause } => {
            only_if(meeting.is_owed(job), Event::Failed { job, is_lasting, cause: cause.into() })
        }
        Command::ExpireAudio => {
            only_if(meeting.audio_expires().is_some_and(|time| time <= context.now), Event::AudioExpired {})
        }
    };
    Ok(decision.on_behalf_of(begun.endpoint.clone()))
}

fn save(meeting: &Meeting, Save { chunks, submit, recover, wishes }: Save) -> Result<Vec<Event>, Refusal> {
    let recording = &meeting.recording;
    if recording.count() == 0 {
        return Err(Refusal::NothingToSave(meeting.id));
    }
    if chunks > limits::MEETING_CHUNKS {
        return Err(Refusal::TooManyChunks);
    }
    if submit && meeting.kind() != Kind::Dictation {
        return Err(Refusal::NotADictation(meeting.id));
    }
    let submit = submit && meeting.conversation.is_none();
    let known = recording.end().max(recording.announced);
    // Half of a request may ask for the opposite of the whole.
    let gaps: Vec<_> =
        recording.gaps().into_iter().chain((known < chunks).then_some(known..chunks)).collect();
    if submit && !gaps.is_empty() {
        return Err(Refusal::DictationHasGaps(render::numbers(&gaps)));
    }

    let is_stuck =
        meeting.troubles.iter().any(|(job, _)| recover || matches!(job, Job::Recognise | Job::File));
    let retried = (is_stuck || (recover && !meeting.transcript.is_readable())).then_some(Event::Retried {});
    let is_retitled = !wishes.title.is_empty() && wishes.title != meeting.title;
    let is_news = meeting.saves_at().is_some() || chunks > known || submit || is_retitled;
    let requested =
        is_news.then(|| Event::SaveRequested { is_automatic: false, chunks, submit, wishes: wishes.into() });
    Ok(retried.into_iter().chain(requested).collect())
}

fn rename(meeting: &Meeting, renaming: Renaming) -> Result<Decision<Event>, Refusal> {
    let speakers = meeting.speakers();
    match speakers.iter().find(|speaker| speaker.to_lowercase() == renaming.from.to_lowercase()) {
        Some(from) if *from == renaming.to => Ok(Decision::nothing()),
        Some(from) => {
            let from = speakers.get(&renaming.from).unwrap_or(from).clone();
            Ok(Decision::events([Event::SpeakerRenamed { renaming: Renaming { from, ..renaming }.into() }]))
        }
        None if meeting.aliases.get(&renaming.from) == Some(&renaming.to) => Ok(Decision::nothing()),
        None => Err(Refusal::UnknownSpeaker(meeting.id)),
    }
}

fn recognised(meeting: &Meeting, hearing: Hearing) -> Option<Event> {
    let Hearing { from, to, is_last, samples, model, words } = hearing;
    let stretch = meeting.stretch()?;
    let fits = if is_last { to == stretch.to } else { to <= stretch.to };
    (from == stretch.from && from < to && fits).then(|| Event::Recognised {
        passage: Passage {
            from,
            to,
            samples,
            start_ms: meeting.transcript.start_ms(from),
            ends_unreadable: words.flaw.is_some(),
            has_words: !words.lines.is_empty(),
            model,
        },
        words: aliased(meeting, words).into(),
    })
}

fn aliased(meeting: &Meeting, mut words: Words) -> Words {
    for speaker in words.lines.iter_mut().filter_map(|line| line.speaker.as_mut()) {
        if let Some(name) = meeting.aliases.get(speaker) {
            speaker.clone_from(name);
        }
    }
    words
}
