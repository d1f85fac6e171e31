//! Whisper in cos against faster-whisper, on short clips and on all of them as one recording.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::Arc,
    thread,
    time::Instant,
};

use anyhow::{Context, Result};
use clap::Parser;
use cos_benches::clips::{self, Clip};
use cos_benches::figures::median;
use cos_engine::ports::speech::duration_of;
use cos_fixtures::speech::{wav, word_errors, words};
use cos_models::HuggingFace;
use cos_speech::{Whisper, WhisperConfig, WhisperModel, limits::WHISPER_THREADS, transcribe};
use futures::TryStreamExt;
use serde_json::{Value, json};

const MODEL: &str = "openai/whisper-base";
const PEER_SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/faster_whisper_peer.py");
/// The peer's fastest setting, and its default.
const BEAMS: [usize; 2] = [1, 5];

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
struct Options {
    /// WAV clips, and a transcripts.tsv with the columns `file` and `text`
    clips: PathBuf,
    /// A Python environment that has faster-whisper
    #[arg(long)]
    peer: PathBuf,
    /// The clips' language
    #[arg(long, default_value = "en")]
    language: String,
}

struct Try {
    seconds: f64,
    errors: usize,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let options = Options::parse();
    let (clips, scratch) = (clips::read(&options.clips)?, tempfile::tempdir()?);
    let long = joined(&clips, scratch.path().join("long.wav"))?;
    let total_words = words(&long.text).len();
    let mut peer = Peer::start(&options.peer)?;

    println!("{} clips, {total_words} words, {:.0?} in all.\n", clips.len(), duration_of(long.samples.len()));
    println!("| Language | Recogniser | Median clip, ms | Word errors | All as one, s | Word errors |");
    println!("| --- | --- | --- | --- | --- | --- |");
    for language in [Some(options.language.as_str()), None] {
        let config = WhisperConfig {
            model: Some(WhisperModel::Hub(MODEL.into())),
            language: language.map(str::parse).transpose()?,
            ..Default::default()
        };
        let whisper = Whisper::new(config, Arc::new(HuggingFace::from_env()));
        let mut rows: [Vec<Try>; 1 + BEAMS.len()] = Default::default();
        // The first warms both up. They take turns, so that a slow spell of the machine hits all alike.
        for clip in clips.iter().take(1).chain(&clips).chain([&long]) {
            rows[0].push(hear(&whisper, clip).await?);
            for (row, beam) in rows[1..].iter_mut().zip(BEAMS) {
                row.push(peer.hear(clip, language, beam)?);
            }
        }
        let names =
            ["cos".into()].into_iter().chain(BEAMS.map(|beam| format!("faster-whisper, beam {beam}")));
        for (name, row) in names.zip(&rows) {
            let (long, short) = row[1..].split_last().context("there are no clips")?;
            let percent = |errors: usize| 100.0 * errors as f64 / total_words as f64;
            println!(
                "| {} | {name} | {:.0} | {:.1}% | {:.2} | {:.1}% |",
                if language.is_some() { "given" } else { "detected" },
                median(short.iter().map(|it| it.seconds * 1e3)),
                percent(short.iter().map(|it| it.errors).sum()),
                long.seconds,
                percent(long.errors),
            );
        }
    }
    drop(peer.0.stdin.take());
    Ok(peer.0.wait().map(drop)?)
}

fn joined(clips: &[Clip], path: PathBuf) -> Result<Clip> {
    let samples: Vec<_> = clips.iter().flat_map(|clip| &clip.samples).copied().collect();
    fs::write(&path, wav(&samples))?;
    Ok(Clip { path, samples, text: clips.iter().map(|clip| format!("{} ", clip.text)).collect() })
}

async fn hear(whisper: &Whisper, clip: &Clip) -> Result<Try> {
    let started = Instant::now();
    let windows: Vec<_> = transcribe(whisper, [Ok(clip.samples.clone())].into_iter()).try_collect().await?;
    let seconds = started.elapsed().as_secs_f64();
    let text: String = windows.into_iter().flat_map(|it| it.heard.phrases).map(|it| it.text + " ").collect();
    Ok(Try { seconds, errors: word_errors(&clip.text, &text) })
}

struct Peer(Child);

impl Peer {
    fn start(environment: &Path) -> Result<Self> {
        let threads = thread::available_parallelism()?.get().min(WHISPER_THREADS);
        let mut python = Command::new(environment.join("bin/python"));
        python.args([PEER_SCRIPT, MODEL]).arg(environment.join("model")).arg(threads.to_string());
        Ok(Self(python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?))
    }

    fn hear(&mut self, clip: &Clip, language: Option<&str>, beam: usize) -> Result<Try> {
        let (requests, answers) =
            self.0.stdin.as_mut().zip(self.0.stdout.as_mut()).context("it has no pipes")?;
        writeln!(requests, "{}", json!({ "file": clip.path, "language": language, "beam": beam }))?;
        let answer: Value =
            serde_json::from_str(&BufReader::new(answers).lines().next().context("the peer failed")??)?;
        let (text, seconds) =
            answer["text"].as_str().zip(answer["seconds"].as_f64()).context("an odd answer")?;
        Ok(Try { seconds, errors: word_errors(&clip.text, text) })
    }
}
