//! `memory.record`: a note or a decision, in a file of its own that points to its turn.

use cos_engine::{ids::CallId, refusal::Refusal, turn::Accepted};
use serde::Deserialize;
use serde_json::json;

use super::{Library, given, parse, tasks::refusal, words};
use crate::{
    folders::{error::FolderError, text::Text},
    limits::{FILING_NAMES, memory::LINE_BYTES},
};

const FOLDER: &str = "memory";
const SLUG_BYTES: usize = 60;

#[derive(Deserialize)]
pub struct Record {
    title: String,
    text: String,
    #[serde(rename = "type")]
    kind: Option<String>,
    tags: Option<Vec<String>>,
}

impl Library {
    /// Gives the path. The file's id is the call's, so a repeat finds it, wherever the owner has moved it.
    pub(super) fn record(
        &self,
        record: &Record,
        call: CallId,
        turn: &Accepted,
        tainted: bool,
    ) -> Result<String, Refusal> {
        let title = Vec::from_iter(record.title.split_whitespace()).join(" ");
        Refusal::check_length("title", &title, LINE_BYTES)?;
        if title.is_empty() {
            return Err(Refusal::Empty("title"));
        }
        let _alone = self.writing.lock();
        self.note_change();
        let id = call.to_string();
        if let Some(known) = self.fresh()?.index.file_entries().find(|entry| entry.facts.id == id) {
            return Ok(known.label.clone());
        }
        let (date, kind) = (self.date_of(turn.time), given(&record.kind).map_or("note".into(), parse::kind));
        let tags = record.tags.iter().flatten().map(|tag| parse::tag(tag).replace(' ', "-"));
        // JSON is YAML too, and quotes anything.
        let text = format!(
            "---\nid: {}\ntype: {}\ndate: {date}\ntags: {}\nmessage: {}\n---\n\n# {title}\n\n{}\n",
            json!(id),
            if kind.chars().all(char::is_alphabetic) { kind } else { json!(kind).to_string() },
            json!(Vec::from_iter(tags)),
            turn.number,
            record.text.trim()
        );
        let slug = [date].into_iter().chain(words::plain(&title)).collect::<Vec<_>>().join("-");
        let stem = format!("{FOLDER}/{}", slug[..slug.floor_char_boundary(SLUG_BYTES)].trim_end_matches('-'));
        let folder = self.folder(tainted).map_err(refusal)?;
        for path in [format!("{stem}.md")]
            .into_iter()
            .chain((2..=FILING_NAMES).map(|number| format!("{stem}-{number}.md")))
        {
            match folder.create(&path, Text::from(text.clone())) {
                Err(FolderError::Exists) => {}
                written => {
                    self.note_change();
                    return written.map(|()| path).map_err(refusal);
                }
            }
        }
        Err(refusal(FolderError::Exists))
    }
}
