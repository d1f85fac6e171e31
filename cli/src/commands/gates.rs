use std::process::ExitCode;

use anyhow::Result;

use crate::{
    home::Home,
    session::Session,
    show::{Out, gate, status::stranded},
};

pub async fn run(home: &Home, out: Out) -> Result<ExitCode> {
    let (gates, status) =
        Session::manage(home, out, async |client| Ok((client.open_gates("").await?, client.status().await?)))
            .await?;
    let remark = stranded(&status).or(gates.is_empty().then_some("Nothing is waiting for you."));
    if let Some(remark) = remark.filter(|_| !out.is_json) {
        aside!("{remark}");
    }
    for open in &gates {
        out.print(
            || gate::json(open),
            || format!("Turn {}: {}\n{}", open.turn_id, open.request, gate::with_advice(open)),
        )?;
    }
    Ok(ExitCode::SUCCESS)
}
