use std::process::ExitCode;

use anyhow::Result;
use cos_proto::v1::{Lane, ListLanesRequest};
use serde_json::json;

use crate::{
    home::Home,
    hosting::Purpose,
    session::Session,
    show::{Out, given},
};

pub async fn run(home: &Home, out: Out) -> Result<ExitCode> {
    let list = Session::run(home, Purpose::RunTurns, out.without_questions(), async |session| {
        session.persist(async |client| Ok(client.lanes().list(ListLanesRequest {}).await?)).await
    });
    for lane in &list.await?.into_inner().lanes {
        let json = || {
            json!({
                "name": lane.name, "offered": lane.problem.is_empty(), "problem": given(&lane.problem),
                "path": given(&lane.path), "description": given(&lane.description), "model": given(&lane.model),
                "tools": lane.tools, "tokens": lane.budget_tokens,
                "usd": lane.budget_cost_micros.map(|micros| micros as f64 / 1e6),
            })
        };
        out.print(json, || describe(lane))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn describe(lane: &Lane) -> String {
    let heading = format!("{} ({})", lane.name, given(&lane.path).unwrap_or("built in"));
    if let Some(problem) = given(&lane.problem) {
        return format!("{heading}\n  Not offered: {problem}.");
    }
    let model = given(&lane.model).unwrap_or("that of the request");
    let cost =
        lane.budget_cost_micros.map(|micros| format!(" and ${:.2}", micros as f64 / 1e6)).unwrap_or_default();
    let (description, tokens, tools) = (&lane.description, lane.budget_tokens, lane.tools.join(", "));
    format!("{heading}\n  {description}\n  Model: {model}. Budget: {tokens} tokens{cost}.\n  Tools: {tools}")
}
