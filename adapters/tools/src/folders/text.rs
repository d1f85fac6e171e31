//! A file as it is stored, and as a model sees it: no BOM, `\n` for line ends, accents composed.

use std::{borrow::Cow, iter};

use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::error::FolderError;

const BOM: &str = "\u{feff}";
/// A line of a Markdown file that holds outside text. It comes last, where it cannot disturb front matter.
const MARK: &str = "<!-- cos:tainted This may repeat outside text. Check it, then delete this line. -->";
/// What still counts as the mark after an editor has reflowed it.
const MARK_WORD: &str = "cos:tainted";

pub struct Text {
    stored: String,
}

impl Text {
    pub fn decode(bytes: Vec<u8>) -> Result<Self, FolderError> {
        let stored = String::from_utf8(bytes).map_err(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            FolderError::NotUtf8 { line: valid.split(|&byte| byte == b'\n').count() }
        })?;
        Ok(Self { stored })
    }

    pub fn stored(&self) -> &str {
        &self.stored
    }

    pub fn plain(&self) -> String {
        plain(self.body())
    }

    pub fn is_marked(&self) -> bool {
        self.stored.contains(MARK_WORD)
    }

    pub fn marked(&self) -> Self {
        self.appended(MARK)
    }

    /// A model sees and changes only this, so the mark is out of its reach.
    pub fn unmarked(&self) -> Self {
        let kept = lines(self.body()).filter(|line| line.trim() != MARK);
        Self::from(iter::once(self.bom()).chain(kept).collect::<String>())
    }

    /// What to store so that `addition` follows on lines of its own.
    pub fn appended(&self, addition: &str) -> Self {
        let line_end = |text: &str| if text.is_empty() || text.ends_with(['\r', '\n']) { "" } else { "\n" };
        let lines = [line_end(self.body()), &plain(addition), line_end(addition)].concat();
        Self::from(self.stored.clone() + &self.with_own_line_ends(&lines))
    }

    /// What to store so that `addition`, with its line end, comes before a line. Lines count from 1.
    pub fn inserted(&self, number: usize, addition: &str) -> Self {
        let addition = self.with_own_line_ends(&plain(addition));
        self.with_line(number, |line| format!("{addition}{line}"))
    }

    /// What to store so that `new` takes the place of `old`. Other lines keep their very bytes.
    pub fn edited(&self, old: &str, new: &str) -> Result<Self, FolderError> {
        let (text, old) = (self.plain(), plain(old));
        let start = text.find(&old).ok_or(FolderError::OldTextMissing)?;
        if old.is_empty() || text.rfind(&old) != Some(start) {
            return Err(FolderError::OldTextAmbiguous);
        }
        let (before, after) = (&text[..start], &text[start + old.len()..]);
        let lead = before.rsplit('\n').next().unwrap_or_default();
        let trail = after.split_inclusive('\n').next().filter(|_| !old.ends_with('\n')).unwrap_or_default();
        let changed = self.with_own_line_ends(&[lead, &plain(new), trail].concat());

        let first = before.matches('\n').count();
        let count = [lead, &old, trail].concat().split_inclusive('\n').count();
        let mut lines: Vec<_> = lines(self.body()).collect();
        lines.splice(first..first + count, [changed.as_str()]);
        Ok(Self::from(self.bom().to_owned() + &lines.concat()))
    }

    /// What to store with one line changed. Lines count from 1, and the change gets no line end.
    pub fn with_line(&self, number: usize, change: impl Fn(&str) -> String) -> Self {
        let lines = (1..).zip(lines(self.body())).map(|(at, line)| {
            let (words, end) = line.split_at(line.trim_end_matches(['\r', '\n']).len());
            if at == number { change(words) + end } else { line.to_owned() }
        });
        Self::from(iter::once(self.bom().to_owned()).chain(lines).collect::<String>())
    }

    fn bom(&self) -> &'static str {
        if self.stored.starts_with(BOM) { BOM } else { "" }
    }

    fn body(&self) -> &str {
        &self.stored[self.bom().len()..]
    }

    fn with_own_line_ends(&self, text: &str) -> String {
        let [cr, crlf, lf] = ["\r", "\r\n", "\n"].map(|end| self.stored.matches(end).count());
        // Among equals, the last wins.
        let counted = [("\r", cr - crlf), ("\r\n", crlf), ("\n", lf - crlf)];
        text.replace('\n', counted.into_iter().max_by_key(|&(_, count)| count).map_or("\n", |(end, _)| end))
    }
}

impl From<String> for Text {
    fn from(stored: String) -> Self {
        Self { stored }
    }
}

pub fn composed(text: &str) -> Cow<'_, str> {
    if is_nfc(text) { text.into() } else { text.nfc().collect() }
}

fn plain(text: &str) -> String {
    composed(text).replace("\r\n", "\n").replace('\r', "\n")
}

/// Each with its end, which is CRLF, LF or CR.
fn lines(mut text: &str) -> impl Iterator<Item = &str> {
    iter::from_fn(move || {
        let first = text.split_inclusive(['\r', '\n']).next()?;
        let is_crlf = first.ends_with('\r') && text[first.len()..].starts_with('\n');
        let line;
        (line, text) = text.split_at(first.len() + usize::from(is_crlf));
        Some(line)
    })
}
