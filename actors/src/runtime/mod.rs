//! The commands and queries that every face translates onto.

pub(crate) mod activity;
mod agenda;
mod aliases;
mod attachments;
mod board;
mod captures;
mod days;
mod devices;
mod drafts;
mod endpoints;
mod forgetting;
mod gates;
mod gists;
mod lanes;
mod meetings;
mod memory;
mod pairing;
mod repeats;
mod rules;
mod schedules;
mod talk;
mod tools;
mod turns;
mod views;
mod voices;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use actix::Arbiter;
use cos_engine::{
    broker::{self, Broker, Halt},
    conversation::Conversation,
    driver::{Driver, Folded},
    endpoint::{self, Endpoint},
    ids::{EndpointId, Seq},
    journal::{Journal, Records},
    log::{Audio, Log, LogError},
    machine::{Boot, Context},
    meeting::Meeting,
    ports::{
        model::{Download, ModelStatus, Survey},
        speech::Readiness,
    },
    record::Entity,
    refusal::{Error, Refusal},
    schedule::Schedule,
    system::{self, Cursor, Epochs, System},
    turn::{Stage, Turn},
    view::Views,
};

pub(crate) use self::gists::Gister;
pub use self::{
    agenda::Welcome,
    attachments::{UploadState, Variant},
    captures::MeetingCalendar,
    days::{Chat, DaySummary},
    gates::GateAnswer,
    gists::{GistOutcome, GistSource},
    lanes::LaneListing,
    meetings::{MeetingPage, NewChunk, NewMeeting, Until},
    repeats::{Repeats, Speaker},
    rules::NewRule,
    schedules::{Briefing, Steering},
    talk::Said,
    tools::ToolList,
    turns::{Submit, TurnPage, TurnQuery},
    views::{Gesture, Screen, Tap},
};
use crate::{
    attachments::Cabinet,
    core::{Core, Ports, Scope, Settings},
    directory::Caller,
    feed,
    hosted::Hosted,
    retention,
};

#[derive(Clone)]
pub struct Runtime {
    pub(crate) core: Arc<Core>,
}

#[derive(Debug)]
pub struct Status {
    /// The end of the durable stream.
    pub cursor: Cursor,
    pub model: ModelStatus,
    pub unfinished_turns: usize,
    pub open_gates: usize,
    /// These two are for the owner's devices alone.
    pub unsaved_meetings: usize,
    pub speech_download: Option<Download>,
    pub halt: Option<Halt>,
    pub problems: Vec<String>,
    pub commits: u64,
    pub scope: Scope,
}

impl Runtime {
    /// Call it inside an actix system. It records the start, and sets the unfinished entities going.
    pub async fn start(log: Arc<Log>, ports: Ports, settings: Settings) -> Result<Self, Error> {
        let now = ports.clock.now();
        let context = Context { now, boot: Boot::default(), log: log.position(), policy: &settings.policy };
        let started = system::Event::Started { version: env!("CARGO_PKG_VERSION").into() };
        let system = Driver::<System>::once(&*log, (), started, &context)?;
        let host_token = endpoint::Command::SetHostToken(settings.host_token);
        Driver::<Endpoint>::once(&*log, EndpointId::HOST, host_token, &context)?;

        let core = Arc::new(Core {
            boot: Boot { seq: system.head.seq, time: now },
            epochs: Epochs::new(log.format().log, &system.state),
            arbiter: Arbiter::current(),
            audio: Audio::new(log.layout()),
            cabinet: Cabinet::new(log.layout()),
            lanes: Default::default(),
            gister: Default::default(),
            log,
            ports,
            settings,
            turns: Default::default(),
            conversations: Default::default(),
            broker: Default::default(),
            endpoints: Default::default(),
            meetings: Default::default(),
            voices: Default::default(),
            schedules: Default::default(),
            captions: Default::default(),
            views: Default::default(),
            screens: Default::default(),
            answering: Default::default(),
            presence: Default::default(),
            recent: Default::default(),
            committed: Default::default(),
            directory: Default::default(),
            invitations: Default::default(),
            almanac: Default::default(),
            drafts: Default::default(),
            history: Default::default(),
            ledger: Default::default(),
            offers: Default::default(),
            adopted: Default::default(),
            visitors: Default::default(),
            running_tools: Default::default(),
            draining: Default::default(),
        });
        core.open_memory();
        actix::spawn(feed::announce_commits(core.log.progress(), core.committed.clone()));
        for id in core.log.endpoints()? {
            Folded::<Endpoint>::load(&*core.log, id)?.state.publish(&core);
        }
        Folded::<Broker>::load(&*core.log, ())?.state.publish(&core);
        Folded::<Views>::load(&*core.log, ())?.state.publish(&core);
        core.take_brief_from_file()?;
        core.log.durable(core.log.last()).await?;
        match core.settings.scope {
            Scope::Everything => {
                resume_unfinished(&core)?;
                actix::spawn(core.draining.clone().run_until_cancelled_owned(retention::run(core.clone())));
            }
            Scope::OwnWork => note_cut_off_writes(&core).await?,
        }
        Ok(Self { core })
    }

