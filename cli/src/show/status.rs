//! What needs the owner's attention.

use cos_proto::v1::Status;

pub fn remarks(status: &Status) -> Vec<String> {
    let gates = (status.open_gates > 0)
        .then(|| format!("Open gates: {}. `cos gates` shows them.", status.open_gates));
    gates.into_iter().chain(halt(status)).chain(status.problems.iter().cloned()).collect()
}

pub fn halt(status: &Status) -> Option<String> {
    status.halted.then(|| match status.under_review {
        true => "The log was restored or repaired. Review it, then run `cos resume`.".into(),
        false => format!("Actions are halted, because {}. `cos resume` lifts that.", status.halt_reason),
    })
}

/// Turns that wait for no gate, with no server to run them.
pub fn stranded(status: &Status) -> Option<&'static str> {
    (status.temporary && status.unfinished_turns > status.open_gates)
        .then_some("A turn is unfinished. `cos chat` or `cos serve` carries it on, and `cos turns` shows it.")
}
