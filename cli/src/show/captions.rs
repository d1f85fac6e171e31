//! A meeting's words as they come: passages on standard output, and the provisional words on a line that is redrawn.

use std::io;

use cos_proto::v1;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::json;

use super::{Out, meeting, safe};

/// The newest words, which fit one line of most terminals.
const PROVISIONAL_LETTERS: usize = 72;

pub struct Captions {
    out: Out,
    line: ProgressBar,
}

impl Captions {
    pub fn new(out: Out) -> Self {
        let style = ProgressStyle::with_template("{wide_msg:.dim}").expect("the template is valid");
        let line = if out.is_json { ProgressBar::hidden() } else { ProgressBar::no_length() };
        Self { out, line: line.with_style(style).with_finish(ProgressFinish::AndClear) }
    }

    pub fn shows_provisional(&self) -> bool {
        self.out.is_json || !self.line.is_hidden()
    }

    pub fn provisional(&self, words: &v1::ProvisionalWords) -> io::Result<()> {
        if self.out.is_json {
            return self.out.print(|| lines(&words.meeting_id, &words.lines, true), String::new);
        }
        let text: Vec<_> = words.lines.iter().flat_map(|line| line.text.chars().chain([' '])).collect();
        let newest: String = text[text.len().saturating_sub(PROVISIONAL_LETTERS)..].iter().collect();
        self.line.set_message(format!("… {}", safe::line(&newest)));
        Ok(())
    }

    pub fn passage(&self, meeting_id: &str, passage: &v1::Passage) -> io::Result<()> {
        self.line.set_message("");
        if passage.lines.is_empty() {
            return Ok(());
        }
        let words = || passage.lines.iter().map(meeting::line).collect::<Vec<_>>().join("\n");
        self.line.suspend(|| self.out.print(|| lines(meeting_id, &passage.lines, false), words))
    }

    pub fn download(&self, done_bytes: u64, total_bytes: u64) {
        if let Some(percent) = (done_bytes * 100).checked_div(total_bytes) {
            self.line
                .set_message(format!("Downloading the speech model: {percent}%. The recording goes on."));
        }
    }

    pub fn remark(&self, text: &str) {
        self.line.suspend(|| aside!("{}", safe::text(text)));
    }
}

fn lines(meeting_id: &str, lines: &[v1::TranscriptLine], is_provisional: bool) -> serde_json::Value {
    json!({ "meeting_id": meeting_id, "provisional": is_provisional, "lines": meeting::lines_json(lines) })
}