    /// Starts no more work, and gives the tools that are running up to `patience` to finish. Whatever
    /// is left goes on at the next start.
    pub async fn drain(&self, patience: Duration) {
        let core = &self.core;
        core.draining.cancel();
        core.running_tools.close();
        if tokio::time::timeout(patience, core.running_tools.wait()).await.is_err() {
            let tools = core.running_tools.len();
            tracing::warn!(tools, "stopping with tools still running; their outcomes will be unknown");
        }
        core.visitors.lock().clear();
    }

    pub fn running_tools(&self) -> usize {
        self.core.running_tools.len()
    }

    /// Resolves once no more work will be started.
    pub async fn drained(&self) {
        self.core.draining.cancelled().await;
    }

    pub fn is_serving(&self) -> bool {
        !self.core.draining.is_cancelled() && self.core.log.stopped().is_none()
    }

    pub fn log(&self) -> &Arc<Log> {
        &self.core.log
    }

    pub fn boot(&self) -> Boot {
        self.core.boot
    }

    pub fn time_zone(&self) -> &jiff::tz::TimeZone {
        &self.core.settings.time_zone
    }

    pub fn cursor(&self, seq: Seq) -> Cursor {
        self.core.epochs.cursor(seq)
    }

    /// Where to subscribe from to get the event at `cursor` again.
    pub fn cursor_before(&self, cursor: Cursor) -> Result<Cursor, Refusal> {
        Ok(self.cursor(self.core.epochs.resolve(cursor, self.core.log.last())?.previous()))
    }

    pub fn model_status(&self) -> ModelStatus {
        self.core.ports.models.status()
    }

    /// Whether a client's name for a model means one here.
    pub fn knows_model(&self, name: &str) -> bool {
        self.core.ports.models.knows(name)
    }

    /// It asks every provider, so it takes as long as the slowest.
    pub async fn models(&self, caller: &Caller) -> Result<Vec<Survey>, Error> {
        caller.require(caller.rights.is_the_owner(), "list the providers")?;
        let mut surveys = self.core.ports.models.survey().await;
        for problem in surveys.iter_mut().filter_map(|survey| survey.problem.as_mut()) {
            *problem = self.core.settings.redactor.redact(problem).into();
        }
        Ok(surveys)
    }

