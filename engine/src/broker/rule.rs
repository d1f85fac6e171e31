//! A standing rule: the owner's approval, given ahead, for calls of one tool.

use std::{
    collections::{BTreeSet, VecDeque},
    str::FromStr,
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    arguments::Path,
    ids::{EndpointId, RuleId, Seq, Time, ToolName},
    policy::Rate,
};

const ONLY: &str = "only:";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rule {
    pub id: RuleId,
    pub tool: ToolName,
    /// All must hold. Absent where the log is read without its key; the rule then covers nothing.
    pub conditions: Option<Arc<Vec<Condition>>>,
    pub rate: Rate,
    pub expires: Time,
    pub by: EndpointId,
    pub added: Seq,
    /// When it last allowed calls.
    pub uses: VecDeque<Time>,
}

/// It holds if the argument is there and each of its values passes.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Condition {
    pub path: Path,
    pub test: Test,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Test {
    OneOf(Vec<String>),
    /// What lies between is one plain word, so that it cannot hide a second address or leave a folder.
    Like {
        prefix: String,
        suffix: String,
    },
    /// A number, as it was written.
    AtMost(String),
    /// The call has no argument but these. It is about the whole call, whatever the path.
    Only(Vec<Path>),
}

impl Rule {
    pub fn covers(&self, tool: &ToolName, arguments: &Value, now: Time) -> bool {
        let all_hold = |conditions: &Arc<Vec<Condition>>| conditions.iter().all(|it| it.holds(arguments));
        self.tool == *tool && now < self.expires && self.conditions.as_ref().is_some_and(all_hold)
    }

    /// Whether it leaves a model no choice of where the call goes, beyond the owner's own list.
    pub fn pins(&self, destination: &[Path]) -> bool {
        let conditions = self.conditions.iter().flat_map(|conditions| conditions.iter());
        let is_pinned =
            |path: &Path| conditions.clone().any(|it| it.path == *path && matches!(it.test, Test::OneOf(_)));
        !destination.is_empty() && destination.iter().all(is_pinned)
    }
}

impl Test {
    fn passes(&self, text: &str) -> bool {
        match self {
            Self::OneOf(values) => values.iter().any(|value| value == text),
            Self::Like { prefix, suffix } => {
                let is_plain = |letter: char| letter.is_alphanumeric() || "._-+".contains(letter);
                let middle = text.strip_prefix(prefix).and_then(|rest| rest.strip_suffix(suffix));
                middle.is_some_and(|middle| middle.chars().all(is_plain) && !middle.contains(".."))
            }
            Self::AtMost(most) => {
                number(text).zip(number(most)).is_some_and(|(it, most)| (0.0..=most).contains(&it))
            }
            Self::Only(_) => false,
        }
    }
}

fn number(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite())
}

impl Condition {
    pub fn only(paths: impl IntoIterator<Item = Path>) -> Self {
        Self { path: "*".into(), test: Test::Only(BTreeSet::from_iter(paths).into_iter().collect()) }
    }

    pub fn holds(&self, arguments: &Value) -> bool {
        match &self.test {
            Test::Only(paths) => Path::leaves(arguments).iter().all(|it| paths.contains(it)),
            test => self.path.all(arguments, |text| test.passes(text)),
        }
    }

    /// The arguments that it names.
    pub fn paths(&self) -> &[Path] {
        if let Test::Only(paths) = &self.test { paths } else { std::slice::from_ref(&self.path) }
    }

    /// Several values for one argument become a choice between them.
    pub fn gather(written: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut conditions: Vec<_> = written.into_iter().collect();
        conditions.sort();
        conditions.dedup();
        conditions.dedup_by(|later, earlier| match (&mut later.test, &mut earlier.test) {
            (Test::OneOf(more), Test::OneOf(values)) if later.path == earlier.path => {
                values.append(more);
                true
            }
            _ => false,
        });
        conditions
    }

    /// As they are typed: one for each value of a choice.
    pub fn spellings(&self) -> Vec<String> {
        let path = &self.path;
        match &self.test {
            Test::OneOf(values) => values.iter().map(|value| format!("{path}={value}")).collect(),
            Test::Like { prefix, suffix } => vec![format!("{path}~{prefix}*{suffix}")],
            Test::AtMost(most) => vec![format!("{path}<={most}")],
            Test::Only(paths) => {
                vec![format!("{ONLY}{}", paths.iter().map(|it| it.0.as_str()).collect::<Vec<_>>().join(","))]
            }
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error(
    "a condition is ARGUMENT=VALUE, ARGUMENT~PATTERN with one *, ARGUMENT<=NUMBER, or only:ARGUMENT,ARGUMENT"
)]
pub struct ParseConditionError;

impl FromStr for Condition {
    type Err = ParseConditionError;

    fn from_str(text: &str) -> Result<Self, ParseConditionError> {
        if let Some(names) = text.strip_prefix(ONLY).filter(|names| !names.contains(['=', '~', '<'])) {
            return Ok(Self::only(names.split(',').map(|name| name.trim().into())));
        }
        let parsed = |at: usize| {
            let (path, rest) = text.split_at(at);
            let (sign, value) = rest.split_at(1);
            // In `to = Sam`, the second space is no more a part of the value than the first is of the name.
            let test = match (sign, if path.ends_with(' ') { value.trim_start() } else { value }) {
                ("=", value) => Test::OneOf(vec![value.into()]),
                ("~", pattern) => {
                    let (prefix, suffix) =
                        pattern.split_once('*').filter(|(_, suffix)| !suffix.contains('*'))?;
                    Test::Like { prefix: prefix.into(), suffix: suffix.into() }
                }
                (_, rest) => {
                    Test::AtMost(rest.strip_prefix('=').filter(|most| number(most).is_some())?.trim().into())
                }
            };
            (!path.trim().is_empty()).then(|| Self { path: path.trim().into(), test })
        };
        text.find(['=', '~', '<']).and_then(parsed).ok_or(ParseConditionError)
    }
}
