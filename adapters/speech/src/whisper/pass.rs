//! One run of the encoder, and the decoding that follows it.
//!
//! whisper.cpp's own loop runs the encoder a second time to detect the language, loses the probability that there
//! is no speech, and cannot change its threads. So this one drives the model a token at a time.

use std::sync::LazyLock;

use cos_engine::ports::speech::SpeechError;
use whisper_rs::{FullParams, SamplingStrategy, WhisperState, WhisperTokenId as TokenId};

use super::{
    choice::{Choice, TICK, likeliest, log_sum},
    failed,
    ggml::{AUDIO_POSITIONS, TEXT_POSITIONS},
    lanes::Pace,
    model::{Language, Model},
    reading::Reading,
};
use crate::pauses::millis;

/// The encoder takes only the sound and this much silence, in place of 30 seconds. With less, Whisper does not
/// see that the speech has ended.
const SILENT_POSITIONS: usize = 128;
const LEAST_POSITIONS: usize = 512;
/// The fast matrix kernels take only multiples of this.
const POSITION_STEP: usize = 32;
/// A model no wider than base takes a token in less time than a second thread may wait for a processor.
const NARROW_WIDTH: i32 = 512;
/// A time this near the end of the speech ends the transcript.
const NEAR_END: usize = millis(100);
/// A transcript that would start later than this has a tune or the like before it.
const LATE_OPENING: usize = millis(1000);

/// Between two tokens this close in log probability, the ones that would follow decide.
const CLOSE_CALL: f32 = 1.5;
const LOOK_AHEAD: usize = 3;

const LIKELY_NO_SPEECH: f32 = 0.5;
const SURE_OF_LANGUAGE: f32 = 0.9;
/// Added to the score of the language last spoken: it is taken to be 50 times as likely as another.
const SAME_LANGUAGE: f32 = 3.9;
/// Less speech than this leans to the expected language, while none has been heard.
const TOO_SHORT_TO_TELL: usize = millis(3000);

pub struct Pass<'a, 'b> {
    model: &'a Model,
    state: &'b mut WhisperState,
    pace: &'b Pace<'b>,
    /// How many tokens the decoder has seen.
    past: usize,
}

impl<'a, 'b> Pass<'a, 'b> {
    pub fn new(model: &'a Model, state: &'b mut WhisperState, pace: &'b Pace<'b>) -> Self {
        Self { model, state, pace, past: 0 }
    }

    pub fn read(mut self, sound: &[f32], speech_end: usize) -> Result<Reading<'a>, SpeechError> {
        let enough =
            (sound.len() / TICK + SILENT_POSITIONS).max(LEAST_POSITIONS).next_multiple_of(POSITION_STEP);
        let positions = if self.model.is_on_gpu { AUDIO_POSITIONS } else { enough.min(AUDIO_POSITIONS) };
        let reading = self.read_with(sound, speech_end, positions)?;
        if positions < AUDIO_POSITIONS && reading.is_doubtful() {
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
        let (no_speech, last_token) = self.begin(speech_end)?;
        let (begun, mut reading) = (self.past, self.decode(0, sound.len(), speech_end)?);
        // Asking when the words start costs a step, so they are first taken to start at once.
        if reading.starts_sparsely()
            && let Some(ticks) = self.late_opening(begun, last_token)?
            && ticks * TICK < speech_end
        {
            reading = self.decode(ticks, sound.len(), speech_end)?;
        }
        let is_noise = no_speech > LIKELY_NO_SPEECH && reading.is_doubtful();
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
        prepare.set_n_threads(1);
        self.state.full(prepare, sound).map_err(|_| failed())?;
        self.pace.step(usize::MAX, |threads| self.state.encode(0, threads))
    }

    /// Feeds the decoder all that comes before the first time. Gives the probability that there is no speech,
    /// and the last token.
    fn begin(&mut self, speech_end: usize) -> Result<(f32, TokenId), SpeechError> {
        let model @ Model { context, alphabet, .. } = self.model;
        self.past = 0;
        let scores = self.step(context.token_sot() as usize)?;
        let no_speech = (scores[alphabet.no_speech] - log_sum(scores)).exp();
        let mut tokens = Vec::new();
        if !alphabet.languages.is_empty() {
            let Language(id) = model
                .language
                .unwrap_or_else(|| detect(model, &scores[alphabet.languages.clone()], speech_end));
            tokens = vec![context.token_lang(id), context.token_transcribe()];
        }
        let prompt = model.prompt.lock().clone();
        if !prompt.is_empty() {
            self.past = 0;
            tokens = [&prompt, &[context.token_sot()][..], &tokens].concat();
        }
        if !tokens.is_empty() {
            self.feed(&tokens)?;
        }
        Ok((no_speech, tokens.last().copied().unwrap_or(context.token_sot())))
    }

