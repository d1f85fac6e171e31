use std::process::ExitCode;

use anyhow::Result;
use cos_proto::v1::ListTurnsRequest;
use serde_json::json;

use crate::{
    arrivals,
    config::Config,
    home::Home,
    recording::Spool,
    session::Session,
    show::{self, Out, given},
};

pub async fn run(home: &Home, out: Out) -> Result<ExitCode> {
    let (mut status, latest) = Session::manage(home, out, async |client| {
        let mut status = client.status().await?;
        status.problems.extend(client.memory_overview().await?.problems);
        // These two are extras: a log that has failed must not keep the status from saying so.
        if status.temporary {
            status.problems.extend(arrivals::overdue(client, home).await.unwrap_or_default());
        }
        let latest = client.turns().list(ListTurnsRequest { limit: 5, ..Default::default() }).await;
        Ok((status, latest.map(|page| page.into_inner().turns).unwrap_or_default()))
    })
    .await?;
    status.problems.extend(Spool::remark(home)?.map(Into::into));
    let last_model = latest.iter().find_map(|turn| given(&turn.model));
    let mut model = status.model.clone().unwrap_or_default();
    let is_only_set = status.temporary && model.name.is_empty();
    if is_only_set {
        let config = Config::load(home)?;
        model.name = config.quick_model().unwrap_or_default();
        model.plan = config.routes().plan.filter(|plan| *plan != model.name).unwrap_or_default();
        status.problems.extend(config.missing_keys().map(|fault| format!("{fault:#}.")));
        status.problems.extend(config.missing_calendar_secrets());
    }
    let json = || {
        json!({
            "serving": !status.temporary,
            "version": status.version,
            "model": given(&model.name),
            "plan_model": given(&model.plan),
            "last_model": last_model,
            "notice": given(&model.notice),
            "seq": status.seq,
            "cursor": status.cursor,
            "unfinished_turns": status.unfinished_turns,
            "open_gates": status.open_gates,
            "unsaved_meetings": status.unsaved_meetings,
            "lanes": Vec::from_iter(status.lanes.iter().map(show::status::lane_json)),
            "halted": status.halted,
            "halt_reason": given(&status.halt_reason),
            "under_review": status.under_review,
            "problems": status.problems,
        })
    };
    let words = || {
        let server = if status.temporary { "No server is running" } else { "The server is running" };
        let mut lines =
            vec![format!("{server}. Events: {}. Unfinished turns: {}.", status.seq, status.unfinished_turns)];
        lines.extend(
            (status.unsaved_meetings > 0).then(|| format!("Unsaved meetings: {}.", status.unsaved_meetings)),
        );
        lines.extend(status.lanes.iter().map(show::status::lane));
        let [answers, plans] =
            if is_only_set { ["is set to answer", "is set to plan"] } else { ["answers", "plans"] };
        lines.extend(given(&model.name).map(|name| format!("{name} {answers}.")));
        lines.extend(given(&model.plan).map(|name| format!("{name} {plans}.")));
        lines.extend(
            last_model.filter(|last| *last != model.name).map(|last| format!("{last} was asked last.")),
        );
        lines.extend(given(&model.notice).map(Into::into));
        lines.extend(show::status::remarks(&status));
        lines.extend(show::status::stranded(&status).map(Into::into));
        lines.join("\n")
    };
    out.print(json, words)?;
    Ok(ExitCode::SUCCESS)
}
