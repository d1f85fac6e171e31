//! An audio file on disk.

use std::{
    fs::File,
    io::{self, Read},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    time::Duration,
};

use cos_engine::ports::speech::{SAMPLES_PER_SECOND, SpeechError, duration_of};

use super::{
    NO_AUDIO,
    containers::{self, mp4::Mp4},
    stream::Stream,
};
use crate::limits::{HELD_BYTES, SEARCH_BYTES, STRAY_BYTES};

/// Also the size of the largest Ogg page, rounded up.
const READ_BYTES: u64 = 64 * 1024;

/// Gives a file's sound in blocks of a second or so, whatever its name says that it is.
///
/// An error is always the last item. If the file is damaged or cut short, all that could be read came before it.
pub struct AudioFile {
    path: PathBuf,
    file: File,
    stream: Stream,
    duration: Option<Duration>,
    progress: Progress,
}

enum Progress {
    Reading,
    AllRead { is_cut_short: bool },
    Done,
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
        let length = Some(file.metadata()?).filter(|about| about.is_file()).map(|about| about.len());
        let mp4 = length.map(|length| Mp4::with_index_of(&file, length)).transpose()?.flatten();
        let stream = Stream::of_file(mp4.map_or_else(containers::headerless, |mp4| Box::new(mp4)));
        let mut audio = Self { path: path.into(), file, stream, duration: None, progress: Progress::Reading };
        if !audio.decode(1)? && audio.stream.sound.ready() == 0 {
            return Err(io::Error::other(audio.stream.sound.refusal.unwrap_or(NO_AUDIO)));
        }
        if let Some(length) = length {
            let mut tail = vec![0; length.min(READ_BYTES) as usize];
            audio.file.read_exact_at(&mut tail, length.saturating_sub(READ_BYTES))?;
            audio.duration = audio.stream.duration(length, &tail);
        }
        Ok(audio)
    }

    /// Whether `enough` samples are ready. Otherwise the file has ended.
    fn decode(&mut self, enough: usize) -> io::Result<bool> {
        while let Progress::Reading = self.progress {
            if self.stream.run(enough) {
                return Ok(true);
            }
            let Stream { sound, strays, .. } = &self.stream;
            if sound.total() == 0 && (sound.refusal.is_some() || *strays > SEARCH_BYTES) {
                return Ok(false);
            }
            if self.stream.unread().len() > HELD_BYTES {
                return Err(io::Error::other(
                    "its index is at its end; give it as a file, not through a pipe",
                ));
            }
            let mut bytes = Vec::with_capacity(READ_BYTES as usize);
            match (&self.file).take(READ_BYTES).read_to_end(&mut bytes)? {
                0 => self.progress = Progress::AllRead { is_cut_short: self.stream.expects_more() },
                _ => self.stream.feed(&bytes),
            }
        }
        Ok(self.stream.run_out(enough))
    }

    fn loss(&self) -> Option<SpeechError> {
        let sound = &self.stream.sound;
        let is_cut_short = matches!(self.progress, Progress::AllRead { is_cut_short: true });
        let end = duration_of(sound.total());
        let what = match sound.first_loss.filter(|first| *first < end || !is_cut_short) {
            Some(first) => format!("is damaged, first near {}", clock(first)),
            None if is_cut_short => "is cut short".into(),
            None if self.stream.junk > STRAY_BYTES => "ends in bytes that are no audio".into(),
            None => return None,
        };
        let (path, end) = (self.path.display(), clock(end));
        Some(SpeechError(format!("{path} {what}: {end} of sound could be read, and some may be missing")))
    }
}

impl Iterator for AudioFile {
    type Item = Result<Vec<i16>, SpeechError>;

    fn next(&mut self) -> Option<Self::Item> {
        if let Progress::Done = self.progress {
            return None;
        }
        let last = match self.decode(SAMPLES_PER_SECOND) {
            // A read that failed is tried again for the next block.
            _ if self.stream.sound.ready() > 0 => return Some(Ok(self.stream.sound.take())),
            Ok(_) => self.loss(),
            Err(error) => Some(unreadable(&self.path, &error)),
        };
        self.progress = Progress::Done;
        last.map(Err)
    }
}

fn unreadable(path: &Path, error: &io::Error) -> SpeechError {
    SpeechError(format!("cannot read {}: {error}", path.display()))
}

fn clock(time: Duration) -> String {
    format!("{}:{:02}", time.as_secs() / 60, time.as_secs() % 60)
}
