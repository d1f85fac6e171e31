use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, Subcommand};
use cos_engine::ids::parse_duration;
use cos_proto::v1;
use serde_json::{Value, json};

use crate::{
    config::Config,
    follow::follow,
    home::Home,
    hosting::Purpose,
    session::Session,
    show::{self, Out, days, given},
};

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Brief {
    /// Make one now. Five a day at most
    #[arg(long)]
    now: bool,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// Have it made every morning
    On(Settings),
    /// Stop that
    Off,
    /// Change its settings, and show them with its latest runs
    #[command(visible_alias = "status")]
    Set(Settings),
}

#[derive(Args, Default)]
struct Settings {
    /// Such as 07:00
    #[arg(long)]
    time: Option<String>,
    /// Such as mon,tue,wed,thu,fri
    #[arg(long, value_delimiter = ',')]
    days: Vec<String>,
    /// In order, from calendar, decisions, tasks, waiting, done, skill and custom
    #[arg(long, value_delimiter = ',')]
    sources: Vec<String>,
    /// The skill of the source `skill`
    #[arg(long, value_name = "NAME")]
    skill: Option<String>,
    /// The instruction of the source `custom`
    #[arg(long, value_name = "TEXT")]
    custom: Option<String>,
    /// An instruction for its end
    #[arg(long, value_name = "TEXT")]
    closing: Option<String>,
    /// A tier or a model; "" leaves it to the routing
    #[arg(long)]
    model: Option<String>,
    /// A zone of its own; "" follows yours
    #[arg(long)]
    timezone: Option<String>,
    /// How late it may still be made, such as 3h
    #[arg(long, value_name = "TIME", value_parser = minutes)]
    catch_up: Option<u32>,
}

/// A bare number is minutes.
fn minutes(text: &str) -> Result<u32, &'static str> {
    let written = || u32::try_from(parse_duration(text)?.as_secs() / 60).ok();
    text.parse().ok().or_else(written).ok_or("give a length of time, such as 90m or 3h")
}

impl Brief {
    pub async fn run(self, home: &Home, out: Out) -> Result<ExitCode> {
        let (enabled, settings) = match self.action {
            None if self.now => return make(home, out).await,
            None => return latest(home, out).await,
            Some(Action::On(settings)) => (Some(true), settings),
            Some(Action::Off) => (Some(false), Settings::default()),
            Some(Action::Set(settings)) => (None, settings),
        };
        let Settings { time, days, sources, skill, custom, closing, model, timezone, catch_up } = settings;
        let change = v1::BriefSettings {
            enabled,
            time,
            days,
            timezone,
            catch_up_minutes: catch_up,
            model,
            sources,
            skill,
            custom,
            closing,
        };
        let zone = Config::load(home)?.time_zone()?;
        // Its words may hold a credential, as a reminder's may.
        Session::run(home, Purpose::RunTurns, out.without_questions(), async |session| {
            let brief = session.persist(async |it| {
                Ok(match change == v1::BriefSettings::default() {
                    true => it.days().get_brief(v1::GetBriefRequest {}).await?,
                    false => it.days().change_brief(change.clone()).await?,
                })
            });
            let brief = brief.await?.into_inner();
            out.print(|| days::brief_json(&brief), || days::brief(&brief, &zone))?;
            brief.schedule.iter().for_each(|it| days::warn_unless_served(session, it));
            Ok(ExitCode::SUCCESS)
        })
        .await
    }
}

async fn make(home: &Home, out: Out) -> Result<ExitCode> {
    let request = v1::RunBriefRequest { idempotency_key: uuid::Uuid::new_v4().to_string() };
    Session::run(home, Purpose::RunTurns, out, async |session| {
        let turn = session.persist(async |it| Ok(it.days().run_brief(request.clone()).await?)).await?;
        follow(session, out, turn.into_inner()).await
    })
    .await
}

async fn latest(home: &Home, out: Out) -> Result<ExitCode> {
    let zone = Config::load(home)?.time_zone()?;
    let brief =
        Session::manage(home, out, async |it| Ok(it.days().get_brief(v1::GetBriefRequest {}).await?));
    let v1::Brief { latest, coverage, .. } = brief.await?.into_inner();
    let Some(turn) = latest else {
        aside!("There is no brief yet. `cos brief --now` makes one, and `cos brief on` one every weekday.");
        return Ok(ExitCode::SUCCESS);
    };
    let json = || {
        let mut json = show::turn::json(&turn, &[]);
        let source = |it: &v1::Coverage| json!({ "source": it.source, "heading": it.heading, "sight": it.sight, "reason": given(&it.reason) });
        json["coverage"] = coverage.iter().map(source).collect::<Value>();
        json
    };
    let time = show::local_time(turn.accepted_at, &zone, "%a %Y-%m-%d %H:%M");
    aside!("Message {}, {time}, {}.", turn.number, show::turn::state(&turn));
    out.print(json, || turn.reply.clone())?;
    let seen: Vec<_> =
        coverage.iter().filter(|it| it.sight == "seen").map(|it| it.heading.as_str()).collect();
    given(&seen.join("; ")).inspect(|seen| aside!("It saw: {seen}."));
    Ok(show::turn::ending(&turn))
}
