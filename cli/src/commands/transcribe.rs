use std::{path::PathBuf, pin::pin, process::ExitCode, time::Duration};

use anyhow::Result;
use clap::Args;
use cos_engine::ports::speech::Phrase;
use cos_speech::{Transcribed, audio::AudioFile};
use futures::StreamExt;
use serde_json::{Value, json};

use crate::{
    config::Config,
    home::{Home, expand_tilde},
    show::{Out, progress::Listening},
    wiring,
};

const DOWNLOAD_POLL_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Args)]
pub struct Transcribe {
    /// WAV, MP3, M4A, FLAC, Ogg or WebM
    file: PathBuf,
}

impl Transcribe {
    /// Whatever was heard before a failure is still printed.
    pub async fn run(self, home: &Home, out: Out) -> Result<ExitCode> {
        let recogniser = wiring::recogniser(&Config::load(home)?)?;
        let audio = AudioFile::open(expand_tilde(&self.file)?)?;
        let mut progress = Listening::new(audio.duration());
        let mut windows = pin!(cos_speech::transcribe(&*recogniser, audio));
        let (mut model, mut phrases) = (None, Vec::new());
        let outcome = loop {
            match tokio::time::timeout(DOWNLOAD_POLL_INTERVAL, windows.next()).await {
                Err(_) => progress.show_download(recogniser.download()),
                Ok(Some(Ok(Transcribed { heard, end }))) => {
                    progress.show_heard(end);
                    if !out.is_json {
                        let print = |phrase: &Phrase| out.print(Value::default, || phrase.text.clone());
                        progress.suspend(|| heard.phrases.iter().try_for_each(print))?;
                    }
                    model = Some(heard.model);
                    phrases.extend(heard.phrases);
                }
                Ok(Some(Err(error))) => break Err(error.into()),
                Ok(None) => break Ok(ExitCode::SUCCESS),
            }
        };
        drop(progress);
        match model {
            Some(model) if out.is_json => out.print(|| as_json(&model, &phrases), String::new)?,
            Some(_) if phrases.is_empty() => aside!("No speech was heard."),
            _ => {}
        }
        outcome
    }
}

fn as_json(model: &str, phrases: &[Phrase]) -> Value {
    let text = phrases.iter().map(|phrase| phrase.text.as_str()).collect::<Vec<_>>().join(" ");
    let phrases = phrases.iter().map(|Phrase { start, end, text }| {
        json!({ "start_ms": start.as_millis() as u64, "end_ms": end.as_millis() as u64, "text": text })
    });
    json!({ "text": text, "model": model, "phrases": phrases.collect::<Value>() })
}
