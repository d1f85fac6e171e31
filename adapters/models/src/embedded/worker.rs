//! The thread that holds the weights and answers one prompt at a time.

use std::{
    path::{Path, PathBuf},
    sync::mpsc::{self, Receiver, RecvTimeoutError, Sender},
};

use async_trait::async_trait;
use cos_engine::{
    ids::ModelName,
    policy::Price,
    ports::model::{Completion, Message, Model, ModelError, Prompt, TextSink},
};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::{
    catch_panic, crashed, detach,
    session::{Listener, Session, overflow},
};
use crate::limits::embedded::{BYTES_PER_TOKEN, IDLE};

pub struct Worker {
    name: ModelName,
    context: usize,
    notice: Option<String>,
    jobs: Sender<Job>,
}

struct Job {
    prompt: Prompt,
    /// It never holds more pieces than the window has tokens.
    updates: UnboundedSender<Update>,
}

enum Update {
    Text(String),
    Done(Result<Completion, ModelError>),
}

impl Worker {
    /// Checks that the files are a model that can run, short of reading its weights.
    pub fn start(name: ModelName, path: PathBuf, notice: Option<String>) -> Result<Self, ModelError> {
        let session = Session::open(&path)?;
        let context = session.context();
        let (jobs, queue) = mpsc::channel();
        detach("cos-model", move || serve(&queue, &path, Some(session)))?;
        Ok(Self { name, context, notice, jobs })
    }
}

#[async_trait]
impl Model for Worker {
    fn name(&self) -> &ModelName {
        &self.name
    }

    fn price(&self) -> Option<Price> {
        Some(Price::FREE)
    }

    fn notice(&self) -> Option<String> {
        self.notice.clone()
    }

    fn context_tokens(&self) -> u32 {
        self.context as u32
    }

    async fn complete(&self, prompt: &Prompt, on_text: &mut TextSink<'_>) -> Result<Completion, ModelError> {
        if text_bytes(prompt) > self.context * BYTES_PER_TOKEN {
            return Err(overflow(self.context));
        }
        let (updates, mut received) = unbounded_channel();
        self.jobs.send(Job { prompt: prompt.clone(), updates }).map_err(|_| crashed())?;
        loop {
            match received.recv().await.ok_or_else(crashed)? {
                Update::Text(text) => on_text(&text),
                Update::Done(outcome) => return outcome,
            }
        }
    }
}

fn text_bytes(prompt: &Prompt) -> usize {
    let texts = prompt.messages().map(|message| match message {
        Message::User { text } | Message::Assistant { text, .. } | Message::Tool { text, .. } => text.len(),
        Message::Image(_) => 0,
    });
    prompt.system.len() + texts.sum::<usize>()
}

fn serve(queue: &Receiver<Job>, path: &Path, mut session: Option<Session>) {
    loop {
        match queue.recv_timeout(IDLE) {
            Ok(job) if job.has_left() => {}
            Ok(job) => {
                let outcome = catch_panic(|| {
                    // Taken out meanwhile, so that a panic leaves nothing half-changed behind.
                    let mut open = session.take().map_or_else(|| Session::open(path), Ok)?;
                    let outcome = open.answer(&job.prompt, &job);
                    session = Some(open);
                    outcome
                });
                job.tell(Update::Done(outcome));
            }
            Err(RecvTimeoutError::Timeout) => session = None,
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}

impl Job {
    fn tell(&self, update: Update) {
        // This fails only when the caller has left, which `has_left` reports.
        drop(self.updates.send(update));
    }
}

impl Listener for Job {
    fn hear(&self, text: &str) {
        self.tell(Update::Text(text.into()));
    }

    fn has_left(&self) -> bool {
        self.updates.is_closed()
    }
}
