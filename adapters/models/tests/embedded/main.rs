//! The embedded model, from download to reply.
#![cfg(test)]

mod downloads;
mod hub;
mod real_model;
mod replies;
mod sentences;
mod tiny;

use std::sync::Arc;

use cos_engine::ports::model::{Completion, Message, Model, ModelError, Parameters, Prompt};

fn prompt(text: &str) -> Prompt {
    Prompt {
        system: "Be brief.".into(),
        tools: Arc::new([]),
        turns: vec![Arc::new([Message::User { text: text.into() }])],
        parameters: Parameters { max_output_tokens: 64, temperature: None, may_call_tools: true },
    }
}

/// Also checks that the streamed pieces add up to the text.
async fn complete(model: &dyn Model, prompt: &Prompt) -> Result<Completion, ModelError> {
    let mut streamed = String::new();
    let completion = model.complete(prompt, &mut |piece| streamed.push_str(piece)).await?;
    assert_eq!(streamed, completion.text);
    Ok(completion)
}
