//! An audio file on disk.

use std::{
    fs::File,
    io::{self, Read},
    mem,
    path::{Path, PathBuf},
    time::Duration,
};

use cos_engine::ports::speech::{SpeechError, duration_of};
use symphonia::core::io::MediaSourceStream;

use super::{
    NO_AUDIO, contained,
    reading::duration,
    stream::{Pause, Stream, Supply},
};
use crate::limits::{SEARCH_BYTES, STRAY_BYTES};

const READ_BYTES: u64 = 256 * 1024;

/// Gives a file's sound in blocks of a second or so, whatever its name says that it is.
///
/// An error is always the last item. If the file is damaged or cut short, all that could be read came before it.
pub struct AudioFile {
    path: PathBuf,
    file: File,
    stream: Stream,
    duration: Option<Duration>,
    first_block: Vec<i16>,
    is_done: bool,
}

impl AudioFile {
    /// Fails unless the file has some sound.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, SpeechError> {
        let path = path.as_ref();
        Self::start(path).map_err(|error| unreadable(path, &error))
    }

    /// What the file says of its length, or an estimate. A live recording says nothing.
    pub fn duration(&self) -> Option<Duration> {
        self.duration
    }

    fn start(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let is_on_disk = file.metadata()?.is_file();
        let again = || is_on_disk.then(|| File::open(path)).transpose();
        let stream = Stream::start(again()?)?;
        let mut audio =
            Self { path: path.into(), file, stream, duration: None, first_block: Vec::new(), is_done: false };
        audio.first_block = audio.block()?;
        if audio.first_block.is_empty() {
            return Err(io::Error::other(audio.stream.report.refusal.unwrap_or(NO_AUDIO)));
        }
        let disk = again()?;
        audio.duration = audio.stream.report.duration.or_else(|| contained(|| probed_duration(disk?))?);
        Ok(audio)
    }

    /// Empty when the file has ended.
    fn block(&mut self) -> io::Result<Vec<i16>> {
        let mut samples = mem::take(&mut self.first_block);
        while samples.is_empty() {
            let report = &self.stream.report;
            samples = match self.stream.pause {
                Pause::Ended => break,
                _ if report.total == 0 && (report.refusal.is_some() || report.strays > SEARCH_BYTES) => break,
                Pause::Full => self.stream.go_on(),
                Pause::Starved => {
                    let mut bytes = Vec::with_capacity(READ_BYTES as usize);
                    let count = (&self.file).take(READ_BYTES).read_to_end(&mut bytes)?;
                    self.stream.turn(if count == 0 { Supply::End } else { Supply::Bytes(bytes) })
                }
            };
        }
        Ok(samples)
    }

    fn loss(&self) -> Option<SpeechError> {
        let report = &self.stream.report;
        let end = duration_of(report.total);
        let what = match report.first_loss.filter(|first| *first < end || !report.is_cut_short) {
            Some(first) => format!("is damaged, first near {}", clock(first)),
            None if report.is_cut_short => "is cut short".into(),
            None if report.junk > STRAY_BYTES || report.refusal.is_some() => {
                "ends in bytes that are no audio".into()
            }
            None => return None,
        };
        let (path, end) = (self.path.display(), clock(end));
        Some(SpeechError(format!("{path} {what}: {end} of sound could be read, and some may be missing")))
    }
}

impl Iterator for AudioFile {
    type Item = Result<Vec<i16>, SpeechError>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.is_done {
            return None;
        }
        let last = match self.block() {
            Ok(samples) if !samples.is_empty() => return Some(Ok(samples)),
            Ok(_) => self.loss(),
            Err(error) => Some(unreadable(&self.path, &error)),
        };
        self.is_done = true;
        last.map(Err)
    }
}

/// By a reader of its own, since one that may seek also cuts the sound off at its estimate.
fn probed_duration(file: File) -> Option<Duration> {
    let source = MediaSourceStream::new(Box::new(file), <_>::default());
    let reader =
        symphonia::default::get_probe().probe(&<_>::default(), source, <_>::default(), <_>::default());
    duration(&*reader.ok()?)
}

fn unreadable(path: &Path, error: &io::Error) -> SpeechError {
    SpeechError(format!("cannot read {}: {error}", path.display()))
}

fn clock(time: Duration) -> String {
    format!("{}:{:02}", time.as_secs() / 60, time.as_secs() % 60)
}
