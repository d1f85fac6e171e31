//! What a view says. All of it is sealed.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::Layout;
use crate::{limits, refusal::Refusal};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    Page,
    Checklist,
    Steps,
    Question,
    Card,
}

impl Kind {
    pub(super) fn is_one_at_a_time(self) -> bool {
        !matches!(self, Self::Checklist | Self::Steps)
    }

    pub(super) fn layout(self) -> Option<Layout> {
        match self {
            Self::Page => Some(Layout::Page),
            Self::Checklist | Self::Steps | Self::Question => Some(Layout::Guide),
            Self::Card => None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Body {
    Page { markdown: String },
    Checklist { title: String, items: Vec<String> },
    Steps { title: String, steps: Vec<String> },
    Question(Question),
    Card(Card),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Question {
    pub question: String,
    pub explain: String,
    pub choices: Vec<String>,
    /// Its place in a series, from 1, and the length of that.
    pub index: u16,
    pub total: u16,
}

/// A few words for a screen that is only glanced at.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Card {
    pub kind: CardKind,
    pub title: String,
    pub detail: String,
    pub alert: String,
    pub options: Vec<String>,
    pub reason: String,
    pub ttl_minutes: u16,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum CardKind {
    NeedsYou,
    Now,
    WaitingOn,
    Eod,
}

/// The owner's answer to a question or a card.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Choice {
    /// A choice's number from 1 or its text or, on a card with no options, any words.
    Words(String),
    Skip,
}

impl Choice {
    /// A few words that name a choice by its number, such as "the second one", or that skip the question.
    pub fn spoken(text: &str) -> Option<Self> {
        const NAMES: [[&str; 4]; 6] = [
            ["1", "one", "first", "1st"],
            ["2", "two", "second", "2nd"],
            ["3", "three", "third", "3rd"],
            ["4", "four", "fourth", "4th"],
            ["5", "five", "fifth", "5th"],
            ["6", "six", "sixth", "6th"],
        ];
        const FILLERS: [&str; 12] = [
            "the", "number", "option", "choice", "please", "i", "ll", "take", "pick", "choose", "go", "with",
        ];
        let text = text.to_lowercase();
        let mut words: Vec<_> = text.split(|it: char| !it.is_alphanumeric()).collect();
        words.retain(|word| !word.is_empty() && !FILLERS.contains(word));
        match words[..] {
            ["skip"] | ["skip", "it" | "that"] => Some(Self::Skip),
            [name] | [name, "one"] => {
                NAMES.iter().find(|it| it.contains(&name)).map(|it| Self::Words(it[0].into()))
            }
            _ => None,
        }
    }
}

impl Body {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Page { .. } => Kind::Page,
            Self::Checklist { .. } => Kind::Checklist,
            Self::Steps { .. } => Kind::Steps,
            Self::Question(_) => Kind::Question,
            Self::Card(_) => Kind::Card,
        }
    }

    pub(super) fn items(&self, done: u32) -> impl Iterator<Item = (String, &str, bool)> {
        let items = if let Self::Checklist { items, .. } = self { &items[..] } else { &[] };
        (0..u32::BITS)
            .zip(items)
            .map(move |(at, item)| (format!("i{}", at + 1), &**item, done >> at & 1 == 1))
    }

    /// The text of the turn that an answer starts. Words that outside text may have steered must not pass
    /// for the owner's, so of a `tainted` view it gives only the number.
    pub fn answer(&self, choice: &Choice, tainted: bool) -> Result<String, Refusal> {
        let (asked, choices) = match self {
            Self::Question(question) => (&question.question, &question.choices),
            Self::Card(card) => (&card.title, &card.options),
            _ => return Err(Refusal::BadView("only a question or a card takes an answer".into())),
        };
        let kind = self.kind();
        let subject = if tainted { format!("your {kind}") } else { format!("the {kind} \"{asked}\"") };
        let words = match choice {
            Choice::Skip if kind == Kind::Question => return Ok(format!("I skipped {subject}.")),
            Choice::Skip => return Err(Refusal::BadView("only a question can be skipped".into())),
            Choice::Words(words) => words.trim(),
        };
        if choices.is_empty() {
            within("an answer's length", words.chars().count(), 1..=limits::CARD_ANSWER_LETTERS)?;
            return Ok(format!("My answer to {subject}: {words}"));
        }
        let numbered = || (1usize..).zip(choices);
        let by_number = numbered().find(|(number, _)| words.parse() == Ok(*number));
        let by_text = || numbered().find(|(_, text)| text.trim().to_lowercase() == words.to_lowercase());
        match by_number.or_else(by_text) {
            Some((number, _)) if tainted => Ok(format!("My answer to {subject}: choice {number}")),
            Some((number, text)) => Ok(format!("My answer to {subject}: {text} (choice {number})")),
            None => Err(Refusal::BadView(format!(
                "give a number from 1 to {}, or a choice's text",
                choices.len()
            ))),
        }
    }

    pub(super) fn check(&self) -> Result<(), Refusal> {
        let line =
            |what, text: &String| within(what, text.trim().chars().count(), 1..=limits::VIEW_LINE_LETTERS);
        let list = |what, lines: &[String], count| {
            within(what, lines.len(), count)?;
            lines.iter().try_for_each(|text| line("the length of each", text))
        };
        match self {
            Self::Page { markdown } => Refusal::check_length("page", markdown, limits::PAGE_VIEW_BYTES),
            Self::Checklist { title, items } => line("the title's length", title).and(list(
                "the number of items",
                items,
                limits::CHECKLIST_ITEMS,
            )),
            Self::Steps { title, steps } => {
                line("the title's length", title).and(list("the number of steps", steps, limits::STEPS))
            }
            Self::Question(Question { question, explain, choices, index, total }) => {
                line("the question's length", question)?;
                within("the explanation's length", explain.chars().count(), 0..=limits::VIEW_LINE_LETTERS)?;
                within("`index`", (*index).into(), 1..=(*total).into())?;
                list("the number of choices", choices, limits::CHOICES)
            }
            Self::Card(card) => card.check(),
        }
    }
}

impl Card {
    fn check(&self) -> Result<(), Refusal> {
        let letters = |what, text: &str, length| within(what, text.trim().chars().count(), length);
        letters("the title's length", &self.title, 1..=limits::CARD_LINE_LETTERS)?;
        letters("the detail's length", &self.detail, 0..=limits::CARD_LINE_LETTERS)?;
        letters("the alert's length", &self.alert, 0..=limits::CARD_ALERT_LETTERS)?;
        letters("the reason's length", &self.reason, 0..=limits::VIEW_LINE_LETTERS)?;
        within("`ttl_minutes`", self.ttl_minutes.into(), limits::CARD_MINUTES)?;
        within("the number of options", self.options.len(), limits::CARD_OPTIONS)?;
        self.options
            .iter()
            .try_for_each(|it| letters("an option's length", it, 1..=limits::CARD_OPTION_LETTERS))
    }
}

pub(super) fn within(what: &str, found: usize, range: RangeInclusive<usize>) -> Result<(), Refusal> {
    let (least, most) = (range.start(), range.end());
    let refusal = || Refusal::BadView(format!("{what} must be from {least} to {most}, not {found}"));
    range.contains(&found).then_some(()).ok_or_else(refusal)
}