    /// Takes the decoder back to where it had `begun`, and gives the tick at which the words start, if that is late.
    fn late_opening(&mut self, begun: usize, last_token: TokenId) -> Result<Option<usize>, SpeechError> {
        let first_time = self.model.alphabet.first_time;
        self.past = begun - 1;
        let (early, late) = self.step(last_token as usize)?[first_time..].split_at(LATE_OPENING / TICK);
        Ok((log_sum(late) > log_sum(early)).then(|| early.len() + likeliest(late)))
    }

    fn decode(
        &mut self,
        opening_tick: usize,
        length: usize,
        speech_end: usize,
    ) -> Result<Reading<'a>, SpeechError> {
        let Model { context, alphabet, .. } = self.model;
        let sample_at = |time: usize| length.min((time - alphabet.first_time) * TICK);
        let mut opened = alphabet.first_time + opening_tick;
        let (mut reading, mut token) = (Reading::starting_at(sample_at(opened)), opened);
        while !reading.has_looped && self.past + LOOK_AHEAD + 2 < TEXT_POSITIONS {
            let options =
                alphabet.options(self.step(token)?, opened + 1).ok_or_else(|| self.model.damaged())?;
            let may_close =
                reading.open_piece().map(|piece| piece.end = sample_at(options.time.token)).is_some();
            let choice = match options.best() {
                time if may_close && time.token > alphabet.end => time,
                _ => self.settle(options.text)?,
            };
            reading.log_probabilities.push(choice.log_probability);
            token = choice.token;
            if token < alphabet.end {
                reading.push(context.token_to_bytes(token as TokenId).map_err(|_| failed())?);
                continue;
            }
            reading.close_segment(if token == alphabet.end { length } else { sample_at(token) });
            if token == alphabet.end || reading.reached + NEAR_END >= speech_end {
                return Ok(reading);
            }
            let Some(opening) = alphabet.opening(self.step(token)?, token) else { return Ok(reading) };
            (token, opened) = (opening, opening);
        }
        reading.break_off();
        Ok(reading)
    }

    /// Like a beam search, but it costs steps only where the model hesitates.
    fn settle(&mut self, [best, rival]: [Choice; 2]) -> Result<Choice, SpeechError> {
        let are_text = best.token.max(rival.token) < self.model.alphabet.end;
        if !are_text || best.log_probability - rival.log_probability >= CLOSE_CALL {
            return Ok(best);
        }
        let lead = self.outlook(best, f32::NEG_INFINITY)?;
        Ok(if self.outlook(rival, lead)? > lead { rival } else { best })
    }

    /// The log probability of a choice and the few tokens that would follow it. It gives up below `to_beat`.
    fn outlook(&mut self, mut choice: Choice, to_beat: f32) -> Result<f32, SpeechError> {
        let (alphabet, past, mut sum) = (&self.model.alphabet, self.past, choice.log_probability);
        while self.past < past + LOOK_AHEAD && choice.token < alphabet.end && sum > to_beat {
            choice = alphabet
                .options(self.step(choice.token)?, alphabet.first_time)
                .ok_or_else(|| self.model.damaged())?
                .best();
            sum += choice.log_probability;
        }
        self.past = past;
        Ok(sum)
    }

    /// Gives the scores of the token after this one.
    fn step(&mut self, token: usize) -> Result<&[f32], SpeechError> {
        self.feed(&[token as TokenId])?;
        self.state.get_logits().map_err(|_| failed())
    }

    fn feed(&mut self, tokens: &[TokenId]) -> Result<(), SpeechError> {
        let is_brief = tokens.len() <= 2 && self.model.context.model_n_text_state() <= NARROW_WIDTH;
        let most_threads = if is_brief { 1 } else { usize::MAX };
        self.pace.step(most_threads, |threads| self.state.decode(tokens, self.past, threads))?;
        self.past += tokens.len();
        Ok(())
    }
}

fn detect(model: &Model, scores: &[f32], speech_end: usize) -> Language {
    let best = likeliest(scores);
    let mut recent = model.recent_language.lock();
    if (scores[best] - log_sum(scores)).exp() > SURE_OF_LANGUAGE {
        *recent = Some(Language(best as i32));
    }
    // An older model knows one language fewer.
    let is_likely = |&Language(id): &Language| {
        scores.get(id as usize).is_some_and(|it| it + SAME_LANGUAGE > scores[best])
    };
    let expected = (speech_end < TOO_SHORT_TO_TELL).then_some(model.expected_language);
    recent.or(expected).filter(is_likely).unwrap_or(Language(best as i32))
}
