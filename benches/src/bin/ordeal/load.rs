//! Clients that talk and send messages, and an owner who answers their gates.

use std::{cell::RefCell, convert::Infallible, time::Duration};

use anyhow::{Context, Result};
use cos_fixtures::home::{Home, Process, script::text_sam};
use cos_proto::v1::{
    self, Answer, GateKind, control_client::ControlClient, gates_client::GatesClient,
    turns_client::TurnsClient,
};
use futures::future::try_join_all;
use tokio::time::sleep;
use tonic::{Request, Status, metadata::AsciiMetadataValue, transport::Channel};

use crate::ledger::Ledger;

const CLIENTS: usize = 8;
const POLL_INTERVAL: Duration = Duration::from_millis(2);
/// One request in this many is large enough to span many of sled's values.
const LARGE_EVERY: usize = 97;
const LARGE_BYTES: usize = 200_000;

pub struct Link {
    channel: Channel,
    bearer: AsciiMetadataValue,
}

impl Link {
    /// Waits until `server` is ready, and fails if it ends first.
    pub async fn to(home: &Home, server: &mut Process) -> Result<Self> {
        while !server.stdout().ends_with('\n') {
            anyhow::ensure!(server.is_running(), "the server did not start: {}", server.stderr());
            sleep(POLL_INTERVAL).await;
        }
        let ready: serde_json::Value = serde_json::from_str(&server.stdout())?;
        let channel =
            Channel::from_shared(format!("http://{}", ready["address"].as_str().context("no address")?))?;
        Ok(Self {
            channel: channel.connect_lazy(),
            bearer: format!("Bearer {}", home.token("host")).parse()?,
        })
    }

    /// Keeps the server busy until it refuses something.
    pub async fn load(&self, home: &Home, ledger: &RefCell<Ledger>) -> Status {
        let clients = try_join_all((0..CLIENTS).map(|client| self.talk(client, ledger)));
        let owner = async {
            loop {
                self.answer_gates(home, ledger).await?;
                sleep(POLL_INTERVAL).await;
            }
        };
        let ended: Result<(_, Infallible), Status> = futures::future::try_join(clients, owner).await;
        let Err(refusal) = ended;
        refusal
    }

    /// Sends what got no answer again, and answers gates until no turn is unfinished or time is up.
    pub async fn finish(&self, home: &Home, ledger: &RefCell<Ledger>) -> Result<()> {
        const PATIENCE: Duration = Duration::from_secs(60);
        let unanswered = ledger.borrow().unanswered.clone();
        try_join_all(unanswered.into_iter().map(|request| self.submit(request, ledger))).await?;
        let mut control = ControlClient::new(self.channel.clone());
        let started = std::time::Instant::now();
        while started.elapsed() < PATIENCE
            && control.resume(self.signed(v1::ResumeRequest {})).await?.get_ref().unfinished_turns > 0
        {
            self.answer_gates(home, ledger).await?;
            sleep(POLL_INTERVAL).await;
        }
        Ok(())
    }

    pub async fn turn(&self, turn_id: &str, wait: bool) -> Result<v1::Turn, Status> {
        let request = self.signed(v1::GetTurnRequest { turn_id: turn_id.into(), wait });
        Ok(TurnsClient::new(self.channel.clone()).get(request).await?.into_inner())
    }

    pub async fn all_turns(&self) -> Result<Vec<v1::Turn>> {
        let (mut turns, mut before) = (Vec::new(), 0);
        loop {
            let request = self.signed(v1::ListTurnsRequest { before, limit: 200, ..Default::default() });
            let page = TurnsClient::new(self.channel.clone()).list(request).await?.into_inner();
            turns.extend(page.turns);
            before = page.next_before;
            if before == 0 {
                return Ok(turns);
            }
        }
    }

    async fn talk(&self, client: usize, ledger: &RefCell<Ledger>) -> Result<Infallible, Status> {
        let conversation = format!("client {client}");
        loop {
            let request = ledger.borrow_mut().next_request(&conversation);
            let accepted = self.submit(request, ledger).await?;
            let turn = self.turn(&accepted, true).await?;
            ledger.borrow_mut().told.insert(accepted, turn);
        }
    }

    async fn submit(&self, request: v1::SubmitRequest, ledger: &RefCell<Ledger>) -> Result<String, Status> {
        let key = request.idempotency_key.clone();
        let turn = TurnsClient::new(self.channel.clone()).submit(self.signed(request)).await?.into_inner();
        let (id, mut ledger) = (turn.turn_id.clone(), ledger.borrow_mut());
        ledger.unanswered.retain(|request| request.idempotency_key != key);
        ledger.told.insert(id.clone(), turn);
        Ok(id)
    }

    /// After an unknown outcome the owner looks at the phone, and has a missing message tried once more.
    async fn answer_gates(&self, home: &Home, ledger: &RefCell<Ledger>) -> Result<(), Status> {
        let mut gates = GatesClient::new(self.channel.clone());
        let open = gates.list(self.signed(v1::ListGatesRequest::default())).await?.into_inner().gates;
        let has_unknown = open.iter().any(|gate| gate.kind() == GateKind::UnknownOutcome);
        let sent: Vec<_> = if has_unknown {
            home.phone.sent().into_iter().flat_map(|sms| sms.call_id).collect()
        } else {
            Vec::new()
        };
        let answers = open.into_iter().map(|gate| {
            let answer = ledger.borrow_mut().decide(&gate, sent.contains(&gate.call_id)).into();
            let (mut gates, request) = (
                gates.clone(),
                v1::AnswerGateRequest { gate_id: gate.gate_id, answer, ..Default::default() },
            );
            async move { gates.answer(self.signed(request)).await }
        });
        try_join_all(answers).await.map(drop)
    }

    fn signed<T>(&self, message: T) -> Request<T> {
        let mut request = Request::new(message);
        request.metadata_mut().insert("authorization", self.bearer.clone());
        request
    }
}

impl Ledger {
    fn next_request(&mut self, conversation: &str) -> v1::SubmitRequest {
        if let Some(unanswered) = self.unanswered.iter().find(|request| request.conversation == conversation)
        {
            return unanswered.clone();
        }
        self.requests += 1;
        let number = self.requests;
        let text = match number {
            _ if number.is_multiple_of(LARGE_EVERY) => "long ".repeat(LARGE_BYTES / 5),
            _ if number.is_multiple_of(3) => text_sam(&format!("message {number}")),
            _ => format!("question {number}"),
        };
        let request = v1::SubmitRequest {
            text,
            idempotency_key: number.to_string(),
            conversation: conversation.into(),
            ..Default::default()
        };
        self.unanswered.push(request.clone());
        request
    }

    fn decide(&mut self, gate: &v1::Gate, was_sent: bool) -> Answer {
        let is_unknown = gate.kind() == GateKind::UnknownOutcome;
        if is_unknown {
            self.unknown_outcomes.insert(gate.gate_id.clone());
        }
        let approvals = self.approvals.entry(gate.call_id.clone()).or_default();
        match approvals.len() {
            _ if is_unknown && was_sent => Answer::Happened,
            2.. if !approvals.contains(&gate.gate_id) => Answer::Deny,
            _ => {
                approvals.insert(gate.gate_id.clone());
                Answer::Approve
            }
        }
    }
}
