//! Finds a server's authorization server (RFC 9728, RFC 8414), and vets every address on the way.

use reqwest::{Method, StatusCode, header::WWW_AUTHENTICATE};
use serde_json::{Value, json};

use super::{AuthError, json_of, request};
use crate::mcp::ServerUrl;

const OFFLINE_SCOPE: &str = "offline_access";

pub struct Authority {
    pub issuer: String,
    /// What the tokens are for.
    pub resource: String,
    pub authorization_endpoint: ServerUrl,
    pub token_endpoint: ServerUrl,
    pub registration_endpoint: Option<ServerUrl>,
    /// It promises an `iss` in its redirects.
    pub names_itself: bool,
    pub secret_in_body: bool,
    wanted_scopes: Vec<String>,
    has_offline_scope: bool,
}

impl Authority {
    pub fn scope(&self, configured: Vec<String>) -> Option<String> {
        let mut scopes = if configured.is_empty() { self.wanted_scopes.clone() } else { configured };
        // Some give no refresh token without it. On its own, it would displace their default scopes.
        if self.has_offline_scope && !scopes.is_empty() && !scopes.iter().any(|it| it == OFFLINE_SCOPE) {
            scopes.push(OFFLINE_SCOPE.into());
        }
        (!scopes.is_empty()).then(|| scopes.join(" "))
    }
}

/// The `WWW-Authenticate` text, which may be empty, if the server turns a stranger away.
pub async fn challenge(server: &ServerUrl) -> Result<Option<String>, AuthError> {
    let ping = json!({ "jsonrpc": "2.0", "id": 0, "method": "ping" });
    let asking = request(Method::POST, server).await?.header("accept", "text/event-stream");
    let response = asking.json(&ping).send().await?;
    let lines = response.headers().get_all(WWW_AUTHENTICATE).iter().filter_map(|line| line.to_str().ok());
    Ok((response.status() == StatusCode::UNAUTHORIZED).then(|| lines.collect::<Vec<_>>().join(", ")))
}

pub async fn discover(server: &ServerUrl) -> Result<Authority, AuthError> {
    let challenge = challenge(server).await?.unwrap_or_default();
    let (origin, path) = parts(server);
    let usual = [path, ""].map(|path| format!("{origin}/.well-known/oauth-protected-resource{path}"));
    let places = parameter(&challenge, "resource_metadata").map(String::from).into_iter().chain(usual);
    // With no such document, the server is its own authorization server.
    let protected =
        first_document(server, places, &["resource", "authorization_servers"]).await?.unwrap_or_default();
    let resource = match protected["resource"].as_str() {
        None => server.as_str().strip_suffix('/').filter(|_| path.is_empty()).unwrap_or(server.as_str()),
        Some(resource) if covers(resource, server) => resource,
        Some(_) => return Err(AuthError::Unsafe { what: "metadata", why: "is about another server" }),
    };

    let issuer = protected["authorization_servers"][0].as_str().unwrap_or(&origin);
    let metadata = metadata_of(server, issuer).await?;
    let endpoint = |key| metadata[key].as_str().map(|url| vet(server, key, url)).transpose();
    let needed = |key| endpoint(key)?.ok_or(AuthError::Unsafe { what: key, why: "is missing" });
    let offers = |key, value| texts(&metadata[key]).any(|it| it == value);
    if !offers("code_challenge_methods_supported", "S256") {
        return Err(AuthError::Unsafe { what: "authorization server", why: "does not offer PKCE with S256" });
    }
    Ok(Authority {
        issuer: metadata["issuer"].as_str().unwrap_or(issuer).into(),
        resource: resource.into(),
        authorization_endpoint: needed("authorization_endpoint")?,
        token_endpoint: needed("token_endpoint")?,
        registration_endpoint: endpoint("registration_endpoint")?,
        names_itself: metadata["authorization_response_iss_parameter_supported"] == true,
        secret_in_body: offers("token_endpoint_auth_methods_supported", "client_secret_post"),
        wanted_scopes: match parameter(&challenge, "scope") {
            Some(scope) => scope.split_whitespace().map(Into::into).collect(),
            None => texts(&protected["scopes_supported"]).map(Into::into).collect(),
        },
        has_offline_scope: offers("scopes_supported", OFFLINE_SCOPE),
    })
}

async fn metadata_of(server: &ServerUrl, issuer: &str) -> Result<Value, AuthError> {
    let url = vet(server, "authorization server", issuer)?;
    let (origin, path) = parts(&url);
    let places = [
        format!("{origin}/.well-known/oauth-authorization-server{path}"),
        format!("{origin}/.well-known/openid-configuration{path}"),
        format!("{origin}{path}/.well-known/openid-configuration"),
    ];
    let metadata = first_document(server, places, &["issuer"]).await?.ok_or(AuthError::Unusable(
        "it publishes no OAuth metadata. If it takes a token, set token_env, token_file or token_command",
    ))?;
    if metadata["issuer"].as_str().map(|it| it.trim_end_matches('/')) != Some(issuer.trim_end_matches('/')) {
        return Err(AuthError::Unsafe { what: "authorization server", why: "names another issuer" });
    }
    Ok(metadata)
}

/// The first that has one of `keys`.
async fn first_document(
    server: &ServerUrl,
    places: impl IntoIterator<Item = String>,
    keys: &[&str],
) -> Result<Option<Value>, AuthError> {
    for place in places {
        let response =
            request(Method::GET, &vet(server, "metadata's address", &place)?).await?.send().await?;
        if response.status().is_success() {
            let document = json_of(response).await?;
            if keys.iter().any(|key| document.get(key).is_some()) {
                return Ok(Some(document));
            }
        }
    }
    Ok(None)
}

fn vet(server: &ServerUrl, what: &'static str, url: &str) -> Result<ServerUrl, AuthError> {
    server.vet(url).map_err(|why| AuthError::Unsafe { what, why })
}

/// Many servers name their origin, or a folder above the endpoint, as the resource.
fn covers(resource: &str, server: &ServerUrl) -> bool {
    resource.parse().is_ok_and(|resource| {
        let ((origin, folder), (own_origin, path)) = (parts(&resource), parts(server));
        origin == own_origin && format!("{path}/").starts_with(&format!("{folder}/"))
    })
}

fn parts(url: &ServerUrl) -> (String, &str) {
    (url.origin().ascii_serialization(), url.path().trim_end_matches('/'))
}

fn texts(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

fn parameter<'a>(challenge: &'a str, name: &str) -> Option<&'a str> {
    let after = |separator| challenge.split_once(&format!("{separator}{name}="));
    let (_, value) = after(' ').or_else(|| after(','))?;
    value.strip_prefix('"').map_or_else(|| value.split([',', ' ']).next(), |quoted| quoted.split('"').next())
}
