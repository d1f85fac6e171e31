//! The one actor: it wraps the engine's driver, and starts and abandons the work that the driver names.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use actix::{Actor, ActorContext, AsyncContext, Context, Handler};
use cos_engine::{
    driver::{Driver, Steps},
    ids::Seq,
    log::LogError,
    refusal::Error,
};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    core::Core,
    effects::Performer,
    hosted::Hosted,
    mail::{Chain, Mail, Watcher},
};

/// An actor stops between one and two of these after its last mail.
const LINGER: Duration = Duration::from_secs(30);

pub struct Shell<M: Hosted> {
    core: Arc<Core>,
    id: M::Id,
    /// Absent until the first mail, and after a failed append.
    driver: Option<Driver<M>>,
    performer: Performer,
    tasks: BTreeMap<M::Work, AbortOnDropHandle<()>>,
    watchers: Vec<Watcher<M>>,
    is_timer_set: bool,
    has_had_mail: bool,
    has_retired: bool,
}

impl<M: Hosted> Actor for Shell<M> {
    type Context = Context<Self>;
}

impl<M: Hosted> Handler<Mail<M>> for Shell<M> {
    type Result = ();

    fn handle(&mut self, mail: Mail<M>, context: &mut Context<Self>) {
        let handled = match mail {
            Mail::Command { command, cause, chain } => {
                let handled = self.command(command, cause, chain.as_ref());
                chain.inspect(|chain| chain.note(handled.clone()));
                handled
            }
            Mail::Watch(watcher) => {
                self.watchers.push(watcher);
                self.driver(None).map(drop).map_err(Error::from)
            }
        };
        match (handled, &self.driver) {
            (Err(Error::Log(cause)), _) => self.fail(&cause),
            (_, Some(driver)) => self.watchers.retain_mut(|watcher| !watcher(Ok(driver.folded()))),
            (_, None) => {}
        }

        self.has_had_mail = true;
        let expects_more = self.driver.as_ref().is_some_and(|driver| driver.folded().state.expects_more());
        if !self.retire(1, !expects_more, context) && !self.is_timer_set {
            self.set_timer(context);
        }
    }
}

impl<M: Hosted> Shell<M> {
    pub fn new(core: Arc<Core>, id: M::Id) -> Self {
        Self {
            performer: Performer::new(core.clone()),
            core,
            id,
            driver: None,
            tasks: BTreeMap::new(),
            watchers: Vec::new(),
            is_timer_set: false,
            has_had_mail: false,
            has_retired: false,
        }
    }

    fn command(
        &mut self,
        command: M::Command,
        cause: Option<Seq>,
        chain: Option<&Chain>,
    ) -> Result<(), Error> {
        let core = self.core.clone();
        let driver = self.driver(chain)?;
        let before = driver.folded().head;
        let steps = driver.handle(&*core.log, command, cause, &core.context())?;
        if driver.folded().head != before {
            driver.folded().state.publish(&core);
        }
        self.perform(steps, chain);
        Ok(())
    }

    fn driver(&mut self, chain: Option<&Chain>) -> Result<&mut Driver<M>, LogError> {
        let driver = match self.driver.take() {
            Some(driver) => driver,
            None => {
                let (driver, owed) = Driver::load(&*self.core.log, self.id.clone())?;
                self.perform(owed, chain);
                driver
            }
        };
        Ok(self.driver.insert(driver))
    }

    fn perform(&mut self, steps: Steps<M::Work>, chain: Option<&Chain>) {
        for work in steps.abandon {
            self.tasks.remove(&work);
        }
        for (work, step) in steps.start {
            let task = self.performer.perform(step, chain);
            self.tasks.extend(work.zip(task));
        }
    }

    fn fail(&mut self, cause: &LogError) {
        self.core.report(cause);
        self.driver = None;
        self.tasks.clear();
        self.watchers.retain_mut(|watcher| !watcher(Err(cause)));
    }

    fn set_timer(&mut self, context: &mut Context<Self>) {
        (self.is_timer_set, self.has_had_mail) = (true, false);
        context.run_later(LINGER, |shell, context| {
            shell.is_timer_set = false;
            if shell.has_had_mail {
                shell.set_timer(context);
            } else {
                shell.retire(0, !shell.performer.holds_paused_model(), context);
            }
        });
    }

    fn retire(&mut self, read: usize, is_done: bool, context: &mut Context<Self>) -> bool {
        let is_idle = self.tasks.is_empty() && self.watchers.is_empty();
        self.has_retired = M::registry(&self.core).account(&self.id, read, is_done && is_idle);
        if self.has_retired {
            context.stop();
        }
        self.has_retired
    }
}

impl<M: Hosted> Drop for Shell<M> {
    /// After a panic, the next mail loads the entity afresh.
    fn drop(&mut self) {
        if !self.has_retired {
            M::registry(&self.core).remove(&self.id);
        }
    }
}
