//! How a model hears of ticks and steps. A turn stores only numbers, so a view's words have one home.

use serde::{Deserialize, Serialize};

use super::{Body, Event, Kind, ViewId};
use crate::{journal::Records, log::LogError};

/// How a view stood when a turn began.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct News {
    pub view: ViewId,
    pub progress: u32,
}

impl News {
    pub(crate) fn in_numbers(self) -> String {
        let Self { view, progress } = self;
        if view.kind == Kind::Steps {
            return format!("[The owner is now at step {} of {view}.]", progress + 1);
        }
        let done: Vec<_> =
            (0..u32::BITS).filter(|at| progress >> at & 1 == 1).map(|at| format!("i{}", at + 1)).collect();
        let done = if done.is_empty() { "nothing".into() } else { done.join(", ") };
        format!("[The owner has now ticked {done} on checklist {view}.]")
    }

    /// For a model whose history may not reach back to the view. Nothing of a view that is forgotten,
    /// that a bundle lacks, or that outside text may have steered.
    pub(crate) fn in_words(self, log: &dyn Records) -> Result<Option<String>, LogError> {
        let shown = match log.record(self.view.shown) {
            Err(LogError::NoSuchEvent(_)) => return Ok(None),
            record => record?.event(log.keys())?,
        };
        let Event::Shown { tainted: false, body, .. } = shown else { return Ok(None) };
        let (title, lines): (_, Vec<_>) = match body.get() {
            Some(list @ Body::Checklist { title, .. }) => {
                let line =
                    |(id, text, done)| format!("{id} {text} ({})", if done { "done" } else { "to do" });
                (title, list.items(self.progress).map(line).collect())
            }
            Some(Body::Steps { title, steps }) => {
                (title, (1..).zip(steps).map(|(number, step)| format!("{number}. {step}")).collect())
            }
            _ => return Ok(None),
        };
        Ok(Some(format!("[{} is \"{title}\": {}]", self.view, lines.join("; "))))
    }
}
