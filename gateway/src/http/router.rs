//! Builds the router from the table, with each handler behind the terms of its route.

use std::convert::Infallible;

use axum::{
    Extension,
    body::Body,
    extract::{DefaultBodyLimit, Request, State},
    http::{HeaderValue, Method, StatusCode, header},
    middleware::{Next, from_fn_with_state},
    response::Response,
};
use cos_actors::{Caller, Runtime};
use cos_engine::endpoint::Role;
use tower::Service;

use super::{Access, Fault, Route, Shape, body, cors, sse, table};
use crate::{
    Reach,
    access::{self, Bar},
    reach::AUTHORITY_PATH,
    wire,
};

/// The glasses app sends no token to these, and might take a 401 to mean that it is unpaired.
const ABSENT_PUBLIC_ROUTES: [&str; 2] = ["/api/diag/", "/api/tts/play/"];

#[derive(Clone)]
pub struct Router(axum::Router);

#[derive(Clone)]
struct Terms {
    runtime: Runtime,
    access: Access,
    shape: Shape,
    body_bytes: usize,
}

impl Router {
    pub fn new(runtime: &Runtime, reach: &Reach) -> Self {
        let add = |router: axum::Router<Runtime>, route: Route| {
            let Route { path, access, shape, body_bytes, handler, .. } = route;
            let terms = Terms { runtime: runtime.clone(), access, shape, body_bytes };
            router.route(path, handler.route_layer(from_fn_with_state(terms, serve)))
        };
        let refusing = |status| {
            let runtime = runtime.clone();
            async move |request| no_route(runtime, status, request).await
        };
        let router = table()
            .into_iter()
            .fold(axum::Router::new(), add)
            .fallback(refusing(StatusCode::NOT_FOUND))
            .method_not_allowed_fallback(refusing(StatusCode::METHOD_NOT_ALLOWED))
            .layer((DefaultBodyLimit::disable(), Extension(reach.clone())));
        Self(router.with_state(runtime.clone()))
    }

    pub async fn respond(mut self, bar: Option<Bar>, request: Request) -> Result<Response, Infallible> {
        let path = request.uri().path();
        // A barred page gets its preflight too, or it could not read why it is barred.
        match (
            cors::preflight(&request),
            bar.filter(|bar| (*bar, path) != (Bar::Unencrypted, AUTHORITY_PATH)),
        ) {
            (Some(response), _) => Ok(response),
            (None, Some(bar)) => {
                let mut response = finish(Fault::from(wire::barred(bar)).respond(Shape::at(path)), None);
                response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
                Ok(response)
            }
            (None, None) => self.0.call(request).await,
        }
    }
}

async fn serve(State(terms): State<Terms>, request: Request, handler: Next) -> Response {
    let (mut head, unread) = request.into_parts();
    let mut caller = None;
    let handled = async {
        caller = match terms.access {
            Access::Public => None,
            Access::Optional => access::identify(&terms.runtime, &head).await.ok(),
            _ => Some(access::identify(&terms.runtime, &head).await?),
        };
        if let Some(caller) = &caller {
            caller.require(terms.access.admits(caller.rights), "use this route")?;
            head.extensions.insert(caller.clone());
        }
        let body = body::read(unread, terms.body_bytes).await?;
        // A slow body can outlast its token.
        caller.iter().try_for_each(Caller::require_token)?;
        let mut response = handler.run(Request::from_parts(head, Body::from(body))).await;
        response.extensions_mut().remove::<Fault>().map_or(Ok(response), Err)
    };
    let response = handled.await.unwrap_or_else(|fault| fault.respond(terms.shape));
    finish(response, caller)
}

/// A stranger is told no more than that it needs a token.
async fn no_route(runtime: Runtime, status: StatusCode, request: Request) -> Response {
    let head = request.into_parts().0;
    let is_public = ABSENT_PUBLIC_ROUTES.iter().any(|start| head.uri.path().starts_with(start));
    let admitted = if is_public { Ok(()) } else { access::identify(&runtime, &head).await.map(drop) };
    let fault = match admitted {
        Err(refusal) => refusal.into(),
        Ok(()) if status == StatusCode::NOT_FOUND => {
            Fault::new(status, "no_such_route", "there is no such route")
        }
        Ok(()) => {
            let other = if head.method == Method::GET { Method::POST } else { Method::GET };
            Fault::new(status, "wrong_method", format!("this route takes no {}; try {other}", head.method))
        }
    };
    finish(fault.respond(Shape::at(head.uri.path())), None)
}

fn finish(mut response: Response, caller: Option<Caller>) -> Response {
    let headers = response.headers_mut();
    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    // What needed no token is never for another origin to read.
    if caller.as_ref().is_none_or(|caller| caller.rights.role != Role::Local) {
        cors::allow_any_origin(&mut response);
    }
    match caller {
        Some(caller) => sse::end_when_revoked(response, caller),
        None => response,
    }
}
