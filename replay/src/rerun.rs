//! Puts a turn's recorded prompts to another model.
//!
//! Each round gets the prompt that was really sent, with the tool results that really came back. So no
//! tool runs, and a round can be compared even after an earlier one has diverged.

use cos_engine::{
    event::Event,
    ids::{ModelName, Seq},
    ports::model::{Message, Model, Prompt, ToolCall},
    prompt::{self, History, Preamble},
    turn::{self, Turn},
};
use serde_json::Value;

use crate::{
    ReplayError,
    source::{Source, TurnName},
    story::Story,
};

pub struct RecordedRound {
    /// From 1.
    pub number: usize,
    /// The event of its last request.
    pub seq: Seq,
    pub model: ModelName,
    /// Absent if no answer ever came.
    pub answer: Option<Answer>,
    /// Earlier turns that it was shown, and that have since been forgotten or left out of a bundle.
    pub missing_turns: usize,
    prompt: Prompt,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Answer {
    pub text: String,
    pub calls: Vec<MadeCall>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct MadeCall {
    /// As models see it. Absent if no tool has that name, since the name is then content.
    pub tool: Option<String>,
    /// With its keys in order, if it is JSON.
    pub arguments: String,
}

/// The gravest way in which two answers differ.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Divergence {
    Same,
    OtherWords,
    OtherArguments,
    OtherTools,
    /// The recorded model gave no answer to compare with.
    FirstAnswer,
}

pub fn recorded_rounds(log: &dyn Source, name: TurnName) -> Result<Vec<RecordedRound>, ReplayError> {
    let (keys, story) = (log.keys_if(true)?, Story::named(log, name)?);
    let (mut requests, mut finished) = (Vec::<Turn>::new(), Vec::new());
    let id = story.turn;
    story.visit(log, keys, |seen| match (&seen.event, seen.case) {
        (Event::Turn(turn::Event::RoundStarted { .. }), Some(case)) => {
            requests.retain(|earlier| earlier.rounds.len() < case.turn.rounds.len());
            requests.push(case.turn.clone());
        }
        (Event::Turn(turn::Event::RoundFinished { output, .. }), Some(case))
            if case.requested_at.is_some() =>
        {
            finished.push(output.0.clone())
        }
        _ => {}
    })?;

    let (history, mut rounds) = (History::default(), Vec::new());
    for (nth, turn) in requests.iter().enumerate() {
        let is_known = turn.accepted.as_ref().is_some_and(|accepted| accepted.request.is_some());
        let intent = turn.intent.as_ref().filter(|_| is_known).ok_or(ReplayError::Forgotten(id))?;
        let prompt = prompt::build(log, &history, &Preamble::recorded(log, intent)?, turn, intent)?;
        let shown = prompt.turns.iter().filter(|messages| !messages.is_empty()).count();
        let output = finished.get(nth).and_then(Option::as_ref);
        rounds.push(RecordedRound {
            number: nth + 1,
            seq: turn.seq,
            model: intent.model.clone(),
            answer: output.map(|output| Answer::new(&output.text, &output.calls, &prompt)),
            missing_turns: (usize::from(intent.history_turns) + 1).saturating_sub(shown),
            prompt,
        });
    }
    Ok(rounds)
}

impl RecordedRound {
    /// `redact` removes credentials, as it did from the recorded answer.
    pub async fn put_to(
        &self,
        model: &dyn Model,
        redact: impl Fn(&str) -> String,
    ) -> Result<(Answer, Divergence), ReplayError> {
        let mut prompt = self.prompt.clone();
        for messages in prompt.turns.iter_mut().filter(|_| !model.sees_images()) {
            *messages = messages.iter().filter(|it| !matches!(it, Message::Image(_))).cloned().collect();
        }
        let completion = model.complete(&prompt, &mut |_| {}).await.map_err(|mut error| {
            error.message = redact(&error.message);
            ReplayError::Model { request: self.seq, error }
        })?;
        let mut answer = Answer::new(&redact(&completion.text), &completion.calls, &self.prompt);
        answer.calls.iter_mut().for_each(|call| call.arguments = redact(&call.arguments));
        let divergence = self.answer.as_ref().map_or(Divergence::FirstAnswer, |it| it.compare(&answer));
        Ok((answer, divergence))
    }
}

impl Answer {
    fn new(text: &str, calls: &[ToolCall], prompt: &Prompt) -> Self {
        let made = |call: &ToolCall| {
            let arguments = Some(call.arguments.trim()).filter(|text| !text.is_empty()).unwrap_or("{}");
            let sorted = serde_json::from_str(arguments).map(|mut value: Value| {
                value.sort_all_objects();
                value.to_string()
            });
            let name = call.name.replace('.', "_");
            MadeCall {
                tool: prompt.tools.iter().any(|tool| tool.name == name).then_some(name),
                arguments: sorted.unwrap_or_else(|_| arguments.into()),
            }
        };
        // The calls of one round run together, so their order means nothing.
        let mut calls: Vec<_> = calls.iter().map(made).collect();
        calls.sort();
        Self { text: text.trim().into(), calls }
    }

    fn compare(&self, other: &Self) -> Divergence {
        if !self.calls.iter().map(|call| &call.tool).eq(other.calls.iter().map(|call| &call.tool)) {
            Divergence::OtherTools
        } else if self.calls != other.calls {
            Divergence::OtherArguments
        } else if self.text != other.text {
            Divergence::OtherWords
        } else {
            Divergence::Same
        }
    }
}
