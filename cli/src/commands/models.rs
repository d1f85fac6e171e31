use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use cos_proto::v1::{self, ListedModel, Provider};
use serde_json::json;

use crate::{
    home::Home,
    hosting::Purpose,
    session::Session,
    show::{Out, given},
};

/// Of one provider's models that have no role.
const OTHERS_SHOWN: usize = 8;

#[derive(Args)]
pub struct Models {
    /// List every model of a provider that has many
    #[arg(long)]
    all: bool,
}

impl Models {
    pub async fn run(self, home: &Home, out: Out) -> Result<ExitCode> {
        let list = Session::run(home, Purpose::RunTurns, out.without_questions(), async |session| {
            let request = v1::ListModelsRequest {};
            session
                .persist(async |client| Ok(client.control().list_models(request).await?.into_inner()))
                .await
        });
        for provider in &list.await?.providers {
            let model = |it: &ListedModel| {
                let is_usable = provider.problem.is_empty() && it.problem.is_empty();
                json!({ "name": it.name, "roles": it.roles, "usable": is_usable, "listed": !it.unlisted, "reason": given(&it.problem) })
            };
            let json = || {
                json!({
                    "provider": given(&provider.name),
                    "usable": provider.problem.is_empty(),
                    "reason": given(&provider.problem),
                    "caveat": given(&provider.caveat),
                    "models": provider.models.iter().map(model).collect::<Vec<_>>(),
                })
            };
            out.print(json, || self.describe(provider))?;
        }
        Ok(ExitCode::SUCCESS)
    }

    fn describe(&self, provider: &Provider) -> String {
        let name = given(&provider.name).unwrap_or("No provider is configured. On this machine");
        let mut lines = vec![match given(&provider.problem) {
            Some(problem) => format!("{name}: not usable. {problem}"),
            None => format!("{name}:"),
        }];
        lines.extend(given(&provider.caveat).map(|caveat| format!("  {caveat}")));
        let routed = provider.models.iter().filter(|model| !model.roles.is_empty()).count();
        let shown =
            if self.all { provider.models.len() } else { provider.models.len().min(routed + OTHERS_SHOWN) };
        for ListedModel { name, roles, problem, unlisted } in &provider.models[..shown] {
            lines.push(
                format!("  {:44} {}", name.escape_debug().to_string(), roles.join(", ")).trim_end().into(),
            );
            lines.extend(unlisted.then(|| "    Its provider does not list it under this name.".into()));
            lines.extend(given(problem).filter(|it| *it != provider.problem).map(|it| format!("    {it}")));
        }
        let hidden = provider.models.len() - shown;
        lines.extend((hidden > 0).then(|| format!("  and {hidden} more, which --all lists")));
        lines.join("\n")
    }
}
