//! Text from a model, a tool or a client stays text: it can neither steer a terminal or a lens nor hide in it.

use std::{borrow::Cow, fmt::Write};

/// For prose. A carriage return could overwrite a line, so only the one before a line feed is let go quietly.
pub fn text(text: &str) -> Cow<'_, str> {
    let is_unsafe =
        |letter: char| (letter.is_control() && !matches!(letter, '\n' | '\t')) || reorders(letter);
    if text.contains(is_unsafe) { escape(&text.replace("\r\n", "\n"), is_unsafe).into() } else { text.into() }
}

/// For JSON, which means the same afterwards. Nothing in it is left invisible.
pub fn json(json: &str) -> String {
    escape(json, |letter| (letter.is_control() && letter != '\n') || reorders(letter) || is_invisible(letter))
}

/// For one line of a table, which a name with a line feed in it must not be able to forge another of.
pub fn line(text: &str) -> String {
    escape(text, |letter| letter.is_control() || reorders(letter) || is_invisible(letter))
}

fn reorders(letter: char) -> bool {
    matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}')
}

fn is_invisible(letter: char) -> bool {
    matches!(
        letter,
        '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{180e}' | '\u{200b}'..='\u{200f}'
            | '\u{2060}'..='\u{206f}' | '\u{3164}' | '\u{fe00}'..='\u{fe0e}' | '\u{feff}' | '\u{ffa0}'
            | '\u{e0000}'..='\u{e0fff}'
    )
}

fn escape(text: &str, is_unsafe: impl Fn(char) -> bool) -> String {
    let mut escaped = String::with_capacity(text.len());
    for letter in text.chars() {
        if !is_unsafe(letter) {
            escaped.push(letter);
            continue;
        }
        for unit in letter.encode_utf16(&mut [0; 2]) {
            write!(escaped, "\\u{unit:04x}").expect("a String takes every write");
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prose_keeps_its_lines_and_loses_its_escapes() {
        assert_eq!(text("Olá\r\n\tmundo 👩‍🔬"), "Olá\n\tmundo 👩‍🔬");
        assert_eq!(text("paid\rfree\x1b[2J\u{9b}\u{202e}"), r"paid\u000dfree\u001b[2J\u009b\u202e");
    }

    #[test]
    fn json_shows_hidden_letters_and_means_the_same() {
        let value = serde_json::json!({ "text": "hi\u{200b}\u{e0041}\u{7f}" });
        let shown = json(&value.to_string());
        assert_eq!(shown, r#"{"text":"hi\u200b\udb40\udc41\u007f"}"#);
        assert_eq!(serde_json::from_str::<serde_json::Value>(&shown).unwrap(), value);
    }
}
