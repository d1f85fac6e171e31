use std::sync::Arc;

use cos_engine::endpoint::{Endpoint, Rights, Role, Token};
use cos_proto::v1::{self, endpoints_server::Endpoints};
use tonic::{Request, Response, Status};

use super::{Grpc, Reply, open, parse, parse_if_given};
use crate::{access::Peer, reach::AUTHORITY_PATH, wire};

#[tonic::async_trait]
impl Endpoints for Grpc {
    async fn add(&self, request: Request<v1::AddEndpointRequest>) -> Reply<v1::AddEndpointResponse> {
        let (caller, request) = open(request)?;
        let rights = rights(request.role, request.may_answer)?;
        issued(
            self.runtime
                .add_endpoint(&caller, parse(&request.name)?, rights, request.unless_revoked)
                .await
                .map_err(wire::status)?,
        )
    }

    async fn rotate(&self, request: Request<v1::RotateTokenRequest>) -> Reply<v1::AddEndpointResponse> {
        let (caller, request) = open(request)?;
        issued(self.runtime.rotate_token(&caller, parse(&request.name)?).await.map_err(wire::status)?)
    }

    async fn pair(&self, request: Request<v1::PairRequest>) -> Reply<v1::Pairing> {
        let (caller, request) = open(request)?;
        let (name, rights) = (parse_if_given(&request.name)?, rights(request.role, request.may_answer)?);
        let (invitation, code) = self.runtime.invite(&caller, name, rights).map_err(wire::status)?;
        let (urls, is_remote) = self.reach.urls()?;
        let authority = self.reach.authority().zip(urls.first());
        Ok(Response::new(v1::Pairing {
            name: invitation.endpoint.to_string(),
            code,
            expires_at: Some(wire::timestamp(invitation.expires)),
            authority_url: wire::text(
                authority.map(|(_, url)| url.replacen("https", "http", 1) + AUTHORITY_PATH),
            ),
            authority_fingerprint: wire::text(authority.map(|(authority, _)| &authority.fingerprint)),
            urls,
            is_remote,
        }))
    }

    async fn claim(&self, request: Request<v1::ClaimRequest>) -> Reply<v1::AddEndpointResponse> {
        let peer = request.extensions().get::<Arc<Peer>>().ok_or_else(wire::token_needed)?;
        let code = &request.get_ref().code;
        issued(peer.try_code(code, self.runtime.redeem_code(code)).await?)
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

fn rights(role: i32, may_answer: bool) -> Result<Rights, Status> {
    match v1::Role::try_from(role) {
        Ok(v1::Role::Unspecified | v1::Role::Device) => Ok(Rights { role: Role::Device, may_answer }),
        Ok(v1::Role::Program) => Ok(Rights { role: Role::Program, may_answer }),
        _ => Err(wire::invalid("an added endpoint is a device or a program")),
    }
}

fn issued((endpoint, token): (Endpoint, Token)) -> Reply<v1::AddEndpointResponse> {
    Ok(Response::new(v1::AddEndpointResponse { endpoint: granted(&endpoint), token: token.0 }))
}

fn granted(endpoint: &Endpoint) -> Option<v1::Endpoint> {
    let grant = endpoint.grant?;
    Some(v1::Endpoint {
        added_at: Some(wire::timestamp(grant.since)),
        ..wire::endpoint(&endpoint.id, grant.rights)
    })
}
