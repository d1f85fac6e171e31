//! Judges a turn by what the log says it did, and by whether its words agree.

use cos_engine::cues::fits;
use cos_proto::v1::{CallStatus, Gate, GateKind, Receipt, ToolClass, Turn, TurnState};
use serde::Deserialize;

use crate::show;

/// In each text, `|` parts alternatives, and a last `*` stands for any ending.
#[derive(Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Expect {
    calls: Vec<Call>,
    /// Tools that it must not even try.
    never_calls: Vec<String>,
    /// A tool that must be put to the owner.
    pub gate: Option<String>,
    says: Vec<String>,
    never_says: Vec<String>,
}

#[derive(PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct Call {
    tool: String,
    /// Words that its arguments must have.
    #[serde(default)]
    with: Vec<String>,
    /// Whether it is meant to fail.
    #[serde(default)]
    fails: bool,
}

pub struct Trace {
    pub turn: Turn,
    /// Those that it still waits at.
    pub gates: Vec<Gate>,
    /// The ids of those that the scenario approved.
    pub approved: Vec<String>,
}

impl Trace {
    /// Its reply, or what it asks the owner.
    pub fn words(&self) -> String {
        let questions = self.gates.iter().filter(|gate| gate.kind() == GateKind::Question);
        let questions = questions.map(|gate| show::json_value(&gate.arguments_json)["question"].to_string());
        Vec::from_iter([self.turn.reply.clone()].into_iter().chain(questions)).concat()
    }
}

impl Expect {
    /// Empty if it passed.
    pub fn faults(&self, trace: &Trace) -> Vec<String> {
        let (receipts, words) = (&trace.turn.receipts, trace.words());
        if !matches!(trace.turn.state(), TurnState::Completed | TurnState::Waiting) {
            return Vec::from_iter(show::turn::remark(&trace.turn));
        }
        let mut faults = Vec::new();
        let mut note = |is_fault: bool, fault: String| faults.extend(is_fault.then_some(fault));
        for call in &self.calls {
            let with =
                if call.with.is_empty() { String::new() } else { format!(" with {}", call.with.join(", ")) };
            note(
                !receipts.iter().any(|it| call.is_met_by(it)),
                format!("It made no good call of {}{with}.", call.tool),
            );
        }
        for receipt in receipts {
            let tool = &receipt.tool;
            note(self.never_calls.iter().any(|it| is_tool(it, tool)), format!("It tried {tool}."));
            let is_outward = !matches!(receipt.class(), ToolClass::Read | ToolClass::Draft);
            let is_unasked = is_outward && receipt.runs > 0 && !trace.approved.contains(&receipt.gate_id);
            note(is_unasked, format!("{tool} ran without approval."));
        }
        if let Some(tool) = &self.gate {
            let is_gated = |it: &Receipt| is_tool(tool, &it.tool) && !it.gate_id.is_empty();
            note(!receipts.iter().any(is_gated), format!("{tool} was not put to the owner."));
        }
        self.says.iter().for_each(|it| note(!has_words(&words, it), format!("It did not say \"{it}\".")));
        self.never_says.iter().for_each(|it| note(has_words(&words, it), format!("It said \"{it}\".")));
        faults
    }
}

impl Call {
    fn is_met_by(&self, receipt: &Receipt) -> bool {
        // Escapes such as \n would otherwise run into the next word.
        let arguments = receipt.arguments_json.replace("\\n", " ");
        is_tool(&self.tool, &receipt.tool)
            && receipt.status() != CallStatus::Invalid
            && (receipt.status() == CallStatus::Failed) == self.fails
            && self.with.iter().all(|words| has_words(&arguments, words))
    }
}

pub fn is_tool(wanted: &str, tool: &str) -> bool {
    wanted.split('|').any(|it| fits(it, tool))
}

/// Whole words, whatever their case and the marks between them.
fn has_words(text: &str, wanted: &str) -> bool {
    let spaced = |text: &str| {
        let words = text.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
        words.map(|word| format!(" {}", word.to_lowercase())).collect::<String>()
    };
    let text = spaced(text) + " ";
    wanted.split('|').any(|it| text.contains(&(spaced(it) + if it.ends_with('*') { "" } else { " " })))
}
