//! One process of a CLI. Dropping it ends the process and all that it started.

use std::{mem, time::Duration};

use cos_engine::{
    limits::{CALLS_PER_ROUND, COMPLETION_BYTES},
    ports::{
        model::{Completion, TextSink, ToolCall},
        process::{Launched, Program, Running},
        tool::ToolOutcome,
    },
};
use futures::StreamExt;
use tempfile::TempDir;
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt},
    time::{Instant, timeout, timeout_at},
};
use tokio_util::codec::{FramedRead, LinesCodec};

use super::{
    protocol::{Answer, Ask, Progress, Protocol, Tokens},
    trouble::{Cause, Trouble},
};
use crate::limits::agents as limits;

pub struct Run {
    protocol: Box<dyn Protocol>,
    progress: Progress,
    /// The calls of its latest round, until they are answered.
    pub posed: Vec<Ask>,
    /// Those that earlier rounds have reported.
    counted: Tokens,
    input: Option<Box<dyn AsyncWrite + Send + Unpin>>,
    lines: FramedRead<Box<dyn AsyncRead + Send + Unpin>, LinesCodec>,
    process: Option<Box<dyn Running>>,
    _scratch: TempDir,
}

/// An empty folder that only the owner can enter.
pub fn scratch() -> Result<TempDir, Trouble> {
    let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    Ok(tempfile::Builder::new().prefix("cos-agent-").permissions(private).tempdir()?)
}

impl Run {
    pub fn start(
        mut protocol: Box<dyn Protocol>,
        launch: impl FnOnce(Program) -> Result<Launched, Trouble>,
    ) -> Result<Self, Trouble> {
        let (scratch, mut progress) = (scratch()?, Progress::default());
        let Launched { input, output, process } = launch(protocol.prepare(scratch.path(), &mut progress)?)?;
        Ok(Self {
            protocol,
            progress,
            posed: Vec::new(),
            counted: Tokens::default(),
            input: Some(input),
            lines: FramedRead::new(output, LinesCodec::new_with_max_length(limits::LINE_BYTES)),
            process: Some(process),
            _scratch: scratch,
        })
    }

    pub fn session(&self) -> Option<&str> {
        self.progress.session.as_deref()
    }

    pub fn is_finished(&self) -> bool {
        self.progress.is_finished
    }

    pub async fn models(mut self) -> Result<Vec<String>, Trouble> {
        while !self.progress.is_finished {
            self.hear(limits::SILENCE).await?;
        }
        Ok(self.progress.models)
    }

    /// Goes on until it has finished or waits for us. Of the calls that it then has, `most` are the round's.
    pub async fn round(&mut self, most: usize, on_text: &mut TextSink<'_>) -> Result<Completion, Trouble> {
        let mut text = String::new();
        loop {
            let fresh = self.progress.text.take();
            if !fresh.is_empty() {
                on_text(&fresh);
                text += &fresh;
            }
            if text.len() > COMPLETION_BYTES {
                return Err(Trouble::new(
                    Cause::Refused,
                    format!("its reply is over {COMPLETION_BYTES} bytes"),
                ));
            }
            let overdue = self.progress.begun.front().map(|(since, _)| *since + limits::UNTIL_ASKED);
            if let Some(overdue) = overdue.filter(|_| self.progress.asks.is_empty())
                && (self.progress.is_finished || !self.listen(overdue).await?)
            {
                self.progress.record_begun();
            }
            match self.progress.asks.len() {
                0 if overdue.is_some() => {}
                waiting if waiting >= most || self.progress.is_finished => break,
                0 => self.hear(limits::SILENCE).await?,
                _ if self.listen(Instant::now() + limits::BETWEEN_CALLS).await? => {}
                _ => break,
            }
        }
        let progress = &mut self.progress;
        progress.text.end_round();
        self.posed = progress.asks.drain(..progress.asks.len().min(most).min(CALLS_PER_ROUND)).collect();
        let usage =
            progress.tokens.map(|now| now.since(mem::replace(&mut self.counted, now), progress.is_metered));
        let calls: Vec<_> = self.posed.iter().map(|ask| ask.call.clone()).collect();
        let truncated = progress.is_truncated && calls.is_empty();
        Ok(Completion { text, calls, usage, truncated, ..Completion::default() })
    }

