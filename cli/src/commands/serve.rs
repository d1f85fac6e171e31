use std::{
    process::ExitCode,
    time::{Duration, Instant},
};

use anyhow::{Result, bail};
use serde_json::json;

use crate::{
    home::{HolderKind, Home, Lock},
    hosting::{Hosting, Purpose},
    show::Out,
    signals::Signals,
};

/// With the time to stop the MCP servers and close the log, a stop stays within five seconds.
const TOOL_PATIENCE: Duration = Duration::from_secs(3);
/// Nobody is waiting to kill the process, so a tool gets time to give its outcome.
const UPKEEP_TOOL_PATIENCE: Duration = Duration::from_secs(30);
/// A short command may have the home just as the server starts.
const COMMAND_PATIENCE: Duration = Duration::from_secs(3);

pub async fn run(home: &Home, out: Out) -> Result<ExitCode> {
    let lock = lock(home).await?;
    let mut signals = Signals::catch()?;
    let mut hosting = Hosting::start(home, lock, Purpose::Serve).await?;
    let (address, addresses) = (hosting.address, hosting.addresses()?);
    tracing::info!(%address, ?addresses, events = hosting.server.runtime().log().last().0, "serving");
    if out.is_json {
        out.print(|| json!({ "address": address, "addresses": addresses }), String::new)?;
    }

    loop {
        tokio::select! {
            biased;
            () = signals.any() => break,
            () = hosting.upkeep_wanted() => {}
        }
        tracing::info!("closing the log to rewrite it");
        hosting = hosting.do_upkeep(UPKEEP_TOOL_PATIENCE).await?;
        tracing::info!("serving again");
    }
    tracing::info!("stopping");
    hosting.stop(TOOL_PATIENCE).await?;
    Ok(ExitCode::SUCCESS)
}

async fn lock(home: &Home) -> Result<Lock> {
    let deadline = Instant::now() + COMMAND_PATIENCE;
    loop {
        let holder = match home.try_lock(HolderKind::Server)? {
            Ok(lock) => return Ok(lock),
            Err(holder) => holder,
        };
        let (root, at) =
            (home.root().display(), holder.address.map(|it| format!(", at {it}")).unwrap_or_default());
        match holder.kind {
            HolderKind::Server => {
                bail!("a server is already running on {root}{at}; stop it first, or set another COS_HOME")
            }
            HolderKind::Command if Instant::now() < deadline => {
                tokio::time::sleep(Duration::from_millis(10)).await
            }
            HolderKind::Command => {
                bail!("a command such as `cos chat` is already running on {root}; end it first")
            }
        }
    }
}
