//! Search over generated notes, through the real binary: how soon, how fast and how well.

mod corpus;

use std::{
    env, fs,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Error, Result, ensure};
use clap::Parser;
use cos_benches::figures::{median, percentile, stored_bytes};
use cos_engine::ports::memory::Embedder;
use cos_fixtures::{
    home::{Home, Server, script::obey},
    speech::hub_variables,
};
use cos_models::{HuggingFace, SentenceEmbedder};
use cos_proto::v1::{self, memory_client::MemoryClient};
use tokio::time::sleep;
use tonic::{Request, metadata::AsciiMetadataValue, transport::Channel};

use self::corpus::Corpus;

const MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";
const EDITS: usize = 10;
const ROUNDS: usize = 4;
/// Longer than the time for which a new file is read again anyway.
const SETTLING: Duration = Duration::from_secs(1);

#[derive(Parser)]
struct Options {
    #[arg(long, default_value_t = 10_000)]
    notes: usize,
    /// Embed them all too, which takes minutes
    #[arg(long)]
    fused: bool,
}

struct Cos {
    server: Server,
    client: MemoryClient<Channel>,
    bearer: AsciiMetadataValue,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let options = Options::parse();
    let mut home = Home::new(env::current_exe()?.with_file_name("cos"), obey);
    let embeddings = if options.fused { format!("'{MODEL}'") } else { "false".into() };
    let url = home.model.url();
    home.configure(|_| {
        format!("listen = '127.0.0.1:0'\nproviders.test.url = '{url}'\nmemory.embeddings = {embeddings}\n")
    });
    if options.fused {
        let model = SentenceEmbedder::new(MODEL.into(), Arc::new(HuggingFace::from_env()));
        tokio::task::spawn_blocking(move || model.fetch(&|_| {})).await?.map_err(Error::msg)?;
        hub_variables().into_iter().for_each(|(name, value)| home.set_variable(&name, value));
    }
    let corpus = corpus::generate(&home.path("notes"), options.notes)?;
    let (words, bytes) =
        (corpus.words / options.notes, stored_bytes(&home.path("notes"))? / options.notes as u64);
    println!(
        "{} notes, of {words} words and {bytes} bytes on average\n\n| Figure | Measured |\n| --- | --- |",
        options.notes
    );
    sleep(SETTLING).await;

    let started = Instant::now();
    let mut cos = Cos::start(&home, "First start to the first hit").await?;
    ensure!(
        cos.overview().await?.indexed as usize == options.notes,
        "a search was answered before all were indexed"
    );
    cos.ask(&corpus, true, if options.fused { "Keyword, while embedding" } else { "Keyword" }).await?;
    if options.fused {
        while cos.overview().await.map(|it| (it.embedded < it.indexed, it.problems))? == (true, Vec::new()) {
            sleep(SETTLING).await;
        }
        println!("| First start to all embedded | {:.0} s |", started.elapsed().as_secs_f64());
        cos.ask(&corpus, true, "Keyword").await?;
        cos.ask(&corpus, false, "Fused").await?;
    }

    let (edit, mut delays) =
        (|path: &str, text: &str| fs::write(home.path("notes").join(path), text), Vec::new());
    for (number, path) in corpus.paths.iter().take(EDITS).enumerate() {
        let (word, edited) = (format!("edit{number}"), Instant::now());
        edit(path, &word)?;
        while cos.search(&word, true).await?.hits.is_empty() {}
        delays.push(ms(edited));
    }
    println!(
        "| An outside edit to its hit, slowest of {EDITS} | {:.0} ms |",
        delays.into_iter().fold(0.0, f64::max)
    );
    sleep(SETTLING).await;

    cos.server.stop().succeeded();
    corpus.paths.iter().rev().take(EDITS).try_for_each(|path| edit(path, "Changed while it was down."))?;
    sleep(SETTLING).await;
    let mut cos = Cos::start(&home, "Restart to the first hit").await?;
    println!("| Files read by that restart, with {EDITS} changed | {} |", cos.overview().await?.files_read);
    println!("| The index on disk | {:.1} MB |", stored_bytes(&home.path("cache/memory"))? as f64 / 1e6);
    Ok(())
}

impl Cos {
    async fn start(home: &Home, figure: &str) -> Result<Self> {
        let (started, server) = (Instant::now(), home.serve());
        let client =
            MemoryClient::new(Channel::from_shared(format!("http://{}", server.address))?.connect().await?);
        let mut cos = Self { server, client, bearer: format!("Bearer {}", home.token("host")).parse()? };
        ensure!(!cos.search("budget", true).await?.hits.is_empty(), "the first search found nothing");
        println!("| {figure} | {:.0} ms |", ms(started));
        Ok(cos)
    }

    async fn ask(&mut self, corpus: &Corpus, keywords_only: bool, figure: &str) -> Result<()> {
        let (mut times, mut found, count) = (Vec::new(), 0, corpus.questions.len());
        for question in corpus.questions.iter().cycle().take(ROUNDS * count) {
            let asked = Instant::now();
            let answer = self.search(question.text, keywords_only).await?;
            times.push(ms(asked));
            ensure!(
                keywords_only || answer.fused,
                "the search was not fused: {:?}",
                self.overview().await?.problems
            );
            found += usize::from(answer.hits.iter().any(|hit| hit.source == question.answer));
        }
        println!(
            "| {figure}: query, median and p95 | {:.1} ms, {:.1} ms |",
            median(times.clone()),
            percentile(times, 95)
        );
        println!("| {figure}: recall@5 | {} of {count} |", found / ROUNDS);
        Ok(())
    }

    async fn search(&mut self, query: &str, keywords_only: bool) -> Result<v1::SearchResponse> {
        let request = self.request(v1::SearchRequest {
            query: query.into(),
            limit: 5,
            keywords_only,
            ..Default::default()
        });
        Ok(self.client.search(request).await?.into_inner())
    }

    async fn overview(&mut self) -> Result<v1::MemoryOverview> {
        let request = self.request(v1::GetOverviewRequest {});
        Ok(self.client.get_overview(request).await?.into_inner())
    }

    fn request<T>(&self, message: T) -> Request<T> {
        let mut request = Request::new(message);
        request.metadata_mut().insert("authorization", self.bearer.clone());
        request
    }
}

fn ms(since: Instant) -> f64 {
    since.elapsed().as_secs_f64() * 1000.0
}
