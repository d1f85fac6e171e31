//! Finds an entity's actor, or starts it.

use std::{collections::HashMap, sync::Arc};

use actix::{Actor, Addr};
use cos_engine::{
    driver::Folded,
    ids::Seq,
    limits,
    log::LogError,
    refusal::{Error, Refusal},
};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::{
    core::Core,
    hosted::Hosted,
    mail::{Chain, Mail},
    shell::Shell,
};

/// actix drops mail for a stopped actor. So mail is counted under this lock, and an actor may only
/// stop while it holds the lock and the count is zero.
pub struct Registry<M: Hosted>(Mutex<HashMap<M::Id, Mailbox<M>>>);

struct Mailbox<M: Hosted> {
    address: Addr<Shell<M>>,
    unread: usize,
}

impl<M: Hosted> Default for Registry<M> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<M: Hosted> Registry<M> {
    /// Counts `read` pieces of mail off. If that leaves none and the actor `wants_to_stop`, it may.
    pub fn account(&self, id: &M::Id, read: usize, wants_to_stop: bool) -> bool {
        let mut mailboxes = self.0.lock();
        let Some(mailbox) = mailboxes.get_mut(id) else { return false };
        mailbox.unread -= read;
        wants_to_stop && mailbox.unread == 0 && mailboxes.remove(id).is_some()
    }

    pub fn remove(&self, id: &M::Id) {
        self.0.lock().remove(id);
    }

    fn unread(&self, id: &M::Id) -> usize {
        self.0.lock().get(id).map_or(0, |mailbox| mailbox.unread)
    }
}

impl Core {
    fn post<M: Hosted>(self: &Arc<Self>, id: M::Id, mail: Mail<M>) {
        let mut mailboxes = M::registry(self).0.lock();
        let mailbox = mailboxes.entry(id).or_insert_with_key(|id| {
            let (core, id) = (self.clone(), id.clone());
            Mailbox { address: Shell::start_in_arbiter(&self.arbiter, |_| Shell::new(core, id)), unread: 0 }
        });
        mailbox.unread += 1;
        mailbox.address.do_send(mail);
    }

    /// Hand-offs are bounded by the unfinished turns, so they are never refused.
    pub fn tell<M: Hosted>(
        self: &Arc<Self>,
        id: M::Id,
        command: M::Command,
        cause: Option<Seq>,
        chain: Option<Chain>,
    ) {
        self.post::<M>(id, Mail::Command { command, cause, chain });
    }

    /// A client's command. It is carried out even if the future is dropped, and is not durable yet.
    pub async fn command<M: Hosted>(self: &Arc<Self>, id: M::Id, command: M::Command) -> Result<(), Error> {
        if self.draining.is_cancelled() {
            return Err(self.why_draining().into());
        }
        if M::registry(self).unread(&id) >= limits::MAILBOX_COMMANDS {
            return Err(Refusal::Busy.into());
        }
        let (chain, ended) = Chain::new();
        self.tell::<M>(id, command, None, Some(chain));
        ended.await
    }

    /// Loads an entity, which starts whatever it is owed.
    pub fn wake<M: Hosted>(self: &Arc<Self>, id: M::Id) {
        self.post::<M>(id, Mail::Watch(Box::new(|_| true)));
    }

    /// The first thing that `look` finds in the entity's state, now or later. It may not be durable yet.
    pub async fn watch<M: Hosted, T: Send + 'static>(
        self: &Arc<Self>,
        id: M::Id,
        mut look: impl FnMut(&Folded<M>) -> Option<T> + Send + 'static,
    ) -> Result<T, LogError> {
        let (report, reported) = oneshot::channel();
        let mut report = Some(report);
        let watcher = move |state: Result<&Folded<M>, &LogError>| {
            let Some(found) = state.map(&mut look).map_err(LogError::clone).transpose() else {
                return report.as_ref().is_none_or(oneshot::Sender::is_closed);
            };
            report.take().map(|report| report.send(found));
            true
        };
        self.post::<M>(id, Mail::Watch(Box::new(watcher)));
        reported.await.unwrap_or(Err(LogError::Closed))
    }
}
