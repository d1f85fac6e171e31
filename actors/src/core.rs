//! What every actor and effect shares, and how hand-offs find their way.

use std::{collections::HashSet, sync::Arc, time::Instant};

use actix::ArbiterHandle;
use cos_engine::{
    broker::{self, Broker, Policy},
    conversation::Conversation,
    driver::{Driver, Folded},
    endpoint::Endpoint,
    ids::{Hash, Seq},
    intake::Intake,
    journal::Journal,
    log::{Audio, Log, LogError},
    machine::{Boot, Context, Message},
    meeting::Meeting,
    policy::Ledger,
    ports::{
        Clock,
        agent::Agents,
        days::DayPorts,
        filing::Filing,
        media::Converter,
        memory::Memory,
        model::Models,
        speech::{Codecs, Recogniser, Voiceprinter},
        tool::Toolbox,
    },
    prompt::History,
    record::Entity,
    redact::Redactor,
    refusal::{Error, Refusal},
    schedule::{Brief, Schedule},
    system::Epochs,
    turn::{self, Ruling, Turn},
    view::Views,
    voice::Voice,
};
use jiff::{ZonedDateTime, tz::TimeZone};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    almanac::Almanac, attachments::Cabinet, captions::Captions, directory::Directory, drafts::Drafts,
    invitations::Invitations, lanes::Shelf, mail::Chain, offer::Offer, presence::Presence,
    registry::Registry, runtime::Gister, stored::Recent, workspaces::Visitors,
};

#[derive(Clone)]
pub struct Ports {
    pub clock: Arc<dyn Clock>,
    pub models: Arc<dyn Models>,
    pub tools: Arc<dyn Toolbox>,
    pub agents: Option<Arc<dyn Agents>>,
    /// Absent in a process that only reads meetings.
    pub meetings: Option<MeetingPorts>,
    /// Absent in a process that takes no attachments.
    pub media: Option<Arc<dyn Converter>>,
    pub days: DayPorts,
    pub memory: Option<Arc<dyn Memory>>,
}

#[derive(Clone)]
pub struct MeetingPorts {
    pub codecs: Arc<dyn Codecs>,
    pub recogniser: Arc<dyn Recogniser>,
    pub voiceprinter: Option<Arc<dyn Voiceprinter>>,
    pub filing: Arc<dyn Filing>,
}

#[derive(Clone)]
pub struct Settings {
    pub scope: Scope,
    pub policy: Policy,
    pub redactor: Redactor,
    pub time_zone: TimeZone,
    pub host_token: Hash,
    pub local_may_answer: bool,
    /// As the configuration has it.
    pub brief: Option<Brief>,
}

/// Which turns and meetings this process runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// All that are unfinished, as a server does.
    Everything,
    /// Only those that its clients name. The others keep until a server starts.
    OwnWork,
}

pub struct Core {
    pub log: Arc<Log>,
    pub ports: Ports,
    pub settings: Settings,
    pub boot: Boot,
    pub epochs: Epochs,
    pub arbiter: ArbiterHandle,
    pub turns: Registry<Turn>,
    pub conversations: Registry<Conversation>,
    pub broker: Registry<Broker>,
    pub endpoints: Registry<Endpoint>,
    pub meetings: Registry<Meeting>,
    pub voices: Registry<Voice>,
    pub schedules: Registry<Schedule>,
    pub audio: Audio,
    pub cabinet: Cabinet,
    /// With when its files were read.
    pub lanes: Mutex<Option<(Instant, Arc<Shelf>)>>,
    pub gister: Gister,
    pub captions: Captions,
    pub views: Registry<Views>,
    /// A copy of the views, since every new turn consults them.
    pub screens: Mutex<Arc<Views>>,
    /// Held while an answer to a view becomes a turn.
    pub answering: tokio::sync::Mutex<()>,
    pub presence: Presence,
    pub recent: Recent,
    /// What the feeds wait on.
    pub committed: watch::Sender<()>,
    pub directory: Directory,
    pub invitations: Mutex<Invitations>,
    pub almanac: Mutex<Almanac>,
    pub drafts: Drafts,
    pub history: History,
    /// A copy of the broker's, since every round consults it.
    pub ledger: Mutex<Ledger>,
    pub offers: Mutex<Vec<Arc<Offer>>>,
    /// The turns and meetings of [`Scope::OwnWork`].
    pub adopted: Mutex<HashSet<Entity>>,
    pub visitors: Visitors,
    pub running_tools: TaskTracker,
    /// No new work starts: the process is stopping, or the log has.
    pub draining: CancellationToken,
}

