//! The gRPC client, as the host.

use std::{error::Error as _, net::SocketAddr};

use anyhow::{Context, Result};
use cos_engine::endpoint::Token;
use cos_proto::v1::{
    self, attachments_client::AttachmentsClient, audit_client::AuditClient, board_client::BoardClient,
    control_client::ControlClient, endpoints_client::EndpointsClient, feed_client::FeedClient,
    gates_client::GatesClient, gists_client::GistsClient, lanes_client::LanesClient,
    meetings_client::MeetingsClient, memory_client::MemoryClient, rules_client::RulesClient,
    turns_client::TurnsClient, upkeep_client::UpkeepClient,
};
use cos_proto::v1::{days_client::DaysClient, schedules_client::SchedulesClient};
use tonic::{
    Code, Request, Status,
    metadata::AsciiMetadataValue,
    service::{Interceptor, interceptor::InterceptedService},
    transport::{Channel, Endpoint},
};

use crate::home::Home;

/// Enough for the text of any attachment, which can be longer than its file.
const MESSAGE_BYTES: usize = 256 << 20;

type Link = InterceptedService<Channel, Bearer>;

#[derive(Clone)]
pub struct Client(Link);

#[derive(Clone)]
pub struct Bearer(AsciiMetadataValue);

impl Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        request.metadata_mut().insert("authorization", self.0.clone());
        Ok(request)
    }
}

macro_rules! services {
    ($($name:ident: $client:ident),*) => {$(
        pub fn $name(&self) -> $client<Link> {
            $client::new(self.0.clone()).max_decoding_message_size(MESSAGE_BYTES)
        }
    )*};
}

impl Client {
    pub fn new(home: &Home, address: SocketAddr) -> Result<Self> {
        let advice =
            "the host's token is missing or unreadable; delete endpoints/host.token and restart the server";
        Self::with_token(&home.host_token()?.context(advice)?, address).context(advice)
    }

    pub fn with_token(token: &Token, address: SocketAddr) -> Result<Self> {
        let bearer = format!("Bearer {}", token.0).parse()?;
        let channel = Endpoint::from_shared(format!("http://{address}"))?.connect_lazy();
        Ok(Self(InterceptedService::new(channel, Bearer(bearer))))
    }

    services!(turns: TurnsClient, gates: GatesClient, feed: FeedClient, control: ControlClient);
    services!(board: BoardClient);
    services!(endpoints: EndpointsClient, audit: AuditClient, rules: RulesClient, upkeep: UpkeepClient);
    services!(meetings: MeetingsClient);
    services!(attachments: AttachmentsClient, gists: GistsClient, lanes: LanesClient);
    services!(days: DaysClient, schedules: SchedulesClient);
    services!(memory: MemoryClient);

    pub async fn status(&self) -> Result<v1::Status, Status> {
        Ok(self.control().get_status(v1::GetStatusRequest {}).await?.into_inner())
    }

    pub async fn memory_overview(&self) -> Result<v1::MemoryOverview, Status> {
        Ok(self.memory().get_overview(v1::GetOverviewRequest {}).await?.into_inner())
    }

    pub async fn turn(&self, turn_id: &str, wait: bool) -> Result<v1::Turn, Status> {
        Ok(self.turns().get(v1::GetTurnRequest { turn_id: turn_id.into(), wait }).await?.into_inner())
    }

    /// Those of every turn if `turn_id` is empty.
    pub async fn open_gates(&self, turn_id: &str) -> Result<Vec<v1::Gate>, Status> {
        let (mut gates, mut after) = (Vec::new(), 0);
        loop {
            let page = self
                .gates()
                .list(v1::ListGatesRequest { turn_id: turn_id.into(), after })
                .await?
                .into_inner();
            gates.extend(page.gates);
            after = page.next_after;
            if after == 0 {
                return Ok(gates);
            }
        }
    }
}

/// Whether the server has gone, as opposed to having said no.
pub fn is_disconnect(error: &anyhow::Error) -> bool {
    error
        .downcast_ref()
        .is_some_and(|status: &Status| status.code() == Code::Unavailable || status.source().is_some())
}

/// Whether the server refused with this code.
pub fn has_code(error: &anyhow::Error, code: &str) -> bool {
    let given =
        error.downcast_ref().and_then(|status: &Status| status.metadata().get(cos_proto::ERROR_CODE_KEY));
    given.is_some_and(|given| given == code)
}

pub fn explain(error: &anyhow::Error) -> String {
    let context = error.chain().take_while(|cause| !cause.is::<Status>()).map(ToString::to_string);
    let status = error.downcast_ref().map(|status: &Status| match status.source() {
        Some(_) => "the connection to the server was lost".into(),
        None => status.message().to_owned(),
    });
    context.chain(status).collect::<Vec<_>>().join(": ")
}
