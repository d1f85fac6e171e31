//! One copy's progress through a survey.

use cos_engine::{
    ids::Seq,
    log::{LogError, frames::FRAME_HEADER_BYTES, salvage::Find},
    record::Page,
};

use super::{Copy, Extent, Finds, Problem, Side, problem::Problems};

pub struct Lane<'a> {
    pub side: Side,
    finds: Finds<'a>,
    next: Option<Page>,
    /// The end of the last page that it showed, sound or not.
    seen: Seq,
    /// Of its torn frame, what the other copy's pages have yet to account for.
    torn_bytes: u64,
    /// A problem has been noted since its last sound page, and covers whatever follows from it.
    is_astray: bool,
    extent: Extent,
}

impl<'a> Lane<'a> {
    pub fn new(Copy { side, finds }: Copy<'a>) -> Self {
        let (finds, extent) = (Box::new(finds.fuse()), Extent::default());
        Self { side, finds, next: None, seen: Seq::ZERO, torn_bytes: 0, is_astray: false, extent }
    }

    pub fn page(&self) -> Option<&Page> {
        self.next.as_ref()
    }

    pub fn fill(&mut self, problems: &mut Problems) -> Result<(), LogError> {
        while self.next.is_none() {
            match self.finds.next().transpose()? {
                None => break,
                Some(Find::Page(page)) => {
                    let newest = page.records.last().map(|record| record.header.time);
                    self.extent.newest = newest.unwrap_or_default();
                    (self.seen, self.next, self.extent.ends_in_doubt) = (page.last(), Some(page), false);
                }
                Some(Find::Damage(what)) => {
                    self.extent.ends_in_doubt = true;
                    self.go_astray(self.seen.next(), format!("is damaged: {what}"), problems);
                }
                Some(Find::Torn(bytes)) => self.torn_bytes = bytes,
            }
        }
        Ok(())
    }

    /// Its page is the next of the sound history.
    pub fn give(&mut self, problems: &mut Problems) -> Option<Page> {
        let page = self.next.take()?;
        self.note_gap(page.first().previous(), problems);
        (self.extent.reached, self.extent.begun, self.is_astray) = (page.last(), page.last(), false);
        Some(page)
    }

    /// Another copy has given this page.
    pub fn pass_over(&mut self, page: &Page) {
        if self.torn_bytes > 0 {
            self.torn_bytes = self.torn_bytes.saturating_sub(FRAME_HEADER_BYTES + page.encode().len() as u64);
            self.extent.begun = page.last();
        }
    }

    pub fn note_difference(&mut self, at: Seq, problems: &mut Problems) {
        self.go_astray(at, "differs from the other copy".into(), problems);
    }

    /// Its page has no place in the sound history, which is now at `head`.
    pub fn discard(&mut self, head: Seq, problems: &mut Problems) -> Option<Page> {
        let page = self.next.take()?;
        self.note_gap(page.first().previous(), problems);
        let what = format!("breaks the chain, in the page of events {} to {}", page.first(), page.last());
        self.go_astray(page.first().min(head.next()), what, problems);
        Some(page)
    }

    pub fn finish(mut self, head: Seq, problems: &mut Problems) -> Extent {
        // The archive trails the log, so only the log has to reach the end.
        if self.side == Side::Log {
            self.note_gap(head, problems);
        }
        if self.torn_bytes > 0 {
            self.extent.ends_in_doubt = true;
            self.go_astray(head.next(), "ends in part of a page that no copy has whole".into(), problems);
        }
        self.extent
    }

    fn note_gap(&mut self, until: Seq, problems: &mut Problems) {
        let from = self.extent.reached.next();
        if from <= until {
            self.go_astray(from, format!("lacks events {from} to {until}"), problems);
        }
    }

    fn go_astray(&mut self, at: Seq, what: String, problems: &mut Problems) {
        if !std::mem::replace(&mut self.is_astray, true) {
            problems.add(Problem::at(at, format!("{} {what}", self.side)));
        }
    }
}
