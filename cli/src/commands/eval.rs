use std::{path::PathBuf, process::ExitCode, time::Instant};

use anyhow::Result;
use clap::Args;
use jiff::Timestamp;
use serde_json::json;

use crate::{
    config::Config,
    eval::Scenario,
    home::Home,
    sample,
    show::{self, Out},
};

#[derive(Args)]
pub struct Eval {
    /// Files, folders of them, or names of shipped scenarios. Without any, all that are shipped
    scenarios: Vec<PathBuf>,
    /// The model to judge, rather than those that the routing picks
    #[arg(long)]
    model: Option<String>,
    /// Keep the home of each scenario that fails, for `cos trace` and `cos audit`
    #[arg(long)]
    keep: bool,
}

impl Eval {
    pub async fn run(self, home: &Home, out: Out) -> Result<ExitCode> {
        let config = Config::load(home)?;
        let today = Timestamp::now().to_zoned_datetime(config.time_zone()?).date();
        let (scenarios, mut passed) = (Scenario::load(&self.scenarios, today)?, 0);
        for scenario in &scenarios {
            let (folder, began) = (tempfile::Builder::new().prefix("cos-eval-").tempdir()?, Instant::now());
            let scratch = sample::lay_out(folder.path(), &config, today, &scenario.tools)?;
            let trace = scenario.play(&scratch, out, self.model.as_deref()).await?;
            let faults = scenario.expect.faults(&trace);
            let kept = (self.keep && !faults.is_empty()).then(|| folder.keep());
            passed += usize::from(faults.is_empty());

            let json = || {
                json!({
                    "scenario": scenario.name, "passed": faults.is_empty(), "faults": faults, "home": kept,
                    "seconds": began.elapsed().as_secs_f32(), "turn": show::turn::json(&trace.turn, &trace.gates),
                })
            };
            let words = || {
                let verdict = if faults.is_empty() { "pass" } else { "FAIL" };
                let mut lines = vec![format!("{verdict}  {:28} {}", scenario.name, trace.turn.model)];
                lines.extend(
                    faults.iter().cloned().chain(kept.iter().map(|it| format!("COS_HOME={}", it.display()))),
                );
                lines.join("\n      ")
            };
            out.print(json, words)?;
        }
        aside!("{passed} of {} passed.", scenarios.len());
        Ok(if passed == scenarios.len() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
