//! Text in the encodings that people save it in.

use cos_engine::{attachment::Kind, ports::media::Converted};
use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
use unicode_normalization::UnicodeNormalization;

pub fn convert(name: &str, bytes: &[u8]) -> Result<Converted, String> {
    // A byte-order mark overrides either.
    let encoding: &Encoding = if str::from_utf8(bytes).is_ok() { UTF_8 } else { WINDOWS_1252 };
    let (text, _, is_malformed) = encoding.decode(bytes);
    if is_malformed || text.contains('\0') {
        return Err(
            "it is none of text, PDF, JPEG, PNG, WebP and video; if it is text, save it as UTF-8".into()
        );
    }
    let media_type = match name.rsplit('.').next().unwrap_or_default().to_lowercase().as_str() {
        "md" | "markdown" => "text/markdown",
        "csv" => "text/csv",
        "json" => "application/json",
        _ => "text/plain",
    };
    document(media_type, &text)
}

/// With `\n` for line ends, and accents composed.
pub fn document(media_type: &str, text: &str) -> Result<Converted, String> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let text = if unicode_normalization::is_nfc(&text) { text } else { text.nfc().collect() };
    let text = text.trim_end().to_owned();
    if text.is_empty() {
        return Err("it has no text in it".into());
    }
    Ok(Converted {
        kind: Kind::Document,
        media_type: media_type.into(),
        text,
        pictures: None,
        duration_ms: None,
    })
}
