//! What a command printed: all of it, or else its start and its end.

use std::collections::VecDeque;

use cos_engine::redact::Redactor;
use tokio::{io::AsyncReadExt, process::ChildStdout};

use crate::{
    limits::{OUTPUT_END_BYTES, PAGE_BYTES},
    page::head,
};

#[derive(Default)]
pub struct Output {
    start: Vec<u8>,
    end: VecDeque<u8>,
    total_bytes: usize,
}

impl Output {
    /// Until the pipe closes. Dropping the future loses nothing.
    pub async fn read_from(&mut self, pipe: &mut ChildStdout) {
        let mut buffer = [0; 8192];
        while let Ok(count @ 1..) = pipe.read(&mut buffer).await {
            let (start, end) = buffer[..count].split_at(count.min(OUTPUT_END_BYTES - self.start.len()));
            self.start.extend(start);
            self.end.extend(end);
            self.end.drain(..self.end.len().saturating_sub(OUTPUT_END_BYTES));
            self.total_bytes = self.total_bytes.saturating_add(count);
        }
    }

    /// It is redacted before it is cut, and what lies beside the bytes that were dropped is never shown.
    pub fn shown(self, redactor: &Redactor) -> String {
        let Self { start: mut kept, end, total_bytes } = self;
        kept.extend(end);
        let text = String::from_utf8_lossy(&kept);
        let text = redactor.redact(&text);
        if text.len() <= PAGE_BYTES && kept.len() == total_bytes {
            return text.into_owned();
        }
        let room = (PAGE_BYTES / 2).min(text.len() / 4);
        let (start, end) = (head(&text, room), &text[text.ceil_char_boundary(text.len() - room)..]);
        format!("{start}\n[The middle of {total_bytes} bytes is left out.]\n{end}")
    }
}
