//! Progress bars. They are on standard error, and only if that is a terminal.

use std::time::Duration;

use cos_engine::ports::model::Download;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

const DOWNLOAD: &str = "Downloading the model {wide_bar} {decimal_bytes}/{decimal_total_bytes}, {eta} left";
const RECORDING: &str = "Transcribing {wide_bar} {percent}%, {eta} left";
const ENDLESS_RECORDING: &str = "Transcribing {spinner} {human_pos} s of sound so far";
const READING: &str = "Reading {spinner} {human_pos} s of sound so far";
const EMBEDDING: &str = "Embedding {wide_bar} {human_pos}/{human_len}, {eta} left";
const TAKING_NOTES: &str = "Taking notes {spinner}";

pub fn download_bar() -> ProgressBar {
    bar(DOWNLOAD)
}

pub fn embedding_bar() -> ProgressBar {
    bar(EMBEDDING)
}

/// It leaves the screen when it is dropped.
fn bar(template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is fixed");
    ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear)
}

/// How far recognition is through a recording, and before that the download of its model.
pub struct Listening {
    length: Option<Duration>,
    heard: Duration,
    bar: ProgressBar,
    template: &'static str,
}

impl Listening {
    pub fn new(length: Option<Duration>) -> Self {
        Self { length, heard: Duration::ZERO, bar: ProgressBar::hidden(), template: "" }
    }

    pub fn show_download(&mut self, download: Option<Download>) {
        match download {
            Some(Download { done_bytes, total_bytes }) => self.show(DOWNLOAD, done_bytes, total_bytes),
            None => self.show_heard(self.heard),
        }
    }

    pub fn show_heard(&mut self, heard: Duration) {
        self.heard = heard;
        let template = if self.length.is_some() { RECORDING } else { ENDLESS_RECORDING };
        self.show(template, heard.as_secs(), self.length.unwrap_or_default().as_secs().max(1));
    }

    pub fn show_read(&mut self, read: Duration) {
        self.show(READING, read.as_secs(), 0);
    }

    pub fn show_taking_notes(&mut self) {
        self.show(TAKING_NOTES, 0, 0);
        self.bar.tick();
    }

    /// Takes the bar off the screen while something else is written.
    pub fn suspend<T>(&self, write: impl FnOnce() -> T) -> T {
        self.bar.suspend(write)
    }

    fn show(&mut self, template: &'static str, done: u64, total: u64) {
        if self.template != template {
            (self.template, self.bar) = (template, bar(template));
        }
        self.bar.set_length(total);
        self.bar.set_position(done);
    }
}
