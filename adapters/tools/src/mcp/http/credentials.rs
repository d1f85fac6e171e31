//! The token that goes with each request.

use std::{collections::VecDeque, future::pending, sync::Arc};

use cos_engine::redact::PLACEHOLDER;
use parking_lot::Mutex;
use tokio::{sync::Semaphore, time::sleep};

use super::Fault;
use crate::{
    limits::{LOGIN_POLL, SHORTEST_TOKEN_BYTES, TOKENS_REDACTED},
    mcp::{
        Remote,
        oauth::{AuthError, Login},
    },
};

pub struct Credentials {
    server: String,
    remote: Remote,
    used: UsedTokens,
    /// The access token that the server last refused.
    refused: Mutex<Option<String>>,
    /// Taken while a token is renewed.
    renewal: Semaphore,
}

impl Credentials {
    pub fn new(server: &str, remote: &Remote, used: UsedTokens) -> Self {
        let (refused, renewal) = (Mutex::default(), Semaphore::new(1));
        Self { server: server.into(), remote: remote.clone(), used, refused, renewal }
    }

    pub fn server(&self) -> &str {
        &self.server
    }

    /// The login is read each time, since another process may have replaced it.
    pub async fn token(self: &Arc<Self>) -> Result<Option<String>, Fault> {
        if let Some(token) = &self.remote.token {
            self.used.add(token);
            return Ok(Some(token.clone()));
        }
        let Some(mut login) = Login::load(&self.remote).map_err(|it| self.fault(it))? else {
            return Ok(None);
        };
        if self.is_stale(&login) {
            // A task of its own, so that a cancelled call cannot lose a rotated refresh token.
            let renewal = tokio::spawn(self.clone().renew()).await;
            login =
                renewal.map_err(|it| Fault::Unauthorized(it.to_string()))?.map_err(|it| self.fault(it))?;
        }
        login.secrets().for_each(|secret| self.used.add(secret));
        Ok(Some(login.access_token))
    }

    /// Notes that the server answered 401 to this token, and says what that means.
    pub fn refused(&self, token: Option<String>) -> Fault {
        let server = &self.server;
        if self.remote.token.is_some() {
            return Fault::Unauthorized(
                "it refused the configured token: replace that, and restart cos".into(),
            );
        }
        if token.is_none() {
            return Fault::Unauthorized(format!("it needs a login: run `cos mcp login {server}`"));
        }
        *self.refused.lock() = token;
        Fault::StaleToken(server.clone())
    }

    /// Resolves once the owner has logged in anew.
    pub async fn replaced(&self) {
        if self.remote.token.is_some() {
            return pending().await;
        }
        let current = || Login::load(&self.remote).ok().flatten().map(|login| login.access_token);
        let before = current();
        while current() == before {
            sleep(LOGIN_POLL).await;
        }
    }

    /// Resolves once no renewal is under way.
    pub async fn settled(&self) {
        drop(self.renewal.acquire().await);
    }

    fn is_stale(&self, login: &Login) -> bool {
        login.is_due() || self.refused.lock().as_ref() == Some(&login.access_token)
    }

    async fn renew(self: Arc<Self>) -> Result<Login, AuthError> {
        let _turn = self.renewal.acquire().await;
        let login = Login::renew(&self.remote, |login| self.is_stale(login)).await?;
        // Some servers hand the same access token out again.
        self.refused.lock().take_if(|token| *token == login.access_token);
        Ok(login)
    }

    fn fault(&self, error: AuthError) -> Fault {
        Fault::Unauthorized(match error {
            AuthError::Expired | AuthError::Damaged => {
                format!("{error}: run `cos mcp login {}`", self.server)
            }
            _ => format!("its login cannot be renewed: {error}"),
        })
    }
}

/// A server's latest tokens. The process's redactor is made at start, so it cannot know them.
#[derive(Clone, Default)]
pub struct UsedTokens(Arc<Mutex<VecDeque<String>>>);

impl UsedTokens {
    fn add(&self, token: &str) {
        let mut tokens = self.0.lock();
        if token.len() >= SHORTEST_TOKEN_BYTES && !tokens.iter().any(|it| it == token) {
            tokens.push_front(token.into());
            tokens.truncate(TOKENS_REDACTED);
        }
    }

    pub fn remove_from(&self, text: String) -> String {
        let remove = |text: String, token: &String| match text.contains(token) {
            true => text.replace(token, PLACEHOLDER),
            false => text,
        };
        self.0.lock().iter().fold(text, remove)
    }
}
