//! A gRPC client, on a connection of its own.

use std::time::Duration;

use cos_fixtures::home::{Home, Server};
use cos_proto::v1::{
    self, control_client::ControlClient, feed_client::FeedClient, feed_item::Item, gates_client::GatesClient,
    subscribe_request::Start, turns_client::TurnsClient,
};
use tonic::{
    Request, Status, Streaming,
    service::{Interceptor, interceptor::InterceptedService},
    transport::{Channel, Endpoint},
};
use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);
/// HTTP/2's own default. With tonic's, it takes megabytes to stall a stream.
const WINDOW_BYTES: u32 = 65_535;

pub type Link = InterceptedService<Channel, Headers>;

/// Any generated client takes its link, as in `GatesClient::new(api.link())`.
#[derive(Clone)]
pub struct Api(Link);

#[derive(Clone)]
pub struct Headers(Vec<(&'static str, String)>);

impl Interceptor for Headers {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        for (name, value) in &self.0 {
            request.metadata_mut().insert(*name, value.parse().unwrap());
        }
        Ok(request)
    }
}

impl Api {
    pub fn host(home: &Home, server: &Server) -> Self {
        Self::with_token(server, &home.token("host"))
    }

    pub fn with_token(server: &Server, token: &str) -> Self {
        Self::with_headers(server, &[("authorization", &format!("Bearer {token}"))])
    }

    /// `:authority` may be one of them.
    pub fn with_headers(server: &Server, headers: &[(&'static str, &str)]) -> Self {
        let mut endpoint = Endpoint::from_shared(format!("http://{}", server.address)).unwrap();
        let mut ordinary = Vec::new();
        for &(name, value) in headers {
            match name {
                ":authority" => endpoint = endpoint.origin(format!("http://{value}").parse().unwrap()),
                _ => ordinary.push((name, value.into())),
            }
        }
        Self(InterceptedService::new(
            endpoint.timeout(PATIENCE).initial_stream_window_size(WINDOW_BYTES).connect_lazy(),
            Headers(ordinary),
        ))
    }

    pub fn link(&self) -> Link {
        self.0.clone()
    }

    pub fn turns(&self) -> TurnsClient<Link> {
        TurnsClient::new(self.link())
    }

    pub fn gates(&self) -> GatesClient<Link> {
        GatesClient::new(self.link())
    }

    pub fn control(&self) -> ControlClient<Link> {
        ControlClient::new(self.link())
    }

    pub async fn status(&self) -> Result<v1::Status, Status> {
        Ok(self.control().get_status(v1::GetStatusRequest {}).await?.into_inner())
    }

    /// The turn, as soon as it is acknowledged.
    pub async fn submit(&self, text: &str, conversation: &str) -> Result<v1::Turn, Status> {
        let request =
            v1::SubmitRequest { text: text.into(), conversation: conversation.into(), ..Default::default() };
        Ok(self.turns().submit(request).await?.into_inner())
    }

    pub async fn wait(&self, turn_id: &str) -> v1::Turn {
        self.turns()
            .get(v1::GetTurnRequest { turn_id: turn_id.into(), wait: true })
            .await
            .unwrap()
            .into_inner()
    }

    pub async fn is_healthy(&self, service: &str) -> bool {
        let health =
            HealthClient::new(self.link()).check(HealthCheckRequest { service: service.into() }).await;
        health.unwrap().get_ref().status() == ServingStatus::Serving
    }

    /// Has turns so long that a subscriber who reads nothing has no buffer left. Gives the last.
    pub async fn overfill_streams(&self) -> v1::Turn {
        for _ in 0..2 {
            self.ask(&"x".repeat(100_000)).await;
        }
        self.ask("that is all").await
    }

    /// Every stored event from `start` on.
    pub async fn subscribe(&self, start: Start) -> Result<Feed, Status> {
        self.feed(v1::SubscribeRequest { start: Some(start), ..Default::default() }).await
    }

    /// One turn from its beginning, with its deltas.
    pub async fn follow(&self, turn_id: &str) -> Result<Feed, Status> {
        self.feed(v1::SubscribeRequest {
            start: None,
            turn_id: turn_id.into(),
            deltas: true,
            ..Default::default()
        })
        .await
    }

    pub async fn feed(&self, request: v1::SubscribeRequest) -> Result<Feed, Status> {
        Ok(Feed(FeedClient::new(self.link()).subscribe(request).await?.into_inner()))
    }

    /// The turn, once it has ended or waits for the owner.
    pub async fn ask(&self, text: &str) -> v1::Turn {
        let request = v1::SubmitRequest { text: text.into(), wait: true, ..Default::default() };
        self.turns().submit(request).await.unwrap().into_inner()
    }
}

#[derive(Debug)]
pub struct Feed(Streaming<v1::FeedItem>);

impl Feed {
    pub async fn next(&mut self) -> Result<Option<Item>, Status> {
        Ok(tokio::time::timeout(PATIENCE, self.0.message()).await.unwrap()?.and_then(|item| item.item))
    }

    pub async fn event(&mut self) -> v1::Event {
        loop {
            if let Item::Event(event) = self.next().await.unwrap().unwrap() {
                return event;
            }
        }
    }

    /// The stored events up to the first that `is_last`.
    pub async fn events_until(&mut self, is_last: impl Fn(&v1::Event) -> bool) -> Vec<v1::Event> {
        let mut events = Vec::new();
        while !events.last().is_some_and(&is_last) {
            events.push(self.event().await);
        }
        events
    }

    /// Adds deltas to `text` until it ends in `ending`. Each must start where the one before it ended.
    pub async fn write_until(&mut self, text: &mut String, ending: &str) {
        while !text.ends_with(ending) {
            if let Item::Delta(delta) = self.next().await.unwrap().unwrap() {
                assert_eq!(delta.offset, text.len() as u64);
                text.push_str(&delta.text);
            }
        }
    }
}
