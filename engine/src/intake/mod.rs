//! Everything from outside passes here on its way to a turn: it is bounded, and its credentials are removed.

mod address;
mod attached;
mod occurrence;
mod round;
mod tag;
mod visit;

use std::borrow::Cow;

use jiff::ZonedDateTime;

pub use self::{
    round::{Setting, Validator},
    tag::{own_words, quoting},
};
use crate::{
    endpoint::Role,
    ids::{EndpointId, TurnId},
    keys::Keys,
    limits,
    ports::{model::ModelError, tool::ToolOutcome},
    redact::Redactor,
    refusal::Refusal,
    turn::{Origin, Request, Submission},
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
            label: None,
            news: Vec::new(),
            relay: None,
            tainted: own_words(text) != text,
            tag: None,
            wanted: None,
            visit: None,
            attachments: Vec::new(),
            scheduled: None,
        };
        Ok((id, submission))
    }

    /// `model` is a tier, an alias, a provider or one of its models. Empty leaves it to the routing.
    pub fn directed(self, submission: Submission, model: &str) -> Result<Submission, Refusal> {
        Refusal::check_length("model's name", model, limits::MODEL_NAME_BYTES)?;
        Ok(match self.redact(&one_line(model)).as_str() {
            "" => submission,
            model => Submission {
                fingerprint: self.keys.digest(&[&submission.fingerprint.to_string(), "model", model]),
                wanted: Some(model.into()),
                ..submission
            },
        })
    }

    /// A title, or a speaker's name.
    pub fn name(self, what: &'static str, text: &str) -> Result<String, Refusal> {
        Refusal::check_length(what, text, limits::NAME_BYTES)?;
        Ok(self.redact(&one_line(text)))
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

    fn redact(self, text: &str) -> String {
        self.redactor.redact(text).into_owned()
    }

    fn redact_in_place(self, text: &mut String) {
        if let Cow::Owned(redacted) = self.redactor.redact(text) {
            *text = redacted;
        }
    }
}

/// With single spaces, and nothing that could begin another line.
pub fn one_line(text: &str) -> String {
    let words =
        text.split(|letter: char| letter.is_whitespace() || letter.is_control() || letter == '\u{feff}');
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// With an ellipsis, if it is longer than that.
pub fn shortened(text: &str, bytes: usize) -> String {
    let start = &text[..text.floor_char_boundary(bytes)];
    if start.len() < text.len() { format!("{start}…") } else { text.into() }
}

/// A program's conversations are its own. In one of the owner's, the model would tell it the history.
pub fn conversation_name(endpoint: &EndpointId, role: Role, name: &str) -> String {
    let prefix = format!("{endpoint}/");
    if role == Role::Program && !name.starts_with(&prefix) { prefix + name } else { name.into() }
}
