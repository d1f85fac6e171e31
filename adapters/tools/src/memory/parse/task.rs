//! A checkbox, with its due date and whom it waits on, in the spellings of the common tools.

use std::{collections::BTreeSet, ops::Range};

use cos_engine::ports::memory::Task;
use serde::{Deserialize, Serialize};

use super::{
    dates,
    front::Front,
    heading,
    prose::{Line, Prose},
    unescaped,
};
use crate::{
    limits::memory::{ACTION_ITEMS, TASK_BYTES},
    memory::words::Words,
};

/// Each with what closes it. Longer ones come first.
const DUE: [(&str, &str); 10] = [
    ("📅", ""),
    ("🗓", ""),
    ("[due::", "]"),
    ("(due::", ")"),
    ("@due(", ")"),
    ("@{", "}"),
    ("(due:", ")"),
    ("(due ", ")"),
    ("due:", ""),
    ("due ", ""),
];
const WAITING: [(&str, &str); 4] =
    [("[waiting::", "]"), ("(waiting::", ")"), ("@waiting(", ")"), ("(waiting on ", ")")];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub task: Task,
    /// Of a meeting's action item.
    pub said_at: Option<String>,
}

impl Item {
    pub fn on(line: &Line, is_of_meeting: bool, problems: &mut Vec<String>) -> Option<Self> {
        let mark = checkbox(line.text)?;
        let mut text = without_block_id(line.text[mark.end + 1..].trim()).to_owned();
        let is_done = matches!(&line.text[mark], "x" | "X" | "-");
        let mut task = Task { is_done, line: line.number, ..Task::default() };
        take_date(&mut text, ("✅", ""));
        let said_at = is_of_meeting.then(|| take_action_details(&mut text, &mut task)).flatten();
        task.due = task.due.or_else(|| DUE.into_iter().find_map(|marker| take_date(&mut text, marker)));
        if task.due.is_none() && !is_done {
            // Only a marker promises a date. "due to" and "due soon" are prose.
            let markers = DUE.iter().filter(|(opening, _)| !opening.ends_with(' '));
            let faults =
                markers.filter_map(|(opening, _)| dates::leading(&text[find(&text, opening)?.end..]).err());
            problems
                .extend(faults.take(1).map(|cause| format!("the due date on line {} {cause}", line.number)));
        }
        task.waiting_on = task.waiting_on.or_else(|| take_waiting(&mut text, line.heading));
        task.text = unescaped(&Vec::from_iter(text.split_whitespace()).join(" "));
        (!task.text.is_empty()).then_some(Self { task, said_at })
    }
}

/// Where the mark between a checkbox's brackets is.
pub fn checkbox(line: &str) -> Option<Range<usize>> {
    let item = line.trim_start_matches([' ', '\t', '>']);
    let after_number = item.trim_start_matches(|letter: char| letter.is_ascii_digit());
    let bullets: &[char] = if after_number.len() < item.len() { &['.', ')'] } else { &['-', '*', '+'] };
    let inside = after_number.strip_prefix(bullets)?.trim_start().strip_prefix('[')?;
    let (mark, rest) = inside.split_once(']').filter(|_| line.len() <= TASK_BYTES)?;
    let is_box = ["", " ", "\u{a0}", "x", "X", "-", "/", "!", ">", "?"].contains(&mark)
        && rest.starts_with(char::is_whitespace);
    is_box.then(|| line.len() - inside.len()..line.len() - inside.len() + mark.len())
}

pub fn with_mark(line: &str, mark: &str) -> String {
    checkbox(line).map_or(line.into(), |place| [&line[..place.start], mark, &line[place.end..]].concat())
}

/// If a note ends in sections of what others have to do, the line at which a task of the owner's own goes.
pub fn end_of_own(text: &str) -> Option<usize> {
    let (mut end, mut last_written) = (None, None);
    for line in Prose::of(text, Front::of(text).body) {
        if heading(line.text).is_some() {
            // Straight after the list above, unless code or a comment is between.
            let here =
                last_written.filter(|last| line.number - last <= 2).map_or(line.number, |last| last + 1);
            end = is_on_others(line.heading).then(|| end.unwrap_or(here));
        }
        last_written = if line.text.trim().is_empty() { last_written } else { Some(line.number) };
    }
    end
}

pub fn unticked(text: &str) -> String {
    text.split_inclusive('\n').map(|line| with_mark(line, " ")).collect()
}

/// `new`, with a tick for each of its items that had one in `old`.
pub fn carry_ticks(old: &str, new: &str) -> String {
    let items = |text| {
        Vec::from_iter(Prose::of(text, text).filter_map(|line| Item::on(&line, true, &mut Vec::new())))
    };
    let (before, after) = (items(old), items(new));
    let pairs = same_items(&before, &after).into_iter().filter(|&(old, _)| before[old].task.is_done);
    let ticked = BTreeSet::from_iter(pairs.map(|(_, new)| after[new].task.line));
    let lines = (1..).zip(new.split_inclusive('\n'));
    lines
        .map(|(number, line)| if ticked.contains(&number) { with_mark(line, "x") } else { line.into() })
        .collect()
}

