//! A prompt as tokens, in ChatML with Qwen3's format for tools.

use candle_core::Result;
use cos_engine::ports::model::{Message, Prompt, ToolCall, ToolSchema};
use serde_json::Value;

use super::vocabulary::{Tags, ToolTags, Vocabulary};

// The model was trained on these exact words.
const TOOLS_START: &str = "\n\n# Tools\n\nYou may call one or more functions to assist with the user query.\n\n\
    You are provided with function signatures within <tools></tools> XML tags:\n<tools>";
const TOOLS_END: &str =
    "\n</tools>\n\nFor each function call, return a json object with function name and arguments within ";
const CALL_EXAMPLE: &str = r#"{"name": <function-name>, "arguments": <args-json-object>}"#;

/// Comes last, so that the start of the prompt stays as it was cached.
const NO_MORE_CALLS: &str = "Answer now in words, without calling a function.";

/// The tags for tools, if this prompt shows the model any tools.
pub fn shown_tools(prompt: &Prompt, vocabulary: &Vocabulary) -> Option<ToolTags> {
    vocabulary.tools.filter(|_| !prompt.tools.is_empty())
}

pub fn encode(prompt: &Prompt, vocabulary: &Vocabulary) -> Result<Vec<u32>> {
    compose(prompt, vocabulary).tokens()
}

fn compose<'a>(prompt: &Prompt, vocabulary: &'a Vocabulary) -> Chat<'a> {
    let mut chat = Chat { vocabulary, pieces: Vec::new() };
    let tools = shown_tools(prompt, vocabulary);

    chat.start("system").text(&prompt.system);
    if let Some(tags) = tools {
        chat.tools(&prompt.tools, tags.call);
    }
    chat.end();

    let is_result = |message: &Message| matches!(message, Message::Tool { .. });
    let messages: Vec<_> = prompt.messages().collect();
    for run in messages.chunk_by(|first, second| is_result(first) && is_result(second)) {
        chat.start(if matches!(run, [Message::Assistant { .. }]) { "assistant" } else { "user" });
        for (index, message) in run.iter().enumerate() {
            chat.text(if index == 0 { "" } else { "\n" }).message(message);
        }
        chat.end();
    }
    if tools.is_some() && !prompt.parameters.may_call_tools {
        chat.start("user").text(NO_MORE_CALLS).end();
    }

    chat.start("assistant");
    if let Some(tags) = vocabulary.thinking {
        chat.block(tags, "").text("\n\n");
    }
    chat
}

enum Piece {
    Text(String),
    Special(u32),
}

struct Chat<'a> {
    vocabulary: &'a Vocabulary,
    pieces: Vec<Piece>,
}

