//! The process port: programs that never outlive cos, and that see none of its secrets.

use std::{collections::BTreeMap, io, path::PathBuf, process::ExitStatus};

use async_trait::async_trait;
use tokio::io::{AsyncRead, AsyncWrite};

pub trait Launcher: Send + Sync {
    fn launch(&self, program: &Program) -> io::Result<Launched>;
}

#[derive(Debug, Clone, Default)]
pub struct Program {
    pub command: Vec<String>,
    /// On top of a few harmless variables, such as `HOME` and `PATH`.
    pub env: BTreeMap<String, String>,
    /// Absent for our own.
    pub folder: Option<PathBuf>,
}

pub struct Launched {
    pub input: Box<dyn AsyncWrite + Send + Unpin>,
    pub output: Box<dyn AsyncRead + Send + Unpin>,
    pub process: Box<dyn Running>,
}

/// Dropping it ends the program and all that it started, without waiting for them.
#[async_trait]
pub trait Running: Send {
    async fn exited(&mut self) -> io::Result<ExitStatus>;

    /// Ends the program and all that it started, as gently as time allows.
    async fn end(self: Box<Self>) -> io::Result<Remains>;
}

pub struct Remains {
    /// Absent if not even a kill ended it in time.
    pub exit: Option<ExitStatus>,
    /// This can hold the owner's words.
    pub stderr_tail: String,
}
