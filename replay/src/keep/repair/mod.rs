//! Builds a new log from whatever each copy can still give.

mod report;

use std::path::Path;

use cos_engine::{
    event::Event,
    ids::Seq,
    journal::Records,
    limits,
    log::{Format, Log, LogError, archive::Archive, files},
    record::{Body, Entity},
    system::{self, Recovery, System},
};

pub use self::report::Repair;
use self::report::losses;
use super::{
    KeepError, Keeper, Problem, Result,
    copies::Copies,
    forgotten::Forgotten,
    kept,
    rewrite::Rewrite,
    survey::{Step, Survey},
    swap::{self, Staging},
    verify::damaged_index,
};

/// How to read the copies, where there is a choice.
#[derive(Clone, Copy, Default)]
struct Reading {
    believes_archive: bool,
    ignores_format: bool,
}

impl Keeper {
    pub fn repair(&self) -> Result<Repair> {
        let staging = Staging::begin(&self.home)?;
        let (mut survey, reading) = self.best_survey(&staging.scratch())?;
        let indexed = self.stopped_index(&staging.scratch())?;
        survey.compare_with_index(indexed.unwrap_or_default());
        let mut repair =
            Repair { problems: survey.problems.to_vec(), head: survey.head, ..Repair::default() };
        if !survey.problems.is_empty() {
            self.rebuild(staging, &survey, reading, indexed.unwrap_or_default(), &mut repair)?;
        } else if indexed.is_none() {
            swap::remove(&self.home.cache())?;
            repair.problems.push(damaged_index());
            repair
                .remarks
                .push("Both copies are sound. cache/ was deleted, and the next start fills it again.".into());
        }
        if survey.has_unerased {
            self.open()?.close()?;
            repair.remarks.push("An erasure had been interrupted, and is now complete.".into());
        }
        Ok(repair)
    }

    fn copies(&self, scratch: &Path, reading: Reading) -> Result<Copies<'static>> {
        let mut copies = self.stopped_copies(scratch)?;
        if reading.believes_archive {
            copies.copies.reverse();
        }
        if reading.ignores_format {
            copies.format = None;
            copies.format_problem =
                Some(Problem::general("the log's id is not the one in its FORMAT".into()));
        }
        Ok(copies)
    }

    fn best_survey(&self, scratch: &Path) -> Result<(Survey, Reading)> {
        let survey = Survey::of(self.copies(scratch, Reading::default())?)?;
        let reading = Reading {
            believes_archive: survey.has_fork && survey.archive.newest > survey.log.newest,
            ignores_format: survey.head.seq == Seq::ZERO
                && survey.stranded.as_ref().is_some_and(|strays| *strays.start() == Seq(1)),
        };
        match reading.believes_archive || reading.ignores_format {
            true => Ok((Survey::of(self.copies(scratch, reading)?)?, reading)),
            false => Ok((survey, reading)),
        }
    }

    fn rebuild(
        &self,
        staging: Staging,
        survey: &Survey,
        reading: Reading,
        indexed: Seq,
        repair: &mut Repair,
    ) -> Result<()> {
        if let Some(flaw) = &survey.flaw {
            return Err(KeepError::BeyondRepair(flaw.to_string()));
        }
        if survey.head.seq == Seq::ZERO {
            return Err(KeepError::BeyondRepair("neither copy has its first event".into()));
        }
        swap::check_room(&self.home)?;
        let format = match survey.format {
            Some(format) => format.keys(&self.home.key()).map(|_| format)?,
            None => {
                repair.remarks.push(
                    "The log's id was lost. It has a new one, so earlier heads no longer match.".into(),
                );
                Format::renew(&self.home.key(), &*self.entropy)?
            }
        };
        let held_forgotten = self.transcribe(&staging, survey, reading, format)?;
        let waiting = self.with_staged_log(&staging, |log| {
            check_key(log)?;
            self.forget_again(log, survey.bereft.union(&survey.forgotten_astray).cloned().collect(), survey)?;
            self.halt_for_review(log, Recovery::Repair)
        })?;

        repair.kept_in = Some(kept::next_place(&self.home)?);
        repair.losses = losses(survey, indexed);
        if held_forgotten || survey.has_unerased {
            repair.remarks.push("The damaged files held forgotten content, so they were not kept.".into());
            files::write_atomically(&staging.old().join(kept::UNFIT), &[])?;
        }
        repair.remarks.push(format!("Unfinished turns, which wait for your review: {waiting}."));
        let report = format!("{}\n{repair}\n", self.clock.now());
        files::write_atomically(&staging.old().join(kept::REPORT), report.as_bytes())?;
        Ok(staging.commit()?)
    }

    /// Writes the sound history and the strays. Gives whether it met any forgotten content.
    fn transcribe(
        &self,
        staging: &Staging,
        survey: &Survey,
        reading: Reading,
        format: Format,
    ) -> Result<bool> {
        let mut bereft = Forgotten::default();
        bereft.add(survey.bereft.iter().cloned(), Seq::MAX);
        let mut rewrite = Rewrite::begin(&staging.new, format)?;
        let mut strays = Archive::create(&staging.old().join(kept::STRAYS), format)?;
        let mut held_forgotten = false;
        let again = Survey::take(self.copies(&staging.scratch(), reading)?, |step| {
            let (Step::Next(found) | Step::Stray(found)) = step;
            let is_stray = matches!(step, Step::Stray(_));
            let page =
                if is_stray { survey.forgotten.erase_stray(found) } else { survey.forgotten.erase(found) };
            held_forgotten |= page != *found;
            match is_stray {
                // Numbering them anew keeps the files' names apart.
                true => Ok(strays.put(strays.last().next(), &page.encode())?),
                false => Ok(rewrite.put(bereft.erase(&page))?),
            }
        })?;
        if again.head != survey.head {
            return Err(LogError::Damaged(
                "it reads differently each time, so its disk may be failing".into(),
            )
            .into());
        }
        strays.sync()?;
        rewrite.finish()?;
        Ok(held_forgotten)
    }

    /// Puts on record what has been erased here without a `Forgotten` record to show for it.
    fn forget_again(&self, log: &Log, entities: Vec<Entity>, survey: &Survey) -> Result<()> {
        for some in entities.chunks(limits::ENTITIES_PER_FORGETTING) {
            self.tell::<System>(log, (), system::Event::Forgotten { entities: some.to_vec() })?;
        }
        if entities.is_empty() || survey.has_unerased {
            return Ok(());
        }
        self.tell::<System>(log, (), system::Event::Erased { through: log.last() })
    }
}

/// A new id names whatever key is in the home, so only the content can tell if that is the right one.
fn check_key(log: &Log) -> Result<()> {
    let mut records = log.records(Seq::ZERO, log.last());
    let sealed = records.find(|record| record.as_ref().is_ok_and(|it| matches!(it.body(), Body::Sealed(_))));
    match sealed.transpose()?.map(|record| Event::read(&record, log.keys())) {
        Some(Err(_)) => Err(KeepError::BeyondRepair("the key in the home does not open it".into())),
        _ => Ok(()),
    }
}
