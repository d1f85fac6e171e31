//! Which tier of model a request goes to.

use std::sync::LazyLock;

use crate::{
    cues::{self, Cues},
    intake::own_words,
    ports::model::Tier,
};

const PLAN_CUES: &str = "plan plans planning priorit* roadmap* strategy strategies strategic trade+off* tradeoff* \
    compare comparing comparison decide design sequence break+down schedule+the what+should+i what+should+we \
    pros+and+cons think+through";

/// What each sign of a complex request counts for, in words.
const COMPLEX: usize = 150;
const FURTHER_QUESTION: usize = 45;
const LIST_ITEM: usize = 25;
const CODE_FENCE: usize = 40;

pub fn tier(request: &str) -> Tier {
    static CUES: LazyLock<Cues<()>> = LazyLock::new(|| Cues::new([(PLAN_CUES, ())]));
    let text = own_words(request);
    let words = cues::words(text);
    let is_plan = CUES.heard_in(&words).next().is_some() || words.len() + structure(text) >= COMPLEX;
    if is_plan { Tier::Plan } else { Tier::Quick }
}

fn structure(text: &str) -> usize {
    let is_item = |line: &&str| {
        let marker = line.split_whitespace().next().unwrap_or_default();
        ["-", "*", "•"].contains(&marker)
            || marker.strip_suffix(['.', ')']).is_some_and(|number| number.parse::<u8>().is_ok())
    };
    let questions = text.split_whitespace().filter(|word| word.ends_with('?')).count();
    questions.saturating_sub(1) * FURTHER_QUESTION
        + text.lines().filter(is_item).count() * LIST_ITEM
        + text.matches("```").count() * CODE_FENCE
}
