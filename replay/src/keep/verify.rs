//! Checks both copies of a log without its key, and changes nothing.

use std::path::Path;

use cos_engine::{
    ids::{Hash, Seq},
    log::{Layout, Log, Pages, salvage::Find},
};

use super::{
    Keeper, Link, Problem, Result, attached,
    copies::{Copies, archive_finds},
    sled_reader::SledReader,
    survey::{Step, Survey},
    swap::Staging,
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Verdict {
    /// The end of the part that is sound.
    pub head: Link,
    /// Earliest first. The log is sound if there are none.
    pub problems: Vec<Problem>,
    /// Files that the log names, and that are missing or damaged.
    pub attachment_problems: Vec<Problem>,
    /// Where the chain had the hash that was expected.
    pub expected_at: Option<Seq>,
    /// The archive's last event. It trails the log by a moment, and catches up at each start.
    pub archived: Seq,
    /// Something is forgotten and not yet erased.
    pub has_unerased: bool,
}

impl Keeper {
    pub fn verify(&self, expected: Option<Hash>) -> Result<Verdict> {
        let staging = Staging::begin(&self.home)?;
        let copies = self.stopped_copies(&staging.scratch())?;
        judge(&self.home, copies, self.stopped_index(&staging.scratch())?, expected)
    }

    /// Checks what was durable when it began. It needs no lock.
    pub fn verify_live(&self, log: &Log, expected: Option<Hash>) -> Result<Verdict> {
        let indexed = log.read_index().ok();
        let until = log.progress().borrow().durable;
        // The archive grows meanwhile.
        let archive = archive_finds(&self.home.archive())?.take_while(move |find| match find {
            Ok(Find::Page(page)) => page.last() <= until,
            Ok(Find::Torn(_)) => false,
            Ok(Find::Damage(_)) | Err(_) => true,
        });
        let is_deleted = !Pages::exist(&self.home.log());
        let deletion = is_deleted.then(|| Find::Damage("its files have been deleted".into()));
        let finds = deletion.into_iter().chain(log.finds(until)).map(Ok);
        judge(&self.home, Copies::of(&self.home, Box::new(finds), Box::new(archive))?, indexed, expected)
    }

    /// The record that the index has reached. Absent if it is damaged.
    pub(super) fn stopped_index(&self, scratch: &Path) -> Result<Option<Seq>> {
        match self.home.index().exists() {
            true => Ok(SledReader::index(&self.program, &self.home.index(), scratch)?),
            false => Ok(Some(Seq::ZERO)),
        }
    }
}

impl Survey {
    /// The index is written after both copies, so it shows how far they once went.
    pub(super) fn compare_with_index(&mut self, indexed: Seq) {
        let (end, what) = if indexed > self.head.seq {
            (self.head.seq, "both copies end")
        } else {
            (self.archive.begun, "archive/ ends")
        };
        if indexed > end && self.problems.is_empty() {
            self.problems
                .add(Problem::at(end.next(), format!("{what}, though the log went on to {indexed}")));
        }
    }
}

pub(super) fn damaged_index() -> Problem {
    Problem::general("the index in cache/ cannot be read".into())
}

fn judge(home: &Layout, copies: Copies, indexed: Option<Seq>, expected: Option<Hash>) -> Result<Verdict> {
    let (mut expected_at, mut attachments) = (None, Vec::new());
    let mut survey = Survey::take(copies, |step| {
        if let Step::Next(page) = step {
            attachments.extend(attached::named_in(page));
            if Some(page.chain) == expected {
                expected_at = Some(page.last());
            }
        }
        Ok(())
    })?;
    survey.compare_with_index(indexed.unwrap_or_default());
    Ok(Verdict {
        head: survey.head,
        problems: survey.problems.iter().cloned().chain(indexed.is_none().then(damaged_index)).collect(),
        attachment_problems: attached::check(home, &attachments)?,
        expected_at,
        archived: survey.archive.reached,
        has_unerased: survey.has_unerased,
    })
}
