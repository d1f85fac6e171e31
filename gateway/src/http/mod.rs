//! What the HTTP faces share. A face is a list of [`Route`]s, and [`table`] is all of them.
//!
//! Before a handler runs, its caller is known and allowed, and its body has arrived within the route's
//! limit. A handler fails with a [`Fault`], which takes the error shape of its route on the way out.

mod body;
mod cors;
mod cos;
mod extract;
mod fault;
mod glasses;
mod openai;
mod outcome;
mod pairing;
mod route;
mod router;
pub mod sse;

use axum::{extract::State, http::StatusCode};
use cos_actors::Runtime;
use serde_json::{Value, json};

pub(crate) use self::{body::paced, router::Router};
pub use self::{
    extract::{IdempotencyKey, Json, Path, Query, Who},
    fault::{Fault, Shape},
    route::{Access, Route},
};

pub type Reply<T = Json<Value>> = Result<T, Fault>;

/// Every HTTP route. The router is built from it, and the tests of access walk it.
pub fn table() -> Vec<Route> {
    let faces = [
        vec![Route::get("/healthz", Access::Public, healthz)],
        cos::routes(),
        openai::routes(),
        pairing::routes(),
        glasses::routes(),
    ];
    faces.into_iter().flatten().collect()
}

async fn healthz(State(runtime): State<Runtime>) -> (StatusCode, Json<Value>) {
    let is_serving = runtime.is_serving();
    let status = if is_serving { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    (status, Json(json!({ "ok": is_serving, "api": "cos.v1" })))
}
