//! The signals that ask a process to stop. Once caught, they no longer end it by themselves.

use std::io::{self, IsTerminal};

use tokio::signal::unix::{Signal, SignalKind, signal};

pub struct Signals {
    interrupt: Signal,
    terminate: Signal,
    hang_up: Signal,
    /// Without one, as under `nohup`, a hang-up means nothing.
    has_terminal: bool,
}

impl Signals {
    pub fn catch() -> io::Result<Self> {
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            hang_up: signal(SignalKind::hangup())?,
            has_terminal: io::stdout().is_terminal() || io::stderr().is_terminal(),
        })
    }

    pub async fn any(&mut self) {
        tokio::select! {
            _ = self.interrupt.recv() => {}
            _ = self.terminate.recv() => {}
            _ = self.hang_up.recv(), if self.has_terminal => {}
        }
    }

    /// Ctrl-C.
    pub async fn interruption(&mut self) {
        self.interrupt.recv().await;
    }

    /// Any but Ctrl-C, which at a terminal means only the turn at hand.
    pub async fn termination(&mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.hang_up.recv(), if self.has_terminal => {}
        }
    }
}
