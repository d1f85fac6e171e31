//! What a file says: its facets, links, tasks and people. Nothing here fails; what is wrong is a problem to report.

pub mod dates;
pub mod front;
pub mod links;
pub mod person;
pub mod task;
pub mod vcard;

use std::collections::BTreeSet;

use cos_engine::ports::memory::Person;
use serde::{Deserialize, Serialize};

use self::{front::Front, task::Item};
use crate::{folders::search::folded, limits::memory::PROBLEMS_PER_FILE};

/// Folders that give a type wherever they are. Any other gives one only at the top.
const KINDS: [&str; 7] = ["decision", "meeting", "thread", "person", "project", "task", "template"];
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

/// A line outside code, with its number and the nearest heading, which may be itself.
pub struct Line<'a> {
    pub number: usize,
    pub text: &'a str,
    pub heading: &'a str,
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
    facts.date = stated.or_else(|| dates::in_name(stem)).unwrap_or(modified);

    let listed = ["tags", "tag"].iter().flat_map(|key| front.list(key)).flat_map(str::split_whitespace);
    let mut tags = BTreeSet::from_iter(listed.map(tag));
    let mut links = BTreeSet::from_iter(front.fields().flat_map(|(_, value)| links::on_line(value)));
    let mut first_heading = None;
    for line in prose(text, front.body) {
        if let Some((1, heading)) = heading(line.text) {
            first_heading.get_or_insert(heading);
        }
        facts.has_decisions |= is_about_decisions(line.heading);
        tags.extend(hashtags(line.text).map(tag));
        links.extend(links::on_line(line.text));
        facts.tasks.extend(Item::on(&line, &mut facts.problems));
    }
    let title = front.text("title").map(String::from).or(first_heading.map(unescaped));
    facts.title = title.filter(|title| title.len() <= TITLE_BYTES).unwrap_or(stem.into());
    (facts.tags, facts.links) =
        (tags.into_iter().filter(|tag| !tag.is_empty()).collect(), links.into_iter().collect());
    if path.split('/').any(|folder| kind(folder) == "template") {
        // Its boxes are no tasks yet, and its date is a placeholder.
        (facts.kind, facts.tasks, facts.problems) = ("template".into(), Vec::new(), Vec::new());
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

/// A type as it is compared: folded, and in the singular.
pub fn kind(name: &str) -> String {
    let name = folded(name.trim());
    match name.as_str() {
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

pub fn is_about_decisions(heading: &str) -> bool {
    ["decision", "decisions"].iter().any(|word| heading.eq_ignore_ascii_case(word))
}

/// The lines of `body`, which is the end of `text`.
pub fn prose<'a>(text: &'a str, body: &'a str) -> impl Iterator<Item = Line<'a>> {
    let first = 1 + text[..text.len() - body.len()].matches('\n').count();
    let (mut fence, mut under) = (None, "");
    (first..).zip(body.lines()).filter_map(move |(number, text)| {
        // Code within a line may start with three ticks too, but has more of them further on.
        let is_mark = |mark: &&str| {
            text.trim_start()
                .strip_prefix(mark)
                .is_some_and(|rest| !rest.trim_start_matches('`').contains('`'))
        };
        let mark = ["```", "~~~"].into_iter().find(is_mark);
        if fence.is_some() || mark.is_some() {
            fence = if fence == mark { None } else { fence.or(mark) };
            return None;
        }
        under = heading(text).map_or(under, |(_, words)| words);
        Some(Line { number, text, heading: under })
    })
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
