use std::{process::ExitCode, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use clap::Args;
use cos_engine::{ids::parse_duration, limits, refusal::Refusal};
use cos_proto::v1;
use cos_speech::microphone;
use serde_json::json;

use crate::{
    home::Home,
    hosting::Purpose,
    recording::{About, Capture, Inputs, Spool, finish, follow_dictation, relay},
    session::Session,
    show::{Out, meeting},
    signals::Signals,
};

#[derive(Args)]
pub struct Record {
    #[arg(long, default_value = "")]
    title: String,
    /// The microphone, rather than the system's default
    #[arg(long, value_name = "NAME")]
    input: Option<String>,
    /// A second input to mix in, such as the far side of a video call
    #[arg(long, value_name = "NAME")]
    also: Option<String>,
    /// Stop by itself after this long, such as 45m
    #[arg(long = "for", value_name = "TIME", value_parser = length)]
    length: Option<Duration>,
    /// Speak a prompt, which becomes one turn
    #[arg(long)]
    dictate: bool,
    /// Only list the inputs
    #[arg(long)]
    list_inputs: bool,
}

impl Record {
    pub async fn run(self, home: &Home, out: Out) -> Result<ExitCode> {
        if self.list_inputs {
            for microphone::Input { name, description } in microphone::inputs()? {
                out.print(
                    || json!({ "name": name, "description": description }),
                    || format!("{name}\t{description}"),
                )?;
            }
            return Ok(ExitCode::SUCCESS);
        }
        Refusal::check_length("title", &self.title, limits::NAME_BYTES)?;
        // This also makes the key that seals the spool, and finds a fault in the configuration before the meeting does.
        if Session::manage(home, out, async |client| Ok(client.status().await?)).await?.temporary {
            aside!("No server is running, so the words come when you stop, or once `cos serve` starts.");
        }
        let mut signals = Signals::catch()?;
        let inputs = Inputs { main: self.input, second: self.also };
        let length = self.length.unwrap_or(Duration::MAX).min(limits::MEETING_LENGTH);
        let (capture, spool) =
            Capture::start(inputs, length, || Spool::create(home, About::now(self.title, self.dictate)))
                .await?;
        aside!("Recording. Ctrl-C stops and saves.");

        tokio::select! {
            () = signals.any() => {}
            () = capture.ended() => {}
            never = relay(home, out, &spool, capture.spooled()) => match never {},
        }
        let (captured, fault) = capture.stop().await?;
        let kept = "the recording is kept, and `cos meeting recover` saves it";
        let code = save(home, out, spool, captured).await.context(kept)?;
        fault.context("the recording ended early").map(|()| code)
    }
}

async fn save(
    home: &Home,
    out: Out,
    spool: Arc<Spool>,
    (chunks, length): (u32, Duration),
) -> Result<ExitCode> {
    let submit = spool.about.is_dictation;
    Session::run(
        home,
        Purpose::RunTurns,
        if submit { out } else { out.without_questions() },
        async |session| {
            let meeting_id = session.persist(async |client| spool.deliver(client).await).await?.meeting_id;
            if chunks == 0 {
                spool.delete()?;
                aside!("Nothing was recorded.");
                return Ok(ExitCode::FAILURE);
            }
            let saved = finish(
                session,
                v1::SaveMeetingRequest { meeting_id, chunks, submit, ..Default::default() },
                length,
            )
            .await?;
            spool.delete()?;
            if saved.turn_id.is_empty() {
                let code = meeting::report(home, out, &saved)?;
                return Ok(if submit { ExitCode::FAILURE } else { code });
            }
            follow_dictation(session, out, &saved).await
        },
    )
    .await
}

fn length(text: &str) -> Result<Duration> {
    let length = parse_duration(text).context("expected a length of time, such as 90s or 45m")?;
    ensure!(
        length <= limits::MEETING_LENGTH,
        "a meeting has at most {} hours",
        limits::MEETING_LENGTH.as_secs() / 3600
    );
    Ok(length)
}
