//! Plays a recording's chunks into windows. It holds a window and a chunk at most, however long the meeting.

use std::{collections::VecDeque, sync::Arc};

use super::{Held, Spot, Stretch};
use crate::ports::speech::{Decoder, SpeechError, WINDOW_SAMPLES};

pub struct Tape {
    decoder: Box<dyn Decoder>,
    /// The chunk that the decoder expects.
    next: u32,
    /// Where `samples` begin.
    from: Spot,
    samples: VecDeque<i16>,
    pieces: VecDeque<Piece>,
}

/// What is left of one chunk.
struct Piece {
    chunk: u32,
    samples: usize,
    speaker: Option<Arc<String>>,
    flaw: Option<String>,
}

#[derive(Debug)]
pub struct Window {
    pub from: Spot,
    /// Absent for an open end, which more audio may yet lengthen.
    pub to: Option<Spot>,
    /// It ends where its stretch does.
    pub is_last: bool,
    pub samples: Arc<[i16]>,
    /// The client's label for each of its chunks, with the sample at which that chunk ends.
    pub labels: Vec<(usize, Option<Arc<String>>)>,
    /// Why its last chunk could not be decoded, or not all of it.
    pub flaw: Option<String>,
}

impl Tape {
    /// `start_of_file` is the chunk from which `from` can be decoded.
    pub fn new(decoder: Box<dyn Decoder>, start_of_file: u32, from: Spot) -> Self {
        Self { decoder, next: start_of_file, from, samples: VecDeque::new(), pieces: VecDeque::new() }
    }

    /// Moves on to `spot`, unless a new tape is needed, or would get there sooner.
    pub fn wind_to(&mut self, spot: Spot, start_of_file: u32) -> bool {
        if spot < self.from || start_of_file > self.next {
            return false;
        }
        self.from = spot;
        self.trim();
        true
    }

    pub fn next_chunk(&self) -> u32 {
        self.next
    }

    /// Whether it has all that the next window of the stretch may need.
    pub fn is_loaded(&self, stretch: Stretch) -> bool {
        let reach = self.reach(stretch.to);
        self.next >= stretch.to.edge || reach.samples >= WINDOW_SAMPLES || reach.flawed.is_some()
    }

    pub fn load(&mut self, chunk: u32, held: &Held, bytes: Result<Vec<u8>, SpeechError>) {
        // Whatever the file before still holds back is lost now.
        if let Some(before) =
            self.pieces.back_mut().filter(|it| held.chunk.begins_file && it.chunk + 1 == chunk)
        {
            before.flaw = before.flaw.take().or_else(|| Some(self.decoder.held_back()?.0));
        }
        if chunk != self.next {
            self.decoder.skip();
        }
        self.next = chunk + 1;
        let decoded = bytes.inspect_err(|_| self.decoder.skip()).and_then(|bytes| self.decoder.push(bytes));
        let (samples, flaw) = match decoded {
            Ok(samples) => (samples, self.decoder.loss().map(|flaw| flaw.0)),
            Err(flaw) => (Vec::new(), Some(flaw.0)),
        };
        self.pieces.push_back(Piece { chunk, samples: samples.len(), speaker: held.speaker.clone(), flaw });
        self.samples.extend(samples);
        self.trim();
    }

    /// The first window of a stretch that it [`Self::is_loaded`] for.
    pub fn window(&self, stretch: Stretch, cut: impl FnOnce(&[i16]) -> Option<usize>) -> Window {
        let reach = self.reach(stretch.to);
        let mut samples: Vec<_> =
            self.samples.iter().take(reach.samples.min(WINDOW_SAMPLES)).copied().collect();
        // A window that would end at the very end is the last, so that what is wrong there is not passed over.
        let is_end = |length: usize| length == reach.samples && self.is_at_end(stretch, &reach);
        let pause = cut(&samples).filter(|length| (1..=samples.len()).contains(length) && !is_end(*length));
        let (to, flaw) =
            match (pause.or((reach.samples > WINDOW_SAMPLES).then_some(WINDOW_SAMPLES)), reach.flawed) {
                (Some(length), _) => {
                    samples.truncate(length);
                    (self.spot_after(length), None)
                }
                (None, Some(piece)) => {
                    (Some(Spot::before(piece.chunk + 1).min(stretch.to)), piece.flaw.clone())
                }
                (None, None) if self.next < stretch.to.edge => (self.spot_after(samples.len()), None),
                (None, None) if stretch.is_closed => {
                    let held_back = self
                        .decoder
                        .held_back()
                        .filter(|_| stretch.to == Spot::before(self.next) && !stretch.goes_on);
                    (Some(stretch.to), held_back.map(|flaw| flaw.0))
                }
                (None, None) => (None, None),
            };
        let ends = self.pieces.iter().scan(0, |end, piece| {
            *end += piece.samples;
            Some((*end, piece.speaker.clone()))
        });
        let is_last = pause.is_none() && reach.flawed.is_none() && to == Some(stretch.to);
        Window { from: self.from, to, is_last, samples: samples.into(), labels: ends.collect(), flaw }
    }

    fn is_at_end(&self, stretch: Stretch, reach: &Reach) -> bool {
        reach.flawed.is_some() || (stretch.is_closed && self.next >= stretch.to.edge)
    }

    /// How far unbroken samples go towards `to`.
    fn reach(&self, to: Spot) -> Reach<'_> {
        let mut samples = 0;
        for piece in self.pieces.iter().take_while(|piece| piece.chunk < to.edge) {
            let beyond = if piece.chunk + 1 == to.edge { to.back as usize } else { 0 };
            samples += piece.samples.saturating_sub(beyond);
            if piece.flaw.is_some() && beyond == 0 {
                return Reach { samples, flawed: Some(piece) };
            }
        }
        Reach { samples, flawed: None }
    }

    fn spot_after(&self, mut samples: usize) -> Option<Spot> {
        for piece in &self.pieces {
            if let Some(back) = piece.samples.checked_sub(samples) {
                return Some(Spot { edge: piece.chunk + 1, back: back as u32 });
            }
            samples -= piece.samples;
        }
        None
    }

    /// Lets go of what comes before `from`.
    fn trim(&mut self) {
        while let Some(piece) = self.pieces.front_mut().filter(|piece| piece.chunk < self.from.edge) {
            let is_begun = piece.chunk == self.from.chunk();
            let spent = piece.samples.saturating_sub(if is_begun { self.from.back as usize } else { 0 });
            self.samples.drain(..spent);
            piece.samples -= spent;
            if is_begun {
                return;
            }
            self.pieces.pop_front();
        }
    }
}

struct Reach<'a> {
    samples: usize,
    /// The chunk that broke them off.
    flawed: Option<&'a Piece>,
}
