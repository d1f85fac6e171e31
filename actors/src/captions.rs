//! The provisional words of the meetings being recorded. They are never stored, and only made while someone follows.

use std::{collections::HashMap, sync::Arc};

use cos_engine::{
    ids::{MeetingId, Seq},
    meeting::Line,
};
use tokio::sync::watch;

/// All the words after a meeting's last passage. It takes the place of the caption before it.
#[derive(Debug, PartialEq, Eq)]
pub struct Caption {
    pub meeting: MeetingId,
    /// The newest record behind it.
    pub after: Seq,
    pub lines: Vec<Line>,
}

type Current = HashMap<MeetingId, Arc<Caption>>;

#[derive(Default)]
pub struct Captions(watch::Sender<Current>);

/// One subscriber's place.
pub struct Reader {
    current: watch::Receiver<Current>,
    sent: Current,
}

impl Captions {
    pub fn are_wanted(&self) -> bool {
        self.0.receiver_count() > 0
    }

    pub fn reader(&self) -> Reader {
        Reader { current: self.0.subscribe(), sent: Current::new() }
    }

    pub fn show(&self, caption: Caption) {
        self.0.send_modify(|current| current.extend([(caption.meeting, Arc::new(caption))]));
    }

    pub fn withdraw(&self, meeting: MeetingId) {
        self.0.send_if_modified(|current| current.remove(&meeting).is_some());
    }

    /// Withdraws the meeting's caption when it is dropped.
    pub fn until_dropped(&self, meeting: MeetingId) -> impl Drop {
        struct Shown<'a>(&'a Captions, MeetingId);
        impl Drop for Shown<'_> {
            fn drop(&mut self) {
                self.0.withdraw(self.1);
            }
        }
        Shown(self, meeting)
    }
}

impl Reader {
    /// Those that it has not had, and whose records it has read.
    pub fn take(&mut self, read: Seq) -> Vec<Arc<Caption>> {
        let current = self.current.borrow_and_update();
        let due: Current =
            current.iter().filter(|(_, it)| it.after <= read).map(|(id, it)| (*id, it.clone())).collect();
        let is_new =
            |it: &&Arc<Caption>| self.sent.get(&it.meeting).is_none_or(|sent| sent.lines != it.lines);
        let new = due.values().filter(is_new).cloned().collect();
        self.sent = due;
        new
    }

    pub async fn changed(&mut self) {
        // The sender is the core's, which outlives every feed.
        self.current.changed().await.unwrap_or_default();
    }
}
