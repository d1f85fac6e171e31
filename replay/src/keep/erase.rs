//! Makes forgotten content leave the files. Each step can be done again, so a crash only delays it.

use cos_engine::{
    driver::Folded,
    ids::Seq,
    journal::Records,
    log::{Audio, Log, LogError, files},
    record::Entity,
    system::{self, System},
};

use super::{
    Keeper, Result, attached,
    copies::Copies,
    forgotten::{Forgotten, forgotten_by},
    kept,
    rewrite::Rewrite,
    survey::{Side, Step, Survey},
    swap::{self, Staging},
};

impl Keeper {
    /// Opens the home's log for writing, once everything that it has forgotten is erased.
    pub fn open(&self) -> Result<Log> {
        swap::settle(&self.home)?;
        let log = Log::open(&self.home, self.entropy.clone())?;
        let Some(&through) = Folded::<System>::load(&log, ())?.state.unerased.last() else { return Ok(log) };

        let forgotten = all_forgotten(&log)?;
        let staging = self.rewrite_without(&forgotten, log)?;
        staging.commit()?;
        kept::erase(&self.home, &forgotten)?;
        let audio = Audio::new(&self.home);
        for (meeting, file) in audio.files()? {
            if forgotten.names(&Entity::Meeting(meeting)) {
                audio.delete(meeting, file)?;
            }
        }

        let log = Log::open(&self.home, self.entropy.clone())?;
        attached::erase(&self.home, &forgotten, |turn| !log.head(turn).is_ok_and(|it| it.seq == Seq::ZERO))?;
        // A gist is kept by its words, so nobody can tell whose it is.
        files::remove_folder(&self.home.gists())?;
        self.tell::<System>(&log, (), system::Event::Erased { through })?;
        Ok(log)
    }

    fn rewrite_without(&self, forgotten: &Forgotten, log: Log) -> Result<Staging> {
        log.close()?;
        swap::check_room(&self.home)?;
        let staging = Staging::begin(&self.home)?;
        let mut rewrite = Rewrite::begin(&staging.new, log.format())?;
        // The archive is about to go, so sled has to give everything, and soundly.
        let sled = Copies::one(log.format(), Side::Log, Box::new(log.finds(log.last()).map(Ok)));
        let survey = Survey::take(sled, |step| match step {
            Step::Next(page) => Ok(rewrite.put(forgotten.erase(page))?),
            Step::Stray(_) => Ok(()),
        })?;
        survey.sound()?;
        rewrite.finish()?;
        let end = self.with_staged_log(&staging, |new| Ok(new.last()))?;
        if end != log.last() {
            return Err(
                LogError::Damaged(format!("only {end} of its {} events can be read", log.last())).into()
            );
        }
        Ok(staging)
    }
}

fn all_forgotten(log: &Log) -> Result<Forgotten, LogError> {
    let mut forgotten = Forgotten::default();
    for record in log.trail(log.head(&Entity::System)?.seq, Seq::ZERO)? {
        forgotten.add(forgotten_by(&record)?, record.seq());
    }
    Ok(forgotten)
}
