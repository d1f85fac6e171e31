//! Reading, naming and ranking tickets.

use std::cmp::Reverse;

use cos_engine::{ports::board::Ticket, refusal::Refusal};
use serde_json::Value;

use crate::{folders::folded, limits::board::FIELD_BYTES, page::head};

pub const IN_PROGRESS: &str = "in_progress";
/// In the order in which they matter.
const STATUSES: [&str; 4] = [IN_PROGRESS, "review", "todo", "done"];
const SHORTEST_ID_START: usize = 8;

/// Nothing if it has no id. Any other field may be missing.
pub fn read(item: &Value) -> Option<Ticket> {
    let field = |name| text(&item[name]);
    let (id, url) = (Some(field("id")).filter(|id| !id.is_empty())?, field("source_url"));
    let is_short_name = |last: &&str| {
        last.split_once('-').is_some_and(|(key, number)| {
            !key.is_empty() && key.bytes().all(|it| it.is_ascii_uppercase()) && number.parse::<u64>().is_ok()
        })
    };
    Some(Ticket {
        name: url.trim_end_matches('/').rsplit('/').next().filter(is_short_name).unwrap_or(&id).into(),
        title: field("title"),
        status: field("status"),
        priority: field("priority"),
        assignee: field("assignee"),
        description: field("description"),
        updated_at: field("updated_at"),
        source_id: field("source_id"),
        project: field("project_id"),
        id,
        url,
    })
}

pub fn text(value: &Value) -> String {
    match value {
        Value::String(text) => head(text, FIELD_BYTES).into(),
        Value::Number(number) => number.to_string(),
        _ => String::new(),
    }
}

/// Empty for any.
pub fn status(written: &str) -> Result<&'static str, Refusal> {
    let plain = |status: &str| status.to_lowercase().replace([' ', '-', '_'], "");
    let known = STATUSES.into_iter().chain([""]).find(|status| plain(status) == plain(written));
    known.ok_or(Refusal::BadEnquiry("a status is todo, in_progress, review or done"))
}

pub fn named(tickets: Vec<Ticket>, name: &str) -> Result<Ticket, Refusal> {
    let name = name.trim().trim_start_matches('#').replace(' ', "-").to_lowercase();
    let is_named = |it: &Ticket| {
        !name.is_empty()
            && [&it.id, &it.name, &it.source_id].iter().any(|own| own.eq_ignore_ascii_case(&name))
    };
    let begins_so = |it: &Ticket| name.len() >= SHORTEST_ID_START && it.id.to_lowercase().starts_with(&name);
    let (exact, others): (Vec<_>, Vec<_>) = tickets.into_iter().partition(is_named);
    let mut found = if exact.is_empty() { others.into_iter().filter(begins_so).collect() } else { exact };
    match found.pop() {
        Some(only) if found.is_empty() => Ok(only),
        Some(_) => Err(Refusal::BadEnquiry("several tickets go by that name; give the whole UUID of one")),
        None => Err(Refusal::UnknownTicket),
    }
}

/// Those that have any of the query's words, with those that have the most first.
pub fn ranked(tickets: Vec<Ticket>, query: &str) -> Vec<Ticket> {
    let query = folded(query);
    let wanted: Vec<_> = words(&query).collect();
    let score = |ticket: &Ticket| {
        let heading = folded(&format!("{} {} {}", ticket.name, ticket.title, ticket.assignee));
        let body = folded(&ticket.description);
        let hits = wanted.iter().map(|word| (has(&heading, word), has(&body, word)));
        hits.fold((0, 0), |(all, headed), (above, below)| {
            (all + u32::from(above || below), headed + u32::from(above))
        })
    };
    let mut scored: Vec<_> = tickets.into_iter().map(|ticket| (score(&ticket), ticket)).collect();
    scored.retain(|((found, _), _)| *found > 0 || query.trim().is_empty());
    scored.sort_by_cached_key(|(score, ticket)| {
        let stage = STATUSES.iter().position(|status| *status == ticket.status).unwrap_or(STATUSES.len());
        (Reverse(*score), stage, Reverse(ticket.updated_at.clone()))
    });
    scored.into_iter().map(|(_, ticket)| ticket).collect()
}

/// A word may be the start of another, but 12 is not the start of 123. Some scripts put no spaces between words.
fn has(text: &str, wanted: &str) -> bool {
    match wanted {
        _ if !wanted.is_ascii() => text.contains(wanted),
        _ if wanted.len() < 3 || wanted.bytes().all(|it| it.is_ascii_digit()) => {
            words(text).any(|it| it == wanted)
        }
        _ => words(text).any(|word| word.starts_with(wanted)),
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty())
}
