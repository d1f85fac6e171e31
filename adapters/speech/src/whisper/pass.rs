//! One run of the encoder, and the decoding that follows it.
//!
//! whisper.cpp's own loop runs the encoder a second time to detect the language, loses the probability that there
//! is no speech, and cannot change its threads. So this one drives the model a token at a time.

use std::{
    sync::LazyLock,
    time::{Duration, Instant},
};

use cos_engine::ports::speech::SpeechError;
use whisper_rs::{FullParams, SamplingStrategy, WhisperState, WhisperTokenId as TokenId};

use super::{
    choice::{Choice, TICK, any_of, log_sum},
    failed,
    ggml::{AUDIO_POSITIONS, TEXT_POSITIONS},
    model::{Language, Model},
    phrases::Piece,
};
use crate::pauses::millis;

/// Waits until this window may take a step, and gives its threads. It fails once the window is abandoned.
pub type Turn<'a> = &'a dyn Fn() -> Result<usize, SpeechError>;

/// The encoder takes only the sound and this much silence, in place of 30 seconds. With less, Whisper does not
/// see that the speech has ended.
const SILENT_POSITIONS: usize = 128;
const LEAST_POSITIONS: usize = 512;
/// The fast matrix kernels take only multiples of this.
const POSITION_STEP: usize = 32;
/// A time this near the end of the speech ends the transcript.
const NEAR_END: usize = millis(100);

/// Below this mean log probability, a reading is a guess.
const GUESS: f32 = -1.0;
const LIKELY_NO_SPEECH: f32 = 0.6;
const SURE_OF_LANGUAGE: f32 = 0.9;
/// Added to the score of the language last spoken: it is taken to be 50 times as likely as another.
const SAME_LANGUAGE: f32 = 3.9;

/// The decoder is in a loop once its text ends in this many copies of a passage,
const LOOP_COPIES: usize = 3;
/// and they cover this many tokens.
const LOOP_TOKENS: usize = 24;

#[derive(Default)]
pub struct Reading<'a> {
    pub pieces: Vec<Piece<'a>>,
    /// Whisper may stop short. Speech after this sample has not been read.
    pub reached: usize,
    log_probabilities: Vec<f32>,
    has_looped: bool,
}

pub struct Pass<'a, 'b> {
    model: &'a Model,
    state: &'b mut WhisperState,
    turn: Turn<'b>,
    pace: Pace,
    /// How many tokens the decoder has seen.
    past: usize,
}

impl<'a, 'b> Pass<'a, 'b> {
    pub fn new(model: &'a Model, state: &'b mut WhisperState, turn: Turn<'b>) -> Self {
        Self { model, state, turn, pace: Pace::default(), past: 0 }
    }

