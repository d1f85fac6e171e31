//! Code pairing. Running `cos endpoint pair` was the owner's approval, so a claim never has to wait for one.

use std::sync::Arc;

use axum::{Extension, extract::State, http::StatusCode};
use cos_actors::{Collection, Runtime};
use cos_engine::refusal::Refusal;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{bad_request, limits::NONCE_BYTES};
use crate::{
    access::Peer,
    http::{Access, Fault, Json, Path, Reply, Route},
    limits::PUBLIC_BODY_BYTES,
};

pub fn routes() -> Vec<Route> {
    vec![
        Route::post("/api/pairing/claim", Access::Public, claim).with_body_bytes(PUBLIC_BODY_BYTES),
        Route::get("/api/pairing/claim/{nonce}", Access::Public, collect),
    ]
}

#[derive(Deserialize)]
struct Claim {
    code: String,
    nonce: String,
}

async fn claim(
    State(runtime): State<Runtime>,
    Extension(peer): Extension<Arc<Peer>>,
    Json(Claim { code, nonce }): Json<Claim>,
) -> Reply<(StatusCode, Json<Value>)> {
    if !NONCE_BYTES.contains(&nonce.trim().len()) {
        let (least, most) = NONCE_BYTES.into_inner();
        return Err(bad_request(
            "invalid_nonce",
            format!("the nonce is a random text of {least} to {most} bytes"),
        ));
    }
    peer.try_code(&code, async { Ok(runtime.claim_code(&code, &nonce)?) }).await?;
    Ok((StatusCode::ACCEPTED, Json(json!({ "pending": true }))))
}

/// The nonce is a secret too, so a wrong one counts as a guess.
async fn collect(
    State(runtime): State<Runtime>,
    Extension(peer): Extension<Arc<Peer>>,
    Path(nonce): Path<String>,
) -> Reply {
    let collected = peer.try_code(&nonce, async {
        match runtime.collect_token(&nonce).await? {
            Collection::Due((_, token)) => {
                Ok(json!({ "state": "allowed", "token": token.0, "serverName": "cos" }))
            }
            Collection::Delivered => Ok(json!({ "state": "delivered" })),
            Collection::Expired => Err(Refusal::UnknownCode.into()),
        }
    });
    match collected.await.map_err(Fault::from) {
        Err(fault) if fault.status == StatusCode::FORBIDDEN => Ok(Json(json!({ "state": "expired" }))),
        collected => collected.map(Json),
    }
}
