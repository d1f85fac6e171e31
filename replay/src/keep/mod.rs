//! Keeping the data: verify, repair, backup, restore and forget.
//!
//! Nothing here changes a log in place. A new one is built beside it and swapped in, and the swap
//! goes on after a crash. Unless it says otherwise, a method expects its caller to hold the home's
//! lock, and the log to be closed.

mod attached;
pub mod backup;
mod copies;
mod erase;
mod error;
mod forget;
mod forgotten;
mod kept;
mod repair;
mod restore;
mod rewrite;
pub mod sled_reader;
mod survey;
pub mod swap;
mod verify;

use std::{path::PathBuf, sync::Arc};

use cos_engine::{
    broker::Policy,
    driver::Driver,
    journal::Journal,
    log::{Layout, Log},
    machine::{Boot, Context, Machine},
    ports::{Clock, Entropy},
};

pub use self::{
    error::KeepError,
    forget::{Selection, Subject},
    repair::Repair,
    restore::Restored,
    survey::{Link, Problem},
    verify::Verdict,
};

type Result<T, E = KeepError> = std::result::Result<T, E>;

#[derive(Clone)]
pub struct Keeper {
    pub home: Layout,
    pub clock: Arc<dyn Clock>,
    pub entropy: Arc<dyn Entropy>,
    /// The program that has [`sled_reader::COMMAND`].
    pub program: PathBuf,
}

impl Keeper {
    /// For a log that no actor is running on.
    fn tell<M: Machine>(&self, log: &Log, id: M::Id, command: M::Command) -> Result<()> {
        let (now, policy) = (self.clock.now(), &Policy::default());
        let context = Context { now, boot: Boot::default(), log: log.position(), policy };
        Ok(Driver::<M>::once(log, id, command, &context).map(drop)?)
    }
}
