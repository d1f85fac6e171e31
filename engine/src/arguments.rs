//! Finding values inside a call's arguments or a tool's result.

use std::{borrow::Cow, fmt};

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Field names joined by dots, such as `message.to`. A list on the way stands for each of its items.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Path(pub String);

impl Path {
    /// Strings as they are, and anything else as JSON. A null is no value.
    pub fn texts<'a>(&self, root: &'a Value) -> Vec<Cow<'a, str>> {
        self.find(root).texts
    }

    /// Whether there is a value, in every item of each list on the way, and all of them pass.
    pub fn all(&self, root: &Value, passes: impl Fn(&str) -> bool) -> bool {
        // A thousand rules may ask this of one call, and nearly always about a plain field.
        if let Some(Value::String(text)) = root.get(&self.0).filter(|_| !self.0.contains('.')) {
            return passes(text);
        }
        let Found { texts, has_gap } = self.find(root);
        !texts.is_empty() && !has_gap && texts.iter().all(|text| passes(text))
    }

    fn find<'a>(&self, root: &'a Value) -> Found<'a> {
        let mut found = Found::default();
        collect(root, Some(&self.0), &mut found);
        found
    }

    /// Every path that leads to a value.
    pub fn leaves(root: &Value) -> Vec<Self> {
        let mut paths = Vec::new();
        visit(root, "", &mut |path| paths.push(Self(path.into())));
        paths.sort();
        paths.dedup();
        paths
    }

    pub fn last_field(&self) -> &str {
        self.0.rsplit('.').next().unwrap_or_default()
    }
}

impl From<&str> for Path {
    fn from(path: &str) -> Self {
        Self(path.into())
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// What two spellings of one name share, whatever their case and punctuation.
pub(crate) fn letters(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase)
}

/// Whether any string, number or field's name in `root` passes.
pub fn any_text(root: &Value, passes: impl Fn(&str) -> bool + Copy) -> bool {
    match root {
        Value::Null => false,
        Value::Array(items) => items.iter().any(|item| any_text(item, passes)),
        Value::Object(fields) => fields.iter().any(|(name, field)| passes(name) || any_text(field, passes)),
        _ => passes(&text(root)),
    }
}

#[derive(Default)]
struct Found<'a> {
    texts: Vec<Cow<'a, str>>,
    /// An item of a list gave no value.
    has_gap: bool,
}

fn collect<'a>(value: &'a Value, path: Option<&str>, found: &mut Found<'a>) {
    match (value, path) {
        (Value::Null, _) => {}
        (Value::Array(items), _) => {
            for item in items {
                let before = found.texts.len();
                collect(item, path, found);
                found.has_gap |= found.texts.len() == before;
            }
        }
        (_, None) => found.texts.push(text(value)),
        // A field may have a dot in its own name, and must not hide behind the nested one.
        (Value::Object(fields), Some(path)) => {
            for (name, field) in fields {
                match path.strip_prefix(name.as_str()) {
                    Some("") => collect(field, None, found),
                    Some(rest) if rest.starts_with('.') => collect(field, Some(&rest[1..]), found),
                    _ => {}
                }
            }
        }
        (_, Some(_)) => {}
    }
}

fn visit(value: &Value, path: &str, leaf: &mut impl FnMut(&str)) {
    match value {
        Value::Null => {}
        Value::Array(items) => items.iter().for_each(|item| visit(item, path, leaf)),
        Value::Object(fields) => fields.iter().for_each(|(name, field)| match path {
            "" => visit(field, name, leaf),
            _ => visit(field, &format!("{path}.{name}"), leaf),
        }),
        _ => leaf(path),
    }
}

fn text(value: &Value) -> Cow<'_, str> {
    value.as_str().map_or_else(|| value.to_string().into(), Cow::Borrowed)
}
