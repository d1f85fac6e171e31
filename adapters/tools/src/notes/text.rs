//! A note as it is stored, and as a model sees it: no BOM, `\n` for line ends, accents composed.

use std::borrow::Cow;

use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::error::NoteError;
use crate::limits::PAGE_BYTES;

const BOM: &str = "\u{feff}";

pub struct Note {
    stored: String,
}

impl Note {
    pub fn decode(bytes: Vec<u8>) -> Result<Self, NoteError> {
        let stored = String::from_utf8(bytes).map_err(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            NoteError::NotUtf8 { line: valid.split(|&byte| byte == b'\n').count() }
        })?;
        Ok(Self { stored })
    }

    pub fn stored(&self) -> &str {
        &self.stored
    }

    pub fn text(&self) -> String {
        plain(self.body())
    }

    /// What to store so that `addition` follows on lines of its own.
    pub fn appended(&self, addition: &str) -> String {
        let line_end = |text: &str| if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
        let lines = [line_end(self.body()), &plain(addition), line_end(addition)].concat();
        self.stored.clone() + &self.with_own_line_ends(&lines)
    }

    /// What to store so that `new` takes the place of `old`. Other lines keep their very bytes.
    pub fn edited(&self, old: &str, new: &str) -> Result<String, NoteError> {
        let (text, old) = (self.text(), plain(old));
        let start = text.find(&old).ok_or(NoteError::OldTextMissing)?;
        if old.is_empty() || text.rfind(&old) != Some(start) {
            return Err(NoteError::OldTextAmbiguous);
        }
        let (before, after) = (&text[..start], &text[start + old.len()..]);
        let lead = before.rsplit('\n').next().unwrap_or_default();
        let trail = after.split_inclusive('\n').next().filter(|_| !old.ends_with('\n')).unwrap_or_default();
        let changed = self.with_own_line_ends(&[lead, &plain(new), trail].concat());

        let first = before.matches('\n').count();
        let count = [lead, &old, trail].concat().split_inclusive('\n').count();
        let mut lines: Vec<_> = self.body().split_inclusive('\n').collect();
        lines.splice(first..first + count, [changed.as_str()]);
        Ok(self.bom().to_owned() + &lines.concat())
    }

    fn bom(&self) -> &'static str {
        if self.stored.starts_with(BOM) { BOM } else { "" }
    }

    fn body(&self) -> &str {
        &self.stored[self.bom().len()..]
    }

    fn with_own_line_ends(&self, text: &str) -> String {
        let mostly_crlf = 2 * self.stored.matches("\r\n").count() > self.stored.matches('\n').count();
        if mostly_crlf { text.replace('\n', "\r\n") } else { text.to_owned() }
    }
}

pub fn composed(text: &str) -> Cow<'_, str> {
    if is_nfc(text) { text.into() } else { text.nfc().collect() }
}

fn plain(text: &str) -> String {
    composed(text).replace("\r\n", "\n")
}

/// The longest start of `text` that fits, ending with a line or else a word if one ends in its second half.
pub fn head(text: &str, most_bytes: usize) -> &str {
    if text.len() <= most_bytes {
        return text;
    }
    let fits = &text[..text.floor_char_boundary(most_bytes)];
    let end = ['\n', ' '].into_iter().find_map(|gap| fits.rfind(gap).filter(|&at| at >= most_bytes / 2));
    end.map_or(fits, |at| &fits[..=at])
}

/// As much of `text` from `offset` as a model can be shown, and how to go on.
pub fn page(text: &str, offset: Option<usize>) -> Result<String, NoteError> {
    let offset = offset.unwrap_or(0);
    if offset > text.len() {
        return Err(NoteError::PastEnd { end: text.len() });
    }
    let start = text.floor_char_boundary(offset);
    let page = head(&text[start..], PAGE_BYTES);
    Ok(match start + page.len() {
        next if next < text.len() => {
            format!("{page}\n[Continues to {}. Call again with offset {next}.]", text.len())
        }
        _ => page.to_owned(),
    })
}