    pub fn answer(&mut self, ask: Ask, answer: Answer) {
        if !ask.handle.is_null() {
            self.protocol.answer(ask, answer, &mut self.progress);
        }
    }

    /// The commands that it has run unasked, and that no round has put on record.
    pub fn unrecorded(&self) -> impl Iterator<Item = &ToolCall> {
        let ended = self.progress.asks.iter().filter(|ask| ask.handle.is_null()).map(|ask| &ask.call);
        ended.chain(self.progress.begun.iter().map(|(_, call)| call))
    }

    /// The next call that it holds back.
    pub async fn next_ask(&mut self) -> Result<Option<Ask>, Trouble> {
        loop {
            let asks = &mut self.progress.asks;
            match asks.iter().position(|ask| !ask.handle.is_null()) {
                Some(place) => return Ok(asks.remove(place)),
                None if self.progress.is_finished => return Ok(None),
                None => self.hear(limits::SILENCE).await?,
            }
        }
    }

    /// Lets it make a call of its own. Nothing if it does not say what came of that.
    pub async fn allow(&mut self, ask: Ask, is_read: bool) -> Result<Option<ToolOutcome>, Trouble> {
        let (id, started) = (ask.call.id.clone(), Instant::now());
        self.answer(ask, Answer::Allow);
        loop {
            if let Some((_, outcome)) = self.progress.report.take_if(|(reported, _)| *reported == id) {
                return Ok(Some(outcome));
            }
            let may_be_held = is_read && !self.progress.asks.is_empty();
            let wait = if may_be_held { limits::READ_AMONG_OTHERS } else { limits::DEED };
            if self.progress.is_finished {
                return Ok(None);
            } else if !self.listen(started + wait).await? {
                return if may_be_held { Ok(None) } else { Err(Trouble::silent(wait)) };
            }
        }
    }

    /// Gives it a moment to save its session.
    pub async fn leave(mut self) {
        self.input = None;
        let drained = async { while self.lines.next().await.is_some() {} };
        timeout(limits::LEAVING, drained).await.unwrap_or_default();
    }

    async fn hear(&mut self, patience: Duration) -> Result<(), Trouble> {
        self.listen(Instant::now() + patience).await?.then_some(()).ok_or_else(|| Trouble::silent(patience))
    }

    /// Sends what is due, and takes in one line. False if none came in time.
    async fn listen(&mut self, deadline: Instant) -> Result<bool, Trouble> {
        self.speak().await?;
        let line = match timeout_at(deadline, self.lines.next()).await {
            Err(_) => return Ok(false),
            Ok(None) => return Err(self.last_words().await),
            Ok(Some(line)) => line.map_err(|error| Trouble::new(Cause::Broke, error.to_string()))?,
        };
        // A wrapper or an updater may print a line of its own.
        if let Ok(line) = serde_json::from_str(&line) {
            self.protocol.read(&line, &mut self.progress)?;
        }
        if self.progress.asks.len() + self.progress.begun.len() > limits::WAITING_CALLS {
            return Err(Trouble::new(
                Cause::Refused,
                format!("it made over {} calls at once", limits::WAITING_CALLS),
            ));
        }
        Ok(true)
    }

    async fn speak(&mut self) -> Result<(), Trouble> {
        let due = mem::take(&mut self.progress.outbox);
        let Some(input) = self.input.as_mut().filter(|_| !due.is_empty()) else { return Ok(()) };
        let write = async { input.write_all(due.as_bytes()).await.and(input.flush().await) };
        let written = timeout(limits::SILENCE, write).await.map_err(|_| Trouble::silent(limits::SILENCE))?;
        // If it has stopped reading, its output says why.
        if written.is_err() || self.progress.closes_input {
            self.input = None;
        }
        Ok(())
    }

    async fn last_words(&mut self) -> Trouble {
        let remains = match self.process.take() {
            Some(process) => process.end().await.ok(),
            None => None,
        };
        let (exit, words) = remains.map_or((None, String::new()), |it| (it.exit, it.stderr_tail));
        let exit = exit.map(|exit| format!(", {exit}")).unwrap_or_default();
        // The cause comes last, after any warnings.
        let words =
            &words[words.ceil_char_boundary(words.len().saturating_sub(crate::limits::QUOTE_CHARS - 60))..];
        Trouble::from_words(format!("it ended before its reply did{exit}. {words}"), Cause::Broke)
    }
}
