//! What the real binary adds between a client and a provider, early and late in one long conversation.

mod provider;

use std::{env, path::PathBuf, sync::mpsc::Receiver, time::Instant};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use cos_benches::figures::{median, percentile};
use cos_fixtures::home::{Home, Server, script::obey};
use cos_proto::v1::{
    self, event::Change, feed_client::FeedClient, feed_item::Item, turns_client::TurnsClient,
};
use tonic::{Request, transport::Channel};

use crate::provider::{Answered, SLOWLY, TOKEN};

/// Four summaries fall within each sample.
const SAMPLE_TURNS: usize = 64;
const STREAMED_TURNS: usize = 10;
const RESTARTS: usize = 5;

#[derive(Parser)]
struct Options {
    /// Where the data goes
    #[arg(long)]
    scratch: PathBuf,
    #[arg(long, default_value_t = 10_000)]
    turns: usize,
    #[arg(long, default_value_t = 5)]
    runs: usize,
}

struct Client<'a> {
    channel: Channel,
    token: String,
    provider: &'a Receiver<Answered>,
}

struct Timed {
    to_first_byte_ms: f64,
    whole_ms: f64,
    answered: Answered,
}

const FIGURES: [&str; 7] = [
    "Submit to first request byte, p50 ms",
    "The same, p99 ms",
    "Whole turn, mean ms",
    "Request, mean KB",
    "Token from provider to client, p50 ms",
    "The same, p99 ms",
    "First turn after a restart, p50 ms",
];

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let (options, (url, provider)) = (Options::parse(), provider::start()?);
    let home_with = async |turns: usize| {
        let folder = tempfile::tempdir_in(&options.scratch)?;
        let home =
            Home::new(env::current_exe()?.with_file_name("cos"), obey).at(folder.path().canonicalize()?);
        home.configure(|_| {
            format!("listen = '127.0.0.1:0'\nmodels.quick = 'test/m'\nproviders.test.url = '{url}'\n")
        });
        let server = home.serve();
        Client::new(&home, &server, &provider).await?.talk(turns.saturating_sub(SAMPLE_TURNS / 2)).await?;
        server.stop();
        anyhow::Ok((home, folder))
    };

    // They take turns, so that a change in the machine's speed falls on both.
    let (long, mut runs) = (home_with(options.turns).await?, [Vec::new(), Vec::new()]);
    for _ in 0..options.runs {
        runs[0].push(measure(&home_with(100).await?.0, &provider).await?);
        runs[1].push(measure(&long.0, &provider).await?);
    }
    println!("| Median of {} runs | Turn 100 | Turn {} | Ratio |", options.runs, options.turns);
    println!("| --- | --- | --- | --- |");
    for (nth, name) in FIGURES.iter().enumerate() {
        let [early, late] = runs.each_ref().map(|runs| median(runs.iter().map(|figures| figures[nth])));
        println!("| {name} | {early:.2} | {late:.2} | {:.2} |", late / early);
    }
    Ok(())
}

async fn measure(home: &Home, provider: &Receiver<Answered>) -> Result<[f64; FIGURES.len()]> {
    let mut first_turns = Vec::new();
    for _ in 1..RESTARTS {
        let server = home.serve();
        first_turns.push(Client::new(home, &server, provider).await?.ask("Hello.").await?.whole_ms);
        server.stop();
    }
    let server = home.serve();
    let client = Client::new(home, &server, provider).await?;
    first_turns.push(client.ask("Hello.").await?.whole_ms);
    let (turns, tokens) = (client.talk(SAMPLE_TURNS).await?, client.token_delays().await?);
    server.stop();

    let mean = |figure: fn(&Timed) -> f64| turns.iter().map(figure).sum::<f64>() / turns.len() as f64;
    let to_first_byte = |percent| percentile(turns.iter().map(|it| it.to_first_byte_ms), percent);
    Ok([
        to_first_byte(50),
        to_first_byte(99),
        mean(|it| it.whole_ms),
        mean(|it| it.answered.request_bytes as f64 / 1000.0),
        median(tokens.iter().copied()),
        percentile(tokens.iter().copied(), 99),
        median(first_turns),
    ])
}

impl<'a> Client<'a> {
    async fn new(home: &Home, server: &Server, provider: &'a Receiver<Answered>) -> Result<Self> {
        let channel = Channel::from_shared(format!("http://{}", server.address))?.connect().await?;
        Ok(Self { channel, token: home.token("host"), provider })
    }

    async fn talk(&self, turns: usize) -> Result<Vec<Timed>> {
        let mut timed = Vec::new();
        for nth in 0..turns {
            timed
                .push(self.ask(&format!("Is anything waiting on me from the call about item {nth}?")).await?);
        }
        Ok(timed)
    }

    async fn ask(&self, text: &str) -> Result<Timed> {
        let request = v1::SubmitRequest {
            text: text.into(),
            conversation: "long".into(),
            wait: true,
            ..Default::default()
        };
        let (request, began) = (self.signed(request)?, Instant::now());
        let turn = TurnsClient::new(self.channel.clone()).submit(request).await?.into_inner();
        let whole_ms = ms(began, Instant::now());
        ensure!(
            turn.state() == v1::TurnState::Completed && turn.omitted_turns == 0,
            "a turn went wrong: {turn:?}"
        );
        let answered = self.provider.try_recv()?;
        Ok(Timed { to_first_byte_ms: ms(began, answered.first_byte), whole_ms, answered })
    }

    async fn token_delays(&self) -> Result<Vec<f64>> {
        let request = self.signed(v1::SubscribeRequest { deltas: true, ..Default::default() })?;
        let mut feed = FeedClient::new(self.channel.clone()).subscribe(request).await?.into_inner();
        let mut delays = Vec::new();
        for _ in 0..STREAMED_TURNS {
            let hear = async {
                let mut arrivals = Vec::new();
                loop {
                    match feed.message().await?.context("the feed ended")?.item {
                        Some(Item::Delta(delta)) => {
                            arrivals.resize(
                                (delta.offset as usize + delta.text.len()) / TOKEN.len(),
                                Instant::now(),
                            );
                        }
                        Some(Item::Event(v1::Event { change: Some(Change::TurnEnded(_)), .. })) => break,
                        _ => {}
                    }
                }
                anyhow::Ok(arrivals)
            };
            let (Timed { answered, .. }, arrivals) = tokio::try_join!(self.ask(SLOWLY), hear)?;
            ensure!(arrivals.len() == answered.tokens.len(), "only {} tokens came as deltas", arrivals.len());
            delays.extend(answered.tokens.into_iter().zip(arrivals).map(|(sent, arrived)| ms(sent, arrived)));
        }
        Ok(delays)
    }

    fn signed<T>(&self, message: T) -> Result<Request<T>> {
        let mut request = Request::new(message);
        request.metadata_mut().insert("authorization", format!("Bearer {}", self.token).parse()?);
        Ok(request)
    }
}

fn ms(from: Instant, to: Instant) -> f64 {
    to.duration_since(from).as_secs_f64() * 1e3
}
