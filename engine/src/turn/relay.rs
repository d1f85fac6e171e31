//! A turn whose words were meant for a gate, such as a bare "yes". No model sees it.

use serde::{Deserialize, Serialize};

use crate::{
    broker::{self, Answer, Reply},
    ids::{EndpointId, GateId, ToolName},
    machine::Message,
};

const YES: [&str; 14] = [
    "yes",
    "y",
    "yes please",
    "yep",
    "yeah",
    "ok",
    "okay",
    "sure",
    "go",
    "go ahead",
    "do it",
    "proceed",
    "confirm",
    "confirmed",
];
const NO: [&str; 10] =
    ["no", "n", "no thanks", "no thank you", "nope", "cancel", "stop", "deny", "don't", "do not"];
/// How much of a gate's id is enough to name it.
const CODE_DIGITS: usize = 6;

/// A yes or a no and nothing else, but perhaps the start of a gate's id.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BareAnswer {
    pub is_yes: bool,
    pub code: Option<String>,
}

impl BareAnswer {
    pub fn parse(text: &str) -> Option<Self> {
        let text =
            text.trim().trim_end_matches(['.', '!']).to_lowercase().replace('’', "'").replace(',', " ");
        let mut words: Vec<_> = text.split_whitespace().collect();
        let is_code =
            |word: &mut &str| word.len() >= CODE_DIGITS && word.bytes().all(|it| it.is_ascii_hexdigit());
        let (code, phrase) = (words.pop_if(is_code).map(String::from), words.join(" "));
        let is_yes = YES.contains(&&*phrase);
        (is_yes || NO.contains(&&*phrase)).then_some(Self { is_yes, code })
    }
}

impl GateId {
    /// What a person says after a yes or a no, to name this gate.
    pub fn code(self) -> String {
        format!("{:.CODE_DIGITS$}", self.to_string())
    }
}

/// What the words were taken for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Relay {
    Approved(GateId, ToolName),
    Denied(GateId, ToolName),
    /// They are the answer to this question.
    Answered(GateId),
    /// They could mean any of these or, if there is only one, something else.
    Ambiguous(Vec<(GateId, ToolName)>),
    /// They name a gate that is not open.
    Unmatched,
    /// The endpoint may not answer this gate.
    Forbidden(GateId),
}

impl Relay {
    /// It is stored before the broker decides, and another answer may get there first. So it claims no verdict.
    pub(super) fn reply(&self) -> String {
        match self {
            Self::Approved(_, tool) => format!("Heard your yes to {tool}."),
            Self::Denied(_, tool) => format!("Heard your no to {tool}."),
            Self::Answered(_) => "Thank you.".into(),
            Self::Ambiguous(gates) if let [(gate, tool)] = &gates[..] => {
                let code = gate.code();
                format!(
                    "That settled nothing, as it may not have been meant for {tool}, which waits. To answer it, say \"yes {code}\" or \"no {code}\"."
                )
            }
            Self::Ambiguous(gates) => {
                let choices: Vec<_> =
                    gates.iter().map(|(gate, tool)| format!("{} for {tool}", gate.code())).collect();
                format!(
                    "Which one? Nothing is settled yet. Say yes or no with its code: {}.",
                    choices.join(", ")
                )
            }
            Self::Unmatched => "No open gate has that code, so nothing was settled.".into(),
            Self::Forbidden(gate) => format!(
                "This endpoint may not answer gates, so it still waits. Answer on one of your devices, or with \
                 `cos approve {gate}` or `cos deny {gate}`."
            ),
        }
    }

    /// The gate that the words settle, and how.
    pub fn answer(&self, words: &str) -> Option<(GateId, Reply)> {
        let (gate, answer, text) = match self {
            Self::Approved(gate, _) => (gate, Answer::Approve, None),
            Self::Denied(gate, _) => (gate, Answer::Deny, None),
            Self::Answered(gate) => (gate, Answer::Text, Some(words.into())),
            Self::Ambiguous(_) | Self::Unmatched | Self::Forbidden(_) => return None,
        };
        Some((*gate, Reply { answer, text, edit: None }))
    }

    /// If a crash cuts it off, the gate stays open, and the client's repeat hands it over again.
    pub(super) fn hand_off(&self, by: &EndpointId, words: &str) -> Option<Message> {
        let (gate, reply) = self.answer(words)?;
        Some(Message::Broker(broker::Command::Answer { gate, reply, by: by.clone() }))
    }
}
