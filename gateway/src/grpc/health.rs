//! The standard health service. Every service is as healthy as the log.

use futures::{StreamExt, stream};
use tonic::{Request, Response, Status};
use tonic_health::pb::{
    HealthCheckRequest, HealthCheckResponse, health_check_response::ServingStatus, health_server::Health,
};

use super::{Grpc, Replies, Reply};

const SERVICES: &[&str] = &[
    "",
    "cos.v1.Attachments",
    "cos.v1.Audit",
    "cos.v1.Board",
    "cos.v1.Control",
    "cos.v1.Days",
    "cos.v1.Devices",
    "cos.v1.Endpoints",
    "cos.v1.Feed",
    "cos.v1.Gates",
    "cos.v1.Gists",
    "cos.v1.Lanes",
    "cos.v1.Meetings",
    "cos.v1.Memory",
    "cos.v1.Rules",
    "cos.v1.Schedules",
    "cos.v1.Turns",
    "cos.v1.Upkeep",
    "cos.v1.Views",
];

#[tonic::async_trait]
impl Health for Grpc {
    type WatchStream = Replies<HealthCheckResponse>;

    async fn check(&self, request: Request<HealthCheckRequest>) -> Reply<HealthCheckResponse> {
        match self.health(request.get_ref()) {
            ServingStatus::ServiceUnknown => Err(Status::not_found("there is no such service")),
            status => Ok(Response::new(response(status))),
        }
    }

    async fn watch(&self, request: Request<HealthCheckRequest>) -> Reply<Self::WatchStream> {
        let (now, runtime) = (self.health(request.get_ref()), self.runtime.clone());
        let later = async move {
            runtime.drained().await;
            ServingStatus::NotServing
        };
        Ok(Response::new(stream::iter([now]).chain(stream::once(later)).map(response).map(Ok).boxed()))
    }
}

impl Grpc {
    fn health(&self, request: &HealthCheckRequest) -> ServingStatus {
        match (SERVICES.contains(&request.service.as_str()), self.runtime.is_serving()) {
            (false, _) => ServingStatus::ServiceUnknown,
            (true, true) => ServingStatus::Serving,
            (true, false) => ServingStatus::NotServing,
        }
    }
}

fn response(status: ServingStatus) -> HealthCheckResponse {
    HealthCheckResponse { status: status.into() }
}
