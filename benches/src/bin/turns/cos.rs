//! cos, through gRPC.

use std::{
    env,
    io::{BufRead, BufReader},
    path::Path,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use cos_benches::{instant_server::TOKEN, process::Process};
use cos_fixtures::instant::{NO_TOOL, REPLY_BYTES};
use cos_proto::v1::{self, CallStatus, control_client::ControlClient, turns_client::TurnsClient};
use tonic::{Request, metadata::AsciiMetadataValue, transport::Channel};

use crate::load::{Client, Engine, QUESTION, new_id};

pub struct Cos {
    server: [Process; 1],
    url: String,
}

pub struct Caller {
    channel: Channel,
    bearer: AsciiMetadataValue,
    conversation: String,
}

impl Engine for Cos {
    type Setup = ();
    type Client = Caller;

    const CACHES: &[&str] = &["cache"];

    async fn start((): &(), data: &Path) -> Result<Self> {
        let mut server =
            Process::start(Command::new(env::current_exe()?).arg("serve").arg(data).stdout(Stdio::piped()))?;
        let mut lines = BufReader::new(server.0.stdout.take().context("the server has no output")?).lines();
        let address = lines.next().context("the server did not start")??;
        Ok(Self { server: [server], url: format!("http://{address}") })
    }

    async fn connect(&self) -> Result<Caller> {
        let channel = Channel::from_shared(self.url.clone())?.connect().await?;
        Ok(Caller { channel, bearer: format!("Bearer {TOKEN}").parse()?, conversation: new_id() })
    }

    fn processes(&self) -> &[Process] {
        &self.server
    }

    fn stop(self) -> Result<()> {
        self.server.into_iter().try_for_each(Process::stop)
    }
}

impl Client for Caller {
    async fn turn(&mut self) -> Result<()> {
        self.ask(QUESTION, true).await
    }
}

impl Caller {
    async fn ask(&self, text: &str, in_one_call: bool) -> Result<()> {
        let mut turns = TurnsClient::new(self.channel.clone());
        let request = v1::SubmitRequest {
            text: text.into(),
            idempotency_key: new_id(),
            conversation: self.conversation.clone(),
            wait: in_one_call,
            ..Default::default()
        };
        let mut turn = turns.submit(self.signed(request)).await?.into_inner();
        if !in_one_call {
            turn = turns
                .get(self.signed(v1::GetTurnRequest { turn_id: turn.turn_id, wait: true }))
                .await?
                .into_inner();
        }
        let writes = turn.receipts.iter().filter(|receipt| receipt.status() == CallStatus::Reported).count();
        ensure!(
            turn.reply.len() == REPLY_BYTES && writes == usize::from(text != NO_TOOL),
            "a turn went wrong: {turn:?}"
        );
        Ok(())
    }

    async fn syncs_per_turn(&self, text: &str, in_one_call: bool) -> Result<f64> {
        const TURNS: u32 = 1000;
        let commits = async || {
            let status = ControlClient::new(self.channel.clone())
                .get_status(self.signed(v1::GetStatusRequest {}))
                .await?;
            anyhow::Ok(status.into_inner().commits)
        };
        let before = commits().await?;
        for _ in 0..TURNS {
            self.ask(text, in_one_call).await?;
        }
        Ok((commits().await? - before) as f64 / f64::from(TURNS))
    }

    fn signed<T>(&self, message: T) -> Request<T> {
        let mut request = Request::new(message);
        request.metadata_mut().insert("authorization", self.bearer.clone());
        request
    }
}

/// It counts every sync of the stream, so no turn can have waited for more.
pub async fn syncs_per_turn(scratch: &Path) -> Result<Vec<(&'static str, [f64; 2])>> {
    let data = tempfile::tempdir_in(scratch)?;
    let cos = Cos::start(&(), data.path()).await?;
    let caller = cos.connect().await?;
    let mut rows = Vec::new();
    for (name, text) in [("with a writing tool", QUESTION), ("with no tool", NO_TOOL)] {
        rows.push((
            name,
            [caller.syncs_per_turn(text, true).await?, caller.syncs_per_turn(text, false).await?],
        ));
    }
    cos.stop()?;
    Ok(rows)
}
