//! All the passes over one window. One may stop short, or pass over a second language.

use std::ops::Range;

use cos_engine::ports::speech::SpeechError;
use whisper_rs::WhisperState;

use super::{
    lanes::Pace,
    model::Model,
    packing::{Packed, has_voice},
    pass::Pass,
    phrases::Piece,
    reading::{is_sparse, text_bytes},
};
use crate::{limits::SECOND_READINGS, pauses::millis};

/// Speech that a pass has left over gets another, if there is this much of it.
const WORTH_A_PASS: usize = millis(600);
/// Less speech is not two sentences.
const WORTH_A_SPLIT: usize = millis(3000);

pub struct Hearing<'a, 'b> {
    model: &'a Model,
    packed: &'b Packed,
    state: &'b mut WhisperState,
    pace: &'b Pace<'b>,
    retries_left: usize,
}

struct Segment<'a> {
    /// From the end of the one before.
    span: Range<usize>,
    pieces: Vec<Piece<'a>>,
}

impl<'a, 'b> Hearing<'a, 'b> {
    pub fn new(
        model: &'a Model,
        packed: &'b Packed,
        state: &'b mut WhisperState,
        pace: &'b Pace<'b>,
    ) -> Self {
        Self { model, packed, state, pace, retries_left: SECOND_READINGS }
    }

    pub fn read(&mut self, span: Range<usize>) -> Result<Vec<Piece<'a>>, SpeechError> {
        let mut pieces = Vec::new();
        for segment in self.segments(span)? {
            pieces.extend(self.completed(segment)?);
        }
        Ok(pieces)
    }

    fn segments(&mut self, Range { mut start, end }: Range<usize>) -> Result<Vec<Segment<'a>>, SpeechError> {
        let (packed, mut segments, mut closed) = (self.packed, Vec::new(), start);
        while let Some(last) = packed.stretches(start..end).last() {
            let pass = Pass::new(self.model, self.state, self.pace);
            let mut reading = pass.read(&packed.sound[start..end], last.end - start)?;
            reading.pieces.iter_mut().for_each(|piece| piece.end += start);
            for pieces in reading.pieces.split_inclusive(|piece| piece.ends_segment) {
                let span = closed..pieces[pieces.len() - 1].end.max(closed);
                closed = span.end;
                segments.push(Segment { span, pieces: pieces.into() });
            }
            start += reading.reached;
            if reading.reached.min(packed.speech_in(start..end)) < WORTH_A_PASS
                || !has_voice(&packed.sound[start..end])
            {
                break;
            }
        }
        if let Some(last) = segments.last_mut() {
            last.span.end = end;
        }
        Ok(segments)
    }

    fn completed(&mut self, segment: Segment<'a>) -> Result<Vec<Piece<'a>>, SpeechError> {
        let Some(parts) = self.parts_to_retry(&segment).filter(|_| self.retries_left > 0) else {
            return Ok(segment.pieces);
        };
        self.retries_left -= 1;
        let (written, mut again) = (text_bytes(&segment.pieces), Vec::new());
        for part in parts {
            if has_voice(&self.packed.sound[part.clone()]) {
                again.extend(self.read(part)?);
            }
        }
        // The whole had more context, so it stands unless the parts have clearly more.
        Ok(if text_bytes(&again) > written + written / 4 { again } else { segment.pieces })
    }

    /// A pass writes one language. What it leaves out is read alone, and where it writes too little, each side
    /// of the longest pause is.
    fn parts_to_retry(&self, Segment { span, pieces }: &Segment) -> Option<Vec<Range<usize>>> {
        if text_bytes(pieces) == 0 {
            return Some(vec![span.clone()]);
        }
        let detects_language = self.model.language.is_none() && !self.model.alphabet.languages.is_empty();
        let speech = self.packed.speech_in(span.clone());
        let stretches: Vec<_> = self.packed.stretches(span.clone()).collect();
        let pause = stretches.windows(2).map(|pair| pair[0].end..pair[1].start).max_by_key(Range::len)?;
        let middle = pause.start.midpoint(pause.end);
        (detects_language && speech >= WORTH_A_SPLIT && is_sparse(pieces, speech))
            .then(|| vec![span.start..middle, middle..span.end])
    }
}
