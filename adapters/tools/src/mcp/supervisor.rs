//! Keeps one server running.
//!
//! It has a thread of its own, so that decoding a large answer holds up nobody else, and so that rmcp's
//! traces, which quote messages, can be switched off.

use std::{io, sync::Arc, thread};

use tokio::{
    runtime,
    sync::watch,
    time::{Instant, sleep},
};
use tokio_util::sync::CancellationToken;
use tracing::{Dispatch, dispatcher};

use super::{
    Link, McpConfig, Status,
    session::{self, Ended, Opening},
};
use crate::{
    folders::notes,
    limits::{DRAIN_WAIT, FIRST_RESTART_DELAY, LONGEST_RESTART_DELAY, STABLE_RUN},
    process::Process,
};

pub struct Supervisor {
    pub config: Arc<McpConfig>,
    pub status: watch::Sender<Status>,
    pub stop: CancellationToken,
}

struct Failure {
    cause: String,
    refused_handshake: bool,
}

impl Supervisor {
    pub fn spawn(self) {
        let status = self.status.clone();
        if self.config.name == notes::SOURCE || self.config.name.contains('.') {
            return mark_down(&status, "give it a name that has no dot and is not `notes`".to_owned());
        }
        let thread = thread::Builder::new().name("mcp".to_owned()).spawn(move || {
            match runtime::Builder::new_current_thread().enable_all().build() {
                Ok(runtime) => {
                    dispatcher::with_default(&Dispatch::none(), || runtime.block_on(self.supervise()))
                }
                Err(error) => mark_down(&self.status, error.to_string()),
            }
        });
        if let Err(error) = thread {
            mark_down(&status, error.to_string());
        }
    }

    async fn supervise(&self) {
        let mut delay = FIRST_RESTART_DELAY;
        while !self.stop.is_cancelled() {
            let started = Instant::now();
            mark_down(&self.status, self.run().await);
            if started.elapsed() >= STABLE_RUN {
                delay = FIRST_RESTART_DELAY;
            }
            self.stop.run_until_cancelled(sleep(delay)).await;
            delay = LONGEST_RESTART_DELAY.min(delay * 2);
        }
    }

    /// Returns why the server is down. The old opening comes first, since some servers die of the new one.
    async fn run(&self) -> String {
        let attempts = async {
            let first = self.attempt(Opening::Initialize).await?;
            if !first.refused_handshake {
                return Ok(first.cause);
            }
            let second = self.attempt(Opening::Discover).await?;
            io::Result::Ok(if second.refused_handshake { first.cause } else { second.cause })
        };
        attempts.await.unwrap_or_else(|error| {
            let program = self.config.command.first().map_or("", String::as_str);
            format!("its command `{program}` cannot be run: {error}")
        })
    }

    async fn attempt(&self, opening: Opening) -> io::Result<Failure> {
        let (mut process, pipes) = Process::spawn(&self.config.command, &self.config.env)?;
        let exited = async {
            process.exited().await?;
            // Its last answer may still be in the pipe, which a child of its own may hold open.
            sleep(DRAIN_WAIT).await;
            io::Result::Ok(Ended::Closed)
        };
        let ended = tokio::select! {
            Err(ended) = session::run(&self.config, pipes, opening, &self.status) => ended,
            Ok(ended) = exited => ended,
            () = self.stop.cancelled() => Ended::Closed,
        };
        let had_started = matches!(self.status.borrow().link, Link::Up(_));
        let mut cause = ended.to_string();
        if had_started {
            mark_down(&self.status, cause.clone());
        }
        let remains = process.end().await?;
        if let (Ended::Closed, Some(exit)) = (&ended, remains.exit) {
            cause += &format!(" ({exit})");
        }
        // Once it has served calls, its standard error can hold the owner's words.
        if !had_started && !remains.stderr_tail.is_empty() {
            cause += &format!(". It last wrote: {}", remains.stderr_tail);
        }
        Ok(Failure { cause, refused_handshake: matches!(ended, Ended::Refused(_)) })
    }
}

fn mark_down(status: &watch::Sender<Status>, cause: String) {
    status.send_modify(|status| status.link = Link::Down(cause));
}
