//! What a device needs before it has a token.

use std::sync::Arc;

use axum::{
    Extension,
    extract::State,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use cos_actors::Runtime;
use serde::Deserialize;
use serde_json::json;

use super::{Access, Fault, Json, Reply, Route};
use crate::{Reach, access::Peer, reach::AUTHORITY_PATH};

pub fn routes() -> Vec<Route> {
    vec![
        Route::post("/v1/cos/pair", Access::Public, pair).with_body_bytes(crate::limits::PUBLIC_BODY_BYTES),
        Route::get(AUTHORITY_PATH, Access::Public, authority),
    ]
}

#[derive(Deserialize)]
struct Pair {
    code: String,
}

async fn pair(
    State(runtime): State<Runtime>,
    Extension(peer): Extension<Arc<Peer>>,
    Json(Pair { code }): Json<Pair>,
) -> Reply {
    let (endpoint, token) = peer.try_code(&code, runtime.redeem_code(&code)).await?;
    Ok(Json(json!({ "endpoint": endpoint.id, "role": endpoint.role, "token": token.0 })))
}

async fn authority(Extension(reach): Extension<Reach>) -> Reply<Response> {
    let missing =
        || Fault::new(StatusCode::NOT_FOUND, "no_authority", "this server does not generate its certificate");
    let pem = reach.authority().ok_or_else(missing)?.pem.clone();
    // Phones offer to install a download of this type.
    Ok(([(header::CONTENT_TYPE, "application/x-x509-ca-cert")], pem).into_response())
}
