//! `cos halt` and `cos resume`.

use std::process::ExitCode;

use anyhow::Result;
use cos_proto::v1;
use serde_json::json;

use crate::{home::Home, hosting::Purpose, session::Session, show::Out};

pub async fn halt(home: &Home, out: Out) -> Result<ExitCode> {
    let halt = async |session: &mut Session| Ok(session.client.control().halt(v1::HaltRequest {}).await?);
    report(out, Session::run(home, Purpose::Manage, out, halt).await?.get_ref())
}

pub async fn resume(home: &Home, out: Out) -> Result<ExitCode> {
    let resume =
        async |session: &mut Session| Ok(session.client.control().resume(v1::ResumeRequest {}).await?);
    report(out, Session::run(home, Purpose::Manage, out, resume).await?.get_ref())
}

fn report(out: Out, status: &v1::Status) -> Result<ExitCode> {
    let words = if status.halted { "Halted: no tool runs until `cos resume`." } else { "Actions may run." };
    out.print(|| json!({ "halted": status.halted }), || words.into())?;
    Ok(ExitCode::SUCCESS)
}
