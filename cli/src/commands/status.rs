use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;

use crate::{
    config::Config,
    home::Home,
    recording::Spool,
    session::Session,
    show::{self, Out, given},
};

pub async fn run(home: &Home, out: Out) -> Result<ExitCode> {
    let mut status = Session::manage(home, out, async |client| {
        let mut status = client.status().await?;
        status.problems.extend(client.memory_overview().await?.problems);
        Ok(status)
    })
    .await?;
    status.problems.extend(Spool::remark(home)?.map(Into::into));
    let mut model = status.model.clone().unwrap_or_default();
    if status.temporary && model.name.is_empty() {
        let config = Config::load(home)?;
        model.name = config.quick_model().unwrap_or_default();
        model.plan = config.routes().plan.filter(|plan| *plan != model.name).unwrap_or_default();
    }
    let json = || {
        json!({
            "serving": !status.temporary,
            "version": status.version,
            "model": given(&model.name),
            "plan_model": given(&model.plan),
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
        lines.extend(given(&model.name).map(|name| format!("{name} answers.")));
        lines.extend(given(&model.plan).map(|name| format!("{name} plans.")));
        lines.extend(given(&model.notice).map(Into::into));
        lines.extend(show::status::remarks(&status));
        lines.extend(show::status::stranded(&status).map(Into::into));
        lines.join("\n")
    };
    out.print(json, words)?;
    Ok(ExitCode::SUCCESS)
}
