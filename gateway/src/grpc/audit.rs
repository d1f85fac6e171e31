use cos_engine::ids::Seq;
use cos_proto::v1::{self, audit_server::Audit};
use cos_replay::audit;
use futures::{StreamExt, stream};
use tokio::{sync::mpsc, task::spawn_blocking};
use tonic::{Request, Response};

use super::{Grpc, Replies, Reply, open};
use crate::wire;

const ENTRIES_AHEAD: usize = 256;

#[tonic::async_trait]
impl Audit for Grpc {
    type ReadStream = Replies<v1::AuditEntry>;

    async fn read(&self, request: Request<v1::ReadAuditRequest>) -> Reply<Self::ReadStream> {
        let (caller, request) = open(request)?;
        caller.require(caller.rights.is_the_owner(), "read the audit log").map_err(wire::status)?;
        let log = self.runtime.log().clone();
        let durable = log.progress().borrow().durable;
        let (sender, mut entries) = mpsc::channel(ENTRIES_AHEAD);
        spawn_blocking(move || {
            let mut entries = audit::entries(&log, Seq(request.after), durable);
            entries.try_for_each(|entry| {
                sender.blocking_send(entry.map(wire::audit_entry).map_err(wire::status)).ok()
            })
        });
        let entries = stream::poll_fn(move |cx| entries.poll_recv(cx));
        Ok(Response::new(
            entries.map(move |entry| caller.require_token().map_err(wire::status).and(entry)).boxed(),
        ))
    }
}
