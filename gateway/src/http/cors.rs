//! Any web page may call with a token. No cookie stands for one, so a page gains nothing by its origin.

use axum::{
    extract::Request,
    http::{HeaderValue, Method, StatusCode, header},
    response::{IntoResponse, Response},
};

/// A browser sends it without the token, so it is answered before anybody is asked who they are.
pub fn preflight(request: &Request) -> Option<Response> {
    let asked = request.headers();
    if request.method() != Method::OPTIONS {
        return None;
    }
    let method = asked.get(header::ACCESS_CONTROL_REQUEST_METHOD)?;
    let fixed = [("access-control-allow-private-network", "true"), ("access-control-max-age", "7200")];
    let mut response = (StatusCode::NO_CONTENT, fixed).into_response();
    response.headers_mut().insert(header::ACCESS_CONTROL_ALLOW_METHODS, method.clone());
    if let Some(names) = asked.get(header::ACCESS_CONTROL_REQUEST_HEADERS) {
        response.headers_mut().insert(header::ACCESS_CONTROL_ALLOW_HEADERS, names.clone());
    }
    allow_any_origin(&mut response);
    Some(response)
}

pub fn allow_any_origin(response: &mut Response) {
    response.headers_mut().insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue::from_static("*"));
}