    pub fn read(mut self, sound: &[f32], speech_end: usize) -> Result<Reading<'a>, SpeechError> {
        let enough =
            (sound.len() / TICK + SILENT_POSITIONS).max(LEAST_POSITIONS).next_multiple_of(POSITION_STEP);
        let positions = if self.model.is_on_gpu { AUDIO_POSITIONS } else { enough.min(AUDIO_POSITIONS) };
        let reading = self.read_with(sound, speech_end, positions)?;
        if positions < AUDIO_POSITIONS && (reading.has_looped || reading.is_a_guess()) {
            return self.read_with(sound, speech_end, AUDIO_POSITIONS);
        }
        Ok(reading)
    }

    fn read_with(
        &mut self,
        sound: &[f32],
        speech_end: usize,
        positions: usize,
    ) -> Result<Reading<'a>, SpeechError> {
        self.encode(sound, positions)?;
        let no_speech = self.begin()?;
        let reading = self.decode(sound.len(), speech_end)?;
        let is_noise = no_speech > LIKELY_NO_SPEECH && (reading.has_looped || reading.is_a_guess());
        Ok(if is_noise { Reading::default() } else { reading })
    }

    fn encode(&mut self, sound: &[f32], positions: usize) -> Result<(), SpeechError> {
        // Only `full` can set the positions. Given a tenth of a second to do, it does that and the spectrogram.
        static PREPARE: LazyLock<FullParams> = LazyLock::new(|| {
            let mut prepare = FullParams::new(SamplingStrategy::Greedy { best_of: 1 });
            prepare.set_duration_ms(100);
            prepare
        });
        let mut prepare = PREPARE.clone();
        prepare.set_audio_ctx(positions as i32);
        prepare.set_n_threads((self.turn)()? as i32);
        self.state.full(prepare, sound).map_err(|_| failed())?;
        self.state.encode(0, (self.turn)()?).map_err(|_| failed())
    }

    /// Feeds the decoder all that comes before the first time, and gives the probability that there is no speech.
    fn begin(&mut self) -> Result<f32, SpeechError> {
        let model @ Model { context, alphabet, .. } = self.model;
        self.past = 0;
        let scores = self.step(context.token_sot() as usize)?;
        let no_speech = (scores[alphabet.no_speech] - log_sum(scores)).exp();
        let mut tokens = Vec::new();
        if !alphabet.languages.is_empty() {
            let Language(id) =
                model.language.unwrap_or_else(|| detect(model, &scores[alphabet.languages.clone()]));
            tokens = vec![context.token_lang(id), context.token_transcribe()];
        }
        if !model.prompt.is_empty() {
            self.past = 0;
            tokens = [&model.prompt, &[context.token_sot()][..], &tokens].concat();
        }
        if !tokens.is_empty() {
            self.feed(&tokens, (self.turn)()?)?;
        }
        Ok(no_speech)
    }

    fn decode(&mut self, length: usize, speech_end: usize) -> Result<Reading<'a>, SpeechError> {
        let Model { context, alphabet, .. } = self.model;
        let (first_time, last_time) = (alphabet.first_time, alphabet.first_time + length / TICK);
        let (mut reading, mut text) = (Reading::default(), Vec::new());
        let (mut token, mut time) = (first_time, first_time);
        while self.past + 2 < TEXT_POSITIONS {
            let scores = self.step(token)?;
            let total = log_sum(scores);
            if !total.is_finite() {
                return Err(failed());
            }
            let best = alphabet.text(scores);
            let mut choice = Choice { token: best, log_probability: scores[best] - total };
            if let Some(piece) = reading.pieces.last_mut().filter(|_| token < alphabet.end) {
                let closing = any_of(scores, time + 1..scores.len(), total);
                piece.end = length.min((closing.token - first_time) * TICK);
                if closing.log_probability > choice.log_probability {
                    (choice, piece.ends_segment, reading.reached) = (closing, true, piece.end);
                }
            }
            reading.log_probabilities.push(choice.log_probability);
            token = choice.token;
            if token == alphabet.end {
                if let Some(piece) = reading.pieces.last_mut().filter(|piece| !piece.ends_segment) {
                    (piece.end, reading.reached) = (length, length);
                }
                return Ok(reading);
            } else if token > alphabet.end {
                if reading.reached + NEAR_END >= speech_end {
                    return Ok(reading);
                }
                let scores = self.step(token)?;
                let opening = any_of(scores, token..last_time + 1, 0.0);
                if scores[alphabet.end] > opening.log_probability {
                    return Ok(reading);
                }
                (token, time) = (opening.token, opening.token);
            } else {
                let bytes = context.token_to_bytes(token as TokenId).map_err(|_| failed())?;
                reading.pieces.push(Piece { bytes, end: reading.reached, ends_segment: false });
                text.push(token);
                if let Some(repeats) = repeats_at_end(&text) {
                    reading.pieces.truncate(text.len() - repeats);
                    reading.has_looped = true;
                    break;
                }
            }
        }
        reading.reached = reading.pieces.last().map_or(0, |last| last.end);
        Ok(reading)
    }

    /// Gives the scores of the token after this one.
    fn step(&mut self, token: usize) -> Result<&[f32], SpeechError> {
        let (threads, started) = (self.pace.threads((self.turn)()?), Instant::now());
        self.feed(&[token as TokenId], threads)?;
        self.pace.record(threads, started.elapsed());
        self.state.get_logits().map_err(|_| failed())
    }

    fn feed(&mut self, tokens: &[TokenId], threads: usize) -> Result<(), SpeechError> {
        self.state.decode(tokens, self.past, threads).map_err(|_| failed())?;
        self.past += tokens.len();
        Ok(())
    }
}

impl Reading<'_> {
    fn is_a_guess(&self) -> bool {
        self.log_probabilities.iter().sum::<f32>() < GUESS * self.log_probabilities.len() as f32
    }
}

fn detect(model: &Model, scores: &[f32]) -> Language {
    let best = any_of(scores, 0..scores.len(), 0.0).token;
    let mut recent = model.recent_language.lock();
    if (scores[best] - log_sum(scores)).exp() > SURE_OF_LANGUAGE {
        *recent = Some(Language(best as i32));
    }
    recent
        .filter(|&Language(id)| scores[id as usize] + SAME_LANGUAGE > scores[best])
        .unwrap_or(Language(best as i32))
}

/// How many tokens at the end only repeat the passage before them, if the decoder is in a loop.
fn repeats_at_end(text: &[usize]) -> Option<usize> {
    (1..=text.len() / LOOP_COPIES).find_map(|passage| {
        let repeats =
            text.iter().rev().zip(text.iter().rev().skip(passage)).take_while(|(one, other)| one == other);
        let repeats = repeats.count();
        (repeats + passage >= LOOP_TOKENS.max(LOOP_COPIES * passage)).then_some(repeats)
    })
}

/// The threads of a step spin while they wait for each other, hundreds of times. On a busy machine that is far
/// slower than one thread, so a window that falls behind the pace of one goes on with one.
#[derive(Default)]
struct Pace {
    alone: Option<Duration>,
    behind: Duration,
}

impl Pace {
    const PATIENCE: Duration = Duration::from_millis(30);

    fn threads(&self, offered: usize) -> usize {
        if self.alone.is_none() || self.behind > Self::PATIENCE { 1 } else { offered }
    }

    fn record(&mut self, threads: usize, took: Duration) {
        let alone = *self.alone.get_or_insert(took);
        if threads > 1 {
            self.behind = (self.behind + took).saturating_sub(alone);
        }
    }
}
