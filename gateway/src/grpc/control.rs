use cos_actors::{Caller, Scope};
use cos_engine::{
    broker::Halt,
    ports::model::{Survey, Surveyed},
};
use cos_proto::v1::{self, control_server::Control};
use tonic::{Request, Response};

use super::{Grpc, Reply, open};
use crate::wire;

#[tonic::async_trait]
impl Control for Grpc {
    async fn get_status(&self, request: Request<v1::GetStatusRequest>) -> Reply<v1::Status> {
        self.status(&open(request)?.0).await
    }

    async fn halt(&self, request: Request<v1::HaltRequest>) -> Reply<v1::Status> {
        let (caller, _) = open(request)?;
        self.runtime.halt(&caller).await.map_err(wire::status)?;
        self.status(&caller).await
    }

    async fn resume(&self, request: Request<v1::ResumeRequest>) -> Reply<v1::Status> {
        let (caller, _) = open(request)?;
        self.runtime.resume(&caller).await.map_err(wire::status)?;
        self.status(&caller).await
    }

    async fn list_tools(&self, request: Request<v1::ListToolsRequest>) -> Reply<v1::ListToolsResponse> {
        let list = self.runtime.tools(&open(request)?.0).await.map_err(wire::status)?;
        let unbound = list
            .unbound
            .into_iter()
            .map(|it| v1::UnboundTool { name: it.name.to_string(), reason: it.reason });
        Ok(Response::new(v1::ListToolsResponse {
            tools: list.bound.into_iter().map(wire::tool).collect(),
            unbound: unbound.collect(),
        }))
    }

    async fn list_models(&self, request: Request<v1::ListModelsRequest>) -> Reply<v1::ListModelsResponse> {
        let surveys = self.runtime.models(&open(request)?.0).await.map_err(wire::status)?;
        let model = |Surveyed { name, roles, is_listed, problem }| v1::ListedModel {
            unlisted: !is_listed,
            name: name.to_string(),
            roles,
            problem: wire::text(problem),
        };
        let provider = |Survey { provider, problem, caveat, models }| v1::Provider {
            name: provider,
            problem: wire::text(problem),
            caveat: wire::text(caveat),
            models: models.into_iter().map(model).collect(),
        };
        Ok(Response::new(v1::ListModelsResponse { providers: surveys.into_iter().map(provider).collect() }))
    }
}

impl Grpc {
    async fn status(&self, caller: &Caller) -> Reply<v1::Status> {
        let lanes = self.runtime.lanes_at_work(caller).map_err(wire::status)?;
        let mut status = self.runtime.status(caller).await.map_err(wire::status)?;
        if caller.rights.is_the_owner() {
            status.problems.extend(self.reach.problems());
        }
        let download = status.model.download;
        Ok(Response::new(v1::Status {
            version: env!("CARGO_PKG_VERSION").into(),
            caller: Some(wire::endpoint(&caller.endpoint, caller.rights)),
            cursor: status.cursor.to_string(),
            seq: status.cursor.seq.0,
            model: Some(v1::Model {
                name: wire::text(status.model.name),
                plan: wire::text(status.model.plan),
                notice: status.model.notice.unwrap_or_default(),
                downloaded_bytes: download.map_or(0, |download| download.done_bytes),
                download_bytes: download.map_or(0, |download| download.total_bytes),
            }),
            unfinished_turns: status.unfinished_turns as u32,
            open_gates: status.open_gates as u32,
            unsaved_meetings: status.unsaved_meetings as u32,
            speech_downloaded_bytes: status.speech_download.map_or(0, |download| download.done_bytes),
            speech_download_bytes: status.speech_download.map_or(0, |download| download.total_bytes),
            halted: status.halt.is_some(),
            under_review: status.halt == Some(Halt::Recovery),
            halt_reason: wire::text(status.halt.map(|halt| halt.describe())),
            problems: status.problems,
            lanes: lanes.iter().map(wire::lane_at_work).collect(),
            commits: status.commits,
            temporary: status.scope == Scope::OwnWork,
        }))
    }
}
