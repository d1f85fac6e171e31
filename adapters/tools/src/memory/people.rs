//! The address book that the notes and their vCards make up.

use std::{cmp::Reverse, collections::HashMap, sync::Arc};

use cos_engine::ports::memory::{Address, Person};
use serde_json::Value;

use super::{
    Library, State,
    parse::person::{has_country, is_email, is_phone, is_same_address},
    words,
};
use crate::limits::memory::{CANDIDATES, SPOKEN_NAMES};

/// Arguments that say whom a call reaches, so that a stranger there is worth a remark.
const RECIPIENT_KEYS: &str = "to cc bcc recipient recipients phone number phone_number email attendees";

#[derive(Default)]
pub struct Book {
    people: Vec<Person>,
    /// Those whom the notes mention most come first.
    spoken: Vec<String>,
}

impl Book {
    pub fn of(state: &mut State) -> Self {
        let mut files =
            Vec::from_iter(state.index.file_entries().filter(|entry| !entry.facts.people.is_empty()));
        files.sort_by_key(|entry| &entry.label);
        let (mut people, mut by_name) = (Vec::<Person>::new(), HashMap::<_, Vec<usize>>::new());
        for person in files.iter().flat_map(|entry| &entry.facts.people) {
            let namesakes = by_name.entry(words::plain(&person.name)).or_default();
            match namesakes
                .iter()
                .rev()
                .take(CANDIDATES)
                .find(|&&place| is_same_person(&people[place], person))
            {
                Some(&place) => merge(&mut people[place], person),
                None => {
                    namesakes.push(people.len());
                    people.push(person.clone());
                }
            }
        }
        people.sort_by(|one, other| one.name.cmp(&other.name));
        let mut spoken =
            Vec::from_iter(people.iter().filter(|person| !person.tainted).map(|it| it.name.clone()));
        spoken.dedup();
        spoken.sort_by_cached_key(|name| {
            Reverse(state.words.of_query(name).into_iter().map(|term| state.index.sources_with(term)).min())
        });
        spoken.truncate(SPOKEN_NAMES);
        Self { people, spoken }
    }

    /// A whole name goes before parts of one, and those before their starts. A first name alone is never whole.
    pub fn find(&self, name: &str) -> Vec<Person> {
        if is_phone(name) || is_email(name) {
            return self.holders(name).map(|(person, _)| person.clone()).collect();
        }
        let asked = words::plain(name);
        let fit = |person: &Person| {
            let names =
                Vec::from_iter([&person.name].into_iter().chain(&person.aliases).map(|it| words::plain(it)));
            let own = [names.concat(), words::plain(&person.organisation)].concat();
            let has_all =
                |fits: fn(&str, &str) -> bool| asked.iter().all(|word| own.iter().any(|it| fits(it, word)));
            let is_whole = asked.len() > 1 && names.contains(&asked);
            [is_whole, has_all(|own, word| own == word), has_all(|own, word| own.starts_with(word))]
                .iter()
                .position(|it| *it)
        };
        let fits = Vec::from_iter(self.people.iter().filter_map(|person| Some((fit(person)?, person))));
        let best = fits.iter().map(|it| it.0).min();
        fits.into_iter().filter(|it| Some(it.0) == best).map(|it| it.1.clone()).collect()
    }

    fn holders(&self, address: &str) -> impl Iterator<Item = (&Person, &Address)> {
        self.people.iter().filter_map(move |person| {
            Some((
                person,
                person.phones.iter().chain(&person.emails).find(|it| is_same_address(&it.value, address))?,
            ))
        })
    }
}

impl Library {
    /// Names for a recogniser to expect. This blocks only until the notes have first been read.
    pub fn spoken_names(&self) -> Vec<String> {
        self.last_book().spoken.clone()
    }