impl Core {
    pub fn context(&self) -> Context<'_> {
        Context {
            now: self.ports.clock.now(),
            boot: self.boot,
            log: self.log.position(),
            policy: &self.settings.policy,
        }
    }

    pub fn intake(&self) -> Intake<'_> {
        Intake { keys: self.log.sealing().0, redactor: &self.settings.redactor }
    }

    pub fn screens(&self) -> Arc<Views> {
        self.screens.lock().clone()
    }

    pub fn deliver(self: &Arc<Self>, message: Message, cause: Option<Seq>, chain: Option<Chain>) {
        // A turn and its lanes run in one process.
        if let Message::Turn(
            id,
            turn::Command::Serve(_) | turn::Command::Recall { .. } | turn::Command::Report { .. },
        ) = &message
        {
            self.adopt(Entity::Turn(*id));
        }
        match message {
            Message::Turn(id, command) if self.runs(Entity::Turn(id)) => {
                self.tell::<Turn>(id, command, cause, chain)
            }
            // Someone else's turn must keep neither the floor nor a lease. Any other hand-off to it is simply asked for again.
            Message::Turn(id, turn::Command::Admit(_)) => match Folded::<Turn>::load(&*self.log, id) {
                Ok(turn) => {
                    turn.state.release().into_iter().for_each(|it| self.deliver(it, cause, chain.clone()))
                }
                Err(cause) => self.report(&cause),
            },
            Message::Turn(_, turn::Command::Rule { ask, ruling: Ruling::Allowed(_), .. }) => {
                self.tell::<Broker>((), broker::Command::EndGrant(ask), cause, chain);
            }
            // A resume has to reach it, or it would still read as held.
            Message::Turn(id, command @ turn::Command::Proceed) => {
                let once = |id, command| Driver::<Turn>::once(&*self.log, id, command, &self.context());
                let told = once(id, command).and_then(|turn| match turn.state.report() {
                    Some(Message::Turn(parent, report)) if !self.runs(Entity::Turn(parent)) => {
                        once(parent, report)
                    }
                    _ => Ok(turn),
                });
                if let Err(Error::Log(cause)) = told {
                    self.report(&cause);
                }
            }
            Message::Turn(..) => {}
            Message::Conversation(id, command) => self.tell::<Conversation>(id, command, cause, chain),
            Message::Meeting(id, command) => self.tell::<Meeting>(id, command, cause, chain),
            Message::Broker(command) => self.tell::<Broker>((), command, cause, chain),
        }
    }

    pub fn adopt(&self, entity: Entity) {
        if self.settings.scope == Scope::OwnWork {
            self.adopted.lock().insert(entity);
        }
    }

    pub fn runs(&self, entity: Entity) -> bool {
        self.settings.scope == Scope::Everything || self.adopted.lock().contains(&entity)
    }

    pub fn local_now(&self) -> ZonedDateTime {
        self.ports.clock.now().timestamp().to_zoned_datetime(self.settings.time_zone.clone())
    }

    pub fn meeting_ports(&self) -> Result<&MeetingPorts, Refusal> {
        let absent = || Refusal::SpeechUnavailable("no server is running; start one with `cos serve`".into());
        self.ports.meetings.as_ref().ok_or_else(absent)
    }

    /// A log that has stopped has said why, and those who wait on turns now have to hear it.
    pub fn report(&self, cause: &LogError) {
        match self.log.stopped() {
            Some(_) => self.draining.cancel(),
            None => tracing::error!("{cause}"),
        }
    }

    pub fn why_draining(&self) -> LogError {
        self.log.stopped().unwrap_or(LogError::Closed)
    }
}