    pub async fn status(&self, caller: &Caller) -> Result<Status, Error> {
        let core = &self.core;
        let (now, seer) = (core.ports.clock.now(), caller.clone());
        let (halt, open_gates) = core
            .watch::<Broker, _>((), move |Folded { state, .. }| {
                let open = state.gates.values().filter(|it| it.is_open(now) && seer.sees(Some(&it.endpoint)));
                Some((state.halt.clone(), open.count()))
            })
            .await?;
        // A log that has failed must not keep the status from saying so.
        let mut meetings = Vec::new();
        for id in core.unfinished_meetings().into_iter().filter(|_| caller.rights.is_the_owner()) {
            let read = core.read_meeting(id, move |it| (it.is_saved(), it.problems(now))).await;
            meetings.push(read.unwrap_or_else(|cause| (false, vec![format!("Meeting {id}: {cause}")])));
        }
        let failure = core.log.durable(core.log.last()).await.err().or_else(|| core.log.stopped());
        let mut problems: Vec<_> = failure.iter().map(LogError::to_string).collect();
        let (mut unsaved_meetings, speech) =
            (0, core.ports.meetings.as_ref().filter(|_| caller.rights.is_the_owner()));
        let mut model = core.ports.models.status();
        let model_problems = std::mem::take(&mut model.problems);
        if caller.rights.is_the_owner() {
            problems.extend(model_problems);
            problems.extend(
                core.ports.tools.problems().iter().map(|it| core.settings.redactor.redact(it).into()),
            );
            problems.extend(self.impossible_checks().into_iter().map(|it| it.reason));
            problems.extend(self.bad_lane_files());
            problems.extend(core.stalled_jobs(caller).await.unwrap_or_else(|cause| vec![cause.to_string()]));
            for (is_saved, own) in meetings {
                unsaved_meetings += usize::from(!is_saved);
                problems.extend(own);
            }
            if let Some(Readiness::Unusable(why)) = speech.map(|ports| ports.recogniser.readiness()) {
                problems.push(format!("Recordings are kept, and not transcribed: {why}"));
            }
            let voices = speech.and_then(|ports| ports.voiceprinter.as_ref()?.problem());
            problems.extend(voices.map(|problem| format!("Speakers are not told apart by voice: {problem}")));
        }
        let progress = core.log.progress().borrow().clone();
        Ok(Status {
            cursor: self.cursor(progress.durable),
            model,
            unfinished_turns: core.log.position().unfinished_turns,
            open_gates,
            unsaved_meetings,
            speech_download: speech.and_then(|ports| ports.recogniser.download()),
            halt,
            problems,
            commits: progress.commits,
            scope: core.settings.scope,
        })
    }

    pub async fn halt(&self, caller: &Caller) -> Result<(), Error> {
        caller.require(caller.rights.is_the_owner(), "halt actions")?;
        self.durably::<Broker>((), broker::Command::Halt(Halt::Owner(caller.endpoint.clone()))).await
    }

    pub async fn resume(&self, caller: &Caller) -> Result<(), Error> {
        caller.require(caller.rights.is_the_owner(), "lift a halt")?;
        self.durably::<Broker>((), broker::Command::Resume { by: caller.endpoint.clone() }).await
    }

    /// A refusal waits too, since it may rest on events that are not durable yet.
    async fn durably<M: Hosted>(&self, id: M::Id, command: M::Command) -> Result<(), Error> {
        let outcome = self.core.command::<M>(id, command).await;
        self.settled(outcome).await?
    }

    /// Gives back what was read, once everything that it could have been read from is durable.
    async fn settled<T>(&self, read: T) -> Result<T, LogError> {
        self.core.log.durable(self.core.log.last()).await.map(|()| read)
    }
}

/// Keeps slow work off the actors' thread.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, LogError> {
    tokio::task::spawn_blocking(work).await.map_err(|_| LogError::Closed)
}

/// Oldest first, so that turns which had yet to join their conversation keep their order.
fn resume_unfinished(core: &Arc<Core>) -> Result<(), LogError> {
    let by_age = core.log.tally().unfinished.into_iter().map(|it| Ok((core.log.head(&it)?.seq, it)));
    for entity in by_age.collect::<Result<BTreeMap<_, _>, LogError>>()?.into_values() {
        match entity {
            Entity::Turn(id) => core.wake::<Turn>(id),
            Entity::Conversation(id) => core.wake::<Conversation>(id),
            Entity::Broker => core.wake::<Broker>(()),
            Entity::Meeting(id) => core.wake::<Meeting>(id),
            Entity::Schedule(id) => core.wake::<Schedule>(id),
            Entity::System | Entity::Endpoint(_) | Entity::Text(_) | Entity::Voice(_) | Entity::Views => {}
        }
    }
    Ok(())
}

/// Their turns may not run in this process, and an identical write must ask all the same.
async fn note_cut_off_writes(core: &Arc<Core>) -> Result<(), Error> {
    for entity in core.log.tally().unfinished {
        let Entity::Turn(id) = entity else { continue };
        let turn = Folded::<Turn>::load(&*core.log, id)?.state;
        for (index, call) in turn.numbered_calls() {
            let is_cut_off = match call.stage {
                Stage::Running { .. } => call.is_write(),
                Stage::Proposed | Stage::Checking => call.in_doubt,
                Stage::Gated | Stage::Delegated | Stage::Done(_) => false,
            };
            if let Some(action) = call.action().filter(|_| is_cut_off) {
                let note =
                    broker::Command::NoteUnresolved { call: turn.call_id(index), digest: action.digest };
                core.command::<Broker>((), note).await?;
            }
        }
    }
    Ok(())
}