    pub(super) fn name_recipients(&self, arguments: &str) -> Vec<String> {
        let (arguments, mut found) = (serde_json::from_str(arguments).unwrap_or_default(), Vec::new());
        addresses_in("", &arguments, &mut found);
        let Some(book) = (!found.is_empty()).then(|| self.last_book()) else { return Vec::new() };
        let describe = |(key, address): &(&str, String)| {
            let holder = |(person, known): (&Person, &Address)| {
                let doubt = if person.tainted { ", which may repeat outside text" } else { "" };
                let [name, stored, sources, given] =
                    [&person.name, &described(known), &person.sources.join(", "), address]
                        .map(|it| self.line(it));
                let whose = format!("{name}, {stored} (in {sources}{doubt})");
                match [address, &known.value].map(|it| is_email(it) || has_country(it)) {
                    [true, false] => format!("{given} may be {whose}, but your contact has no country code"),
                    [false, true] => format!("{given}, which has no country code, may be {whose}"),
                    _ => whose,
                }
            };
            let holders = Vec::from_iter(book.holders(address).take(CANDIDATES).map(holder));
            let stranger = match is_phone(address) || is_email(address) {
                true => "is not among your contacts",
                false => "is not the number or address of any contact",
            };
            match holders.join(", or ") {
                holders if !holders.is_empty() => Some(format!("{}: {holders}.", self.line(key))),
                _ => (is_recipient(key) && !book.people.is_empty())
                    .then(|| format!("{key}: {} {stranger}.", self.line(address))),
            }
        };
        let (shown, rest) = found.split_at(found.len().min(CANDIDATES));
        let mut sentences = Vec::from_iter(shown.iter().filter_map(describe));
        sentences
            .extend((!sentences.is_empty() && !rest.is_empty()).then(|| format!("And {} more.", rest.len())));
        sentences
    }

    fn last_book(&self) -> Arc<Book> {
        let known = self.book.lock().clone().filter(|_| self.is_lasting());
        known.or_else(|| self.notes_as_they_are().ok().and(self.book.lock().clone())).unwrap_or_default()
    }
}

pub fn described(Address { value, label }: &Address) -> String {
    format!("{label} {value}").trim_start().into()
}

fn is_recipient(key: &str) -> bool {
    RECIPIENT_KEYS.split(' ').any(|it| it.eq_ignore_ascii_case(key))
}

/// Whatever is given as a recipient. Elsewhere only whole values, or lists of them: a number in a message's text is
/// not where it goes.
fn addresses_in<'a>(key: &'a str, value: &'a Value, found: &mut Vec<(&'a str, String)>) {
    match value {
        Value::Object(fields) => fields.iter().for_each(|(key, value)| addresses_in(key, value, found)),
        Value::Array(items) => items.iter().for_each(|item| addresses_in(key, item, found)),
        Value::String(text) => {
            let bare = |part: &'a str| {
                let part = part.trim();
                let part = part.strip_suffix('>').and_then(|it| it.rsplit_once('<')).map_or(part, |it| it.1);
                ["tel:", "sms:", "mailto:"]
                    .into_iter()
                    .fold(part, |part, scheme| part.trim_start_matches(scheme))
            };
            let parts = Vec::from_iter(text.split([',', ';']).map(bare).filter(|part| !part.is_empty()));
            if is_recipient(key) || parts.iter().all(|part| is_phone(part) || is_email(part)) {
                found.extend(parts.into_iter().map(|address| (key, address.into())));
            }
        }
        // `number` is as likely an issue's.
        Value::Number(number) if is_recipient(key) && key != "number" => {
            found.push((key, number.to_string()))
        }
        _ => {}
    }
}

/// Of two with one name. Outside text must not add a number to somebody whom the owner knows.
fn is_same_person(one: &Person, other: &Person) -> bool {
    let shares = |one: &[Address], other: &[Address]| one.iter().any(|it| has(other, it));
    let can_agree = |one: &[Address], other: &[Address]| one.is_empty() || other.is_empty();
    let is_shared = shares(&one.phones, &other.phones) || shares(&one.emails, &other.emails);
    one.tainted == other.tainted
        && (is_shared || (can_agree(&one.phones, &other.phones) && can_agree(&one.emails, &other.emails)))
}

fn has(addresses: &[Address], address: &Address) -> bool {
    addresses.iter().any(|it| is_same_address(&it.value, &address.value))
}

fn merge(person: &mut Person, more: &Person) {
    for (own, more) in [(&mut person.phones, &more.phones), (&mut person.emails, &more.emails)] {
        let new = Vec::from_iter(more.iter().filter(|it| !has(own, it)).cloned());
        own.extend(new);
    }
    for (own, more) in [(&mut person.aliases, &more.aliases), (&mut person.sources, &more.sources)] {
        own.extend(Vec::from_iter(more.iter().filter(|it| !own.contains(it)).cloned()));
    }
    if person.organisation.is_empty() {
        person.organisation.clone_from(&more.organisation);
    }
}
