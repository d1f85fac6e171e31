//! What the assistant knows: the owner's notes with their tasks and people, the past in the log, and skills.
//!
//! Dates are text. Those that come out are `YYYY-MM-DD`, and those that go in may be spelt as in a note.

use std::sync::{Arc, Weak};

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::{Clock, model::Download};
use crate::{log::Log, prompt::Outfit, redact::Redactor, refusal::Refusal};

/// Unless it says otherwise, a method blocks, and sees the notes and the log as they are now.
pub trait Memory: Send + Sync {
    /// It returns at once.
    fn open(self: Arc<Self>, surroundings: Surroundings);

    fn search(&self, query: &Query) -> Result<Findings, Refusal>;

    /// By its path, its id or its title.
    fn note(&self, name: &str) -> Result<Note, Refusal>;

    fn tasks(&self, query: &TaskQuery) -> Result<Vec<Task>, Refusal>;

    /// Adding an open task again changes nothing.
    fn add_task(&self, task: &NewTask) -> Result<Task, Refusal>;

    /// Ticks the one task that has these words. `source` is a path, with or without `:line`.
    fn finish_task(&self, words: &str, source: Option<&str>) -> Result<Ticked, Refusal>;

    /// Those whom a name, a number or an address may mean. Everybody, if it is empty.
    fn people(&self, name: &str) -> Result<Vec<Person>, Refusal>;

    /// A sentence for each number or address among a call's arguments, saying whose it is. It blocks only
    /// until the notes have first been read.
    fn recipients(&self, arguments: &str) -> Vec<String>;

    fn skills(&self) -> Vec<Skill>;

    fn skill(&self, name: &str) -> Option<Skill>;

    /// Adds the persona, the list of skills, and the skill that `request` calls. It is quick.
    fn dress(&self, outfit: &mut Outfit, request: &str);

    fn overview(&self) -> Overview;

    /// Fetches the embedding model if need be, and then embeds for a few seconds at most.
    fn index(&self) -> Result<Overview, Refusal>;
}

#[derive(Clone)]
pub struct Surroundings {
    pub log: Weak<Log>,
    pub clock: Arc<dyn Clock>,
    pub redactor: Redactor,
    pub time_zone: TimeZone,
    /// The process stays, so work can be done ahead, in the background.
    pub is_lasting: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Query {
    /// Without any, it lists the newest first.
    #[serde(rename = "query")]
    pub words: Option<String>,
    #[serde(rename = "type")]
    pub kind: Option<String>,
    #[serde(skip)]
    pub other_than: Vec<String>,
    pub tag: Option<String>,
    pub category: Option<String>,
    pub status: Option<String>,
    pub since: Option<String>,
    pub until: Option<String>,
    pub limit: Option<usize>,
    #[serde(skip)]
    pub keywords_only: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Findings {
    pub hits: Vec<Hit>,
    /// With those past the limit.
    pub total: usize,
    /// Meaning counted as well as words.
    pub is_fused: bool,
    /// Files that could not be searched.
    pub unreadable: usize,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Hit {
    /// Safe in an address, and the same for as long as the source is.
    pub id: String,
    /// A note's path, `message 412` or `meeting ID`.
    pub source: String,
    pub title: String,
    pub kind: String,
    pub date: String,
    pub category: String,
    pub status: String,
    pub tags: Vec<String>,
    pub snippet: String,
    /// Where the snippet is in the source.
    pub offset: usize,
    /// Each is from 0 to 1.
    pub keyword_score: f32,
    pub semantic_score: f32,
    /// It is outside text.
    pub tainted: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Note {
    pub about: Hit,
    /// Without its front matter.
    pub text: String,
    /// These two have no snippets.
    pub links: Vec<Hit>,
    pub backlinks: Vec<Hit>,
    /// What it links to that is no note.
    pub dangling: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Task {
    pub text: String,
    pub is_done: bool,
    pub due: Option<String>,
    /// Somebody else has to do it. Empty if the note does not say who.
    pub waiting_on: Option<String>,
    pub source: String,
    pub line: usize,
    pub tainted: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ticked {
    pub task: Task,
    /// Nothing was changed.
    pub was_done: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct TaskQuery {
    /// `mine` or `waiting`.
    pub kind: Option<String>,
    /// `open`, which is the default, `done` or `all`.
    pub status: Option<String>,
    pub due_by: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
pub struct NewTask {
    pub text: String,
    pub due: Option<String>,
    pub waiting_on: Option<String>,
    /// The note to add it to.
    pub path: Option<String>,
    #[serde(skip)]
    pub tainted: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Person {
    pub name: String,
    pub aliases: Vec<String>,
    pub organisation: String,
    pub phones: Vec<Address>,
    pub emails: Vec<Address>,
    pub sources: Vec<String>,
    pub tainted: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Address {
    pub value: String,
    /// Such as `mobile` or `work`. It may be empty.
    pub label: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Skill {
    pub name: String,
    pub description: String,
    pub instructions: String,
    pub folder: std::path::PathBuf,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Overview {
    /// The notes folder can be read.
    pub is_available: bool,
    /// How many notes there are of each type.
    pub kinds: std::collections::BTreeMap<String, usize>,
    /// Notes, turns and meetings in the index, and how many of them have been embedded.
    pub indexed: usize,
    pub embedded: usize,
    /// Files that this process has had to read for the index.
    pub files_read: usize,
    /// Absent if search by meaning is off.
    pub embedder: Option<String>,
    pub is_embedder_fetched: bool,
    pub download: Option<Download>,
    /// Each names its file and the cause.
    pub problems: Vec<String>,
}

/// Turns texts into vectors of length one, which are near each other if the texts mean the same.
/// Its errors are for the owner.
pub trait Embedder: Send + Sync {
    /// Vectors of two names cannot be compared.
    fn name(&self) -> &str;

    /// It would work without a download.
    fn is_fetched(&self) -> bool;

    /// This and the next two block.
    fn fetch(&self, report: &dyn Fn(Download)) -> Result<(), String>;

    /// For somebody who waits.
    fn embed(&self, text: &str) -> Result<Vec<f32>, String>;

    /// On whatever processor time nothing else wants.
    fn embed_all(&self, texts: &[String]) -> Result<Vec<Vec<f32>>, String>;

    /// Frees its memory if it has been idle for long.
    fn rest(&self) {}
}
