//! Everything from outside passes here on its way to a turn: it is bounded, and its credentials are removed.

use std::{borrow::Cow, collections::HashSet};

use jiff::ZonedDateTime;
use serde_json::Value;

use crate::{
    broker::Action,
    endpoint::Role,
    ids::{EndpointId, TurnId},
    keys::Keys,
    limits,
    ports::{
        model::{Completion, ModelError, ModelFault, ToolCall},
        tool::{Class, ToolOutcome},
    },
    prompt::{Catalog, plain_name},
    redact::{self, Redactor},
    refusal::Refusal,
    turn::{Flaw, Origin, Output, Proposal, Request, RoundResult, Submission, Turn},
};

/// A request as a client sends it.
#[derive(Debug, Clone)]
pub struct Utterance {
    pub endpoint: EndpointId,
    pub role: Role,
    pub idempotency_key: String,
    /// Empty for today's.
    pub conversation: String,
    pub origin: Origin,
    pub text: String,
}

#[derive(Clone, Copy)]
pub struct Intake<'a> {
    pub keys: &'a Keys,
    pub redactor: &'a Redactor,
}

impl Intake<'_> {
    pub fn utterance(
        self,
        utterance: Utterance,
        now: &ZonedDateTime,
    ) -> Result<(TurnId, Submission), Refusal> {
        let Utterance { endpoint, role, idempotency_key, conversation, origin, text } = utterance;
        Refusal::check_length("text", &text, limits::TURN_TEXT_BYTES)?;
        Refusal::check_length("idempotency key", &idempotency_key, limits::IDEMPOTENCY_KEY_BYTES)?;
        Refusal::check_length("conversation's name", &conversation, limits::CONVERSATION_NAME_BYTES)?;
        let text = text.trim_start_matches('\u{feff}').trim();
        if text.is_empty() {
            return Err(Refusal::Empty("text"));
        }
        let fingerprint = self.keys.digest(&["request", text, conversation.trim()]);
        let name = match conversation.trim() {
            "" => conversation_name(&endpoint, role, &now.date().to_string()),
            name => conversation_name(&endpoint, role, name),
        };
        let request = Request { text: self.redact(text), conversation: self.redact(&name) };
        let id = self.keys.turn_id(&endpoint, &idempotency_key);
        let submission = Submission {
            endpoint,
            conversation: self.keys.conversation_id(&name),
            fingerprint,
            origin,
            utc_offset_minutes: (now.offset().seconds() / 60) as i16,
            request: request.into(),
        };
        Ok((id, submission))
    }

    pub fn completion(
        self,
        turn: &Turn,
        catalog: &Catalog,
        completion: Completion,
    ) -> Result<RoundResult, ModelError> {
        let Completion { text, calls, mut state, usage, truncated, .. } = completion;
        let bytes = text.len()
            + calls.iter().map(|call| call.id.len() + call.name.len() + call.arguments.len()).sum::<usize>()
            + state.as_ref().map_or(0, |state| state.opaque.len());
        if bytes > limits::COMPLETION_BYTES || calls.len() > limits::CALLS_PER_ROUND {
            let (most_bytes, most_calls) = (limits::COMPLETION_BYTES, limits::CALLS_PER_ROUND);
            let message =
                format!("the model's reply is over the limit of {most_bytes} bytes or {most_calls} calls");
            return Err(ModelError::new(ModelFault::Rejected, message));
        }
        if let Some(state) = &mut state {
            self.redact_in_place(&mut state.opaque);
        }

        let made_before =
            turn.rounds.iter().filter_map(|round| round.output.as_ref()).flat_map(|it| &it.calls);
        let mut ids: HashSet<String> = made_before.map(|call| call.id.clone()).collect();
        let (calls, made) = (turn.calls.len()..)
            .zip(calls)
            .map(|(index, mut call)| {
                if call.id.is_empty() || call.id != plain_name(&call.id) || ids.contains(&call.id) {
                    call.id = format!("call_{}_{index}", turn.accepted.as_ref().map_or(0, |it| it.number.0));
                }
                // A model may have copied this very id from the pattern in its prompt.
                while !ids.insert(call.id.clone()) {
                    call.id.push('_');
                }
                self.call(catalog, call)
            })
            .unzip();
        let output = Output { text: self.redact(&text), calls: made, state };
        Ok(RoundResult { calls, usage, truncated, output: output.into() })
    }

    pub fn model_error(self, mut error: ModelError) -> ModelError {
        self.redact_in_place(&mut error.message);
        error
    }

    pub fn tool_outcome(self, mut outcome: ToolOutcome) -> ToolOutcome {
        self.redact_in_place(&mut outcome.text);
        let bytes = outcome.text.len();
        if bytes > limits::TOOL_RESULT_BYTES {
            let limit = limits::TOOL_RESULT_BYTES;
            outcome.text.truncate(outcome.text.floor_char_boundary(limit));
            outcome.text.insert_str(0, &format!("[Of {bytes} bytes, only the limit of {limit} was kept.]\n"));
        }
        outcome
    }

    /// The arguments are rewritten once, here. That one text is then stored, shown, digested and run.
    fn call(self, catalog: &Catalog, call: ToolCall) -> (Proposal, ToolCall) {
        let arguments = match call.arguments.trim() {
            "" => Some("{}".into()),
            text => serde_json::from_str(text).ok().filter(Value::is_object).map(|mut object| {
                self.redactor.redact_json(&mut object);
                object.sort_all_objects();
                object.to_string()
            }),
        };
        let found = catalog.find(&call.name);
        let proposal = match (found, &arguments) {
            (None, _) => Proposal::Invalid(Flaw::UnknownTool),
            (_, None) => Proposal::Invalid(Flaw::MalformedArguments),
            (Some((tool, _)), Some(text))
                if tool.traits.class != Class::Read && redact::holds_placeholder(text) =>
            {
                Proposal::Invalid(Flaw::Credential)
            }
            (Some((tool, _)), Some(text)) => Proposal::Valid(Action {
                tool: tool.name.clone(),
                traits: tool.traits,
                digest: self.keys.call_digest(&tool.name, text),
            }),
        };
        let name = match found {
            Some((_, schema)) => schema.name.clone(),
            None if call.name.is_empty() => "unnamed".into(),
            None => plain_name(&self.redactor.redact(&call.name)),
        };
        (proposal, ToolCall { id: call.id, name, arguments: arguments.as_deref().unwrap_or("{}").into() })
    }

    fn redact(self, text: &str) -> String {
        self.redactor.redact(text).into_owned()
    }

    fn redact_in_place(self, text: &mut String) {
        if let Cow::Owned(redacted) = self.redactor.redact(text) {
            *text = redacted;
        }
    }
}

/// A program's conversations are its own. In one of the owner's, the model would tell it the history.
pub fn conversation_name(endpoint: &EndpointId, role: Role, name: &str) -> String {
    let prefix = format!("{endpoint}/");
    if role == Role::Program && !name.starts_with(&prefix) { prefix + name } else { name.into() }
}
