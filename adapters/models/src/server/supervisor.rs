//! Starts the owner's own server when a request finds it down. It only ever ends a process that it started.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use cos_engine::ports::{
    model::{ModelError, ModelFault},
    process::{Launched, Running},
};
use futures::FutureExt;
use tokio::{
    io::{self, AsyncWrite},
    sync::Mutex,
    time::{Instant, sleep, timeout},
};

use super::{Server, Start};
use crate::limits::{
    QUOTE_CHARS,
    supervisor::{FIRST_PAUSE, LONGEST_PAUSE, POLL, PROBE, STABLE, START},
};

pub(super) struct Supervisor {
    start: Start,
    /// Held throughout a start, so that there is one process however many requests wait.
    state: Mutex<State>,
    is_starting: AtomicBool,
}

#[derive(Default)]
struct State {
    /// It is kept here rather than in a request, since a cancelled turn must not undo minutes of loading.
    child: Option<Child>,
    failures: u32,
    /// Until when nothing is started, and why.
    pause: Option<(Instant, ModelError)>,
}

struct Child {
    process: Box<dyn Running>,
    /// Some servers leave when this closes.
    _input: Box<dyn AsyncWrite + Send + Unpin>,
    started: Instant,
    /// Since when it has been waited for. Absent while it answers.
    awaited: Option<Instant>,
}

#[derive(PartialEq, Eq)]
enum Health {
    Down,
    Loading,
    Up,
}

impl Supervisor {
    pub fn new(start: Start) -> Self {
        Self { start, state: Mutex::default(), is_starting: AtomicBool::new(false) }
    }

    pub fn is_starting(&self) -> bool {
        self.is_starting.load(Relaxed)
    }

    /// Returns once something answers at the server's address.
    pub async fn revive(&self, server: &Server) -> Result<(), ModelError> {
        let mut state = self.state.lock().await;
        self.is_starting.store(true, Relaxed);
        let outcome = self.bring_up(&mut state, server).await;
        self.is_starting.store(false, Relaxed);
        outcome
    }

    async fn bring_up(&self, state: &mut State, server: &Server) -> Result<(), ModelError> {
        loop {
            let health = health(server).await;
            let Some(child) = &mut state.child else {
                if health != Health::Down {
                    // Someone else's.
                    return Ok(());
                }
                self.launch(state, server)?;
                continue;
            };
            if health == Health::Up {
                child.awaited = None;
                return Ok(());
            }
            let had_answered = child.awaited.is_none();
            if child.process.exited().now_or_never().is_some() {
                let error = self.bury(state, server, "stopped", had_answered).await;
                if !had_answered {
                    return Err(error);
                }
            } else if child.awaited.get_or_insert_with(Instant::now).elapsed() > START {
                let event = format!("did not answer within {} seconds", START.as_secs());
                return Err(self.bury(state, server, &event, false).await);
            } else {
                sleep(POLL).await;
            }
        }
    }

    fn launch(&self, state: &mut State, server: &Server) -> Result<(), ModelError> {
        let now = Instant::now();
        if let Some((until, error)) = state.pause.as_ref().filter(|(until, _)| now < *until) {
            return Err(ModelError { retry_after: Some(*until - now), ..error.clone() });
        }
        let Launched { input, mut output, process } =
            self.start.launcher.launch(&self.start.program).map_err(|error| {
                let event = format!("is down, and {} cannot be run ({error}). {ADVICE}", self.program());
                server.error(ModelFault::Unreachable, event)
            })?;
        // A server blocks once nobody reads its log.
        tokio::spawn(async move { io::copy(&mut output, &mut io::sink()).await });
        state.child = Some(Child { process, _input: input, started: now, awaited: Some(now) });
        Ok(())
    }

    /// Ends what is left of the child, and decides how soon there may be another.
    async fn bury(&self, state: &mut State, server: &Server, event: &str, had_answered: bool) -> ModelError {
        let child = state.child.take();
        if had_answered && child.as_ref().is_some_and(|child| child.started.elapsed() > STABLE) {
            state.failures = 0;
        }
        state.failures = state.failures.saturating_add(1);
        let pause = match state.failures {
            1 if had_answered => Duration::ZERO,
            failures => FIRST_PAUSE.saturating_mul(2u32.saturating_pow(failures - 1)).min(LONGEST_PAUSE),
        };
        let mut predicate = format!("is down: {} {event}", self.program());
        match child {
            Some(child) => match child.process.end().await {
                Ok(remains) => {
                    predicate.extend(remains.exit.map(|exit| format!(" ({exit})")));
                    predicate += &format!(". {ADVICE}{}", last_words(server, &remains.stderr_tail));
                }
                Err(error) => predicate += &format!(", and could not be ended ({error})."),
            },
            None => predicate.push('.'),
        }
        let error =
            ModelError { retry_after: Some(pause), ..server.error(ModelFault::Unreachable, predicate) };
        state.pause = Some((Instant::now() + pause, error.clone()));
        error
    }

    /// Its arguments may hold a key.
    fn program(&self) -> &str {
        self.start.program.command.first().map_or("its command", String::as_str)
    }
}

const ADVICE: &str = "Check the provider's `start` and `url` in config.toml.";

/// llama-server and vLLM answer 503 here while they load. From the others, even a 404 shows that they are up.
async fn health(server: &Server) -> Health {
    match timeout(PROBE, server.get("../health")).await {
        Ok(Ok(response)) if response.status() != 503 => Health::Up,
        Ok(Err(error)) if error.fault == ModelFault::Unreachable => Health::Down,
        _ => Health::Loading,
    }
}

fn last_words(server: &Server, stderr: &str) -> String {
    let line = server.clean(stderr);
    let start = line.char_indices().rev().take(QUOTE_CHARS).last();
    start.map(|(at, _)| format!(" Its last words: {}", &line[at..])).unwrap_or_default()
}
