//! Text to tokens and back. No text becomes a special token: those are only ever placed by id.

use candle_core::{Context, Error, Result};
use tokenizers::{AddedVocabulary, Tokenizer};

/// The tokens that open and close a block.
#[derive(Debug, Clone, Copy)]
pub struct Tags {
    pub open: u32,
    pub close: u32,
}

#[derive(Debug, Clone, Copy)]
pub struct ToolTags {
    pub call: Tags,
    pub response: Tags,
}

pub struct Vocabulary {
    plain: Tokenizer,
    pub special: Vec<u32>,
    pub message: Tags,
    /// Absent if the model was not trained to call tools.
    pub tools: Option<ToolTags>,
    /// Present if the model would think aloud unless told that it already has.
    pub thinking: Option<Tags>,
}

impl Vocabulary {
    pub fn new(mut tokenizer: Tokenizer, thinks: bool) -> Result<Self> {
        let tags = |open, close| {
            Some(Tags { open: tokenizer.token_to_id(open)?, close: tokenizer.token_to_id(close)? })
        };
        let message = tags("<|im_start|>", "<|im_end|>").context("it is not a ChatML chat model")?;
        let tools = tags("<tool_call>", "</tool_call>")
            .zip(tags("<tool_response>", "</tool_response>"))
            .map(|(call, response)| ToolTags { call, response });
        let thinking = tags("<think>", "</think>").filter(|_| thinks);
        let special = tokenizer.get_added_tokens_decoder().into_keys().collect();
        tokenizer.with_added_vocabulary(AddedVocabulary::new()).with_padding(None);
        tokenizer.with_truncation(None).map_err(Error::wrap)?;
        Ok(Self { plain: tokenizer, special, message, tools, thinking })
    }

    pub fn encode(&self, text: &str) -> Result<Vec<u32>> {
        Ok(self.plain.encode_fast(text, false).map_err(Error::wrap)?.get_ids().to_vec())
    }

    /// Takes tokens one by one, and holds back the bytes of a character until it is whole.
    pub fn text_stream(&self) -> impl FnMut(u32) -> Result<Option<String>> {
        let mut stream = self.plain.decode_stream(false);
        move |token| stream.step(token).map_err(Error::wrap)
    }
}
