//! A checkbox, with its due date and whom it waits on, in the spellings of the common tools.

use std::{collections::BTreeSet, ops::Range};

use cos_engine::ports::memory::Task;
use serde::{Deserialize, Serialize};

use super::{Line, dates, prose, unescaped};
use crate::{
    limits::memory::{ACTION_ITEMS, TASK_BYTES},
    memory::words::Words,
};

/// Each with what closes it. Longer ones come first.
const DUE: [(&str, &str); 9] = [
    ("📅", ""),
    ("🗓", ""),
    ("[due::", "]"),
    ("(due::", ")"),
    ("@due(", ")"),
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
    pub fn on(line: &Line, problems: &mut Vec<String>) -> Option<Self> {
        let mark = checkbox(line.text)?;
        let mut text = line.text[mark.end + 1..].trim().to_owned();
        let is_done = matches!(&line.text[mark], "x" | "X" | "-");
        let mut task = Task { is_done, line: line.number, ..Task::default() };
        take_date(&mut text, ("✅", ""));
        let said_at = take_action_details(&mut text, &mut task);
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
fn checkbox(line: &str) -> Option<Range<usize>> {
    let item = line.trim_start_matches([' ', '\t', '>']);
    let after_number = item.trim_start_matches(|letter: char| letter.is_ascii_digit());
    let bullets: &[char] = if after_number.len() < item.len() { &['.', ')'] } else { &['-', '*', '+'] };
    let inside = after_number.strip_prefix(bullets)?.trim_start().strip_prefix('[')?;
    let (mark, rest) = inside.split_once(']').filter(|_| line.len() <= TASK_BYTES)?;
    let is_box =
        ["", " ", "\u{a0}", "x", "X", "-", "/", "!"].contains(&mark) && rest.starts_with(char::is_whitespace);
    is_box.then(|| line.len() - inside.len()..line.len() - inside.len() + mark.len())
}

pub fn with_mark(line: &str, mark: &str) -> String {
    checkbox(line).map_or(line.into(), |place| [&line[..place.start], mark, &line[place.end..]].concat())
}

pub fn unticked(text: &str) -> String {
    text.split_inclusive('\n').map(|line| with_mark(line, " ")).collect()
}

/// `new`, with a tick for each of its items that had one in `old`.
pub fn carry_ticks(old: &str, new: &str) -> String {
    let items = |text| Vec::from_iter(prose(text, text).filter_map(|line| Item::on(&line, &mut Vec::new())));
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
    let marker = find(text, opening)?;
    let (date, length) = dates::leading(&text[marker.end..]).ok()?;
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
            Some((who, _)) => (who.to_owned(), text.len() - rest.len()),
            None => {
                let who = who.split(closing).next().unwrap_or_default();
                (who.trim().to_owned(), marker.end + who.len() + closing.len())
            }
        };
        text.replace_range(marker.start..end, "");
        return Some(who);
    }
    let is_on_me =
        |text: &str| ["waiting on me", "waiting for me"].iter().any(|it| text.eq_ignore_ascii_case(it));
    let begins = |text: &str| find(text, "waiting").is_some_and(|at| at.start == 0);
    let is_tagged = ["#waiting", "@waiting"].iter().any(|tag| find(text, tag).is_some());
    (is_tagged || begins(text) || (begins(heading) && !is_on_me(heading))).then(String::new)
}

/// Whatever its case, and not inside a word.
fn find(text: &str, marker: &str) -> Option<Range<usize>> {
    let is_inside =
        |at: usize| marker.starts_with(char::is_alphabetic) && text[..at].ends_with(char::is_alphanumeric);
    let at = text.to_ascii_lowercase().match_indices(marker).map(|(at, _)| at).find(|&at| !is_inside(at))?;
    Some(at..at + marker.len())
}
