//! Progress bars. They are drawn only on a terminal, and clear themselves.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

const DOWNLOAD: &str = "Downloading the model {wide_bar} {decimal_bytes}/{decimal_total_bytes}, {eta} left";
const SHARE: &str = "{msg} {wide_bar} {percent}%, {eta} left";
const SPINNER: &str = "{msg} {spinner}";

pub fn download_bar() -> ProgressBar {
    bar(DOWNLOAD, None)
}

/// Its position is in seconds of audio.
pub fn audio_bar(doing: &'static str, length: Option<Duration>) -> ProgressBar {
    bar(if length.is_some() { SHARE } else { SPINNER }, length.map(|length| length.as_secs()))
        .with_message(doing)
}

fn bar(template: &str, length: Option<u64>) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is fixed");
    length
        .map_or_else(ProgressBar::no_length, ProgressBar::new)
        .with_style(style)
        .with_finish(ProgressFinish::AndClear)
}

/// One bar at a time, for the stages of a recognition.
pub struct Recognition {
    length: Option<Duration>,
    stage: &'static str,
    bar: ProgressBar,
}

impl Recognition {
    pub fn new(length: Option<Duration>) -> Self {
        Self { length, stage: "", bar: audio_bar("", None) }
    }

    pub fn is_visible(&self) -> bool {
        !self.bar.is_hidden()
    }

    pub fn downloading(&mut self, done_bytes: u64, total_bytes: u64) {
        let bar = self.enter("Downloading", download_bar);
        bar.set_length(total_bytes);
        bar.set_position(done_bytes);
    }

    pub fn heard(&mut self, heard: Duration) {
        let (stage, length) = ("Transcribing", self.length);
        self.enter(stage, || audio_bar(stage, length)).set_position(heard.as_secs());
    }

    pub fn waiting_for(&mut self, stage: &'static str) {
        self.enter(stage, || audio_bar(stage, None)).tick();
    }

    fn enter(&mut self, stage: &'static str, bar: impl FnOnce() -> ProgressBar) -> &ProgressBar {
        if stage != self.stage {
            (self.stage, self.bar) = (stage, bar());
        }
        &self.bar
    }
}
