//! The protocol with one running server: its handshake, and its list of tools.

use std::{convert::Infallible, future::pending, sync::Arc};

use cos_engine::{
    ids::ToolName,
    limits::TOOL_RESULT_BYTES,
    ports::tool::{Class, Tool, Traits},
};
use rmcp::{
    ClientHandler, Peer, RoleClient, ServiceError,
    model::{ClientCapabilities, ClientConfig, Implementation, ProtocolVersion, SubscriptionFilter},
    service::{
        ClientCacheConfig, ClientInitializeError, ClientLifecycleMode, ClientServiceExt, NotificationContext,
    },
    transport::async_rw::AsyncRwTransport,
};
use serde_json::Value;
use tokio::{
    sync::{Notify, watch},
    time::{error::Elapsed, timeout},
};

use super::{Link, McpConfig, Status};
use crate::{
    limits::{START_TIMEOUT, TOOL_LIST_BYTES},
    process::Pipes,
};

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
    Listing(#[from] ServiceError),
    #[error("it did not answer within {START_TIMEOUT:?}")]
    Silent(#[from] Elapsed),
    #[error("its list of tools is over {} MiB", TOOL_LIST_BYTES >> 20)]
    ListTooLarge,
}

impl From<ClientInitializeError> for Ended {
    fn from(error: ClientInitializeError) -> Self {
        use ClientInitializeError::{ConnectionClosed, JsonRpcError, TransportError};
        match error {
            ConnectionClosed(_) | TransportError { .. } => Self::Closed,
            JsonRpcError(refusal) => Self::Refused(refusal.message.into_owned()),
            other => Self::Handshake(Box::new(other)),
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

/// Keeps `status` up to date for as long as the session lasts. Dropping it closes the pipes.
pub async fn run(
    config: &McpConfig,
    (output, input): Pipes,
    opening: Opening,
    status: &watch::Sender<Status>,
) -> Result<Infallible, Ended> {
    let transport = AsyncRwTransport::new_client(output, input).with_max_line_length(TOOL_RESULT_BYTES);
    let lifecycle = match opening {
        Opening::Initialize => ClientLifecycleMode::Initialize,
        Opening::Discover => {
            ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] }
        }
    };
    let list_changed = Arc::new(Notify::new());
    let client = Client { list_changed: list_changed.clone() };
    let service = timeout(START_TIMEOUT, client.serve_with_lifecycle(transport, lifecycle)).await??;
    let peer = service.peer().clone();
    peer.set_response_cache_config(ClientCacheConfig::disabled()).await;

    let keep_listing = async {
        loop {
            let tools = timeout(START_TIMEOUT, list(&peer, config)).await??;
            status.send_modify(|status| {
                status.link = Link::Up(peer.clone());
                if *status.tools != *tools {
                    status.tools = tools.into();
                }
            });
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

async fn list(peer: &Peer<RoleClient>, config: &McpConfig) -> Result<Vec<Tool>, Ended> {
    let describe = |tool: rmcp::model::Tool| Tool {
        name: ToolName::new(&config.name, &tool.name),
        description: tool.description.unwrap_or_default().into_owned(),
        parameters: Value::Object(Arc::unwrap_or_clone(tool.input_schema)).to_string(),
        traits: Traits {
            class: config.classes.get(&*tool.name).copied().unwrap_or(Class::Execute),
            idempotent: config.idempotent.contains(&*tool.name),
        },
    };
    let mut tools: Vec<_> = peer.list_all_tools().await?.into_iter().map(describe).collect();
    tools.sort_by(|one, other| one.name.cmp(&other.name));
    tools.dedup_by(|one, other| one.name == other.name);
    let bytes = |tool: &Tool| tool.name.as_str().len() + tool.description.len() + tool.parameters.len();
    if tools.iter().map(bytes).sum::<usize>() > TOOL_LIST_BYTES {
        Err(Ended::ListTooLarge)
    } else {
        Ok(tools)
    }
}
