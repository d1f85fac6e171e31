//! A whole recording, a window at a time.

use std::{iter, sync::Arc, time::Duration};

use cos_engine::ports::speech::{Heard, Lane, Recogniser, SpeechError, WINDOW_SAMPLES, duration_of};
use futures::{Stream, StreamExt, stream};

use crate::limits::COMMITTED_WINDOWS;

/// One window's words, with times from the start of the recording.
pub struct Transcribed {
    pub heard: Heard,
    pub end: Duration,
}

/// It holds only a few windows at once, and blocks while it reads them. An error among the blocks comes after the
/// words of all that was before it.
pub fn transcribe(
    recogniser: &dyn Recogniser,
    blocks: impl Iterator<Item = Result<Vec<i16>, SpeechError>>,
) -> impl Stream<Item = Result<Transcribed, SpeechError>> {
    let hear = move |window: Result<(usize, Arc<[i16]>), SpeechError>| async move {
        let (at, window) = window?;
        let (start, end) = (duration_of(at), duration_of(at + window.len()));
        let mut heard = recogniser.recognise(Lane::Committed, window).await?;
        for phrase in &mut heard.phrases {
            phrase.start += start;
            phrase.end += start;
        }
        Ok(Transcribed { heard, end })
    };
    // With more in hand than can run, a slow window leaves no thread idle.
    stream::iter(windows(recogniser, blocks)).map(hear).buffered(2 * COMMITTED_WINDOWS)
}

/// Each with the sample at which it starts.
fn windows(
    recogniser: &dyn Recogniser,
    blocks: impl Iterator<Item = Result<Vec<i16>, SpeechError>>,
) -> impl Iterator<Item = Result<(usize, Arc<[i16]>), SpeechError>> {
    let (mut blocks, mut samples, mut at, mut error) = (blocks.fuse(), Vec::new(), 0, None);
    iter::from_fn(move || {
        while samples.len() < WINDOW_SAMPLES
            && error.is_none()
            && let Some(block) = blocks.next()
        {
            error = block.map(|block| samples.extend(block)).err();
        }
        if samples.is_empty() {
            return error.take().map(Err);
        }
        let length = recogniser.cut(&samples).unwrap_or(samples.len());
        at += length;
        Some(Ok((at - length, samples.drain(..length).collect())))
    })
}
