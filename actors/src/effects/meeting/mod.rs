//! A meeting's jobs. Each looks at the meeting, does one step and reports it, until its actor abandons it.

mod notes;
mod recognise;
mod reel;

use std::sync::Arc;

use cos_engine::{
    endpoint::Role,
    ids::MeetingId,
    intake::Utterance,
    log::LogError,
    meeting::{Change, Command, Job, Meeting, Task, render},
    ports::{
        filing::Paper,
        speech::{Lane, SpeechError},
    },
    record::Entity,
    refusal::{Error, Refusal},
    turn::{self, Origin, Turn},
};

use super::{sleep_until, unless_panicked};
use crate::core::{Core, MeetingPorts, Scope};

/// One job of one meeting.
#[derive(Clone)]
struct Chore {
    core: Arc<Core>,
    ports: MeetingPorts,
    id: MeetingId,
}

/// Why a job ends before it is abandoned.
enum Stop {
    Failed {
        cause: String,
        is_lasting: bool,
    },
    /// The process is stopping, or the meeting is being forgotten.
    Closed,
}

pub(super) async fn run(core: Arc<Core>, Task { meeting: id, job, not_before }: Task) {
    let Some(ports) = core.ports.meetings.clone().filter(|_| core.runs(Entity::Meeting(id))) else { return };
    // A command does not stay for the polish, so it leaves that to a server.
    if job == Job::Polish && core.settings.scope == Scope::OwnWork && ports.recogniser.has_lane(Lane::Polish)
    {
        return;
    }
    if let Some(time) = not_before {
        sleep_until(&core, time).await;
    }
    let chore = Chore { core, ports, id };
    let work = async {
        match job {
            Job::Recognise => chore.recognise().await,
            Job::Polish => chore.polish().await,
            Job::TakeNotes => chore.take_notes().await,
            Job::File => chore.file().await,
            Job::Submit => chore.submit().await,
        }
    };
    let ended = unless_panicked(work).await.unwrap_or_else(|| Err(Stop::crashed()));
    if let Err(Stop::Failed { cause, is_lasting }) = ended {
        tracing::warn!(meeting = %id, "a meeting could not {}", job.deed());
        let cause = chore.core.settings.redactor.redact(&cause).into();
        chore.core.tell::<Meeting>(id, Command::Fail { job, is_lasting, cause }, None, None);
    }
}

impl Chore {
    /// The first thing that `look` finds, now or later, once the events behind it are durable.
    async fn look<T: Send + 'static>(
        &self,
        mut look: impl FnMut(&Meeting) -> Option<T> + Send + 'static,
    ) -> Result<T, Stop> {
        let found = self.core.watch::<Meeting, _>(self.id, move |it| look(&it.state).zip(Some(it.head.seq)));
        let (found, seq) = found.await?;
        self.core.log.durable(seq).await?;
        Ok(found)
    }

    async fn report(&self, command: Command) -> Result<(), Stop> {
        Ok(self.core.command::<Meeting>(self.id, command).await?)
    }

    async fn file(&self) -> Result<(), Stop> {
        loop {
            let (edition, paper) =
                self.look(|it| Some((it.filing.edition, paper(it, it.filing.owed?)))).await?;
            let path = self.ports.filing.file(paper).await.map_err(Stop::for_now)?;
            self.report(Command::Filed { edition, path }).await?;
        }
    }

    /// The turn's key comes from the dictation, so however often this runs, there is one turn.
    async fn submit(&self) -> Result<(), Stop> {
        let dictation = self.look(|it| {
            Some((
                it.begun.clone()?,
                it.conversation.clone()?,
                render::plain(it),
                it.transcript.is_readable() && it.recording.gaps().is_empty(),
            ))
        });
        let (begun, conversation, text, is_whole) = dictation.await?;
        if text.is_empty() || !is_whole {
            return Err(Stop::for_good(if is_whole {
                "no speech was heard"
            } else {
                "some of it is missing or cannot be decoded"
            }));
        }
        let (core, idempotency_key) = (&self.core, format!("dictation {}", self.id));
        let (endpoint, role, origin) = (begun.endpoint, Role::Device, Origin::Voice);
        let utterance = Utterance { endpoint, role, idempotency_key, conversation, origin, text };
        let (turn, submission) =
            core.intake().utterance(utterance, &core.local_now()).map_err(Stop::for_good)?;
        core.adopt(Entity::Turn(turn));
        match core.command::<Turn>(turn, turn::Command::Submit(submission)).await {
            // A late chunk has changed the words since.
            Ok(()) | Err(Error::Refused(Refusal::KeyReused(_))) => {
                self.report(Command::Submitted(turn)).await
            }
            Err(other) => Err(other.into()),
        }
    }
}

fn paper(meeting: &Meeting, change: Change) -> Paper {
    Paper {
        id: meeting.id.to_string(),
        stem: render::file_stem(meeting),
        previous: meeting.filing.path.as_deref().cloned(),
        is_minor: change == Change::Minor,
        text: render::markdown(meeting),
    }
}

impl Stop {
    fn for_now(cause: impl ToString) -> Self {
        Self::Failed { cause: cause.to_string(), is_lasting: false }
    }

    fn for_good(cause: impl ToString) -> Self {
        Self::Failed { cause: cause.to_string(), is_lasting: true }
    }

    fn crashed() -> Self {
        Self::for_now("an adapter crashed, which is a bug in cos")
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        match error {
            Error::Log(LogError::Closed) | Error::Refused(Refusal::ForgottenMeeting(_)) => Self::Closed,
            other => Self::for_now(other),
        }
    }
}

impl From<LogError> for Stop {
    fn from(error: LogError) -> Self {
        Error::from(error).into()
    }
}

impl From<SpeechError> for Stop {
    fn from(error: SpeechError) -> Self {
        Self::for_now(error)
    }
}
