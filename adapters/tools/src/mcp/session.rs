//! The protocol with one running server: its handshake, and its list of tools.

use std::{convert::Infallible, future::pending, sync::Arc};

use rmcp::{
    ClientHandler, Peer, RoleClient, ServiceError,
    model::{
        ClientCapabilities, ClientConfig, Implementation, ListToolsRequest, PaginatedRequestParams,
        ProtocolVersion, SubscriptionFilter,
    },
    service::{
        ClientCacheConfig, ClientInitializeError, ClientLifecycleMode, ClientServiceExt, NotificationContext,
    },
    transport::Transport,
};
use serde_json::{Value, json};
use tokio::{
    sync::Notify,
    time::{error::Elapsed, timeout},
};

use super::{
    Listed,
    http::{Fault, UsedTokens},
};
use crate::limits::{START_TIMEOUT, TOOL_LIST_BYTES, TOOL_LIST_PAGES};

/// How a session opens. Revisions from 2026 on have no `initialize`.
#[derive(Clone, Copy)]
pub enum Opening {
    Initialize,
    Discover,
}

#[derive(Debug, thiserror::Error)]
pub enum Ended {
    #[error("it stopped")]
    Closed,
    #[error("it refused the handshake: {0}")]
    Refused(String),
    #[error("its handshake failed: {0}")]
    Handshake(Box<ClientInitializeError>),
    #[error("it did not list its tools: {0}")]
    Listing(ServiceError),
    #[error(transparent)]
    Http(#[from] Fault),
    #[error("it did not answer within {START_TIMEOUT:?}")]
    Silent(#[from] Elapsed),
    #[error("its list of tools is over {} MiB or {TOOL_LIST_PAGES} pages", TOOL_LIST_BYTES >> 20)]
    ListTooLarge,
}

impl From<ClientInitializeError> for Ended {
    fn from(error: ClientInitializeError) -> Self {
        use ClientInitializeError::{ConnectionClosed, JsonRpcError, TransportError};
        match error {
            TransportError { ref error, .. } if let Some(fault) = Fault::inside(error) => match fault {
                Fault::Status(400) => Self::Refused(fault.to_string()),
                _ => Self::Http(fault.clone()),
            },
            ConnectionClosed(_) | TransportError { .. } => Self::Closed,
            JsonRpcError(refusal) => Self::Refused(refusal.message.into_owned()),
            other => Self::Handshake(Box::new(other)),
        }
    }
}

impl From<ServiceError> for Ended {
    fn from(error: ServiceError) -> Self {
        match error {
            ServiceError::TransportSend(ref error) if let Some(fault) = Fault::inside(error) => {
                Self::Http(fault.clone())
            }
            other => Self::Listing(other),
        }
    }
}

struct Client {
    list_changed: Arc<Notify>,
}

impl ClientHandler for Client {
    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.list_changed.notify_one();
    }

    fn get_info(&self) -> ClientConfig {
        ClientConfig::new(
            ClientCapabilities::default(),
            Implementation::new("cos", env!("CARGO_PKG_VERSION")),
        )
        .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }
}

/// Hands `publish` the list of tools, and again after each `list_changed`, for as long as the session lasts.
/// Dropping it closes the transport.
pub async fn run(
    transport: impl Transport<RoleClient> + 'static,
    opening: Opening,
    list_changed: Arc<Notify>,
    tokens: &UsedTokens,
    publish: impl Fn(&Peer<RoleClient>, Vec<Listed>),
) -> Result<Infallible, Ended> {
    let lifecycle = match opening {
        Opening::Initialize => ClientLifecycleMode::Initialize,
        Opening::Discover => {
            ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] }
        }
    };
    let client = Client { list_changed: list_changed.clone() };
    let service = timeout(START_TIMEOUT, client.serve_with_lifecycle(transport, lifecycle)).await??;
    let peer = service.peer().clone();
    peer.set_response_cache_config(ClientCacheConfig::disabled()).await;

    let keep_listing = async {
        loop {
            publish(&peer, timeout(START_TIMEOUT, list(&peer, tokens)).await??);
            list_changed.notified().await;
        }
    };
    tokio::select! {
        biased;
        _ = service.waiting() => Err(Ended::Closed),
        ended = keep_listing => ended,
        never = relay_subscription(&peer, &list_changed) => match never {},
    }
}

/// Without `initialize`, a server tells of changes only when asked to. One that will not still serves.
async fn relay_subscription(peer: &Peer<RoleClient>, list_changed: &Notify) -> Infallible {
    if peer.peer_info().is_some_and(|server| !server.protocol_version.has_initialize())
        && let Ok(mut changes) = peer.listen(SubscriptionFilter::builder().tools_list_changed().build()).await
    {
        // The list may have changed before the subscription began.
        list_changed.notify_one();
        while let Ok(Some(_)) = changes.next().await {
            list_changed.notify_one();
        }
    }
    pending().await
}

/// It reads the pages as plain JSON, since rmcp's own listing fails whole for one faulty tool.
async fn list(peer: &Peer<RoleClient>, tokens: &UsedTokens) -> Result<Vec<Listed>, Ended> {
    let (mut tools, mut cursor, mut bytes) = (Vec::new(), None, 0);
    for _ in 0..TOOL_LIST_PAGES {
        let request = ListToolsRequest::with_param(PaginatedRequestParams::default().with_cursor(cursor));
        let page = tokens.remove_from(json!(peer.send_request(request.into()).await?).to_string());
        bytes += page.len();
        if bytes > TOOL_LIST_BYTES {
            break;
        }
        let page: Value = serde_json::from_str(&page).unwrap_or_default();
        let listed = page["tools"].as_array().ok_or(ServiceError::UnexpectedResponse)?;
        tools.extend(listed.iter().map(Listed::read));
        cursor = page["nextCursor"].as_str().map(String::from);
        if cursor.is_none() {
            tools.sort_by(|one, other| one.name.cmp(&other.name));
            tools.dedup_by(|one, other| one.name == other.name);
            return Ok(tools);
        }
    }
    Err(Ended::ListTooLarge)
}
