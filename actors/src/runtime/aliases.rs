//! For clients that keep books of their own: jobs, message numbers, and what they are done with.

use std::sync::Arc;

use cos_engine::{
    alias::{Alias, Book, Era, Eras, Job, Preferences, Shown, Tag},
    driver::Folded,
    endpoint::{Command, Endpoint},
    ids::{JobId, MessageNumber, Time, TurnId},
    journal::{Journal, Records},
    log::LogError,
    record::{Entity, Record},
    refusal::{Error, Refusal},
    turn::Turn,
};

use super::{Runtime, Submit};
use crate::directory::Caller;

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
        let mut is_repeat = false;
        if let Some(job) = tag.job {
            submit.idempotency_key = format!("job {} {}", job.id, job.generation);
            is_repeat = match self.latest_generation(caller, job.id)? {
                None => false,
                Some((latest, _)) if job.generation <= latest => {
                    self.job(caller, job)?.ok_or(Refusal::JobGenerationOutOfOrder(latest))?;
                    true
                }
                Some((latest, turn)) if turn.ended.is_none() => {
                    return Err(self.settled(Refusal::JobGenerationActive(latest)).await?.into());
                }
                Some(_) => false,
            };
        }
        if tag.era != era.begun && !is_repeat {
            return Err(self.settled(Refusal::MessageEraMismatch).await?.into());
        }
        let wait = submit.wait;
        let (id, mut submission) = self.submission(caller, submit)?;
        self.core.intake().tag(&mut submission, tag, preferences)?;
        self.accept(caller, id, submission, wait).await
    }

    /// The turn of one of the caller's own jobs.
    pub fn job(&self, caller: &Caller, job: Job) -> Result<Option<TurnId>, LogError> {
        self.turn_on_line(caller, Book::Job(job.id), job.generation.into())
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
        let chosen = self.last_line(caller, Book::Numbers(era.begun), u64::MAX)?.map_or(0, |(line, _)| line);
        let counted = self.core.log.position().last_number.0 - era.after.0;
        self.settled((era, chosen.max(counted))).await
    }

    /// The newest turn that the caller gave this number in its era, or else the one that has it by count.
    pub async fn message(&self, caller: &Caller, number: u64) -> Result<Turn, Error> {
        let era = self.eras(caller).await?.current();
        let id = match self.turn_on_line(caller, Book::Numbers(era.begun), number)? {
            Some(id) => id,
            None => self.turn_numbered(MessageNumber(era.after.0.saturating_add(number)))?,
        };
        self.turn(caller, id, false).await
    }

    /// Records that the caller is done with something, unless it has said so before.
    pub async fn dismiss(&self, caller: &Caller, shown: Shown) -> Result<(), Error> {
        if self.dismissed_at(caller, shown).await?.is_some() {
            return Ok(());
        }
        self.durably::<Endpoint>(caller.endpoint.clone(), Command::Dismiss(shown)).await
    }

    pub async fn dismissed_at(&self, caller: &Caller, shown: Shown) -> Result<Option<Time>, LogError> {
        let Some((_, record)) = self.last_line(caller, Book::Dismissal(shown), 0)? else { return Ok(None) };
        self.core.log.durable(record.seq()).await.map(|()| Some(record.header.time))
    }

    fn latest_generation(&self, caller: &Caller, id: JobId) -> Result<Option<(u32, Turn)>, LogError> {
        let latest = self.last_line(caller, Book::Job(id), u64::MAX)?;
        let Some((line, turn)) = latest.and_then(turn_of) else { return Ok(None) };
        Ok(Some((line as u32, Folded::<Turn>::load(&*self.core.log, turn)?.state)))
    }

    fn turn_on_line(&self, caller: &Caller, book: Book, line: u64) -> Result<Option<TurnId>, LogError> {
        let found = self.last_line(caller, book, line)?.and_then(turn_of);
        Ok(found.filter(|(found, _)| *found == line).map(|(_, turn)| turn))
    }

    /// The highest line of a book up to `line`, with the newest record that wrote it.
    fn last_line(
        &self,
        caller: &Caller,
        book: Book,
        line: u64,
    ) -> Result<Option<(u64, Arc<Record>)>, LogError> {
        let log = &self.core.log;
        let found = log.alias_up_to(&Alias { endpoint: caller.endpoint.clone(), book, line })?;
        found.map(|(line, seq)| Ok((line, log.record(seq)?))).transpose()
    }
}

fn turn_of((line, record): (u64, Arc<Record>)) -> Option<(u64, TurnId)> {
    if let Entity::Turn(turn) = record.header.entity { Some((line, turn)) } else { None }
}
