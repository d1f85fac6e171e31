//! Keeps one server running.
//!
//! It has a thread of its own, so that decoding a large answer holds up nobody else, and so that rmcp's
//! traces, which quote messages, can be switched off.

use std::{convert::Infallible, future::pending, io, sync::Arc, thread, time::Instant};

use cos_engine::limits::TOOL_RESULT_BYTES;
use rmcp::{Peer, RoleClient, transport::async_rw::AsyncRwTransport};
use tokio::{
    runtime,
    sync::{Notify, watch},
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;
use tracing::{Dispatch, dispatcher};

use super::{
    Launch, Link, Listed, McpConfig, Remote, Status, Transport,
    http::{self, Credentials, UsedTokens},
    listing, memory,
    session::{self, Ended, Opening},
};
use crate::{
    folders::notes,
    limits::{
        DRAIN_WAIT, FIRST_RESTART_DELAY, LONGEST_RESTART_DELAY, READY_WAIT, RELIST_INTERVAL, STABLE_RUN,
        STOP_WAIT,
    },
    process::Process,
};

pub struct Supervisor {
    pub config: Arc<McpConfig>,
    pub status: watch::Sender<Status>,
    pub tokens: UsedTokens,
    pub wanted: Arc<Notify>,
    pub stop: CancellationToken,
    pub since: Instant,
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
        if let Some(listed) = memory::recall(&self.config) {
            self.status.send_modify(|status| self.offer(status, listed));
        }
        match &self.config.transport {
            Transport::Stdio(launch) => {
                let attempt = async |opening| {
                    self.run_process(launch, opening).await.unwrap_or_else(|error| {
                        let program = launch.command.first().map_or("", String::as_str);
                        let cause = format!("its command `{program}` cannot be run: {error}");
                        Failure { cause, refused_handshake: false }
                    })
                };
                self.keep_trying(attempt, pending).await;
            }
            Transport::Http(remote) => {
                let credentials = Arc::new(Credentials::new(&self.config.name, remote, self.tokens.clone()));
                let attempt = async |opening| {
                    let Err(ended) = self.run_connection(remote, &credentials, opening).await;
                    Failure {
                        cause: ended.to_string(),
                        refused_handshake: matches!(ended, Ended::Refused(_)),
                    }
                };
                self.keep_trying(attempt, || credentials.replaced()).await;
                timeout(STOP_WAIT, credentials.settled()).await.unwrap_or_default();
            }
        }
    }

    /// The old opening comes first, since some servers die of the new one. `mended` cuts a pause short.
    async fn keep_trying(&self, attempt: impl AsyncFn(Opening) -> Failure, mended: impl AsyncFn()) {
        let mut delay = FIRST_RESTART_DELAY;
        while !self.stop.is_cancelled() {
            let started = Instant::now();
            let mut failure = attempt(Opening::Initialize).await;
            if failure.refused_handshake {
                failure = Some(attempt(Opening::Discover).await)
                    .filter(|it| !it.refused_handshake)
                    .unwrap_or(failure);
            }
            mark_down(&self.status, failure.cause);
            // It has kept turns waiting in vain. With an empty list on file, it does not do so again.
            if self.status.borrow().listed.is_none() && self.since.elapsed() >= READY_WAIT {
                self.remember(&[]);
            }
            if started.elapsed() >= STABLE_RUN {
                delay = FIRST_RESTART_DELAY;
            }
            tokio::select! {
                () = sleep(delay) => {}
                () = mended() => {}
                () = self.wanted.notified() => continue,
                () = self.stop.cancelled() => {}
            }
            delay = LONGEST_RESTART_DELAY.min(delay * 2);
        }
    }

    async fn run_session(
        &self,
        transport: impl rmcp::transport::Transport<RoleClient> + 'static,
        opening: Opening,
        list_changed: Arc<Notify>,
    ) -> Ended {
        let publish = |peer: &Peer<RoleClient>, listed: Vec<Listed>| {
            if self.status.borrow().listed.as_ref() != Some(&listed) {
                self.remember(&listed);
            }
            self.status.send_modify(|status| {
                status.link = Link::Up(peer.clone());
                self.offer(status, listed);
            });
        };
        let session = session::run(transport, opening, list_changed, &self.tokens, publish);
        self.stop.run_until_cancelled(session).await.map_or(Ended::Closed, |Err(ended)| ended)
    }

    fn offer(&self, status: &mut Status, listed: Vec<Listed>) {
        let tools = listing::offered(&self.config, &listed);
        if status.tools != tools {
            status.tools = tools;
        }
        status.listed = Some(listed);
    }

    fn remember(&self, listed: &[Listed]) {
        let unkept = memory::keep(&self.config, listed).err().map(|error| error.to_string());
        self.status.send_modify(|status| status.unkept = unkept);
    }

    /// No process ends to say that a session is over, so whatever casts doubt on it is put to the test
    /// by listing the tools again.
    async fn run_connection(
        &self,
        remote: &Remote,
        credentials: &Arc<Credentials>,
        opening: Opening,
    ) -> Result<Infallible, Ended> {
        let (transport, mut doubts) = http::connect(&remote.url, credentials.clone())?;
        let list_changed = Arc::new(Notify::new());
        let test_doubts = async {
            while !matches!(timeout(RELIST_INTERVAL, doubts.changed()).await, Ok(Err(_))) {
                list_changed.notify_one();
            }
            pending::<Infallible>().await
        };
        let ended = tokio::select! {
            ended = self.run_session(transport, opening, list_changed.clone()) => ended,
            never = test_doubts => match never {},
        };
        if matches!(self.status.borrow().link, Link::Up(_)) {
            mark_down(&self.status, ended.to_string());
        }
        let farewell = async { while doubts.changed().await.is_ok() {} };
        timeout(DRAIN_WAIT, farewell).await.unwrap_or_default();
        Err(ended)
    }

    async fn run_process(&self, launch: &Launch, opening: Opening) -> io::Result<Failure> {
        let (mut process, (output, input)) = Process::spawn(&launch.command, &launch.env)?;
        let transport = AsyncRwTransport::new_client(output, input).with_max_line_length(TOOL_RESULT_BYTES);
        let exited = async {
            process.exited().await?;
            // Its last answer may still be in the pipe, which a child of its own may hold open.
            sleep(DRAIN_WAIT).await;
            io::Result::Ok(Ended::Closed)
        };
        let ended = tokio::select! {
            ended = self.run_session(transport, opening, Arc::default()) => ended,
            Ok(ended) = exited => ended,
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
