//! Streamable HTTP: rmcp's client, with our credentials and with every way of sending a call again shut.

mod address;
mod credentials;
mod fault;

use std::{collections::HashMap, sync::Arc};

use cos_engine::limits::TOOL_RESULT_BYTES;
use futures::stream::BoxStream;
use reqwest::{
    Client,
    header::{HeaderName, HeaderValue},
};
use rmcp::{
    model::{ClientJsonRpcMessage, ClientRequest, JsonRpcMessage},
    transport::{
        common::client_side_sse::ExponentialBackoff,
        streamable_http_client::{
            SseError, StreamableHttpClient, StreamableHttpClientTransport,
            StreamableHttpClientTransportConfig, StreamableHttpError, StreamableHttpPostResponse,
            StreamableHttpResponseLimits,
        },
    },
};
use sse_stream::Sse;
use tokio::sync::watch;

pub use self::{
    address::{ServerUrl, client_for, root_cause},
    credentials::{Credentials, UsedTokens},
    fault::Fault,
};
use crate::limits::{CALLS_IN_FLIGHT, LONGEST_RESTART_DELAY};

type Headers = HashMap<HeaderName, HeaderValue>;
type Answer<T> = Result<T, StreamableHttpError<Fault>>;

#[derive(Clone)]
pub struct Connection {
    client: Client,
    credentials: Arc<Credentials>,
    doubts: watch::Sender<()>,
}

/// The receiver hears of whatever puts the session in doubt, and closes once rmcp has taken its leave.
pub fn connect(
    url: &ServerUrl,
    credentials: Arc<Credentials>,
) -> Result<(StreamableHttpClientTransport<Connection>, watch::Receiver<()>), Fault> {
    let client = client_for(url).map_err(|error| Fault::Unreachable(root_cause(&error)))?;
    let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
        // It would send a call again in the new session.
        .reinit_on_expired_session(false)
        .max_concurrent_requests(CALLS_IN_FLIGHT);
    // A broken stream is taken up again by a GET, which repeats no request.
    let mut reconnection = ExponentialBackoff::default();
    reconnection.max_delay = Some(LONGEST_RESTART_DELAY);
    config.retry_config = Arc::new(reconnection);
    let (doubts, heard) = watch::channel(());
    Ok((
        StreamableHttpClientTransport::with_client(Connection { client, credentials, doubts }, config),
        heard,
    ))
}

impl Connection {
    /// A request that `may_repeat` is made once more if its token was refused and a new one can be had.
    async fn request<T, Sent>(&self, mut may_repeat: bool, send: impl Fn(Option<String>) -> Sent) -> Answer<T>
    where
        Sent: Future<Output = Result<T, StreamableHttpError<reqwest::Error>>>,
    {
        let fault = loop {
            let token = match self.credentials.token().await {
                Ok(token) => token,
                Err(fault) => break fault,
            };
            let fault = match send(token.clone()).await {
                Ok(answer) => return Ok(answer),
                Err(StreamableHttpError::ServerDoesNotSupportSse) => {
                    return Err(StreamableHttpError::ServerDoesNotSupportSse);
                }
                Err(error) => Fault::of(error, self.credentials.server()),
            };
            if fault != Fault::Status(401) {
                break fault;
            }
            let fault = self.credentials.refused(token);
            if !(std::mem::take(&mut may_repeat) && matches!(fault, Fault::StaleToken(_))) {
                break fault;
            }
        };
        if fault != Fault::Status(429) {
            self.doubts.send_replace(());
        }
        // As `SessionExpired`, rmcp would fail a call in flight as if the server had refused it.
        Err(StreamableHttpError::Client(fault))
    }
}

impl StreamableHttpClient for Connection {
    type Error = Fault;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Answer<StreamableHttpPostResponse> {
        let is_call = matches!(&message, JsonRpcMessage::Request(it) if matches!(it.request, ClientRequest::CallToolRequest(_)));
        let mut limits = StreamableHttpResponseLimits::default();
        (limits.max_sse_event_size, limits.max_json_response_size) = (TOOL_RESULT_BYTES, TOOL_RESULT_BYTES);
        let send = |token| {
            let (uri, message, session) = (uri.clone(), message.clone(), session.clone());
            self.client.post_message_with_response_limits(
                uri,
                message,
                session,
                token,
                headers.clone(),
                limits,
            )
        };
        let answer = self.request(!is_call, send).await?;
        // Some servers answer like this in a session that they have forgotten.
        if is_call && matches!(answer, StreamableHttpPostResponse::Json(JsonRpcMessage::Error(_), _)) {
            self.doubts.send_replace(());
        }
        Ok(answer)
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Answer<BoxStream<'static, Result<Sse, SseError>>> {
        let send = |token| {
            self.client.get_stream_with_max_sse_event_size(
                uri.clone(),
                session.clone(),
                last_event.clone(),
                token,
                headers.clone(),
                TOOL_RESULT_BYTES,
            )
        };
        self.request(true, send).await
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Answer<()> {
        let send = |token| self.client.delete_session(uri.clone(), session.clone(), token, headers.clone());
        self.request(false, send).await
    }
}
