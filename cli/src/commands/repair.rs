use std::process::ExitCode;

use anyhow::Result;
use cos_gateway::wire;
use cos_proto::v1;
use serde_json::json;

use crate::{
    home::Home,
    session,
    show::{Out, given, upkeep},
};

pub async fn run(home: &Home, out: Out) -> Result<ExitCode> {
    home.check_has_log()?;
    let request = v1::RepairRequest { idempotency_key: uuid::Uuid::new_v4().to_string() };
    let report = session::served_or_alone(
        home,
        async |client| Ok(client.upkeep().repair(request.clone()).await?.into_inner()),
        async |_lock| Ok(wire::repair_report(home.keeper()?.repair()?)),
    )
    .await?;

    let head = report.head.clone().unwrap_or_default();
    let json = || {
        json!({
            "rebuilt": !report.kept_in.is_empty(),
            "seq": head.seq,
            "head": head.hash,
            "problems": upkeep::problems_json(&report.problems),
            "losses": report.losses,
            "remarks": report.remarks,
            "kept_in": given(&report.kept_in),
        })
    };
    out.print(json, || describe(&report, &head))?;
    Ok(ExitCode::SUCCESS)
}

fn describe(report: &v1::RepairReport, head: &v1::Head) -> String {
    if report.problems.is_empty() && report.remarks.is_empty() {
        return format!("Nothing is wrong, so nothing was changed. The head is {}.", upkeep::head(head));
    }
    let mut lines: Vec<_> = upkeep::findings(&report.problems).collect();
    let kept_in = given(&report.kept_in);
    lines.extend(kept_in.map(|_| format!("The log was rebuilt up to {}.", upkeep::head(head))));
    lines.extend(kept_in.filter(|_| report.losses.is_empty()).map(|_| "Nothing is gone.".into()));
    lines.extend(report.losses.iter().chain(&report.remarks).cloned());
    lines.extend(kept_in.map(|folder| format!("What was set aside is in {folder}.\n{}", upkeep::REVIEW)));
    lines.join("\n")
}
