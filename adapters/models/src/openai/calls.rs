//! Puts tool calls together from their pieces, whichever of `index` and `id` a server leaves out or reuses.

use cos_engine::ports::model::ToolCall;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::chunk::CallPiece;

#[derive(Default)]
pub(super) struct Calls(Vec<Call>);

/// A call so far, or one piece of it. An empty string stands for what has not been sent.
struct Call {
    index: Option<i64>,
    id: String,
    name: String,
    arguments: String,
    extra: Option<Value>,
}

impl Calls {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn all_named(&self) -> bool {
        self.0.iter().all(|call| !call.name.is_empty())
    }

    /// Returns the bytes added.
    pub fn add(&mut self, piece: CallPiece) -> serde_json::Result<usize> {
        let function = piece.function.unwrap_or_default();
        let piece = Call {
            index: piece.index,
            id: piece.id.unwrap_or_default(),
            arguments: function.arguments()?,
            name: function.name.unwrap_or_default(),
            extra: piece.extra_content,
        };
        let mut added_bytes =
            piece.arguments.len() + piece.extra.as_ref().map_or(0, |extra| extra.to_string().len());
        match self.addressed_by(&piece).filter(|call| !call.is_followed_by(&piece)) {
            Some(call) => added_bytes += call.extend(piece),
            None => {
                added_bytes += piece.id.len() + piece.name.len();
                self.0.push(piece);
            }
        }
        Ok(added_bytes)
    }

    /// The calls, and each one's `extra_content`. A repeated id is left empty, to be made up like a missing one.
    pub fn finish(self) -> (Vec<ToolCall>, Vec<Option<Value>>) {
        let (mut calls, mut extras) = (Vec::<ToolCall>::new(), Vec::new());
        for Call { id, name, arguments, extra, .. } in self.0 {
            let id = if calls.iter().any(|earlier| earlier.id == id) { String::new() } else { id };
            let arguments = if arguments.trim().is_empty() { "{}".into() } else { arguments.into() };
            calls.push(ToolCall { id, name, arguments });
            extras.push(extra);
        }
        (calls, extras)
    }

    /// By index, else by id, else the newest.
    fn addressed_by(&mut self, piece: &Call) -> Option<&mut Call> {
        if piece.index.is_some() {
            return self.0.iter_mut().rfind(|call| call.index == piece.index);
        }
        match self.0.iter().rposition(|call| !piece.id.is_empty() && call.id == piece.id) {
            Some(position) => self.0.get_mut(position),
            None => self.0.last_mut(),
        }
    }
}

impl Call {
    /// Whether `piece` opens another call. A name alone does not tell: some servers repeat it on every piece.
    fn is_followed_by(&self, piece: &Self) -> bool {
        if piece.name.is_empty() || self.name.is_empty() {
            return false;
        }
        let has_new_id = !piece.id.is_empty() && piece.id != self.id;
        let starts_over = has_new_id || piece.arguments.trim_start().starts_with('{');
        piece.name != self.name || (has_new_id && piece.index.is_none()) || (starts_over && self.is_whole())
    }

    fn is_whole(&self) -> bool {
        self.arguments.trim_end().ends_with('}')
            && serde_json::from_str::<IgnoredAny>(&self.arguments).is_ok()
    }

    /// Keeps the first id and name. Returns the bytes that they added.
    fn extend(&mut self, piece: Self) -> usize {
        self.arguments.push_str(&piece.arguments);
        self.extra = piece.extra.or(self.extra.take());
        let mut added_bytes = 0;
        for (known, given) in [(&mut self.id, piece.id), (&mut self.name, piece.name)] {
            if known.is_empty() {
                added_bytes += given.len();
                *known = given;
            }
        }
        added_bytes
    }
}
