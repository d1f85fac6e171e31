//! Text in the encodings that people save it in.

use cos_engine::{attachment::Kind, ports::media::Converted};
use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
use unicode_normalization::UnicodeNormalization;

pub fn convert(name: &str, bytes: &[u8]) -> Result<Converted, String> {
    // A byte-order mark overrides either.
    let encoding: &Encoding = match str::from_utf8(bytes).map_err(|flaw| &bytes[..flaw.valid_up_to()]) {
        Ok(_) => UTF_8,
        // Read as anything else, all its accents would be garbled.
        Err(valid) if !valid.is_ascii() && !bytes.contains(&0) => {
            let line = valid.split(|byte| *byte == b'\n').count();
            return Err(format!("it is UTF-8 up to line {line}, and something else there; save it as UTF-8"));
        }
        Err(_) => WINDOWS_1252,
    };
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
