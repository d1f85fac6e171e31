//! The replies being written right now. Readers pull from here, so a slow one holds nobody up.

use std::collections::HashMap;

use cos_engine::ids::{EndpointId, Seq, TurnId};
use parking_lot::Mutex;
use tokio::sync::watch;

/// A turn, and the number of one of its requests to a model.
pub type Attempt = (TurnId, u32);

pub struct Draft {
    pub endpoint: Option<EndpointId>,
    /// The record that started the attempt.
    pub started: Seq,
    pub text: String,
}

#[derive(Default)]
pub struct Drafts {
    pub open: Mutex<HashMap<Attempt, Draft>>,
    pub changed: watch::Sender<()>,
}

impl Drafts {
    pub fn start(&self, attempt: Attempt, endpoint: Option<EndpointId>, started: Seq) -> Pen<'_> {
        self.open.lock().insert(attempt, Draft { endpoint, started, text: String::new() });
        Pen { drafts: self, attempt }
    }
}

/// The draft lasts as long as this does.
pub struct Pen<'a> {
    drafts: &'a Drafts,
    attempt: Attempt,
}

impl Pen<'_> {
    pub fn write(&self, text: &str) {
        if let Some(draft) = self.drafts.open.lock().get_mut(&self.attempt) {
            draft.text.push_str(text);
        }
        self.drafts.changed.send_replace(());
    }
}

impl Drop for Pen<'_> {
    fn drop(&mut self) {
        self.drafts.open.lock().remove(&self.attempt);
    }
}
