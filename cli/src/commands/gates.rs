use std::process::ExitCode;

use anyhow::Result;

use crate::{
    home::Home,
    session::Session,
    show::{Out, gate},
};

pub async fn run(home: &Home, out: Out) -> Result<ExitCode> {
    let gates = Session::manage(home, out, async |client| Ok(client.open_gates("").await?)).await?;
    if gates.is_empty() && !out.is_json {
        aside!("Nothing is waiting for you.");
    }
    for open in &gates {
        out.print(|| gate::json(open), || format!("Turn {}\n{}", open.turn_id, gate::with_advice(open)))?;
    }
    Ok(ExitCode::SUCCESS)
}
