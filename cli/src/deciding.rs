//! Puts a turn's gates to the owner, at a terminal.

use std::cell::Cell;

use anyhow::Result;
use cos_proto::v1::{Answer, AnswerGateRequest, Gate, GateKind};

use crate::{
    keyboard::{Keyboard, Typed},
    show::{self, safe},
};

pub enum Decided {
    /// To one gate, or to several as a card.
    Answers(Vec<AnswerGateRequest>),
    CancelTurn,
    Later,
}

/// Asks about all of `gates` at once if they are approvals, and otherwise about the first.
/// Once `is_settled` is set, any line ends the question.
pub async fn decide(gates: &[Gate], is_settled: &Cell<bool>) -> Result<Decided> {
    let Some(first) = gates.first() else { return Ok(Decided::Answers(Vec::new())) };
    let keyboard = Keyboard::new()?;
    if gates.len() > 1 && gates.iter().all(|gate| gate.kind() == GateKind::Approval) {
        gates.iter().for_each(|gate| aside!("\n{}", show::gate::card(gate)));
        let question = format!("Run all {} (y), none (n), or decide one by one (o)? ", gates.len());
        let all = |answer| Some(Some(gates.iter().map(|gate| request(gate, answer, "")).collect()));
        let card = ask(&keyboard, is_settled, &question, |word, _| match word {
            "y" | "yes" => all(Answer::Approve),
            "n" | "no" => all(Answer::Deny),
            "o" => Some(None),
            _ => None,
        });
        match card.await? {
            Ok(Some(answers)) => return Ok(Decided::Answers(answers)),
            Ok(None) => {}
            Err(left) => return Ok(left),
        }
    }
    aside!("\n{}", show::gate::card(first));
    Ok(decide_one(&keyboard, is_settled, first)
        .await?
        .map_or_else(|left| left, |answer| Decided::Answers(vec![answer])))
}

async fn decide_one(
    keyboard: &Keyboard,
    is_settled: &Cell<bool>,
    gate: &Gate,
) -> Result<Result<AnswerGateRequest, Decided>> {
    let question = match gate.kind() {
        GateKind::Question => {
            return Ok(line(keyboard.answer("Your answer, or nothing to pass: ").await?).map(
                |text| match text.trim() {
                    "" => request(gate, Answer::Deny, ""),
                    text => AnswerGateRequest { text: text.into(), ..request(gate, Answer::Text, "") },
                },
            ));
        }
        GateKind::UnknownOutcome => "Try again (y), drop it (n), or did it happen (h)? ",
        _ => "Run it? [y/n] ",
    };
    // Nothing stands for an edit.
    let chosen = ask(keyboard, is_settled, question, |word, rest| match (word, rest) {
        ("y" | "yes", "") => Some(Some(request(gate, Answer::Approve, ""))),
        ("n" | "no", reason) => Some(Some(request(gate, Answer::Deny, reason))),
        ("h" | "happened", "") if gate.kind() == GateKind::UnknownOutcome => {
            Some(Some(request(gate, Answer::Happened, "")))
        }
        ("e" | "edit", "") => Some(None),
        _ => {
            aside!("Type y, n, n and a reason for the model, or e to edit the arguments.");
            None
        }
    });
    Ok(match chosen.await? {
        Ok(Some(answer)) => Ok(answer),
        Ok(None) => {
            line(keyboard.edit("Run with: ", &safe::json(&gate.arguments_json)).await?).map(|edited| {
                // An empty edit would approve the original.
                let arguments_json = if edited.trim().is_empty() { "null".into() } else { edited };
                AnswerGateRequest { arguments_json, ..request(gate, Answer::Approve, "") }
            })
        }
        Err(left) => Err(left),
    })
}

/// Asks until `read` makes something of the first word, in lower case, and the rest.
async fn ask<T>(
    keyboard: &Keyboard,
    is_settled: &Cell<bool>,
    question: &str,
    read: impl Fn(&str, &str) -> Option<T>,
) -> Result<Result<T, Decided>> {
    loop {
        let typed = match line(keyboard.answer(question).await?) {
            Ok(_) if is_settled.get() => return Ok(Err(Decided::Answers(Vec::new()))),
            Ok(typed) => typed,
            Err(left) => return Ok(Err(left)),
        };
        let (word, rest) = typed.trim().split_once([' ', ',']).unwrap_or((typed.trim(), ""));
        if let Some(understood) = read(&word.trim_end_matches(['.', '!']).to_lowercase(), rest.trim()) {
            return Ok(Ok(understood));
        }
    }
}

fn line(typed: Typed) -> Result<String, Decided> {
    match typed {
        Typed::Line(line) => Ok(line),
        Typed::Interrupt => Err(Decided::CancelTurn),
        Typed::End => Err(Decided::Later),
    }
}

fn request(gate: &Gate, answer: Answer, reason: &str) -> AnswerGateRequest {
    AnswerGateRequest {
        gate_id: gate.gate_id.clone(),
        answer: answer.into(),
        reason: reason.into(),
        ..Default::default()
    }
}
