use std::{
    io,
    path::{Path, PathBuf},
    process::ExitCode,
    str::FromStr,
};

use anyhow::{Context, Result, ensure};
use clap::Args;
use cos_engine::{
    ids::Seq,
    log::Projections,
    ports::model::{Wanted, Wish},
    redact::Redactor,
};
use cos_gateway::wire;
use cos_proto::v1;
use cos_replay::{
    fold::{self, Moment, World, policy::Proposal},
    rerun,
    source::{self, HomeFiles, TurnName},
    when::{ParseWhenError, When},
};
use jiff::{Timestamp, tz::TimeZone};

use crate::{
    config::Config,
    home::Home,
    review::{Found, Subject, persist},
    show::{self, Out, audit::Page},
    wiring,
};

/// With no option it folds the whole log, compares the result with the stored projections and
/// snapshots, and exits with 1 if they differ.
#[derive(Args)]
pub struct Replay {
    /// Show the state after this event, or at this time
    #[arg(long, value_name = "SEQ|TIME")]
    until: Option<Until>,
    /// Show the state of one turn, by its id or number
    #[arg(long)]
    turn: Option<TurnName>,
    /// Walk the turn an event at a time
    #[arg(long, requires = "turn")]
    step: bool,
    /// Put the turn's recorded prompts to this provider/model, and show where it diverges. No tool is run
    #[arg(long, requires = "turn", conflicts_with_all = ["step", "until"])]
    model: Option<String>,
    /// List the past calls that the policy in this file, written as config.toml is, would have treated differently
    #[arg(long, value_name = "FILE", conflicts_with_all = ["turn", "until"])]
    policy: Option<PathBuf>,
    /// Show the words, arguments and results too
    #[arg(long)]
    unseal: bool,
    #[command(flatten)]
    subject: Subject,
}

#[derive(Clone)]
enum Until {
    Event(Seq),
    Time(When),
}

impl FromStr for Until {
    type Err = ParseWhenError;

    fn from_str(text: &str) -> Result<Self, ParseWhenError> {
        text.trim().parse().map(|seq| Self::Event(Seq(seq))).or_else(|_| text.parse().map(Self::Time))
    }
}

impl Replay {
    pub async fn run(self, home: &Home, out: Out) -> Result<ExitCode> {
        let config = Config::load(home)?;
        let zone = config.time_zone()?;
        if let Some(file) = &self.policy {
            return self.compare(home, out, &zone, file).await;
        }
        let moment = self.until.as_ref().map(|until| match until {
            Until::Event(seq) => Moment::After(*seq),
            Until::Time(when) => Moment::At(when.end(&Timestamp::now().to_zoned_datetime(zone.clone()))),
        });
        match (self.turn, &self.model, moment) {
            (Some(turn), Some(model), _) => self.rerun(home, out, &config, turn, model).await?,
            (Some(turn), None, _) => self.walk(home, out, zone, turn, moment.unwrap_or(Moment::END)).await?,
            (None, _, Some(moment)) => {
                let world =
                    World::at(&*self.subject.open_here(home, self.unseal).await?, moment, self.unseal)?;
                out.print(|| show::replay::world_json(&world), || show::replay::world(&world, &zone))?;
            }
            (None, _, None) => return self.check(home, out).await,
        }
        Ok(ExitCode::SUCCESS)
    }

    async fn check(&self, home: &Home, out: Out) -> Result<ExitCode> {
        let report = persist(async || {
            Ok(match self.subject.find(home).await? {
                Found::Served(client) => client.audit().replay(v1::ReplayRequest {}).await?.into_inner(),
                Found::Stopped(pause) => {
                    let stored = source::stored_projections(&home.layout)?;
                    let log = HomeFiles::stopped(&home.layout)?.with_key(&home.layout)?;
                    drop(pause);
                    wire::audit::report(fold::check(&log, stored)?)
                }
                Found::Bundle(bundle) => wire::audit::report(fold::check(&*bundle, Projections::default())?),
            })
        })
        .await?;
        out.print(|| show::replay::report_json(&report), || show::replay::report(&report))?;
        Ok(if report.difference_count == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    async fn compare(&self, home: &Home, out: Out, zone: &TimeZone, file: &Path) -> Result<ExitCode> {
        let proposed = Config::read(home, file)?;
        let proposal =
            Proposal { policy: &wiring::policy(&proposed)?, class_of: &|tool| proposed.class_of(tool) };
        let (log, mut changes) = (self.subject.open_here(home, true).await?, 0);
        if !log.is_whole() {
            aside!(
                "A bundle lacks other turns and their rules, so rates and unresolved writes may not show."
            );
        }
        let judged = fold::policy::compare(&*log, &proposal, |change| {
            changes += 1;
            anyhow::Ok(
                out.print(|| show::replay::change_json(&change), || show::replay::change(&change, zone))?,
            )
        })?;
        aside!("It would have treated {changes} of {judged} calls differently.");
        Ok(ExitCode::SUCCESS)
    }

    async fn walk(&self, home: &Home, out: Out, zone: TimeZone, turn: TurnName, until: Moment) -> Result<()> {
        let log = self.subject.open_here(home, self.unseal).await?;
        let (mut page, mut latest) = (Page::new(zone, self.unseal), None);
        let mut pauses = self.step && out.is_interactive();
        if pauses {
            aside!("Enter shows the next event, and Ctrl-D all the rest.");
        }
        for step in fold::steps(&*log, turn, until, self.unseal)? {
            let step = step?;
            if pauses && latest.is_some() && step.turn.is_some() {
                pauses = io::stdin().read_line(&mut String::new())? > 0;
            }
            if self.step {
                out.print(|| show::replay::step_json(&step), || show::replay::step(&step, &mut page))?;
            }
            latest = step.turn.or(latest);
        }
        let (state, owed) = latest.with_context(|| format!("turn {turn} had not begun by then"))?;
        if !self.step {
            out.print(|| show::replay::turn_json(&state), || show::replay::turn(&state, &owed).join("\n"))?;
        }
        Ok(())
    }

    async fn rerun(&self, home: &Home, out: Out, config: &Config, turn: TurnName, model: &str) -> Result<()> {
        config.check_model(model)?;
        let (mut secrets, mut routes) = (Vec::new(), config.routes());
        // The host may name any embedded model, as the file may.
        routes.fallback = Some(vec![model.into()]);
        let models = wiring::models(config, &routes, &mut secrets)?;
        let wish = Wish { wanted: Wanted::Named(model.trim().into()), ..Wish::default() };
        let rounds = rerun::recorded_rounds(&*self.subject.open_here(home, true).await?, turn)?;
        ensure!(!rounds.is_empty(), "turn {turn} never reached a model, so it has no prompt to put");
        let (model, redactor) = (models.choose(&wish).await?, Redactor::new(secrets)?);
        let mut divergences = Vec::new();
        for round in &rounds {
            let (answer, divergence) = round.put_to(&*model, |text| redactor.redact(text).into()).await?;
            let compared =
                show::rerun::Compared { round, model: model.name(), answer, divergence, unseal: self.unseal };
            out.print(|| compared.json(), || compared.words())?;
            divergences.push(divergence);
        }
        if !out.is_json {
            out.print(Default::default, || show::rerun::verdict(model.name(), &divergences, self.unseal))?;
        }
        Ok(())
    }
}
