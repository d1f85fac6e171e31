use cos_actors::{Caller, Runtime};
use cos_engine::{
    ids::Seq,
    journal::Journal,
    log::{Log, LogError, salvage},
    record::Entity,
};
use cos_proto::v1::{self, forget_request, upkeep_server};
use cos_replay::keep::{KeepError, Keeper, Repair, Subject};
use futures::{StreamExt, stream};
use tokio::{sync::mpsc, task::spawn_blocking};
use tonic::{Request, Response, Status};

use super::{Replies, Reply, open, parse, parse_if_given, turns::turn_id};
use crate::{Upkeep, wire};

const MESSAGE_BYTES: usize = 256 << 10;
const MESSAGES_AHEAD: usize = 4;

pub struct Service {
    pub runtime: Runtime,
    pub upkeep: Upkeep,
}

#[tonic::async_trait]
impl upkeep_server::Upkeep for Service {
    type ReadPagesStream = Replies<v1::Pages>;

    async fn verify(&self, request: Request<v1::VerifyRequest>) -> Reply<v1::Verdict> {
        let expected = parse_if_given(&as_host(request, "verify the log")?.1.expected_hash)?;
        let verdict = self.read(move |keeper, log| keeper.verify_live(log, expected)).await?;
        Ok(Response::new(wire::verdict(verdict)))
    }

    async fn repair(&self, request: Request<v1::RepairRequest>) -> Reply<v1::RepairReport> {
        let key = as_host(request, "repair the log")?.1.idempotency_key;
        if key.is_empty() {
            return Err(wire::invalid("a repair needs an idempotency key"));
        }
        if let Some(outcome) = self.upkeep.repaired(&key) {
            return Ok(Response::new(wire::repair_report(outcome.map_err(wire::keep_status)?)));
        }
        let verdict = self.read(|keeper, log| keeper.verify_live(log, None)).await?;
        if verdict.problems.is_empty() && !verdict.has_unerased {
            return Ok(Response::new(wire::repair_report(Repair {
                head: verdict.head,
                ..Repair::default()
            })));
        }
        self.check_may_rewrite()?;
        self.upkeep.ask_for_repair(key);
        Err(self.once_stopping().await)
    }

    async fn read_pages(&self, request: Request<v1::ReadPagesRequest>) -> Reply<Self::ReadPagesStream> {
        as_host(request, "back up the log")?;
        let log = self.runtime.log().clone();
        let until = log.progress().borrow().durable;
        let (sender, mut messages) = mpsc::channel(MESSAGES_AHEAD);
        spawn_blocking(move || {
            let mut reached = Seq::ZERO;
            while reached < until {
                let message = salvage::surviving(|| next_pages(&log, &mut reached, until));
                let has_failed = message.is_err();
                if sender.blocking_send(message.map_err(wire::status)).is_err() || has_failed {
                    break;
                }
            }
        });
        Ok(Response::new(stream::poll_fn(move |cx| messages.poll_recv(cx)).boxed()))
    }

    async fn forget(&self, request: Request<v1::ForgetRequest>) -> Reply<v1::Forgetting> {
        let (caller, request) = as_host(request, "forget")?;
        let subject = self.subject(request.subject)?;
        self.check_may_rewrite()?;
        let selection = self.read(move |keeper, log| keeper.select(log, subject)).await?;
        let forgetting = v1::Forgetting {
            turns: selection.count(|it| matches!(it, Entity::Turn(id) if !id.is_a_lanes())),
            meetings: selection.count(|it| matches!(it, Entity::Meeting(_))),
            voices: selection.count(|it| matches!(it, Entity::Voice(_))),
            schedules: selection.count(|it| matches!(it, Entity::Schedule(_))),
            deletes_damaged_files: selection.has_damaged_files,
        };
        if !request.dry_run && !selection.entities.is_empty() {
            let (runtime, upkeep) = (self.runtime.clone(), self.upkeep.clone());
            // Once it is on record the erasure has to follow, even if the client has left.
            let task = tokio::spawn(async move {
                runtime.forget(&caller, selection.entities).await.map(|()| upkeep.ask_for_erasure())
            });
            task.await.map_err(|_| wire::status(LogError::Closed))?.map_err(wire::status)?;
        }
        Ok(Response::new(forgetting))
    }

    async fn await_erasure(
        &self,
        request: Request<v1::AwaitErasureRequest>,
    ) -> Reply<v1::AwaitErasureResponse> {
        as_host(request, "forget")?;
        if self.runtime.has_unerased().await.map_err(wire::status)? {
            self.check_may_rewrite()?;
            self.upkeep.ask_for_erasure();
            return Err(self.once_stopping().await);
        }
        Ok(Response::new(v1::AwaitErasureResponse {}))
    }
}

impl Service {
    async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Keeper, &Log) -> Result<T, KeepError> + Send + 'static,
    ) -> Result<T, Status> {
        let (keeper, log) = (self.upkeep.keeper.clone(), self.runtime.log().clone());
        let outcome = spawn_blocking(move || salvage::surviving(|| work(&keeper, &log))).await;
        outcome.map_err(|_| wire::status(LogError::Closed))?.map_err(wire::keep_status)
    }

    fn subject(&self, subject: Option<forget_request::Subject>) -> Result<Subject, Status> {
        use forget_request::Subject::{Before, Conversation, MeetingId, ScheduleId, TurnId, Voice};
        Ok(
            match subject.ok_or_else(|| {
                wire::invalid("name a turn, a conversation, a meeting, a voice, a schedule or a time")
            })? {
                TurnId(id) => Subject::Turn(turn_id(&self.runtime, &id)?),
                Conversation(name) => {
                    Subject::Conversation(self.runtime.log().sealing().0.conversation_id(name.trim()))
                }
                Before(time) => Subject::Before(wire::time(time)),
                MeetingId(id) => Subject::Meeting(parse(&id)?),
                ScheduleId(id) => Subject::Schedule(parse(&id)?),
                Voice(name) => Subject::Voice(
                    self.runtime.log().sealing().0.voice_id(&cos_engine::intake::one_line(&name)),
                ),
            },
        )
    }

    fn check_may_rewrite(&self) -> Result<(), Status> {
        if self.upkeep.may_rewrite { Ok(()) } else { Err(wire::keep_status(KeepError::InUse)) }
    }

    async fn once_stopping(&self) -> Status {
        self.runtime.drained().await;
        wire::status(LogError::Closed)
    }
}

fn as_host<T>(request: Request<T>, deed: &'static str) -> Result<(Caller, T), Status> {
    let (caller, message) = open(request)?;
    caller.require_host(deed).map_err(wire::status)?;
    Ok((caller, message))
}

fn next_pages(log: &Log, reached: &mut Seq, until: Seq) -> Result<v1::Pages, LogError> {
    let (mut message, mut bytes) = (v1::Pages::default(), 0);
    for page in log.pages(*reached, until) {
        let page = page?;
        (*reached, bytes) = (page.last(), bytes + page.size());
        message.pages.push(page.encode());
        if bytes >= MESSAGE_BYTES {
            break;
        }
    }
    Ok(message)
}
