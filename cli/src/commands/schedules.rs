//! `cos reminders` and `cos jobs`.

use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, Subcommand};
use cos_proto::v1;
use tonic::{Response, Status};

use crate::{
    client::Client,
    config::Config,
    follow::follow,
    home::Home,
    hosting::Purpose,
    session::Session,
    show::{Out, days},
};

#[derive(Args)]
pub struct Reminders {
    #[command(subcommand)]
    action: Option<ReminderAction>,
}

#[derive(Subcommand)]
enum ReminderAction {
    /// List those that have yet to arrive
    List,
    /// Set one
    Add {
        /// Such as "2027-01-08 15:00", friday (at 09:00), "tomorrow 3pm" or 20m
        when: String,
        #[arg(required = true)]
        text: Vec<String>,
    },
    /// Cancel one
    Cancel { id: String },
}

#[derive(Args)]
pub struct Jobs {
    #[command(subcommand)]
    action: Option<JobAction>,
}

#[derive(Subcommand)]
enum JobAction {
    /// List them, each with its last run and its next
    List,
    /// Have a request made again and again
    Add {
        /// Minute, hour, day of the month, month and weekday, in local time: "0 9 * * mon-fri"
        cron: String,
        #[arg(required = true)]
        request: Vec<String>,
        /// How late it may still run [default: 3h]
        #[arg(long, value_name = "TIME")]
        catch_up: Option<String>,
        /// Change this job, rather than make one
        #[arg(long, value_name = "ID")]
        replace: Option<String>,
    },
    /// Run one now
    Run { id: String },
    /// Stop one until it is resumed
    Pause { id: String },
    /// Let one go on, from its next time
    Resume { id: String },
    /// End one
    Cancel { id: String },
}

impl Reminders {
    pub async fn run(self, home: &Home, out: Out) -> Result<ExitCode> {
        match self.action.unwrap_or(ReminderAction::List) {
            ReminderAction::List => list(home, out, "reminder").await,
            ReminderAction::Add { when, text } => {
                let request =
                    v1::SetReminderRequest { text: text.join(" "), when, idempotency_key: new_key() };
                change(home, out, async |it| it.schedules().set_reminder(request.clone()).await).await
            }
            ReminderAction::Cancel { id } => {
                change(home, out, async |it| it.schedules().cancel(named(&id)).await).await
            }
        }
    }
}

impl Jobs {
    pub async fn run(self, home: &Home, out: Out) -> Result<ExitCode> {
        match self.action.unwrap_or(JobAction::List) {
            JobAction::List => list(home, out, "job").await,
            JobAction::Add { cron, request, catch_up, replace } => {
                let (catch_up, schedule_id) = (catch_up.unwrap_or_default(), replace.unwrap_or_default());
                let request = v1::SetJobRequest {
                    request: request.join(" "),
                    cron,
                    catch_up,
                    schedule_id,
                    idempotency_key: new_key(),
                };
                change(home, out, async |it| it.schedules().set_job(request.clone()).await).await
            }
            JobAction::Pause { id } => {
                change(home, out, async |it| it.schedules().pause(named(&id)).await).await
            }
            JobAction::Resume { id } => {
                change(home, out, async |it| it.schedules().resume(named(&id)).await).await
            }
            JobAction::Cancel { id } => {
                change(home, out, async |it| it.schedules().cancel(named(&id)).await).await
            }
            JobAction::Run { id } => {
                let request = v1::RunJobRequest { schedule_id: id, idempotency_key: new_key() };
                Session::run(home, Purpose::RunTurns, out, async |session| {
                    let turn =
                        session.persist(async |it| Ok(it.schedules().run(request.clone()).await?)).await?;
                    follow(session, out, turn.into_inner()).await
                })
                .await
            }
        }
    }
}

async fn list(home: &Home, out: Out, kind: &str) -> Result<ExitCode> {
    let zone = Config::load(home)?.time_zone()?;
    let all =
        Session::manage(home, out, async |it| Ok(it.schedules().list(v1::ListSchedulesRequest {}).await?));
    let mut all = all.await?.into_inner().schedules;
    all.retain(|it| it.kind == kind);
    if all.is_empty() {
        aside!("There are no {kind}s.");
    }
    all.iter().try_for_each(|it| out.print(|| days::schedule_json(it), || days::schedule(it, &zone)))?;
    Ok(ExitCode::SUCCESS)
}

async fn change(
    home: &Home,
    out: Out,
    request: impl AsyncFn(&Client) -> Result<Response<v1::Schedule>, Status>,
) -> Result<ExitCode> {
    let zone = Config::load(home)?.time_zone()?;
    // The words may hold a credential, and only a server that could run turns knows them all.
    Session::run(home, Purpose::RunTurns, out.without_questions(), async |session| {
        let schedule = session.persist(async |client| Ok(request(client).await?)).await?.into_inner();
        out.print(|| days::schedule_json(&schedule), || days::schedule(&schedule, &zone))?;
        days::warn_unless_served(session, &schedule);
        Ok(ExitCode::SUCCESS)
    })
    .await
}

fn named(id: &str) -> v1::ScheduleRequest {
    v1::ScheduleRequest { schedule_id: id.into() }
}

fn new_key() -> String {
    uuid::Uuid::new_v4().to_string()
}