impl Chat<'_> {
    fn tools(&mut self, tools: &[ToolSchema], call: Tags) {
        self.text(TOOLS_START);
        for ToolSchema { name, description, parameters } in tools {
            let (name, description) = (Value::from(name.as_str()), Value::from(description.as_str()));
            let function =
                format!(r#"{{"name": {name}, "description": {description}, "parameters": {parameters}}}"#);
            self.text("\n").text(&format!(r#"{{"type": "function", "function": {function}}}"#));
        }
        self.text(TOOLS_END)
            .special(call.open)
            .special(call.close)
            .text(" XML tags:\n")
            .block(call, CALL_EXAMPLE);
    }

    fn message(&mut self, message: &Message) {
        match (message, self.vocabulary.tools) {
            (Message::Assistant { text, calls, .. }, Some(tags)) => {
                self.text(text);
                for (index, ToolCall { name, arguments, .. }) in calls.iter().enumerate() {
                    let call =
                        format!(r#"{{"name": {}, "arguments": {arguments}}}"#, Value::from(name.as_str()));
                    self.text(if index == 0 && text.is_empty() { "" } else { "\n" }).block(tags.call, &call);
                }
            }
            (Message::Image(_), _) => {}
            (Message::Tool { text, .. }, Some(tags)) => {
                self.block(tags.response, text);
            }
            (Message::User { text } | Message::Assistant { text, .. } | Message::Tool { text, .. }, _) => {
                self.text(text);
            }
        }
    }

    fn start(&mut self, role: &str) -> &mut Self {
        self.special(self.vocabulary.message.open).text(role).text("\n")
    }

    fn end(&mut self) {
        self.special(self.vocabulary.message.close).text("\n");
    }

    fn block(&mut self, tags: Tags, content: &str) -> &mut Self {
        self.special(tags.open).text("\n").text(content).text("\n").special(tags.close)
    }

    fn special(&mut self, token: u32) -> &mut Self {
        self.pieces.push(Piece::Special(token));
        self
    }

    /// Neighbouring texts are joined, because a token can span their border.
    fn text(&mut self, text: &str) -> &mut Self {
        match self.pieces.last_mut() {
            Some(Piece::Text(earlier)) => earlier.push_str(text),
            _ => self.pieces.push(Piece::Text(text.into())),
        }
        self
    }

    fn tokens(self) -> Result<Vec<u32>> {
        let mut tokens = Vec::new();
        for piece in self.pieces {
            match piece {
                Piece::Text(text) => tokens.extend(self.vocabulary.encode(&text)?),
                Piece::Special(token) => tokens.push(token),
            }
        }
        Ok(tokens)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use cos_engine::ports::model::Parameters;
    use tokenizers::{AddedToken, Tokenizer, models::bpe::BPE};

    use super::*;

    const EXPECTED: &str = r#"<|im_start|>system
Be brief.

# Tools

You may call one or more functions to assist with the user query.

You are provided with function signatures within <tools></tools> XML tags:
<tools>
{"type": "function", "function": {"name": "find", "description": "Finds \"notes\"", "parameters": {}}}
</tools>

For each function call, return a json object with function name and arguments within <tool_call></tool_call> XML tags:
<tool_call>
{"name": <function-name>, "arguments": <args-json-object>}
</tool_call><|im_end|>
<|im_start|>user
Tea?<|im_end|>
<|im_start|>assistant
<tool_call>
{"name": "find", "arguments": {}}
</tool_call>
<tool_call>
{"name": "find", "arguments": {}}
</tool_call><|im_end|>
<|im_start|>user
<tool_response>
Green
</tool_response>
<tool_response>
Green
</tool_response><|im_end|>
<|im_start|>assistant
<think>

</think>

"#;

    #[test]
    fn a_turn_with_tools_is_written_as_qwen3_expects() {
        let mut tokenizer = Tokenizer::new(BPE::default());
        let special = "<|im_start|> <|im_end|> <tool_call> </tool_call> <tool_response> </tool_response> <think> </think>";
        tokenizer.add_special_tokens(special.split(' ').map(|token| AddedToken::from(token, true))).unwrap();
        let vocabulary = Vocabulary::new(tokenizer.clone(), true).unwrap();

        let call = ToolCall { id: "1".into(), name: "find".into(), arguments: "{}".into() };
        let result = Message::Tool { call_id: "1".into(), name: "find".into(), text: "Green".into() };
        let calls = Message::Assistant { text: String::new(), calls: vec![call; 2], state: None };
        let tool = ToolSchema {
            name: "find".into(),
            description: r#"Finds "notes""#.into(),
            parameters: "{}".into(),
        };
        let prompt = Prompt {
            system: "Be brief.".into(),
            tools: Arc::new([tool]),
            turns: vec![Arc::new([Message::User { text: "Tea?".into() }, calls, result.clone(), result])],
            parameters: Parameters { max_output_tokens: 1, temperature: None, may_call_tools: true },
        };

        let written = compose(&prompt, &vocabulary).pieces.into_iter().map(|piece| match piece {
            Piece::Text(text) => text,
            Piece::Special(token) => tokenizer.id_to_token(token).unwrap(),
        });
        assert_eq!(written.collect::<String>(), EXPECTED);
    }
}