/// Pairs the items of two revisions of a meeting's notes, by their places. A model words an item anew each time, and
/// a late chunk shifts the times, so either the words mostly agree, or the time and some of the words do.
pub fn same_items(old: &[Item], new: &[Item]) -> Vec<(usize, usize)> {
    let mut words = Words::default();
    let mut terms = |items: &[Item]| {
        Vec::from_iter(items.iter().take(ACTION_ITEMS).map(|it| words.of_query(&it.task.text)))
    };
    let (old_terms, new_terms, mut pairs) = (terms(old), terms(new), Vec::new());
    for (one, these) in old_terms.iter().enumerate() {
        for (other, those) in new_terms.iter().enumerate() {
            let shared = 100 * these.intersection(those).count() / these.union(those).count().max(1);
            let is_same_time = old[one].said_at.is_some() && old[one].said_at == new[other].said_at;
            let is_same_owner = old[one].task.waiting_on == new[other].task.waiting_on;
            let likeness = shared + 40 * usize::from(is_same_time);
            pairs.extend((likeness >= 60).then_some((likeness, is_same_owner, one, other)));
        }
    }
    pairs.sort_by(|one, other| other.cmp(one));
    let (mut old_taken, mut new_taken) = (BTreeSet::new(), BTreeSet::new());
    let is_free = |&(one, other): &(usize, usize)| {
        !old_taken.contains(&one) && new_taken.insert(other) && old_taken.insert(one)
    };
    pairs.into_iter().map(|(.., one, other)| (one, other)).filter(is_free).collect()
}

/// A meeting's item ends as `(Dana, due 2027-01-08, at 00:12:07)`. Gives the time.
fn take_action_details(text: &mut String, task: &mut Task) -> Option<String> {
    let (words, details) = text.trim_end().strip_suffix(')')?.rsplit_once(" (")?;
    let (details, time) = details.rsplit_once("at ")?;
    if time.len() != 8 || time.split(':').count() != 3 {
        return None;
    }
    let details = unescaped(details.trim_end_matches([',', ' ']));
    let (owner, due) = details.rsplit_once("due ").unwrap_or((&details, ""));
    task.due = dates::leading(due).ok().map(|(date, _)| date);
    task.waiting_on = Some(owner.trim_end_matches([',', ' ']).to_owned()).filter(|owner| !owner.is_empty());
    let (time, end) = (time.to_owned(), words.len());
    text.truncate(end);
    Some(time)
}

fn take_date(text: &mut String, (opening, closing): (&str, &str)) -> Option<String> {
    let mut markers = find_all(text, opening).into_iter();
    let ((date, length), marker) =
        markers.find_map(|it| Some((dates::leading(&text[it.end..]).ok()?, it)))?;
    let rest = &text[marker.end + length..];
    let rest = rest.strip_prefix("]]").unwrap_or(rest);
    let end = text.len() - rest.split_once(closing).map_or(rest, |(_, rest)| rest).len();
    let start = text[..marker.start].trim_end_matches([',', ' ']).len();
    text.replace_range(start..end, "");
    Some(date)
}

fn take_waiting(text: &mut String, heading: &str) -> Option<String> {
    for (opening, closing) in WAITING {
        let Some(marker) = find(text, opening) else { continue };
        let Some((who, rest)) = text[marker.end..].rsplit_once(closing) else { continue };
        // A wikilink has brackets of its own.
        let (who, end) = match who.trim().strip_prefix("[[").and_then(|who| who.split_once("]]")) {
            Some((link, _)) => (link.split('|').next().unwrap_or(link).to_owned(), text.len() - rest.len()),
            None => {
                let who = who.split(closing).next().unwrap_or_default();
                (who.trim().to_owned(), marker.end + who.len() + closing.len())
            }
        };
        text.replace_range(marker.start..end, "");
        return Some(who);
    }
    let is_tagged = ["#waiting", "@waiting"].iter().any(|tag| find(text, tag).is_some());
    (is_tagged || is_on_others(text) || is_on_others(heading)).then(String::new)
}

/// "Waiting", "Waiting on Dana" and "Waiting: keys" are, and "Waiting room" and "Waiting on me" are not.
fn is_on_others(text: &str) -> bool {
    let text = text.trim_start_matches(|letter: char| !letter.is_alphanumeric()).to_lowercase();
    let Some(rest) = text.strip_prefix("waiting").map(str::trim) else { return false };
    match rest.split_once(' ').unwrap_or((rest, "")) {
        ("on" | "for", "me") => false,
        (word, _) => {
            ["on", "for"].contains(&word.trim_end_matches(':')) || !word.starts_with(char::is_alphanumeric)
        }
    }
}

/// Obsidian adds `^abc123` to a line that is linked to.
fn without_block_id(text: &str) -> &str {
    let is_id = |id: &str| id.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '-');
    text.rsplit_once(" ^").filter(|(_, id)| is_id(id)).map_or(text, |(words, _)| words)
}

fn find(text: &str, marker: &str) -> Option<Range<usize>> {
    find_all(text, marker).into_iter().next()
}

/// Whatever its case, and not inside a word.
fn find_all(text: &str, marker: &str) -> Vec<Range<usize>> {
    let is_inside =
        |at: usize| marker.starts_with(char::is_alphabetic) && text[..at].ends_with(char::is_alphanumeric);
    let lower = text.to_ascii_lowercase();
    lower
        .match_indices(marker)
        .filter(|(at, _)| !is_inside(*at))
        .map(|(at, _)| at..at + marker.len())
        .collect()
}
