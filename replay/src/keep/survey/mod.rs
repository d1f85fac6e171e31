//! One pass over the copies of a log, side by side. It takes each page from whichever copy has it
//! whole, and notes everything that is wrong on the way.

mod lane;
mod ledger;
mod problem;

use std::{collections::BTreeSet, ops::RangeInclusive};

use cos_engine::{
    ids::{Hash, Seq, Time},
    log::{Format, LogError, salvage::Find},
    record::{Body, Entity, Page, chain_start},
};

pub use self::problem::{Problem, Side};
use self::{lane::Lane, ledger::Ledger, problem::Problems};
use super::{
    Result,
    copies::Copies,
    forgotten::{Forgotten, forgotten_by},
};

pub type Finds<'a> = Box<dyn Iterator<Item = Result<Find, LogError>> + 'a>;

pub struct Copy<'a> {
    pub side: Side,
    pub finds: Finds<'a>,
}

/// A record, and the chain's value after it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Link {
    pub seq: Seq,
    pub hash: Hash,
}

pub enum Step<'a> {
    /// The next page of the one sound history, with all the content that any copy has for it.
    Next(&'a Page),
    /// It can be read, and the chain does not lead to it.
    Stray(&'a Page),
}

/// How one copy fared.
#[derive(Debug, Clone, Copy, Default)]
pub struct Extent {
    /// The last record that it gave to the sound history.
    pub reached: Seq,
    /// That, or the end of the page that a crash left half written in it.
    pub begun: Seq,
    /// It ends in something that cannot be read, and that no other copy accounts for.
    pub ends_in_doubt: bool,
    pub newest: Time,
}

#[derive(Default)]
pub struct Survey {
    pub format: Option<Format>,
    pub head: Link,
    pub head_time: Time,
    pub problems: Problems,
    pub log: Extent,
    pub archive: Extent,
    /// The copies hold two histories, each of them sound.
    pub has_fork: bool,
    /// The strays that no copy could replace.
    pub stranded: Option<RangeInclusive<Seq>>,
    /// What the log forgot, even in its strays.
    pub forgotten: Forgotten,
    /// Those whose `Forgotten` record is among the strays.
    pub forgotten_astray: BTreeSet<Entity>,
    /// Those with content that no copy has, and no `Forgotten` record in the sound history.
    pub bereft: BTreeSet<Entity>,
    pub has_unerased: bool,
    /// A fault that the chain itself holds, so that no copy can mend it.
    pub flaw: Option<Problem>,
}

struct Walk<'a> {
    lanes: Vec<Lane<'a>>,
    ledger: Ledger,
    survey: Survey,
    last_stray: Option<Hash>,
}

impl Survey {
    pub fn take(copies: Copies, mut visit: impl FnMut(Step) -> Result<()>) -> Result<Self> {
        let Copies { format, format_problem, copies } = copies;
        let hash = format.map(|format| chain_start(format.log)).unwrap_or_default();
        let mut survey = Self { format, head: Link { seq: Seq::ZERO, hash }, ..Self::default() };
        format_problem.into_iter().for_each(|problem| survey.problems.add(problem));
        let lanes = copies.into_iter().map(Lane::new).collect();
        let mut walk = Walk { lanes, ledger: Ledger::default(), survey, last_stray: None };
        while walk.step(&mut visit)? {}
        Ok(walk.finish())
    }

    pub fn of(copies: Copies) -> Result<Self> {
        Self::take(copies, |_| Ok(()))
    }

    /// For work that has to stop at any damage.
    pub fn sound(self) -> Result<Self, LogError> {
        match self.problems.first() {
            Some(problem) => Err(LogError::Damaged(problem.to_string())),
            None => Ok(self),
        }
    }

    fn leads_to(&self, page: &Page) -> bool {
        // Without the log's id, the first page rests on its checksum alone.
        let is_on_trust = self.format.is_none() && self.head.seq == Seq::ZERO && page.first() == Seq(1);
        is_on_trust || page.follows(self.head.seq, self.head.hash)
    }
}

