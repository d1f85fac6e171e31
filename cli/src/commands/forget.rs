use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::Args;
use cos_proto::v1::{self, forget_request::Subject};
use cos_replay::when::When;
use jiff::{Timestamp, tz::TimeZone};
use serde_json::json;

use crate::{
    config::Config,
    home::Home,
    keyboard::{Keyboard, Typed},
    recording::Spool,
    session::{self, Session},
    show::Out,
};

const WHAT_REMAINS: &str = "Earlier backups and exports still hold it. Later replies, notes and standing rules \
                            that quoted it keep their own words.";
const WHAT_IS_SPARED: &str =
    "Reminders and jobs that are still to come are kept. `--schedule ID` forgets one.";

#[derive(Args)]
pub struct Forget {
    #[command(flatten)]
    what: What,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
}

#[derive(Args)]
#[group(required = true, multiple = false)]
struct What {
    /// One turn, by its id or its number
    #[arg(long, value_name = "ID")]
    turn: Option<String>,
    /// Every turn of a conversation
    #[arg(long, value_name = "NAME")]
    conversation: Option<String>,
    /// One meeting or dictation, with its audio
    #[arg(long, value_name = "ID")]
    meeting: Option<String>,
    /// An enrolled person's voiceprints
    #[arg(long, value_name = "NAME")]
    voice: Option<String>,
    /// A reminder or job, with the turns that it started
    #[arg(long, value_name = "ID")]
    schedule: Option<String>,
    /// Every turn, meeting, and past reminder or job that began before this: 2027-01-31, "2027-01-31 14:30", yesterday, "90 days ago"
    #[arg(long, value_name = "DATE")]
    before: Option<When>,
}

impl Forget {
    pub async fn run(self, home: &Home, out: Out) -> Result<ExitCode> {
        home.check_has_log()?;
        let subject = self.what.subject(&Config::load(home)?.time_zone()?)?;
        if !self.yes && !out.is_interactive() {
            bail!("forgetting cannot be undone, and there is no terminal to ask at; pass --yes");
        }
        let forget = async |dry_run| {
            let request = v1::ForgetRequest { subject: Some(subject.clone()), dry_run };
            Session::manage(home, out, async |client| {
                Ok(client.upkeep().forget(request.clone()).await?.into_inner())
            })
            .await
        };
        if !self.yes && !confirm(forget(true).await?).await? {
            bail!("nothing was forgotten");
        }
        let forgetting = forget(false).await?;
        Spool::forget(home, &subject)?;
        session::served_or_alone(
            home,
            async |client| Ok(client.upkeep().await_erasure(v1::AwaitErasureRequest {}).await.map(drop)?),
            async |_lock| Ok(home.keeper()?.open()?.close()?),
        )
        .await
        .context("it is on record as forgotten, and the next start erases it, but that failed just now")?;

        let v1::Forgetting { turns, meetings, voices, schedules, deletes_damaged_files } = forgetting;
        let json = || json!({ "turns": turns, "meetings": meetings, "voices": voices, "schedules": schedules, "deleted_damaged_files": deletes_damaged_files, "note": WHAT_REMAINS });
        out.print(json, || describe(forgetting))?;
        if matches!(subject, Subject::Before(_)) && !out.is_json {
            aside!("{WHAT_IS_SPARED}");
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl What {
    fn subject(self, zone: &TimeZone) -> Result<Subject> {
        let Some(before) = self.before else {
            let subject = self.turn.map(Subject::TurnId).or(self.conversation.map(Subject::Conversation));
            let subject = subject.or(self.meeting.map(Subject::MeetingId)).or(self.voice.map(Subject::Voice));
            let subject = subject.or(self.schedule.map(Subject::ScheduleId));
            return subject.context("name what to forget");
        };
        let time = before.start(&Timestamp::now().to_zoned_datetime(zone.clone())).timestamp();
        Ok(Subject::Before(prost_types::Timestamp {
            seconds: time.as_second(),
            nanos: time.subsec_nanosecond(),
        }))
    }
}

async fn confirm(plan: v1::Forgetting) -> Result<bool> {
    let Some(what) = count(plan) else { return Ok(true) };
    aside!("This erases the content of {what}, for good.");
    aside!("Any that are unfinished are cancelled first.");
    if plan.deletes_damaged_files {
        aside!("It also deletes the damaged files that a repair kept.");
    }
    let answer = Keyboard::new()?.answer("Forget? [y/N] ").await?;
    Ok(matches!(answer, Typed::Line(line) if ["y", "yes"].contains(&line.trim().to_lowercase().as_str())))
}

fn describe(done: v1::Forgetting) -> String {
    let Some(what) = count(done) else {
        return format!("Nothing of that is left in the home.\n{WHAT_REMAINS}");
    };
    let files = if done.meetings > 0 { " A meeting's Markdown file is yours to delete." } else { "" };
    let damaged =
        if done.deletes_damaged_files { " The damaged files that a repair kept are deleted." } else { "" };
    format!("The content of {what} has left the home.{damaged}{files}\n{WHAT_REMAINS}")
}

fn count(what: v1::Forgetting) -> Option<String> {
    let counts = [
        (what.turns, "turn"),
        (what.meetings, "meeting"),
        (what.voices, "voice"),
        (what.schedules, "schedule"),
    ];
    let name =
        |(count, noun)| (count > 0).then(|| format!("{count} {noun}{}", if count == 1 { "" } else { "s" }));
    counts.into_iter().filter_map(name).reduce(|one, other| format!("{one} and {other}"))
}
