use cos_actors::LaneListing;
use cos_engine::{limits, ports::model::Wanted};
use cos_proto::v1::{self, lanes_server::Lanes};
use tonic::{Request, Response};

use super::{Grpc, Reply, open};
use crate::wire;

#[tonic::async_trait]
impl Lanes for Grpc {
    async fn list(&self, request: Request<v1::ListLanesRequest>) -> Reply<v1::ListLanesResponse> {
        let lanes = self.runtime.lanes(&open(request)?.0).await.map_err(wire::status)?;
        Ok(Response::new(v1::ListLanesResponse { lanes: lanes.into_iter().map(lane).collect() }))
    }
}

fn lane(LaneListing { file, tools, problem }: LaneListing) -> v1::Lane {
    let lane = file.lane.ok();
    let model = lane.as_ref().and_then(|lane| lane.model.as_ref()).map(|model| match model {
        Wanted::Tier(tier) => tier.to_string(),
        Wanted::Named(name) => name.to_string(),
    });
    v1::Lane {
        name: file.name,
        path: file.path.unwrap_or_default(),
        model: model.unwrap_or_default(),
        tools: tools.iter().map(ToString::to_string).collect(),
        budget_tokens: lane.as_ref().map_or(0, |lane| lane.budget.tokens.unwrap_or(limits::LANE_TOKENS)),
        budget_cost_micros: lane.as_ref().and_then(|lane| lane.budget.cost_micros),
        description: wire::text(lane.map(|lane| lane.description)),
        problem: problem.unwrap_or_default(),
    }
}
