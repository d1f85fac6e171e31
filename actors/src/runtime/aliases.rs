//! For clients that keep books of their own: jobs, message numbers, and what they are done with.

use cos_engine::{
    alias::{Book, Era, Eras, Job, Preferences, Shown, Tag},
    driver::Folded,
    endpoint::{Command, Endpoint, Rights},
    ids::{EndpointId, JobId, MessageNumber, Time, TurnId},
    journal::Journal,
    log::LogError,
    refusal::{Error, Refusal},
    turn::Turn,
};

use super::{Runtime, Submit};
use crate::{directory::Caller, numbering::turn_of};

impl Runtime {
    /// A job brings its own idempotency key. A repeat of it is accepted whatever has happened since.
    pub async fn submit_tagged(
        &self,
        caller: &Caller,
        mut submit: Submit,
        tag: Tag,
        preferences: Preferences,
    ) -> Result<Turn, Error> {
        let era = self.eras(caller).await?.current();
        let mut repeated = None;
        if let Some(job) = tag.job {
            submit.idempotency_key = format!("job {} {}", job.id, job.generation);
            match self.job_up_to(caller, job.id, u32::MAX)? {
                Some((latest, _)) if job.generation <= latest => {
                    repeated = Some(self.job(caller, job)?.ok_or(Refusal::JobGenerationOutOfOrder(latest))?);
                }
                Some((latest, turn)) if self.load_turn(turn)?.ended.is_none() => {
                    return Err(self.settled(Refusal::JobGenerationActive(latest)).await?.into());
                }
                _ => {}
            }
        }
        if tag.era != era.begun && repeated.is_none() {
            return Err(self.settled(Refusal::MessageEraMismatch).await?.into());
        }
        // A turn's id comes from its endpoint, so a repeat has to be made in the name of the first.
        let first = repeated.map(|turn| self.load_turn(turn)).transpose()?.and_then(|turn| turn.accepted);
        let author =
            Caller { endpoint: first.map_or(caller.endpoint.clone(), |it| it.endpoint), ..caller.clone() };
        let wait = submit.wait;
        let (id, mut submission) = self.submission(&author, submit)?;
        self.core.intake().tag(&mut submission, tag, preferences)?;
        self.accept(caller, id, submission, wait).await
    }

    /// The turn of one of the caller's jobs. The owner's devices have theirs in common.
    pub fn job(&self, caller: &Caller, job: Job) -> Result<Option<TurnId>, LogError> {
        let found = self.job_up_to(caller, job.id, job.generation)?;
        Ok(found.filter(|(generation, _)| *generation == job.generation).map(|(_, turn)| turn))
    }

    pub async fn eras(&self, caller: &Caller) -> Result<Eras, LogError> {
        self.core.watch::<Endpoint, _>(caller.endpoint.clone(), |it| Some(it.state.eras.clone())).await
    }

    /// The caller counts messages from 1 again. No other endpoint does, and no permanent number changes.
    pub async fn begin_era(&self, caller: &Caller) -> Result<Era, Error> {
        self.durably::<Endpoint>(caller.endpoint.clone(), Command::BeginEra).await?;
        Ok(self.eras(caller).await?.current())
    }

    /// The caller's era, and the highest number that it knows any message of that era by.
    pub async fn message_counter(&self, caller: &Caller) -> Result<(Era, u64), LogError> {
        let era = self.eras(caller).await?.current();
        let chosen = self
            .core
            .last_line(&caller.endpoint, Book::Numbers(era.begun), u64::MAX)?
            .map_or(0, |(line, _)| line);
        let counted = self.core.log.position().last_number.0 - era.after.0;
        self.settled((era, chosen.max(counted))).await
    }

    /// The newest turn that the caller gave this number in its era, or else the one that has it by count.
    pub async fn message(&self, caller: &Caller, number: u64) -> Result<Turn, Error> {
        let era = self.eras(caller).await?.current();
        let id = self.core.message_of_era(&caller.endpoint, era, number)?;
        let id = id.ok_or(Refusal::UnknownNumber(MessageNumber(era.after.0.saturating_add(number))))?;
        self.turn(caller, id, false).await
    }

    /// The era and number under which the caller knows a turn. It has no number if the one that it would
    /// have by count is the caller's alias of another turn.
    pub fn message_number(
        &self,
        caller: &Caller,
        eras: &Eras,
        turn: &Turn,
    ) -> Result<(Era, Option<u64>), LogError> {
        let (era, number) = eras.number(&caller.endpoint, turn);
        let is_own = turn.accepted.as_ref().is_some_and(|accepted| accepted.endpoint == caller.endpoint);
        let is_chosen = is_own && turn.tag.is_some_and(|tag| tag.number == Some(number));
        let is_free = is_chosen
            || self.core.turn_on_line(&caller.endpoint, Book::Numbers(era.begun), number)?.is_none();
        Ok((era, is_free.then_some(number)))
    }

    /// Records that the caller is done with something, unless it has said so before.
    pub async fn dismiss(&self, caller: &Caller, shown: Shown) -> Result<(), Error> {
        if self.dismissed_at(caller, shown).await?.is_some() {
            return Ok(());
        }
        self.durably::<Endpoint>(caller.endpoint.clone(), Command::Dismiss(shown)).await
    }

    pub async fn dismissed_at(&self, caller: &Caller, shown: Shown) -> Result<Option<Time>, LogError> {
        let Some((_, record)) = self.core.last_line(&caller.endpoint, Book::Dismissal(shown), 0)? else {
            return Ok(None);
        };
        self.core.log.durable(record.seq()).await.map(|()| Some(record.header.time))
    }

    /// The highest generation of a job up to this one, with its turn.
    fn job_up_to(
        &self,
        caller: &Caller,
        id: JobId,
        generation: u32,
    ) -> Result<Option<(u32, TurnId)>, LogError> {
        let endpoints = if caller.rights.is_the_owner() {
            self.core.log.endpoints()?
        } else {
            vec![caller.endpoint.clone()]
        };
        let mut highest = None;
        for endpoint in endpoints {
            let Some((line, turn)) =
                self.core.last_line(&endpoint, Book::Job(id), generation.into())?.and_then(turn_of)
            else {
                continue;
            };
            if endpoint == caller.endpoint || self.is_the_owners(endpoint)? {
                highest = highest.max(Some((line as u32, turn)));
            }
        }
        Ok(highest)
    }

    /// Also once it has been revoked.
    fn is_the_owners(&self, endpoint: EndpointId) -> Result<bool, LogError> {
        let role = Folded::<Endpoint>::load(&*self.core.log, endpoint)?.state.role;
        Ok(role.is_some_and(|role| Rights { role, may_answer: false }.is_the_owner()))
    }

    fn load_turn(&self, id: TurnId) -> Result<Turn, LogError> {
        Ok(Folded::load(&*self.core.log, id)?.state)
    }
}
