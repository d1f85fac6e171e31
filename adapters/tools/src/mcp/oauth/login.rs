//! A server's tokens, their file, and their renewal.

use std::{
    fs::{self, File},
    time::{Duration, SystemTime},
};

use cos_engine::log::{At, files};
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::form_urlencoded::{self, byte_serialize};

use super::{AuthError, json_of, request};
use crate::{
    limits::RENEWAL_MARGIN,
    mcp::{Remote, ServerUrl},
};

#[derive(Serialize, Deserialize)]
pub struct Login {
    pub access_token: String,
    refresh_token: Option<String>,
    renew_at: Option<SystemTime>,
    grantor: Grantor,
}

/// Fixed when the owner logs in, so that nothing a server says later can send the tokens elsewhere.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Grantor {
    pub server: String,
    pub resource: String,
    pub issuer: String,
    pub token_endpoint: String,
    pub client: Client,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Client {
    pub id: String,
    pub secret: Option<String>,
    pub secret_in_body: bool,
}

impl Login {
    /// A login for another URL is none.
    pub fn load(remote: &Remote) -> Result<Option<Self>, AuthError> {
        let path = &remote.login_file;
        let Some(bytes) = files::if_present(fs::read(path)).at(path)? else { return Ok(None) };
        let login: Self = serde_json::from_slice(&bytes).map_err(|_| AuthError::Damaged)?;
        Ok((login.grantor.server == remote.url.as_str()).then_some(login))
    }

    pub fn is_due(&self) -> bool {
        self.renew_at.is_some_and(|time| time <= SystemTime::now())
    }

    pub fn secrets(&self) -> impl Iterator<Item = &String> {
        [&self.access_token].into_iter().chain(&self.refresh_token).chain(&self.grantor.client.secret)
    }

    /// The new tokens are on disk before they are used. Someone else may have renewed them meanwhile.
    pub async fn renew(remote: &Remote, is_stale: impl Fn(&Self) -> bool) -> Result<Self, AuthError> {
        let lock = lock(remote).await?;
        let mut old = Self::load(remote)?.ok_or(AuthError::Expired)?;
        if !is_stale(&old) {
            return Ok(old);
        }
        let refresh_token = old.refresh_token.take().ok_or(AuthError::Expired)?;
        let grant = [("grant_type", "refresh_token"), ("refresh_token", &refresh_token)];
        match old.grantor.grant(&remote.url, &grant).await {
            Ok(mut new) => {
                new.refresh_token.get_or_insert(refresh_token);
                new.save(remote, &lock)?;
                Ok(new)
            }
            Err(AuthError::Refused {
                code: "invalid_grant" | "invalid_client" | "unauthorized_client",
                ..
            }) => {
                // Saved without the dead refresh token, so that it is not tried again.
                old.save(remote, &lock)?;
                Err(AuthError::Expired)
            }
            Err(error) => Err(error),
        }
    }

    pub(super) async fn replace(&self, remote: &Remote) -> Result<(), AuthError> {
        self.save(remote, &lock(remote).await?)
    }

    fn save(&self, remote: &Remote, _lock: &File) -> Result<(), AuthError> {
        Ok(files::write_atomically(&remote.login_file, json!(self).to_string().as_bytes())?)
    }
}

/// Keeps a renewal in the server from overwriting what `cos mcp login` has just saved.
async fn lock(remote: &Remote) -> Result<File, AuthError> {
    let path = remote.login_file.with_extension("lock");
    path.parent().map_or(Ok(()), files::create_folder)?;
    let file = files::create_file(&path)?;
    let locked = tokio::task::spawn_blocking(|| file.lock().map(|()| file)).await;
    Ok(locked.unwrap_or_else(|error| Err(error.into())).at(&path)?)
}

impl Grantor {
    pub async fn grant(&self, server: &ServerUrl, grant: &[(&str, &str)]) -> Result<Login, AuthError> {
        let endpoint = server.vet(&self.token_endpoint).map_err(|_| AuthError::Damaged)?;
        let mut asking = request(Method::POST, &endpoint).await?;
        let Client { id, secret, secret_in_body } = &self.client;
        let mut fields = [grant, &[("resource", &self.resource), ("client_id", id)]].concat();
        let encoded = |text: &str| byte_serialize(text.as_bytes()).collect::<String>();
        match secret {
            Some(secret) if *secret_in_body => fields.push(("client_secret", secret)),
            Some(secret) => asking = asking.basic_auth(encoded(id), Some(encoded(secret))),
            None => {}
        }
        let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        let asking = asking.header("content-type", "application/x-www-form-urlencoded").body(form);
        let answer = json_of(asking.send().await?).await?;

        let text = |key| answer[key].as_str().filter(|text| !text.is_empty());
        let access_token =
            text("access_token").ok_or_else(|| AuthError::refused("a token", text("error")))?;
        let refresh_token = text("refresh_token").map(String::from);
        let seconds = answer["expires_in"].as_u64().or_else(|| text("expires_in")?.parse().ok());
        let usable = seconds.map(Duration::from_secs).map(|life| life - RENEWAL_MARGIN.min(life / 2));
        let renew_at = usable.and_then(|usable| SystemTime::now().checked_add(usable));
        Ok(Login { access_token: access_token.into(), refresh_token, renew_at, grantor: self.clone() })
    }
}
