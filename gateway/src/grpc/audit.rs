//! Reading the log blocks, so it is done off this thread, a batch at a time as the client takes them.

use cos_actors::{Caller, Runtime};
use cos_engine::{ids::Seq, log::LogError, refusal::Refusal};
use cos_proto::v1::{self, audit_server::Audit};
use cos_replay::{
    ReplayError,
    audit::{self, Actions, Scan, Timeline, Usage, View},
    fold,
    source::Live,
};
use futures::{StreamExt, TryStreamExt, stream};
use tokio::task::spawn_blocking;
use tonic::{Request, Response, Status};

use super::{Grpc, Replies, Reply, open, parse};
use crate::wire;

#[tonic::async_trait]
impl Audit for Grpc {
    type ReadStream = Replies<v1::AuditEntry>;
    type ActionsStream = Replies<v1::AuditAction>;
    type UsageStream = Replies<v1::ModelUsage>;
    type WhyStream = Replies<v1::Link>;

    async fn read(&self, request: Request<v1::ReadAuditRequest>) -> Reply<Self::ReadStream> {
        self.scan(request, Timeline::default(), wire::audit::entry).await
    }

    async fn actions(&self, request: Request<v1::ReadAuditRequest>) -> Reply<Self::ActionsStream> {
        self.scan(request, Actions::default(), wire::audit::action).await
    }

    async fn usage(&self, request: Request<v1::ReadAuditRequest>) -> Reply<Self::UsageStream> {
        self.scan(request, Usage::new(self.runtime.time_zone().clone()), wire::audit::usage).await
    }

    async fn why(&self, request: Request<v1::WhyRequest>) -> Reply<Self::WhyStream> {
        let (caller, v1::WhyRequest { seq, unseal }) = open(request)?;
        let reviewer = Reviewer::admit(&self.runtime, caller, unseal)?;
        let links = reviewer.review(move |log| audit::why(log, Seq(seq), unseal)).await?;
        Ok(reviewer.reply(stream::iter(links).map(|link| Ok(wire::audit::link(link))).boxed()))
    }

    async fn trace(&self, request: Request<v1::TraceRequest>) -> Reply<v1::TurnTrace> {
        let (caller, request) = open(request)?;
        let (reviewer, turn) = (Reviewer::admit(&self.runtime, caller, false)?, parse(&request.turn)?);
        Ok(Response::new(wire::audit::trace(reviewer.review(move |log| audit::trace(log, turn)).await?)))
    }

    async fn replay(&self, request: Request<v1::ReplayRequest>) -> Reply<v1::ReplayReport> {
        let (caller, _) = open(request)?;
        caller.require_host("replay the log").map_err(wire::status)?;
        let report = Reviewer::admit(&self.runtime, caller, false)?.review(fold::check_served).await?;
        Ok(Response::new(wire::audit::report(report)))
    }
}

impl Grpc {
    async fn scan<V: View, T: Send + 'static>(
        &self,
        request: Request<v1::ReadAuditRequest>,
        view: V,
        to_wire: fn(V::Row) -> T,
    ) -> Reply<Replies<T>> {
        let (caller, request) = open(request)?;
        let reviewer = Reviewer::admit(&self.runtime, caller, request.unseal)?;
        let (query, follow) = (wire::audit::query(&request)?, request.follow);
        let scan = reviewer.review(|log| Scan::new(log, query, view)).await?;
        let batches = stream::try_unfold(
            (reviewer.clone(), Some(scan), false),
            move |(reviewer, scan, waits)| async move {
                let Some(mut scan) = scan else { return Ok::<_, Status>(None) };
                if waits {
                    reviewer.news_after(scan.read()).await?;
                }
                let advance =
                    move |log: &Live| Ok((Vec::from_iter(scan.advance(log)?.into_iter().map(to_wire)), scan));
                let (rows, scan) = reviewer.review(advance).await?;
                let waits = scan.has_caught_up();
                let is_done = if follow { scan.has_finished() } else { waits };
                Ok(Some((stream::iter(rows).map(Ok), (reviewer, (!is_done).then_some(scan), waits))))
            },
        );
        Ok(reviewer.reply(batches.try_flatten().boxed()))
    }
}

/// A caller who may review the log.
#[derive(Clone)]
struct Reviewer {
    runtime: Runtime,
    caller: Caller,
}

impl Reviewer {
    fn admit(runtime: &Runtime, caller: Caller, unseal: bool) -> Result<Self, Status> {
        caller.require(caller.rights.is_the_owner(), "read the audit log").map_err(wire::status)?;
        if unseal {
            caller.require_host("unseal the audit log").map_err(wire::status)?;
        }
        Ok(Self { runtime: runtime.clone(), caller })
    }

    async fn review<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Live) -> Result<T, ReplayError> + Send + 'static,
    ) -> Result<T, Status> {
        let log = Live(self.runtime.log().clone());
        let crashed = |_| Status::internal("the review crashed, which is a bug in cos");
        spawn_blocking(move || read(&log)).await.map_err(crashed)?.map_err(wire::audit::failure)
    }

    async fn news_after(&self, seq: Seq) -> Result<(), Status> {
        let mut progress = self.runtime.log().progress();
        let has_news = tokio::select! {
            biased;
            now = progress.wait_for(|now| now.durable > seq || now.stopped.is_some()) => {
                now.is_ok_and(|now| now.durable > seq)
            }
            () = self.runtime.drained() => false,
        };
        has_news
            .then_some(())
            .ok_or_else(|| wire::status(self.runtime.log().stopped().unwrap_or(LogError::Closed)))
    }

    /// Nothing more goes out once its token is revoked, not even the rest of a batch.
    fn reply<T: Send + 'static>(self, items: Replies<T>) -> Response<Replies<T>> {
        let guarded = stream::try_unfold((self.caller, items), async |(caller, mut items)| {
            let item = tokio::select! {
                biased;
                () = caller.revoked() => Err(wire::status(Refusal::UnknownToken)),
                item = items.try_next() => item,
            };
            item.map(|item| item.map(|item| (item, (caller, items))))
        });
        Response::new(guarded.boxed())
    }
}
