//! A recorded round beside another model's answer to the same prompt.

use cos_engine::ids::ModelName;
use cos_replay::{
    audit::words::count,
    rerun::{Answer, Divergence, MadeCall, RecordedRound},
};
use serde_json::{Value, json};

use super::{audit::quote, json_value, safe};

pub struct Compared<'a> {
    pub round: &'a RecordedRound,
    pub model: &'a ModelName,
    pub answer: Answer,
    pub divergence: Divergence,
    pub unseal: bool,
}

impl Compared<'_> {
    pub fn json(&self) -> Value {
        let call = |call: &MadeCall| json!({ "tool": call.tool, "arguments": self.unseal.then(|| json_value(&call.arguments)) });
        let side = |model: &ModelName, answer: &Answer| {
            let calls: Vec<_> = answer.calls.iter().map(call).collect();
            json!({ "model": model, "calls": calls, "text": self.unseal.then_some(&answer.text) })
        };
        json!({
            "round": self.round.number,
            "seq": self.round.seq,
            "divergence": self.divergence.to_string(),
            "missing_turns": self.round.missing_turns,
            "recorded": self.round.answer.as_ref().map(|answer| side(&self.round.model, answer)),
            "replayed": side(self.model, &self.answer),
        })
    }

    pub fn words(&self) -> String {
        let RecordedRound { number, seq, model, answer, missing_turns, .. } = self.round;
        let mut lines = vec![format!("Round {number} (event {seq}): {}", describe(self.divergence))];
        if *missing_turns > 0 {
            let missing = count(*missing_turns as u64, "earlier turn");
            lines.push(format!("  The prompt lacks {missing}, forgotten since or not in this bundle."));
        }
        lines.extend(answer.iter().flat_map(|answer| self.side("then", model, answer)));
        lines.extend(self.side("now", self.model, &self.answer));
        lines.join("\n") + "\n"
    }

    fn side(&self, when: &str, model: &ModelName, answer: &Answer) -> Vec<String> {
        let tool = |call: &MadeCall| call.tool.clone().unwrap_or("a tool that does not exist".into());
        let deed = match answer.calls.iter().map(tool).collect::<Vec<_>>() {
            tools if tools.is_empty() => "replied".into(),
            tools => format!("called {}", tools.join(", ")),
        };
        let mut lines = vec![safe::line(&format!("  {when:4}  {model} {deed}"))];
        if self.unseal {
            lines.extend(quote(&answer.text, 8));
            lines.extend(
                answer.calls.iter().flat_map(|it| quote(&format!("{} {}", tool(it), it.arguments), 8)),
            );
        }
        lines
    }
}

pub fn verdict(model: &ModelName, rounds: &[Divergence], unseal: bool) -> String {
    let Some((divergence, round)) = rounds.iter().zip(1..).find(|(it, _)| **it != Divergence::Same) else {
        return format!("{model} answers the same in every round. No tool was run.");
    };
    let hint = if unseal { "" } else { " --unseal shows the words and arguments." };
    format!("{model} first diverges in round {round}: {}. No tool was run.{hint}", describe(*divergence))
}

fn describe(divergence: Divergence) -> &'static str {
    match divergence {
        Divergence::Same => "the same",
        Divergence::OtherWords => "other words",
        Divergence::OtherArguments => "other arguments",
        Divergence::OtherTools => "other tools",
        Divergence::FirstAnswer => "an answer, where the recorded model gave none",
    }
}
