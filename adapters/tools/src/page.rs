//! Cutting text to what a model is shown.

use cos_engine::redact::Redactor;

use crate::limits::PAGE_BYTES;

#[derive(Debug, thiserror::Error)]
#[error("The offset is past the end, which is at {0}.")]
pub struct PastEnd(usize);

/// The longest start of `text` that fits, ending with a line or else a word if one ends in its second half.
pub fn head(text: &str, most_bytes: usize) -> &str {
    if text.len() <= most_bytes {
        return text;
    }
    let fits = &text[..text.floor_char_boundary(most_bytes)];
    let end = ['\n', ' '].into_iter().find_map(|gap| fits.rfind(gap).filter(|&at| at >= most_bytes / 2));
    end.map_or(fits, |at| &fits[..=at])
}

/// As much of `text` from `offset` as a model can be shown, and how to go on. Offsets count in the
/// redacted text, because half of a credential would not be recognised later.
pub fn page(text: &str, offset: Option<usize>, redactor: &Redactor) -> Result<String, PastEnd> {
    let (text, offset) = (redactor.redact(text), offset.unwrap_or(0));
    if offset > text.len() {
        return Err(PastEnd(text.len()));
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
