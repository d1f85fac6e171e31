//! Files that come with a request or from a tool. What is kept of one is its text and its pictures.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    ids::{AttachmentId, EndpointId, Time, ToolName},
    limits,
    ports::tool::{Class, Prominence, Tool, Traits},
};

pub const READ_TOOL: ToolName = ToolName::fixed("attachments.read");
/// How a text for a model brings up an attachment. Its id follows.
pub const MENTION: &str = "[Attachment ";
const MATCH_CONTEXT_BYTES: usize = 200;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attachment {
    pub filed: Filed,
    /// Whose it is.
    pub endpoint: EndpointId,
    pub created: Time,
    pub name: String,
    /// These two are of the file as it came.
    pub media_type: String,
    pub bytes: u64,
    pub text_bytes: u64,
    /// The start of its text, which is all that a prompt shows unasked.
    pub excerpt: String,
    /// Of its pictures, as they are kept.
    pub size: (u32, u32),
    pub duration_ms: Option<u64>,
}

/// The facts of one, which say what files it has.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Filed {
    pub id: AttachmentId,
    pub kind: Kind,
    pub pictures: u8,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    Document,
    Photo,
    Video,
    /// A picture that a tool gave.
    Visual,
}

/// A file that is still arriving.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Upload {
    pub endpoint: EndpointId,
    pub created: Time,
    pub name: String,
    pub bytes: u64,
}

/// One file in an attachment's folder.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Upload,
    Piece(u32),
    /// It is written last, so its presence says that the others are there.
    About,
    Text,
    /// A JPEG, for a model or a phone.
    Picture(u8),
    Thumb,
    /// A grey PNG for the glasses.
    Lens,
}

/// The arguments of [`READ_TOOL`].
#[derive(Deserialize)]
pub struct Reading {
    pub id: String,
    #[serde(default)]
    offset: usize,
    #[serde(default)]
    find: String,
}

impl Filed {
    pub fn parts(self) -> impl Iterator<Item = Part> {
        let own: &[_] = if self.pictures == 0 { &[Part::Text] } else { &[Part::Thumb, Part::Lens] };
        [Part::About].into_iter().chain(own.iter().copied()).chain((0..self.pictures).map(Part::Picture))
    }
}

impl std::fmt::Display for Part {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Upload => f.write_str("upload"),
            Self::Piece(nth) => write!(f, "piece-{nth}"),
            Self::About => f.write_str("about"),
            Self::Text => f.write_str("text"),
            Self::Picture(nth) => write!(f, "picture-{nth}"),
            Self::Thumb => f.write_str("thumb"),
            Self::Lens => f.write_str("lens"),
        }
    }
}

impl Reading {
    /// A page of `text`, or the places in it that have the words.
    pub fn of(&self, text: &str) -> String {
        let (start, total) = (text.floor_char_boundary(self.offset), text.len());
        let whole =
            |range: Range<usize>| text.floor_char_boundary(range.start)..text.floor_char_boundary(range.end);
        let Some(finder) = finder(self.find.trim()) else {
            let page = whole(start..start + limits::ATTACHMENT_PAGE_BYTES);
            return format!("[Bytes {} to {} of {total}]\n{}", page.start, page.end, &text[page.clone()]);
        };
        let (mut found, mut shown_to) = (String::new(), start);
        for hit in finder.find_iter(&text[start..]) {
            let (from, to) = (start + hit.start(), start + hit.end());
            if found.len() > limits::ATTACHMENT_PAGE_BYTES {
                return format!("{found}[There is more from offset {shown_to}]");
            }
            if to > shown_to {
                let around = whole(from.saturating_sub(MATCH_CONTEXT_BYTES)..to + MATCH_CONTEXT_BYTES);
                found += &format!("[At offset {}]\n{}\n", around.start, &text[around.clone()]);
                shown_to = around.end;
            }
        }
        if found.is_empty() { "[Those words are not in it. Try fewer.]".into() } else { found }
    }
}

/// Case and line breaks do not count. Nothing without words.
fn finder(words: &str) -> Option<regex_automata::meta::Regex> {
    let words = words[..words.floor_char_boundary(limits::NAME_BYTES)].split_whitespace();
    let pattern = Vec::from_iter(words.map(regex_syntax::escape)).join(r"\s+");
    (!pattern.is_empty()).then(|| regex_automata::meta::Regex::new(&format!("(?i){pattern}")).ok())?
}

/// Only a turn that can see an attachment has it.
pub fn read_tool() -> Tool {
    let parameters = json!({
        "type": "object",
        "properties": {
            "id": { "type": "string" },
            "offset": { "type": "integer", "minimum": 0 },
            "find": { "type": "string" },
        },
        "required": ["id"],
    });
    Tool {
        name: READ_TOOL,
        description:
            "Reads an attached document from a byte offset or, with `find`, the places that have those words."
                .into(),
        parameters: parameters.to_string(),
        traits: Traits { class: Class::Read, idempotent: true },
        prominence: Prominence::Everyday,
    }
}
