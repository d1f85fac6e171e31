//! The text of one pass, as it grows.

use cos_engine::ports::speech::SAMPLES_PER_SECOND;

use super::phrases::Piece;

/// Below this mean log probability, a reading is a guess.
const GUESS: f32 = -1.0;
/// The decoder is in a loop once a segment ends in this many copies of a passage,
const LOOP_COPIES: usize = 5;
/// and they cover this many tokens.
const LOOP_TOKENS: usize = 40;
/// A second of speech gives about twice as much text.
const SPARSE_BYTES_PER_SECOND: usize = 9;

#[derive(Default)]
pub struct Reading<'a> {
    pub pieces: Vec<Piece<'a>>,
    /// Whisper may stop short. Speech after this sample has not been read.
    pub reached: usize,
    pub log_probabilities: Vec<f32>,
    pub has_looped: bool,
    /// How many of the pieces are in finished segments.
    closed: usize,
}

impl<'a> Reading<'a> {
    /// What comes before `start` is a segment with no text.
    pub fn starting_at(start: usize) -> Self {
        let mut reading = Self::default();
        if start > 0 {
            reading.push(b"");
            reading.close_segment(start);
        }
        reading
    }

    pub fn push(&mut self, bytes: &'a [u8]) {
        self.pieces.push(Piece { bytes, end: self.reached, ends_segment: false });
        if let Some(repeats) = repeats_at_end(&self.pieces[self.closed..]) {
            self.pieces.truncate(self.pieces.len() - repeats);
            self.has_looped = true;
        }
    }

    /// The last piece, unless its segment is finished.
    pub fn open_piece(&mut self) -> Option<&mut Piece<'a>> {
        self.pieces[self.closed..].last_mut()
    }

    pub fn close_segment(&mut self, end: usize) {
        if let Some(last) = self.open_piece() {
            (last.end, last.ends_segment) = (end, true);
            (self.reached, self.closed) = (end, self.pieces.len());
        }
    }

    /// Leaves an unfinished segment to the next pass. If it is the only one, guesses how far it got.
    pub fn break_off(&mut self) {
        if self.closed > 0 {
            return self.pieces.truncate(self.closed);
        }
        let mut ends: Vec<_> = self.pieces.iter().rev().take(5).map(|piece| piece.end).collect();
        ends.sort_unstable();
        self.close_segment(ends.get(ends.len() / 2).copied().unwrap_or_default());
    }

    pub fn starts_sparsely(&self) -> bool {
        let last = self.pieces.iter().position(|piece| piece.ends_segment);
        last.is_some_and(|last| is_sparse(&self.pieces[..=last], self.pieces[last].end))
    }

    pub fn is_doubtful(&self) -> bool {
        let sum: f32 = self.log_probabilities.iter().sum();
        self.has_looped || sum < GUESS * self.log_probabilities.len() as f32
    }
}

/// Whether this is too little text for so many samples.
pub fn is_sparse(pieces: &[Piece], samples: usize) -> bool {
    text_bytes(pieces) * SAMPLES_PER_SECOND < samples * SPARSE_BYTES_PER_SECOND
}

pub fn text_bytes(pieces: &[Piece]) -> usize {
    pieces.iter().map(|piece| piece.bytes.len()).sum()
}

/// How many pieces at the end only repeat the passage before them, if that is a loop.
fn repeats_at_end(pieces: &[Piece]) -> Option<usize> {
    let backwards = || pieces.iter().rev().map(|piece| piece.bytes);
    (1..=pieces.len() / LOOP_COPIES).find_map(|passage| {
        let repeats =
            backwards().zip(backwards().skip(passage)).take_while(|(one, other)| one == other).count();
        (repeats + passage >= LOOP_TOKENS.max(LOOP_COPIES * passage)).then_some(repeats)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const WORDS: [&[u8]; 4] = [b" One", b" two", b" three", b"."];

    #[test]
    fn a_loop_leaves_one_copy() {
        let mut reading = Reading::default();
        WORDS.iter().cycle().take(LOOP_TOKENS).for_each(|word| reading.push(word));
        reading.break_off();
        assert!(reading.is_doubtful());
        assert_eq!(Vec::from_iter(reading.pieces.iter().map(|piece| piece.bytes)), WORDS);
    }

    #[test]
    fn a_sentence_that_is_said_again_and_again_is_no_loop() {
        let mut reading = Reading::default();
        for second in 1..=20 {
            WORDS.iter().for_each(|word| reading.push(word));
            reading.close_segment(second * 16_000);
        }
        assert_eq!((reading.has_looped, reading.pieces.len()), (false, 80));
    }
}