impl Walk<'_> {
    fn step(&mut self, visit: &mut impl FnMut(Step) -> Result<()>) -> Result<bool> {
        for lane in &mut self.lanes {
            lane.fill(&mut self.survey.problems)?;
        }
        let waiting = || self.lanes.iter().enumerate().filter_map(|(at, lane)| Some((at, lane.page()?)));
        let Some((lowest, page)) = waiting().min_by_key(|(_, page)| page.first()) else { return Ok(false) };
        let is_overtaken = page.first() <= self.survey.head.seq;
        match waiting().filter(|_| !is_overtaken).find(|(_, page)| self.survey.leads_to(page)) {
            Some((_, page)) => visit(Step::Next(&self.accept(page.clone())))?,
            None => self.reject(lowest).map_or(Ok(()), |stray| visit(Step::Stray(&stray)))?,
        }
        Ok(true)
    }

    fn accept(&mut self, mut page: Page) -> Page {
        let survey = &mut self.survey;
        for lane in &mut self.lanes {
            match lane.page().filter(|theirs| theirs.first() == page.first()) {
                Some(theirs) if *theirs == page => {}
                Some(theirs) if theirs.chain == page.chain && survey.leads_to(theirs) => {
                    page = fullest(page, theirs);
                }
                Some(theirs) => {
                    survey.has_fork |= survey.leads_to(theirs);
                    lane.note_difference(first_difference(theirs, &page), &mut survey.problems);
                    continue;
                }
                None => {
                    lane.pass_over(&page);
                    continue;
                }
            }
            lane.give(&mut survey.problems).inspect(|given| self.ledger.note_gaps(given, lane.side));
        }
        self.ledger.enter(&page, survey);
        survey.head = Link { seq: page.last(), hash: page.chain };
        survey.head_time = page.records.last().map_or(survey.head_time, |record| record.header.time);
        page
    }

    /// Gives the page, unless the other copy has just given the same one.
    fn reject(&mut self, lane: usize) -> Option<Page> {
        let survey = &mut self.survey;
        let page = self.lanes[lane].discard(survey.head.seq, &mut survey.problems)?;
        if self.last_stray.replace(page.chain) == Some(page.chain) {
            return None;
        }
        for record in &page.records {
            // Nothing vouches for a stray, so its events may not even decode.
            let entities = forgotten_by(record).unwrap_or_default();
            survey.forgotten.add(entities.iter().cloned(), Seq::MAX);
            survey.forgotten_astray.extend(entities);
        }
        if page.first() > survey.head.seq || survey.has_fork {
            let (first, last) =
                survey.stranded.take().map_or((page.first(), page.last()), |it| it.into_inner());
            survey.stranded = Some(first.min(page.first())..=last.max(page.last()));
        }
        Some(page)
    }

    fn finish(mut self) -> Survey {
        let survey = &mut self.survey;
        for lane in self.lanes {
            let side = lane.side;
            let extent = lane.finish(survey.head.seq, &mut survey.problems);
            *(if side == Side::Log { &mut survey.log } else { &mut survey.archive }) = extent;
        }
        self.ledger.close(survey);
        self.survey
    }
}

/// Two copies of one page can differ only in what has been erased from them.
fn fullest(mut page: Page, other: &Page) -> Page {
    for (ours, theirs) in page.records.iter_mut().zip(&other.records) {
        if matches!(theirs.body(), Body::Sealed(_)) {
            *ours = theirs.clone();
        }
    }
    page
}

fn first_difference(one: &Page, other: &Page) -> Seq {
    let mut pairs = one.records.iter().zip(&other.records);
    let differing = pairs.find(|(one, other)| one.link(Hash::default()) != other.link(Hash::default()));
    differing.map_or(one.last().min(other.last()), |(record, _)| record.seq())
}
