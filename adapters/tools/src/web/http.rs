//! The HTTP clients of the web tools. They keep no cookies, follow no redirect and use no proxy, which
//! would look names up out of the guard's sight.

use reqwest::{Client, Method, RequestBuilder, Response, header::ACCEPT_ENCODING, redirect};
use tokio::{sync::OnceCell, task::spawn_blocking};
use url::Url;

use super::{address::Guard, error::WebError};
use crate::limits::WEB_CONNECT_TIMEOUT;

/// Each client is built when it is first needed, since one for TLS reads the platform's roots from disk.
pub struct Http {
    guard: Option<Guard>,
    plain: OnceCell<Client>,
    secure: OnceCell<Client>,
}

impl Http {
    pub fn new(guard: Option<Guard>) -> Self {
        Self { guard, plain: OnceCell::new(), secure: OnceCell::new() }
    }

    pub async fn get(&self, url: &Url) -> Result<RequestBuilder, WebError> {
        self.request(Method::GET, url).await
    }

    pub async fn request(&self, method: Method, url: &Url) -> Result<RequestBuilder, WebError> {
        let guard = self.guard;
        guard.map_or(Ok(()), |guard| guard.check(url))?;
        let is_secure = url.scheme() == "https";
        let build = || async { Ok::<_, WebError>(spawn_blocking(move || client(guard, is_secure)).await??) };
        let client = if is_secure { &self.secure } else { &self.plain }.get_or_try_init(build).await?;
        Ok(client.request(method, url.clone()).header(ACCEPT_ENCODING, "identity"))
    }
}

fn client(guard: Option<Guard>, is_secure: bool) -> reqwest::Result<Client> {
    #[allow(deprecated, reason = "ring builds far faster than aws-lc")]
    // An error means that the process has a provider already.
    drop(rustls::crypto::ring::default_provider().install_default());

    let mut builder = Client::builder().no_proxy().redirect(redirect::Policy::none());
    if let Some(guard) = guard {
        builder = builder.dns_resolver(guard);
    }
    if !is_secure {
        builder = builder.tls_certs_only([]);
    }
    builder
        .user_agent(concat!("cos/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(WEB_CONNECT_TIMEOUT)
        .build()
}

pub async fn body(mut response: Response, most_bytes: usize) -> Result<Vec<u8>, WebError> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        if body.len() > most_bytes {
            return Err(WebError::TooLarge);
        }
    }
    Ok(body)
}
