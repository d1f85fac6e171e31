//! Reported is not confirmed: a check reads the world back, and looks for evidence of this very call.

use std::{borrow::Cow, collections::BTreeMap, sync::Arc};

use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    arguments::Path,
    ids::{CallId, Time, ToolName},
};

/// As seconds, this would be thousands of years from now.
const SMALLEST_MILLISECONDS: f64 = 1e11;

/// A string that is exactly `{call_id}`, `{arguments.PATH}` or `{result.PATH}` stands for that value.
#[derive(Debug, Clone)]
pub struct Check {
    /// A read, whose result is JSON.
    pub tool: ToolName,
    pub arguments: Value,
    /// An object anywhere in its result is the call's record if it has all of these.
    pub matches: BTreeMap<Path, String>,
    /// The record says that the call failed if it has any of these.
    pub failed: BTreeMap<Path, String>,
    /// The record's own time. One from before the call is of an earlier, identical call.
    pub time: Option<Path>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Finding {
    Confirmed,
    Failed,
    /// That does not show that it did not happen, so it never licenses a retry.
    NotFound,
    /// The check itself could not be made.
    Unchecked,
}

/// A call to look for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Inquiry {
    pub call: CallId,
    /// The call's runs so far, which name this check of it.
    pub runs: u16,
    pub tool: ToolName,
    pub arguments: Arc<str>,
    pub result: Option<Arc<String>>,
    pub started: Time,
}

impl Check {
    /// Whether it can tell this call from an earlier one with the same arguments.
    pub fn is_specific(&self) -> bool {
        let is_unique = |name: &str| name == "call_id" || name.starts_with("result");
        !self.matches.is_empty()
            && (self.time.is_some() || self.matches.values().filter_map(|it| variable(it)).any(is_unique))
    }

    /// Nothing if they need a part of a result that never came.
    pub fn arguments_for(&self, inquiry: &Inquiry) -> Option<Value> {
        fill(&self.arguments, &inquiry.variables())
    }

    /// With the record that it rests on, if there is one.
    pub fn judge(&self, inquiry: &Inquiry, answer: &str, zone: &TimeZone) -> (Finding, Option<String>) {
        let variables = inquiry.variables();
        let wanted = self.matches.iter().map(|(path, template)| {
            let texts =
                variable(template).map_or(vec![template.into()], |name| Path::from(name).texts(&variables));
            (!texts.is_empty()).then_some((path, texts))
        });
        // A tool may give its records one after another, not as one list.
        let answer =
            serde_json::Deserializer::from_str(answer).into_iter::<Value>().collect::<Result<Value, _>>();
        let (Some(wanted), Ok(answer)) = (wanted.collect::<Option<Vec<_>>>(), answer) else {
            return (Finding::Unchecked, None);
        };
        // Many records give their time in whole seconds.
        let its_second = Time(inquiry.started.0 / 1000 * 1000);
        let is_recent =
            |text: &str| moment(text, zone).is_some_and(|time| time >= inquiry.started || time == its_second);
        let is_the_call = |record: &Value| {
            wanted.iter().all(|(path, texts)| path.texts(record) == *texts)
                && self.time.as_ref().is_none_or(|path| path.all(record, is_recent))
        };
        let Some(record) = find(&answer, &is_the_call) else { return (Finding::NotFound, None) };
        let has_failed = self.failed.iter().any(|(path, word)| path.texts(record).contains(&Cow::from(word)));
        (if has_failed { Finding::Failed } else { Finding::Confirmed }, Some(record.to_string()))
    }
}

impl Inquiry {
    fn variables(&self) -> Value {
        let parsed = |text: &str| serde_json::from_str(text).unwrap_or_else(|_| Value::from(text));
        let result = self.result.as_deref().map(|result| parsed(result));
        json!({ "call_id": self.call.to_string(), "arguments": parsed(&self.arguments), "result": result })
    }
}

fn variable(template: &str) -> Option<&str> {
    let name = template.strip_prefix('{')?.strip_suffix('}')?;
    matches!(name.split('.').next()?, "call_id" | "arguments" | "result").then_some(name)
}

fn fill(template: &Value, variables: &Value) -> Option<Value> {
    match template {
        Value::Array(items) => items.iter().map(|item| fill(item, variables)).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(name, it)| Some((name.clone(), fill(it, variables)?))).collect()
        }
        _ => match template.as_str().and_then(variable) {
            Some(name) => name
                .split('.')
                .try_fold(variables, |value, field| value.get(field))
                .filter(|it| !it.is_null())
                .cloned(),
            None => Some(template.clone()),
        },
    }
}

fn find<'a>(value: &'a Value, is_wanted: &impl Fn(&Value) -> bool) -> Option<&'a Value> {
    match value {
        Value::Array(items) => items.iter().find_map(|item| find(item, is_wanted)),
        // The innermost counts, so that fields of several records in a list cannot add up to one.
        Value::Object(fields) => {
            fields.values().find_map(|it| find(it, is_wanted)).or(Some(value).filter(|it| is_wanted(it)))
        }
        _ => None,
    }
}

/// RFC 3339, a local date and time, or seconds or milliseconds since 1970.
fn moment(text: &str, zone: &TimeZone) -> Option<Time> {
    if let Ok(number) = text.parse::<f64>() {
        return Some(Time(if number < SMALLEST_MILLISECONDS { number * 1000.0 } else { number } as u64));
    }
    let local = || zone.to_timestamp(text.parse::<DateTime>().ok()?).ok();
    text.parse::<Timestamp>().ok().or_else(local).map(Time::from)
}
