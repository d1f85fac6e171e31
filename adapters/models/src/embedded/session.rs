//! A model in memory, and the making of one reply.

use std::path::{Path, PathBuf};

use candle_core::Context;
use cos_engine::ports::model::{Completion, ModelError, ModelFault, Prompt, Usage};

use super::{
    chatml,
    checkpoint::Checkpoint,
    decoder::Decoder,
    sampler::{self, DEFAULT_TEMPERATURE},
    unavailable,
    vocabulary::Vocabulary,
};
use crate::{limits::embedded::REPLY_TOKENS, reply::Reply};

/// Whoever waits for a reply.
pub trait Listener {
    fn hear(&self, text: &str);

    fn has_left(&self) -> bool;
}

pub struct Session {
    path: PathBuf,
    checkpoint: Checkpoint,
    /// Absent until a prompt that fits needs it.
    decoder: Option<Decoder>,
}

impl Session {
    pub fn open(path: &Path) -> Result<Self, ModelError> {
        let checkpoint = Checkpoint::open(path).map_err(|error| unusable(path, &error))?;
        Ok(Self { path: path.into(), checkpoint, decoder: None })
    }

    pub fn context(&self) -> usize {
        self.checkpoint.dimensions.context()
    }

    pub fn answer(&mut self, prompt: &Prompt, listener: &dyn Listener) -> Result<Completion, ModelError> {
        let failed = |error| unusable(&self.path, &error);
        let vocabulary = &self.checkpoint.vocabulary;
        let input = chatml::encode(prompt, vocabulary).map_err(failed)?;
        let wanted = prompt.parameters.max_output_tokens as usize;
        let room = self.context().saturating_sub(input.len());
        if room < wanted.clamp(1, REPLY_TOKENS) {
            return Err(overflow(self.context()));
        }

        let decoder = match &mut self.decoder {
            Some(decoder) => decoder,
            empty => empty.insert(Decoder::load(&self.checkpoint).map_err(failed)?),
        };
        let cached = decoder.rewind(&input);
        let mut writer =
            Writer { decoder, vocabulary, prompt, listener, reply: Reply::default(), output: Vec::new() };
        let ended = writer.write(&input[cached..], wanted.min(room)).map_err(failed)?;
        let usage = Usage {
            input_tokens: input.len() as u32,
            cached_tokens: cached as u32,
            output_tokens: writer.output.len() as u32,
            cost_micros: Some(0),
        };
        Ok(Completion { usage: Some(usage), ..writer.reply.finish(!ended)? })
    }
}

struct Writer<'a> {
    decoder: &'a mut Decoder,
    vocabulary: &'a Vocabulary,
    prompt: &'a Prompt,
    listener: &'a dyn Listener,
    reply: Reply,
    output: Vec<u32>,
}

impl Writer<'_> {
    /// True if the model itself ended the reply.
    fn write(&mut self, unread: &[u32], max_tokens: usize) -> candle_core::Result<bool> {
        let mut text_of = self.vocabulary.text_stream();
        let mut unread = unread.to_vec();
        while self.output.len() < max_tokens
            && !sampler::is_looping(&self.output)
            && let Some(scores) = self.decoder.read(&unread, &|| self.listener.has_left())?
        {
            let token = self.pick(scores).context("its weights give no usable scores")?;
            self.output.push(token);
            unread = vec![token];
            match self.vocabulary.tools {
                _ if token == self.vocabulary.message.close => return Ok(true),
                Some(tags) if token == tags.call.open => self.reply.open_call(),
                Some(tags) if token == tags.call.close => self.reply.close_call(),
                _ => {
                    if let Some(text) = text_of(token)?.and_then(|piece| self.reply.push(&piece)) {
                        self.listener.hear(text);
                    }
                }
            }
        }
        Ok(false)
    }

    /// Of the special tokens, the model may only end its reply and open or close a call.
    fn pick(&self, mut scores: Vec<f32>) -> Option<u32> {
        let parameters = self.prompt.parameters;
        let call_tag = chatml::shown_tools(self.prompt, self.vocabulary)
            .filter(|_| parameters.may_call_tools)
            .map(|tags| if self.reply.in_call() { tags.call.close } else { tags.call.open });
        for &token in &self.vocabulary.special {
            let allowed = token == self.vocabulary.message.close || Some(token) == call_tag;
            if !allowed && let Some(score) = scores.get_mut(token as usize) {
                *score = f32::NEG_INFINITY;
            }
        }
        // A model too small for tools also wanders off at any temperature.
        let usual = if self.vocabulary.tools.is_some() { DEFAULT_TEMPERATURE } else { 0.0 };
        sampler::sample(
            &scores,
            parameters.temperature.map_or(usual, |hundredths| f32::from(hundredths) / 100.0),
        )
    }
}

pub fn overflow(context: usize) -> ModelError {
    let advice = "Shorten the message, or add a provider with a larger window to config.toml.";
    let message = format!("The prompt does not fit the embedded model's {context} tokens. {advice}");
    ModelError::new(ModelFault::ContextOverflow, message)
}

fn unusable(path: &Path, error: &candle_core::Error) -> ModelError {
    // Later lines are a backtrace.
    let error = error.to_string();
    let cause = error.lines().next().unwrap_or_default();
    unavailable(format!(
        "Could not run the model at {}: {cause}. Name a Qwen3 GGUF file, or a folder with a ChatML model's \
         config.json, tokenizer.json and model.safetensors.",
        path.display()
    ))
}
