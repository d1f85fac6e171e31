//! The stream's pages in sled, each under the sequence number of its last record.

use std::path::Path;

use super::{error::LogError, store::Store};
use crate::{ids::Seq, record::Page};

const CACHE_BYTES: u64 = 1 << 20;
const END: [u8; 10] = [0xff; 10];

pub struct Pages(Store);

impl Pages {
    /// Opening changes sled's files. To leave a log as it is, open a copy.
    pub fn open(path: &Path) -> Result<Self, LogError> {
        let pages = Self::open_as_found(path)?;
        pages.drop_torn_page()?;
        Ok(pages)
    }

    pub(super) fn open_as_found(path: &Path) -> Result<Self, LogError> {
        Store::open(path, CACHE_BYTES).map(Self)
    }

    pub fn exist(path: &Path) -> bool {
        Store::exists(path)
    }

    /// `bytes` is an encoded page. It is not durable before [`Self::sync`].
    pub fn put(&self, last: Seq, bytes: &[u8]) -> Result<(), LogError> {
        self.0.put_large(&last.0.to_be_bytes(), bytes)
    }

    pub fn sync(&self) -> Result<(), LogError> {
        self.0.sync()
    }

    pub fn last_seq(&self) -> Result<Seq, LogError> {
        let last = self.0.range(&[], &END).next_back().transpose()?;
        last.map_or(Ok(Seq::ZERO), |(key, _)| seq_of(&key))
    }

    pub fn holding(&self, seq: Seq) -> Result<Page, LogError> {
        let missing = || LogError::Damaged(format!("event {seq} is missing from {}", self.0.path.display()));
        let (key, _) = self.0.range(&seq.0.to_be_bytes(), &END).next().ok_or_else(missing)??;
        let bytes = self.0.get_large(&seq_of(&key)?.0.to_be_bytes())?.ok_or_else(missing)?;
        let page = Page::decode(&bytes).map_err(|cause| LogError::unreadable(seq, cause))?;
        page.record(seq).ok_or_else(missing)?;
        Ok(page)
    }

    /// The pages that hold the records after `after`, up to `until`. They stop at the first error.
    pub fn between(&self, after: Seq, until: Seq) -> impl Iterator<Item = Result<Page, LogError>> {
        let mut reached = after;
        std::iter::from_fn(move || {
            let page = (reached < until).then(|| self.holding(reached.next()))?;
            reached = page.as_ref().map_or(until, Page::last);
            Some(page)
        })
    }

    /// Whether nothing but a torn page holds `seq` or anything after it.
    pub(super) fn ends_before(&self, seq: Seq) -> Result<bool, LogError> {
        let mut keys = self.0.range(&seq.0.to_be_bytes(), &END).map(|entry| entry.map(|(key, _)| key));
        let Some(first) = keys.next().transpose()? else { return Ok(true) };
        let page = seq_of(&first)?;
        Ok(self.0.get_large(&page.0.to_be_bytes())?.is_none() && self.last_seq()? == page)
    }

    /// A crash can leave some parts of the last page, which was then never acknowledged.
    fn drop_torn_page(&self) -> Result<(), LogError> {
        let key = self.last_seq()?.0.to_be_bytes();
        if self.0.get_large(&key)?.is_none() {
            self.0.remove_large(&key)?;
        }
        Ok(())
    }
}

fn seq_of(key: &[u8]) -> Result<Seq, LogError> {
    let bytes = key.first_chunk().ok_or_else(|| LogError::Damaged("a page has no number".into()))?;
    Ok(Seq(u64::from_be_bytes(*bytes)))
}
