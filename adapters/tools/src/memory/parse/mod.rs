//! What a file says: its facets, links, tasks and people. Nothing here fails; what is wrong is a problem to report.

pub mod dates;
pub mod front;
pub mod links;
pub mod person;
pub mod prose;
pub mod task;
pub mod vcard;

use std::collections::BTreeSet;

use cos_engine::ports::memory::Person;
use serde::{Deserialize, Serialize};

use self::{front::Front, prose::Prose, task::Item};
use crate::{folders::search::folded, limits::memory::PROBLEMS_PER_FILE};

/// Folders that give a type wherever they are. Any other gives one only at the top.
const KINDS: [&str; 6] = ["decision", "meeting", "thread", "person", "project", "task"];
const TEMPLATE: &str = "template";
/// A folder of templates that is deeper may be a project's own, with real work in it.
const TEMPLATE_DEPTH: usize = 2;
/// A heading that is longer is a paragraph.
const TITLE_BYTES: usize = 2000;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Facts {
    pub id: String,
    pub title: String,
    pub aliases: Vec<String>,
    /// These four are folded.
    pub kind: String,
    pub category: String,
    pub status: String,
    pub tags: Vec<String>,
    pub date: String,
    /// It has a section of them, as a meeting's notes do.
    pub has_decisions: bool,
    pub links: Vec<String>,
    pub tasks: Vec<Item>,
    pub people: Vec<Person>,
    pub problems: Vec<String>,
    pub tainted: bool,
}

/// `modified` is the date of last resort.
pub fn note(path: &str, text: &str, modified: String, tainted: bool) -> Facts {
    let front = Front::of(text);
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    let facet = |key| front.text(key).map(folded).unwrap_or_default();
    let mut facts = Facts {
        id: front.text("id").unwrap_or_default().into(),
        aliases: ["aliases", "alias", "nickname"]
            .iter()
            .flat_map(|key| front.list(key))
            .map(Into::into)
            .collect(),
        kind: front.text("type").map_or_else(|| kind_of_folder(folders), kind),
        category: facet("category"),
        status: facet("status"),
        problems: front.problems.clone(),
        tainted,
        ..Facts::default()
    };
    let stated = ["date", "created"].iter().find_map(|key| front.text(key)).and_then(|date| {
        let complain = |cause: &_| facts.problems.push(format!("its date \"{date:.40}\" {cause}"));
        Some(dates::leading(date).inspect_err(complain).ok()?.0)
    });
    facts.date = stated.or_else(|| dates::in_path(folders, stem)).unwrap_or(modified);

    let listed = ["tags", "tag"].iter().flat_map(|key| front.list(key)).flat_map(str::split_whitespace);
    let mut tags = BTreeSet::from_iter(listed.map(tag));
    let mut links = BTreeSet::from_iter(front.fields().flat_map(|(_, value)| links::on_line(value)));
    let (mut first_heading, mut lines) = (None, Prose::of(text, front.body));
    for line in &mut lines {
        if let Some((1, heading)) = heading(line.text) {
            first_heading.get_or_insert(heading);
        }
        facts.has_decisions |= line.is_of_decisions;
        tags.extend(hashtags(line.text).map(tag));
        links.extend(links::on_line(line.text));
        facts.tasks.extend(Item::on(&line, facts.kind == "meeting", &mut facts.problems));
    }
    facts.problems.extend(lines.problem());
    let title = front.text("title").map(String::from).or(first_heading.map(unescaped));
    facts.title = title.filter(|title| title.len() <= TITLE_BYTES).unwrap_or(stem.into());
    (facts.tags, facts.links) =
        (tags.into_iter().filter(|tag| !tag.is_empty()).collect(), links.into_iter().collect());
    if is_template(folders, text) {
        // Its boxes are no tasks yet, and its date is a placeholder.
        (facts.kind, facts.tasks, facts.problems) = (TEMPLATE.into(), Vec::new(), Vec::new());
    }
    for Item { task, .. } in &mut facts.tasks {
        (task.source, task.tainted) = (path.into(), tainted);
    }
    if facts.kind == "person" {
        facts.people.push(person::of_note(path, stem, &front, &facts));
    }
    facts.problems.truncate(PROBLEMS_PER_FILE);
    facts
}

/// A type as it is compared: folded, and in the singular. Those that mean something here may be spelt as a vault
/// does, such as `03 People`, `_templates` or `[[Person]]`.
pub fn kind(name: &str) -> String {
    let name = folded(name.trim().trim_matches(['[', ']']));
    let bare = singular(name.trim_start_matches(|letter: char| !letter.is_alphabetic()));
    if bare == TEMPLATE || KINDS.contains(&bare.as_str()) { bare } else { singular(&name) }
}

fn singular(name: &str) -> String {
    match name {
        "templater" => TEMPLATE.into(),
        "people" | "persons" | "contacts" | "contact" => "person".into(),
        "memories" => "memory".into(),
        "message" | "messages" => "turn".into(),
        name if name.ends_with("ss") || name.ends_with("us") => name.into(),
        name => name.strip_suffix('s').unwrap_or(name).into(),
    }
}

pub fn tag(name: &str) -> String {
    folded(name.trim().trim_start_matches('#'))
}

/// Its level, and its words.
pub fn heading(line: &str) -> Option<(usize, &str)> {
    let words = line.trim_start_matches('#');
    (words.len() < line.len() && words.starts_with(' ')).then(|| (line.len() - words.len(), words.trim()))
}

/// Without the backslashes that keep punctuation from being markup.
fn unescaped(text: &str) -> String {
    let (mut plain, mut letters) = (String::with_capacity(text.len()), text.chars().peekable());
    while let Some(letter) = letters.next() {
        plain.push(letters.next_if(|next| letter == '\\' && next.is_ascii_punctuation()).unwrap_or(letter));
    }
    plain
}

fn is_template(folders: &str, text: &str) -> bool {
    let has_placeholders = || text.contains("{{") || text.contains("<%");
    let depth = folders.split('/').position(|folder| kind(folder) == TEMPLATE);
    depth.is_some_and(|depth| depth < TEMPLATE_DEPTH || has_placeholders())
}

fn kind_of_folder(folders: &str) -> String {
    let known = folders.rsplit('/').map(kind).find(|kind| KINDS.contains(&kind.as_str()));
    let top = || folders.split('/').next().filter(|top| !top.is_empty()).map(kind);
    known.or_else(top).unwrap_or("note".into())
}

fn hashtags(line: &str) -> impl Iterator<Item = &str> {
    let words = line.split_whitespace().filter_map(|word| word.strip_prefix('#'));
    let names =
        words.filter_map(|word| word.split(|it: char| !it.is_alphanumeric() && !"-_/".contains(it)).next());
    names.filter(|name| name.contains(char::is_alphabetic))
}
