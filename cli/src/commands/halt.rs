//! `cos halt` and `cos resume`.

use std::process::ExitCode;

use anyhow::Result;
use cos_proto::v1;
use serde_json::json;

use crate::{client::Client, home::Home, session::Session, show::Out};

pub async fn halt(home: &Home, out: Out) -> Result<ExitCode> {
    let halt = async |client: &Client| Ok(client.control().halt(v1::HaltRequest {}).await?);
    report(out, Session::manage(home, out, halt).await?.get_ref())
}

pub async fn resume(home: &Home, out: Out) -> Result<ExitCode> {
    let resume = async |client: &Client| Ok(client.control().resume(v1::ResumeRequest {}).await?);
    report(out, Session::manage(home, out, resume).await?.get_ref())
}

fn report(out: Out, status: &v1::Status) -> Result<ExitCode> {
    let words = if status.halted { "Halted: no tool runs until `cos resume`." } else { "Actions may run." };
    out.print(|| json!({ "halted": status.halted }), || words.into())?;
    if status.temporary && !status.halted && status.unfinished_turns > 0 {
        aside!(
            "No server is running, so unfinished turns go on with `cos serve`, or one at a time with `cos turn ID --wait`."
        );
    }
    Ok(ExitCode::SUCCESS)
}
