//! OAuth: the authorization-code flow with PKCE, a redirect to loopback, and refresh.

mod callback;
mod discovery;
mod login;

use std::io;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use cos_engine::log::LogError;
use reqwest::{Method, RequestBuilder, Response};
use ring::{
    digest::{SHA256, digest},
    rand::{SystemRandom, generate},
};
use serde_json::{Value, json};
use tokio::time::timeout;
use url::Url;

pub use self::login::Login;
use self::{
    callback::Callback,
    discovery::Authority,
    login::{Client, Grantor},
};
use super::{
    Remote, ServerUrl,
    http::{client_for, root_cause},
};
use crate::limits::{LOGIN_WAIT, OAUTH_ANSWER_BYTES, OAUTH_TIMEOUT};

#[derive(Default)]
pub struct LoginOptions {
    /// Without one, cos registers itself.
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    /// Without any, those that the server asks for.
    pub scopes: Vec<String>,
    /// Of the redirect. Zero takes any that is free.
    pub port: u16,
}

/// It never holds a token, a code, or an authorization server's description of an error.
#[derive(Debug, thiserror::Error)]
pub enum AuthError {
    #[error("its login has expired")]
    Expired,
    #[error("its saved login is damaged")]
    Damaged,
    #[error("a request failed: {0}")]
    Unreachable(String),
    #[error("its {what} is refused, since it {why}")]
    Unsafe { what: &'static str, why: &'static str },
    #[error("{0}")]
    Unusable(&'static str),
    #[error("the authorization server refused {what} ({code})")]
    Refused { what: &'static str, code: &'static str },
    #[error("nobody logged in within {} minutes", LOGIN_WAIT.as_secs() / 60)]
    Abandoned,
    #[error("cannot listen for the browser's return: {0}")]
    Listen(io::Error),
    #[error(transparent)]
    File(#[from] LogError),
}

impl From<reqwest::Error> for AuthError {
    fn from(error: reqwest::Error) -> Self {
        Self::Unreachable(root_cause(&error))
    }
}

impl AuthError {
    /// Only a standard code is repeated, since anything else could quote what was sent.
    fn refused(what: &'static str, code: Option<&str>) -> Self {
        const CODES: &str = "access_denied invalid_client invalid_client_metadata invalid_grant invalid_redirect_uri \
            invalid_request invalid_scope invalid_target server_error temporarily_unavailable unauthorized_client \
            unsupported_grant_type unsupported_response_type";
        Self::Refused {
            what,
            code: CODES.split(' ').find(|it| Some(*it) == code).unwrap_or("no standard reason"),
        }
    }
}

/// A login that waits for the owner's browser.
pub struct PendingLogin {
    address: Url,
    remote: Remote,
    authority: Authority,
    client: Client,
    callback: Callback,
    verifier: String,
}

impl Remote {
    /// Whether the server turns strangers away, and we have nothing to show it.
    pub async fn needs_login(&self) -> Result<bool, AuthError> {
        let has_login = Login::load(self).is_ok_and(|login| login.is_some_and(|it| !it.is_due()));
        Ok(self.token.is_none() && !has_login && discovery::challenge(&self.url).await?.is_some())
    }

    pub async fn begin_login(&self, options: LoginOptions) -> Result<PendingLogin, AuthError> {
        let authority = discovery::discover(&self.url).await?;
        let callback = Callback::listen(options.port, random()?).await.map_err(AuthError::Listen)?;
        let scope = authority.scope(options.scopes);
        let client = match options.client_id {
            Some(id) => {
                Client { id, secret: options.client_secret, secret_in_body: authority.secret_in_body }
            }
            None => register(&authority, &callback.uri).await?,
        };
        let verifier = random()?;
        let mut address = Url::clone(&authority.authorization_endpoint);
        address
            .query_pairs_mut()
            .append_pair("response_type", "code")
            .append_pair("client_id", &client.id)
            .append_pair("redirect_uri", &callback.uri)
            .append_pair("state", &callback.state)
            .append_pair(
                "code_challenge",
                &BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, verifier.as_bytes())),
            )
            .append_pair("code_challenge_method", "S256")
            .append_pair("resource", &authority.resource)
            .extend_pairs(scope.map(|scope| ("scope", scope)));
        Ok(PendingLogin { address, remote: self.clone(), authority, client, callback, verifier })
    }
}

impl PendingLogin {
    /// For the owner to open.
    pub fn address(&self) -> &str {
        self.address.as_str()
    }

    /// Waits for the browser, and saves the tokens.
    pub async fn finish(self) -> Result<(), AuthError> {
        let Self { remote, authority, client, callback, verifier, .. } = self;
        let reply = timeout(LOGIN_WAIT, callback.reply()).await.map_err(|_| AuthError::Abandoned)?;
        let reply = reply.map_err(AuthError::Listen)?;
        if reply.get("iss").map_or(authority.names_itself, |issuer| *issuer != authority.issuer) {
            return Err(AuthError::Unusable("the browser's answer does not name the expected issuer"));
        }
        let refused = || AuthError::refused("the login", reply.get("error").map(String::as_str));
        let code = reply.get("code").ok_or_else(refused)?;
        let grantor = Grantor {
            server: remote.url.to_string(),
            resource: authority.resource,
            issuer: authority.issuer,
            token_endpoint: authority.token_endpoint.to_string(),
            client,
        };
        let grant = [
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", &callback.uri),
            ("code_verifier", &verifier),
        ];
        grantor.grant(&remote.url, &grant).await?.replace(&remote).await
    }
}

async fn register(authority: &Authority, redirect_uri: &str) -> Result<Client, AuthError> {
    let endpoint = authority.registration_endpoint.as_ref().ok_or(AuthError::Unusable(
        "its authorization server registers no clients by itself: register one there, and set `oauth.client_id`",
    ))?;
    let application = json!({
        "client_name": "cos",
        "application_type": "native",
        "redirect_uris": [redirect_uri],
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": "none",
    });
    let answer = json_of(request(Method::POST, endpoint).await?.json(&application).send().await?).await?;
    let text = |key| answer[key].as_str();
    Ok(Client {
        id: text("client_id").ok_or_else(|| AuthError::refused("to register cos", text("error")))?.into(),
        secret: text("client_secret").map(Into::into),
        secret_in_body: text("token_endpoint_auth_method")
            .map_or(authority.secret_in_body, |method| method != "client_secret_basic"),
    })
}

async fn request(method: Method, url: &ServerUrl) -> Result<RequestBuilder, AuthError> {
    let target = url.clone();
    // The platform's roots are read from disk.
    let client = tokio::task::spawn_blocking(move || client_for(&target)).await;
    let client = client.map_err(|error| AuthError::Unreachable(error.to_string()))??;
    Ok(client.request(method, url.as_str()).timeout(OAUTH_TIMEOUT).header("accept", "application/json"))
}

/// Null if the body is not JSON.
async fn json_of(mut response: Response) -> Result<Value, AuthError> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend(chunk);
        if body.len() > OAUTH_ANSWER_BYTES {
            return Ok(Value::Null);
        }
    }
    Ok(serde_json::from_slice(&body).unwrap_or_default())
}

fn random() -> Result<String, AuthError> {
    let bytes = generate::<[u8; 32]>(&SystemRandom::new());
    let bytes = bytes.map_err(|_| AuthError::Unusable("the system has no random numbers to give"))?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(bytes.expose()))
}
