use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;
use cos_proto::v1;
use serde_json::json;

use crate::{
    config::Config,
    home::Home,
    hosting::Purpose,
    session::Session,
    show::{Out, rule},
};

#[derive(Subcommand)]
pub enum Rule {
    /// Let a tool run unasked, within conditions, a rate and a time
    Add {
        /// Such as phone.send_sms
        tool: String,
        /// ARGUMENT=VALUE, ARGUMENT~PATTERN with one *, ARGUMENT<=NUMBER or only:ARGUMENT,... Repeat it for more
        #[arg(long = "when", value_name = "CONDITION", required_unless_present = "any_arguments")]
        conditions: Vec<String>,
        /// Cover every call of the tool
        #[arg(long, conflicts_with = "conditions")]
        any_arguments: bool,
        /// Past this, calls ask again
        #[arg(long, default_value = "10/day")]
        rate: String,
        /// How long the rule lasts
        #[arg(long = "for", value_name = "TIME", default_value = "30d")]
        lifetime: String,
    },
    /// List the rules in force, and those that your approvals suggest
    List,
    /// End a rule
    Revoke { id: String },
}

impl Rule {
    pub async fn run(self, home: &Home, out: Out) -> Result<ExitCode> {
        let zone = Config::load(home)?.time_zone()?;
        let show = |rule: &v1::Rule| out.print(|| rule::json(rule), || rule::line(rule, &zone));
        match self {
            Self::Add { tool, conditions, rate, lifetime, .. } => {
                let request =
                    v1::AddRuleRequest { terms: Some(v1::Terms { tool, conditions, rate }), lifetime };
                // The rule is held against the tools themselves, so their servers have to run.
                let added = Session::run(home, Purpose::RunTurns, out.without_questions(), async |session| {
                    session.persist(async |it| Ok(it.rules().add(request.clone()).await?)).await
                });
                show(added.await?.get_ref())?;
            }
            Self::List => {
                let list = Session::manage(home, out, async |it| {
                    Ok(it.rules().list(v1::ListRulesRequest {}).await?)
                })
                .await?;
                list.get_ref().rules.iter().try_for_each(show)?;
                list.get_ref().offers.iter().for_each(|offer| aside!("{}", rule::offer(offer)));
            }
            Self::Revoke { id } => {
                let request = v1::RevokeRuleRequest { rule_id: id.clone() };
                Session::manage(home, out, async |it| Ok(it.rules().revoke(request.clone()).await?)).await?;
                out.print(|| json!({ "rule_id": id, "revoked": true }), || format!("Revoked rule {id}."))?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}
