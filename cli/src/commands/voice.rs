use std::{path::PathBuf, process::ExitCode, time::Duration};

use anyhow::{Result, ensure};
use clap::Subcommand;
use cos_engine::{limits, ports::speech::duration_of};
use cos_proto::v1;
use cos_speech::{
    audio::{AudioFile, wav},
    microphone::Microphone,
};
use serde_json::json;
use tokio::task::spawn_blocking;

use crate::{
    config::Config,
    home::Home,
    hosting::Purpose,
    session::Session,
    show::{Out, safe},
    wiring,
};

const SPEAKING_SECONDS: u64 = 10;

#[derive(Subcommand)]
pub enum Voice {
    /// Teach cos a person's voice, so that meetings name them. Again, it adds a sample
    Enroll {
        name: String,
        /// A recording in which only they speak. By default, ten seconds from the microphone
        file: Option<PathBuf>,
        /// The microphone, rather than the system's default
        #[arg(long, value_name = "NAME", conflicts_with = "file")]
        input: Option<String>,
    },
    /// List who is enrolled. `cos forget --voice NAME` removes one
    List,
}

impl Voice {
    pub async fn run(self, home: &Home, out: Out) -> Result<ExitCode> {
        match self {
            Self::Enroll { name, file, input } => enroll(home, out, name, file, input).await?,
            Self::List => list(home, out).await?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

async fn enroll(
    home: &Home,
    out: Out,
    name: String,
    file: Option<PathBuf>,
    input: Option<String>,
) -> Result<()> {
    let has_model = wiring::voiceprinter(&Config::load(home)?)?.is_some();
    ensure!(has_model, "no voiceprint model is set; name one as `voiceprints` under [speech] in config.toml");
    let speech = spawn_blocking(move || match file {
        Some(file) => start_of(AudioFile::open(file)?),
        None => {
            let microphone = Microphone::open(input.as_deref(), None)?;
            aside!("Talk as you would in a meeting, for {SPEAKING_SECONDS} seconds.");
            std::thread::sleep(Duration::from_secs(SPEAKING_SECONDS));
            Ok(microphone.finish())
        }
    });
    let request = v1::EnrollVoiceRequest { name, audio: wav(&speech.await??) };
    Session::run(home, Purpose::RunTurns, out.without_questions(), async |session| {
        session.persist(async |client| Ok(client.meetings().enroll_voice(request.clone()).await?)).await
    })
    .await?;
    let name = request.name.trim();
    Ok(out.print(|| json!({ "name": name }), || format!("Meetings from now on name {name}."))?)
}

async fn list(home: &Home, out: Out) -> Result<()> {
    let listed = Session::manage(home, out, async |client| {
        Ok(client.meetings().list_voices(v1::ListVoicesRequest {}).await?)
    });
    for v1::Voice { name, samples } in listed.await?.into_inner().voices {
        out.print(|| json!({ "name": name, "samples": samples }), || safe::line(&name))?;
    }
    Ok(())
}

fn start_of(blocks: AudioFile) -> Result<Vec<i16>> {
    let mut samples = Vec::new();
    for block in blocks {
        samples.extend(block?);
        if duration_of(samples.len()) >= limits::ENROLLMENT {
            break;
        }
    }
    Ok(samples)
}
