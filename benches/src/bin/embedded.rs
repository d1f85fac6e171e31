//! The embedded model beside llama-server, on the same weights, through the same port of the engine.

use std::{
    net::TcpListener,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use cos_benches::{figures::median, process::Process};
use cos_engine::ports::model::{Message, Model, Models, Parameters, Prompt, Usage, Wish};
use cos_models::{Embedded, EmbeddedConfig, Provider, ServerConfig, ServerProvider};

const SENTENCE: &str = "The owner keeps notes on the garden, the house and the people who visit. ";
/// About 1,000 tokens, which is near the size of a real prompt's fixed part.
const SENTENCES: usize = 64;
const REPLY_TOKENS: u32 = 64;
const LOADING: Duration = Duration::from_secs(60);

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
struct Options {
    /// What `scripts/real-models prepare` has filled
    folder: PathBuf,
    #[arg(long, default_value_t = 3)]
    rounds: usize,
}

struct Sample {
    usage: Usage,
    first_token: Duration,
    whole: Duration,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let Options { folder, rounds } = Options::parse();
    let weights = folder.join("smol").canonicalize()?.display().to_string();
    let embedded = Embedded::new(EmbeddedConfig::from_env("embedded", Some(weights)));
    let (_server, served) = llama_server(&folder).await?;
    let models = [("cos, embedded", embedded.choose(&Wish::default()).await?), ("llama-server", served)];

    let mut samples = [Vec::new(), Vec::new()];
    // They take turns, so that the machine's load falls on both. The first round loads the weights.
    for round in 0..=rounds {
        for ((_, model), samples) in models.iter().zip(&mut samples) {
            let system = format!("{round}. {}", SENTENCE.repeat(if round == 0 { 1 } else { SENTENCES }));
            let cold = ask(&**model, &system, "Write a long story about a fox.").await?;
            let warm = ask(&**model, &system, "Tell me a long tale about a whale.").await?;
            samples.extend((round > 0).then_some((cold, warm)));
        }
    }

    println!(
        "| SmolLM2-135M, Q8_0 | Prompt tokens | Prompt tokens/s | Generated tokens/s | First token, cold, ms \
         | Cached tokens | First token, cached, ms |\n| --- | --- | --- | --- | --- | --- | --- |"
    );
    for ((name, _), samples) in models.iter().zip(&samples) {
        let of = |figure: fn(&Sample, &Sample) -> f64| {
            median(samples.iter().map(|(cold, warm)| figure(cold, warm)))
        };
        let figures = [
            of(|cold, _| cold.usage.input_tokens.into()),
            of(|cold, _| cold.prompt_rate()),
            of(|cold, _| cold.generation_rate()),
            of(|cold, _| cold.first_token.as_secs_f64() * 1e3),
            of(|_, warm| warm.usage.cached_tokens.into()),
            of(|_, warm| warm.first_token.as_secs_f64() * 1e3),
        ];
        println!("| {name} | {} |", figures.map(|figure| format!("{figure:.0}")).join(" | "));
    }
    Ok(())
}

impl Sample {
    fn prompt_rate(&self) -> f64 {
        f64::from(self.usage.input_tokens - self.usage.cached_tokens) / self.first_token.as_secs_f64()
    }

    fn generation_rate(&self) -> f64 {
        f64::from(self.usage.output_tokens - 1) / (self.whole - self.first_token).as_secs_f64()
    }
}

async fn ask(model: &dyn Model, system: &str, question: &str) -> Result<Sample> {
    let prompt = Prompt {
        system: system.into(),
        tools: Arc::new([]),
        turns: vec![Arc::new([Message::User { text: question.into() }])],
        parameters: Parameters {
            max_output_tokens: REPLY_TOKENS,
            temperature: Some(0),
            may_call_tools: false,
        },
    };
    let (began, mut first_token) = (Instant::now(), None);
    let completion =
        model.complete(&prompt, &mut |_| first_token = first_token.or(Some(began.elapsed()))).await?;
    let (whole, usage) = (began.elapsed(), completion.usage.context("no usage was reported")?);
    ensure!(usage.output_tokens >= 8, "{} wrote too little to time", model.name());
    Ok(Sample { usage, first_token: first_token.context("nothing was streamed")?, whole })
}

async fn llama_server(folder: &Path) -> Result<(Process, Arc<dyn Model>)> {
    let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
    let threads = thread::available_parallelism()?;
    let mut command = Command::new(folder.join("llama.cpp/bin/llama-server"));
    command
        .env_clear()
        .arg("--model")
        .arg(folder.join("smol.gguf"))
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    command.args(format!("--port {port} --threads {threads} --ctx-size 8192 --parallel 1").split(' '));
    let (process, began) = (Process::start(&mut command)?, Instant::now());

    let url = Some(format!("http://127.0.0.1:{port}"));
    let provider = ServerProvider::new(ServerConfig { provider: "llama".into(), url, ..Default::default() })?;
    while let Err(error) = provider.list().await {
        ensure!(began.elapsed() < LOADING, error);
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    Ok((process, provider.model("smol").await?))
}
