//! Replaces credentials before text is stored or sent to a model. There is no way back.

mod forms;
mod scan;
#[cfg(test)]
mod tests;

use std::{borrow::Cow, mem, ops::Range, sync::Arc};

use serde_json::Value;

use self::{
    forms::Form,
    scan::{Rules, Scan},
};

pub const PLACEHOLDER: &str = "[credential removed]";

/// A shorter configured key is a dummy, such as `ollama`, and replacing it would damage ordinary text.
const SHORTEST_SECRET_BYTES: usize = 8;
const ALL_SECRETS_BYTES: usize = 64 * 1024;

pub fn holds_placeholder(text: &str) -> bool {
    text.contains(PLACEHOLDER)
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the configured secrets are too long (over 64 KiB): check that each key setting yields only a key")]
pub struct SecretsTooLong;

/// Cheap to clone. It has no `Debug`, since it holds the secrets.
#[derive(Clone)]
pub struct Redactor(Arc<Rules>);

impl Redactor {
    pub fn new(known_secrets: impl IntoIterator<Item = String>) -> Result<Self, SecretsTooLong> {
        let secrets: Vec<_> = known_secrets.into_iter().flat_map(|secret| spellings(secret.trim())).collect();
        if secrets.iter().map(String::len).sum::<usize>() > ALL_SECRETS_BYTES {
            return Err(SecretsTooLong);
        }
        let mut forms = Form::recognisable();
        if !secrets.is_empty() {
            forms.push(Form::any_of(&secrets));
        }
        Ok(Self(Arc::new(Rules::new(forms)?)))
    }

    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut scan = Scan::new(&self.0);
        scan.feed(&self.0, text);
        match scan.finish().as_slice() {
            [] => Cow::Borrowed(text),
            found => Cow::Owned(replace(text, 0, found)),
        }
    }

    /// Redacts strings and keys. Keys that become equal get a number, so that no value is lost.
    pub fn redact_json(&self, value: &mut Value) {
        match value {
            Value::String(text) => {
                if let Cow::Owned(redacted) = self.redact(text) {
                    *text = redacted;
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.redact_json(item)),
            Value::Object(fields) => {
                for (index, (key, mut field)) in mem::take(fields).into_iter().enumerate() {
                    self.redact_json(&mut field);
                    let mut key = self.redact(&key).into_owned();
                    while fields.contains_key(&key) {
                        key = format!("{key} {index}");
                    }
                    fields.insert(key, field);
                }
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }

    pub fn stream(&self) -> RedactingStream {
        RedactingStream { rules: self.0.clone(), scan: Scan::new(&self.0), held: String::new(), released: 0 }
    }
}

/// Redacts text that comes in pieces, with the same result as for the whole.
pub struct RedactingStream {
    rules: Arc<Rules>,
    scan: Scan,
    /// Text that may still turn out to be part of a credential.
    held: String,
    released: usize,
}

impl RedactingStream {
    /// Returns what is safe to release now.
    pub fn push(&mut self, piece: &str) -> String {
        self.scan.feed(&self.rules, piece);
        self.held.push_str(piece);
        let (found, end) = self.scan.settle();
        let safe = replace(self.held.drain(..end - self.released).as_str(), self.released, &found);
        self.released = end;
        safe
    }

    pub fn finish(self) -> String {
        replace(&self.held, self.released, &self.scan.finish())
    }
}

/// A secret as it is, and as it reads inside a JSON string.
fn spellings(secret: &str) -> Vec<String> {
    if secret.len() < SHORTEST_SECRET_BYTES || PLACEHOLDER.contains(secret) {
        return Vec::new();
    }
    let quoted = Value::from(secret).to_string();
    let mut spellings = vec![secret.to_owned(), quoted[1..quoted.len() - 1].to_owned()];
    spellings.dedup();
    spellings
}

/// `text` starts at `offset` of the text in which the spans were found.
fn replace(text: &str, offset: usize, found: &[Range<usize>]) -> String {
    let mut redacted = String::with_capacity(text.len());
    let mut copied = 0;
    for span in found {
        redacted.push_str(&text[copied..span.start - offset]);
        redacted.push_str(PLACEHOLDER);
        copied = span.end - offset;
    }
    redacted + &text[copied..]
}
