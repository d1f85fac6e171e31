use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::ExitCode,
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result, ensure};
use clap::Args;
use cos_engine::{
    limits,
    ports::speech::{SAMPLES_PER_SECOND, SpeechError, duration_of},
};
use cos_gateway::wire;
use cos_proto::v1;
use cos_replay::when::When;
use cos_speech::audio::{AudioFile, wav};
use jiff::Timestamp;
use tokio::sync::mpsc;

use crate::{
    client,
    config::Config,
    home::Home,
    hosting::Purpose,
    recording::{finish, holds},
    session::Session,
    show::{Out, meeting, progress::Listening, safe},
};

const CHUNK_SAMPLES: usize = 20 * SAMPLES_PER_SECOND;

#[derive(Args)]
pub struct Import {
    /// WAV, MP3, M4A, FLAC, Ogg or WebM. Importing it again gives the same meeting
    file: PathBuf,
    /// The file's name by default
    #[arg(long)]
    title: Option<String>,
    /// When it began, such as "2027-01-31 14:30" or yesterday. By default, going by the file's time
    #[arg(long)]
    date: Option<When>,
}

impl Import {
    pub async fn run(self, home: &Home, out: Out) -> Result<ExitCode> {
        let audio = AudioFile::open(&self.file)?;
        let length = audio.duration();
        check_length(length.unwrap_or_default())?;
        let begin = self.beginning(home, length)?;
        Session::run(home, Purpose::RunTurns, out.without_questions(), async |session| {
            let begun = begin_afresh_if_forgotten(session, begin).await?;
            let (chunks, length, loss) = upload(session, &begun, audio).await?;
            let title = self.title.unwrap_or_default();
            let save =
                v1::SaveMeetingRequest { meeting_id: begun.meeting_id, chunks, title, ..Default::default() };
            let code = meeting::report(home, out, &finish(session, save, length).await?)?;
            let Some(loss) = loss else { return Ok(code) };
            aside!("cos: {}", safe::text(&loss.0));
            Ok(ExitCode::FAILURE)
        })
        .await
    }

    fn beginning(&self, home: &Home, length: Option<Duration>) -> Result<v1::BeginMeetingRequest> {
        let about = fs::metadata(&self.file)?;
        let started = match self.date {
            Some(date) => date.start(&Timestamp::now().to_zoned_datetime(Config::load(home)?.time_zone()?)),
            // A recorder last writes to its file when it stops.
            None => {
                Timestamp::try_from(about.modified()?.min(SystemTime::now()) - length.unwrap_or_default())?
                    .into()
            }
        };
        Ok(v1::BeginMeetingRequest {
            // A pipe cannot be read twice.
            key: if about.is_file() { fingerprint(&self.file)? } else { uuid::Uuid::new_v4().to_string() },
            title: self
                .title
                .clone()
                .unwrap_or_else(|| self.file.file_stem().unwrap_or_default().to_string_lossy().into()),
            started_at: Some(wire::timestamp(started)),
            dictation: false,
        })
    }
}

fn fingerprint(path: &Path) -> Result<String> {
    let hash = File::open(path).and_then(|file| Ok(blake3::Hasher::new().update_reader(file)?.finalize()));
    Ok(hash.with_context(|| format!("cannot read {}", path.display()))?.to_string())
}

async fn begin_afresh_if_forgotten(
    session: &mut Session,
    mut begin: v1::BeginMeetingRequest,
) -> Result<v1::Meeting> {
    loop {
        match session
            .persist(async |client| Ok(client.meetings().begin(begin.clone()).await?.into_inner()))
            .await
        {
            Err(error) if client::has_code(&error, "forgotten_meeting") => begin.key.push('+'),
            begun => return begun,
        }
    }
}

/// Gives the number of chunks, their length, and what was wrong with the file.
async fn upload(
    session: &mut Session,
    meeting: &v1::Meeting,
    audio: AudioFile,
) -> Result<(u32, Duration, Option<SpeechError>)> {
    let mut progress = Listening::new(None);
    let (sender, mut chunks) = mpsc::channel(2);
    let reading = tokio::task::spawn_blocking(move || read(audio, &sender));
    let (mut number, mut length) = (0, Duration::ZERO);
    while let Some(samples) = chunks.recv().await {
        length += duration_of(samples.len());
        check_length(length)?;
        if !holds(meeting, number) {
            let meeting_id = meeting.meeting_id.clone();
            let chunk =
                v1::PutChunkRequest { meeting_id, number, audio: wav(&samples), speaker: String::new() };
            session.persist(async |client| Ok(client.meetings().put_chunk(chunk.clone()).await?)).await?;
        }
        number += 1;
        progress.show_read(length);
    }
    Ok((number, length, reading.await?.err()))
}

/// Whatever could be read is sent, even if an error follows.
fn read(audio: AudioFile, chunks: &mpsc::Sender<Vec<i16>>) -> Result<(), SpeechError> {
    let (mut samples, mut outcome) = (Vec::new(), Ok(()));
    for block in audio {
        outcome = block.map(|block| samples.extend(block));
        while samples.len() >= CHUNK_SAMPLES {
            if chunks.blocking_send(samples.drain(..CHUNK_SAMPLES).collect()).is_err() {
                return outcome;
            }
        }
    }
    if !samples.is_empty() {
        chunks.blocking_send(samples).unwrap_or_default();
    }
    outcome
}

fn check_length(length: Duration) -> Result<()> {
    let hours = limits::MEETING_LENGTH.as_secs() / 3600;
    ensure!(length <= limits::MEETING_LENGTH, "the recording is over the limit of {hours} hours; split it");
    Ok(())
}
