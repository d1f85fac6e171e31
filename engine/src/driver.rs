//! Runs one entity: decide, append, evolve, pending. The actors wrap it, and a simulation steps it.

use std::collections::BTreeSet;

use crate::{
    codec,
    ids::Seq,
    journal::{Journal, Records},
    keys::Keys,
    limits,
    log::{LogError, Snapshot},
    machine::{Context, Effect, Found, Machine, Step},
    record::{Append, Entity, Head, Record},
    refusal::Error,
};

/// An entity's state, and the record that it is the state after.
#[derive(Debug, Clone, PartialEq)]
pub struct Folded<M> {
    pub state: M,
    pub head: Head,
}

impl<M: Machine> Folded<M> {
    pub fn empty(id: M::Id) -> Self {
        Self { state: M::new(id), head: Head::default() }
    }

    pub fn load(log: &dyn Records, id: M::Id) -> Result<Self, LogError> {
        Self::load_until(log, id, Seq::MAX)
    }

    /// The state as it was after the log's record at `until`.
    pub fn load_until(log: &dyn Records, id: M::Id, until: Seq) -> Result<Self, LogError> {
        let entity = M::entity(&id);
        let head = log.head(&entity)?;
        let snapshot = match head.version.0 {
            limits::EVENTS_PER_SNAPSHOT.. => Self::from_snapshot(log, &entity)?,
            _ => None,
        };
        let mut folded = snapshot.filter(|it| it.head.seq <= until).unwrap_or_else(|| Self::empty(id));
        for record in log.trail(head.seq, folded.head.seq)?.iter().take_while(|it| it.seq() <= until) {
            folded.apply(record, record.event(log.keys())?);
        }
        Ok(folded)
    }

    /// A snapshot is only a short cut, so one that does not open counts as none.
    pub fn from_snapshot(log: &dyn Records, entity: &Entity) -> Result<Option<Self>, LogError> {
        Ok(log.snapshot(entity)?.zip(log.keys()).and_then(|(it, keys)| Self::unseal(entity, &it, keys)))
    }

    pub fn unseal(entity: &Entity, Snapshot { head, sealed }: &Snapshot, keys: &Keys) -> Option<Self> {
        let state = codec::decode(&keys.unseal(sealed, &snapshot_place(entity, *head))?).ok()?;
        Some(Self { state, head: *head })
    }

    pub fn apply(&mut self, record: &Record, event: M::Event) {
        self.state.evolve(&record.header, event);
        self.head = record.header.head();
    }
}

pub struct Driver<M: Machine> {
    entity: Entity,
    folded: Folded<M>,
    started: BTreeSet<M::Work>,
}

/// What to do after a command. Only the steps that came from `pending` have a name.
pub struct Steps<W> {
    pub start: Vec<(Option<W>, Step)>,
    pub abandon: Vec<W>,
}

impl<M: Machine> Driver<M> {
    /// The steps are all the work that the entity is owed. That is the whole of recovery.
    pub fn load(log: &dyn Records, id: M::Id) -> Result<(Self, Steps<M::Work>), LogError> {
        let mut driver =
            Self { entity: M::entity(&id), folded: Folded::load(log, id)?, started: BTreeSet::new() };
        let steps = driver.owed(Found::AtLoad);
        Ok((driver, steps))
    }

    /// Handles one command for an entity that has no actor at the time. Any work that it then owes
    /// is done when it is next loaded.
    pub fn once(
        log: &dyn Journal,
        id: M::Id,
        command: M::Command,
        context: &Context,
    ) -> Result<Folded<M>, Error> {
        let (mut driver, _) = Self::load(log, id)?;
        driver.handle(log, command, None, &Context { log: log.position(), ..*context })?;
        Ok(driver.folded)
    }

    pub fn folded(&self) -> &Folded<M> {
        &self.folded
    }

    /// After a log error the state may be ahead of the log, so the driver must be dropped.
    pub fn handle(
        &mut self,
        log: &dyn Journal,
        mut command: M::Command,
        cause: Option<Seq>,
        context: &Context,
    ) -> Result<Steps<M::Work>, Error> {
        M::look_up(&mut command, log)?;
        let decision = self.folded.state.decide(command, context)?;
        let mut cause = decision.cause.or(cause);
        let mut steps = Steps { start: Vec::new(), abandon: Vec::new() };
        if !decision.events.is_empty() {
            let append = Append {
                entity: self.entity.clone(),
                expected: self.folded.head,
                time: context.now,
                cause,
                endpoint: decision.endpoint,
                unfinished: false,
                drafts: Vec::with_capacity(decision.events.len()),
            };
            self.append(log, context.log.last.next(), append, decision.events)?;
            cause = Some(self.folded.head.seq);
            steps = self.owed(Found::Live);
        }
        let replies = decision.replies.into_iter().map(|it| (None, Step { cause, effect: Effect::Send(it) }));
        steps.start.splice(..0, replies);
        Ok(steps)
    }

    /// How the pending work has changed since the last call.
    fn owed(&mut self, found: Found) -> Steps<M::Work> {
        let state = &self.folded.state;
        let pending: BTreeSet<_> = state.pending().into_iter().collect();
        let new = pending.difference(&self.started);
        let start = new.filter_map(|work| Some((Some(*work), state.step(*work, found)?))).collect();
        let abandon = self.started.difference(&pending).copied().collect();
        self.started = pending;
        Steps { start, abandon }
    }

    fn append(
        &mut self,
        log: &dyn Journal,
        first: Seq,
        mut append: Append,
        events: Vec<M::Event>,
    ) -> Result<(), LogError> {
        let (keys, entropy) = log.sealing();
        let snapshots_due = |head: Head| head.version.0 / limits::EVENTS_PER_SNAPSHOT;
        let before = self.folded.head;
        for (nth, mut event) in (0..).zip(events) {
            append.push(&mut event, keys, entropy);
            let header = append.header(first, nth);
            self.folded.state.evolve(&header, event);
            self.folded.head = header.head();
        }
        append.unfinished = self.folded.state.is_unfinished();
        log.append(first, append)?;

        let head = self.folded.head;
        if M::TAKES_SNAPSHOTS && snapshots_due(head) > snapshots_due(before) {
            let place = snapshot_place(&self.entity, head);
            let sealed = keys.seal(codec::encode(&self.folded.state), &place, entropy);
            log.save_snapshot(self.entity.clone(), Snapshot { head, sealed });
        }
        Ok(())
    }
}

fn snapshot_place(entity: &Entity, head: Head) -> Vec<u8> {
    codec::encode(&(entity, head.version, "snapshot"))
}
