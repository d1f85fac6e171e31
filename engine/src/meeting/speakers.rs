//! Who said a line: by the client's label, or by the voice.

use std::{ops::Range, time::Duration};

use super::{Line, Window, milliseconds};
use crate::{
    intake::one_line,
    limits,
    ports::speech::{Phrase, SAMPLES_PER_SECOND, Voiceprint},
    redact::Redactor,
    voice::Sample,
};

/// The lines of a window, in order and within it whatever the recogniser said, under the client's labels.
pub fn lines(window: &Window, phrases: Vec<Phrase>, redactor: &Redactor) -> Vec<Line> {
    let (mut lines, mut earliest, length) = (Vec::new(), 0, milliseconds(window.samples.len() as u64));
    for Phrase { start, end, text } in phrases {
        let within = |time: Duration, earliest| {
            u32::try_from(time.as_millis()).unwrap_or(length).clamp(earliest, length)
        };
        let start_ms = within(start, earliest);
        let text = redactor.redact(&one_line(&text)).into_owned();
        let mut line = Line { start_ms, end_ms: within(end, start_ms), speaker: None, text };
        let Range { start, end } = samples_of(&line);
        let label = window.labels.iter().find(|(chunk_end, _)| start.midpoint(end) < *chunk_end);
        line.speaker = label.and_then(|(_, label)| label.as_deref().cloned());
        earliest = line.end_ms;
        lines.extend((!line.text.is_empty()).then_some(line));
    }
    lines
}

pub fn samples_of(line: &Line) -> Range<usize> {
    let sample = |ms| ms as usize * SAMPLES_PER_SECOND / 1000;
    sample(line.start_ms)..sample(line.end_ms)
}

/// Gives each polished line the speaker of the rough line that it overlaps most.
pub(super) fn carry_over(rough: &[Line], polished: &mut [Line]) {
    for line in polished {
        let overlap =
            |it: &&Line| i64::from(it.end_ms.min(line.end_ms)) - i64::from(it.start_ms.max(line.start_ms));
        line.speaker = rough.iter().max_by_key(overlap).and_then(|it| it.speaker.clone());
    }
}

/// The voices that a meeting knows.
pub struct Cast {
    pub enrolled: Vec<Sample>,
    /// Those of the meeting itself, in the order that they were first heard.
    pub heard: Vec<Sample>,
    pub threshold: f32,
}

impl Cast {
    /// A voice like none that is known becomes the next numbered speaker.
    pub fn name(&mut self, print: Voiceprint) -> String {
        let threshold = if self.heard.len() < limits::MEETING_VOICES { self.threshold } else { f32::MIN };
        let known = nearest(&self.enrolled, &print, self.threshold)
            .or_else(|| nearest(&self.heard, &print, threshold));
        known.unwrap_or_else(|| {
            let name = format!("Speaker {}", self.heard.len() + 1);
            self.heard.push(Sample { name: name.clone(), print });
            name
        })
    }
}

fn nearest(voices: &[Sample], print: &Voiceprint, threshold: f32) -> Option<String> {
    let comparable = voices.iter().filter(|voice| voice.print.model == print.model);
    let scored = comparable.map(|voice| (cosine(&voice.print.vector, &print.vector), voice));
    let (score, voice) = scored.max_by(|(one, _), (other, _)| one.total_cmp(other))?;
    (score >= threshold).then(|| voice.name.clone())
}

fn cosine(one: &[i8], other: &[i8]) -> f32 {
    let dot = |one: &[i8], other: &[i8]| {
        one.iter().zip(other).map(|(a, b)| f32::from(*a) * f32::from(*b)).sum::<f32>()
    };
    dot(one, other) / (dot(one, one) * dot(other, other)).sqrt().max(1.0)
}
