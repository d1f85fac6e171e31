use cos_engine::endpoint::{Endpoint, Rights, Role};
use cos_proto::v1::{self, endpoints_server::Endpoints};
use tonic::{Request, Response};

use super::{Grpc, Reply, open, parse};
use crate::wire;

#[tonic::async_trait]
impl Endpoints for Grpc {
    async fn add(&self, request: Request<v1::AddEndpointRequest>) -> Reply<v1::AddEndpointResponse> {
        let (caller, request) = open(request)?;
        let role = match v1::Role::try_from(request.role) {
            Ok(v1::Role::Unspecified | v1::Role::Device) => Role::Device,
            Ok(v1::Role::Program) => Role::Program,
            _ => return Err(wire::invalid("an added endpoint is a device or a program")),
        };
        let added = self.runtime.add_endpoint(
            &caller,
            parse(&request.name)?,
            Rights { role, may_answer: request.may_answer },
        );
        let (endpoint, token) = added.await.map_err(wire::status)?;
        Ok(Response::new(v1::AddEndpointResponse { endpoint: granted(&endpoint), token: token.0 }))
    }

    async fn list(&self, request: Request<v1::ListEndpointsRequest>) -> Reply<v1::ListEndpointsResponse> {
        let endpoints = self.runtime.endpoints(&open(request)?.0).await.map_err(wire::status)?;
        Ok(Response::new(v1::ListEndpointsResponse {
            endpoints: endpoints.iter().filter_map(granted).collect(),
        }))
    }

    async fn revoke(&self, request: Request<v1::RevokeEndpointRequest>) -> Reply<v1::RevokeEndpointResponse> {
        let (caller, request) = open(request)?;
        self.runtime.revoke_endpoint(&caller, parse(&request.name)?).await.map_err(wire::status)?;
        Ok(Response::new(v1::RevokeEndpointResponse {}))
    }
}

fn granted(endpoint: &Endpoint) -> Option<v1::Endpoint> {
    let grant = endpoint.grant?;
    Some(v1::Endpoint {
        added_at: Some(wire::timestamp(grant.since)),
        ..wire::endpoint(&endpoint.id, grant.rights)
    })
}
