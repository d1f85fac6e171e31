//! What an actor receives.

use std::sync::{Arc, OnceLock};

use cos_engine::{driver::Folded, ids::Seq, log::LogError, machine::Machine, refusal::Error};
use tokio::sync::oneshot;

pub enum Mail<M: Machine> {
    Command { command: M::Command, cause: Option<Seq>, chain: Option<Chain> },
    Watch(Watcher<M>),
}

impl<M: Machine> actix::Message for Mail<M> {
    type Result = ();
}

/// Sees the state now and after each command, until it returns true.
pub type Watcher<M> = Box<dyn FnMut(Result<&Folded<M>, &LogError>) -> bool + Send>;

/// Travels with a command and with every hand-off that follows from it, and reports when the last has
/// been handled. A client is answered only then, so that all those events share one sync.
#[derive(Clone)]
pub struct Chain(Arc<ChainEnd>);

struct ChainEnd {
    outcome: OnceLock<Result<(), Error>>,
    report: Option<oneshot::Sender<Result<(), Error>>>,
}

impl Chain {
    pub fn new() -> (Self, impl Future<Output = Result<(), Error>> + Send) {
        let (report, reported) = oneshot::channel();
        let chain = Self(Arc::new(ChainEnd { outcome: OnceLock::new(), report: Some(report) }));
        (chain, async { reported.await.unwrap_or(Err(LogError::Closed.into())) })
    }

    /// Only the first command's outcome counts.
    pub fn note(&self, outcome: Result<(), Error>) {
        self.0.outcome.get_or_init(|| outcome);
    }
}

impl Drop for ChainEnd {
    fn drop(&mut self) {
        if let Some((report, outcome)) = self.report.take().zip(self.outcome.take()) {
            // Accepted work goes on when its client has left.
            report.send(outcome).unwrap_or_default();
        }
    }
}
