//! Contacts as phones and mail programs export them: vCard 2.1, 3.0 and 4.0.

use calcard::{
    Entry, Parser,
    common::IanaString,
    vcard::{VCard, VCardEntry, VCardParameterValue, VCardProperty},
};
use cos_engine::ports::memory::{Address, Person};

use super::Facts;
use crate::{folders::text::Text, limits::memory::PROBLEMS_PER_FILE};

pub fn contacts(path: &str, bytes: &[u8]) -> Facts {
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    let mut facts = Facts::default();
    facts
        .problems
        .extend(is_damaged.then(|| "some of its letters are not UTF-8; export it again as that".into()));
    // Each card is parsed by itself, so that one that is cut short cannot swallow the next.
    let text = Text::from(text.into_owned()).plain();
    let starts = Vec::from_iter(text.to_ascii_uppercase().match_indices("BEGIN:VCARD").map(|(at, _)| at));
    let ends = starts.iter().copied().skip(1).chain([text.len()]);
    for (number, (&start, end)) in (1..).zip(starts.iter().zip(ends)) {
        let card = format!("{}\n", &text[start..end]);
        match Parser::new(&card).entry() {
            Entry::VCard(card) => facts.people.extend(person(&card, path)),
            _ => facts.problems.push(format!("its card number {number} cannot be read")),
        }
        if !card.to_ascii_uppercase().contains("END:VCARD") {
            facts.problems.push(format!("its card number {number} is cut short"));
        }
    }
    facts.problems.extend(starts.is_empty().then(|| "it holds no BEGIN:VCARD".into()));
    facts.problems.truncate(PROBLEMS_PER_FILE);
    facts
}

/// Nothing for a card with no name of any kind, which phones keep for bare addresses.
fn person(card: &VCard, path: &str) -> Option<Person> {
    let first = |property| card.property(&property).map(texts).unwrap_or_default();
    let addresses =
        |property| Vec::from_iter(card.entries.iter().filter(|it| it.name == property).filter_map(address));
    let parts = first(VCardProperty::N);
    let given_first =
        [1, 2, 0].into_iter().filter_map(|place| parts.get(place)).filter(|part| !part.is_empty());
    let organisation = first(VCardProperty::Org).into_iter().next().unwrap_or_default();
    let names = [
        first(VCardProperty::Fn).join(", "),
        Vec::from_iter(given_first.cloned()).join(" "),
        organisation.clone(),
    ];
    Some(Person {
        name: names.into_iter().find(|name| !name.is_empty())?,
        aliases: first(VCardProperty::Nickname).into_iter().filter(|alias| !alias.is_empty()).collect(),
        organisation,
        phones: addresses(VCardProperty::Tel),
        emails: addresses(VCardProperty::Email),
        sources: vec![path.into()],
        tainted: false,
    })
}

fn texts(entry: &VCardEntry) -> Vec<String> {
    let text = |value: &calcard::vcard::VCardValue| {
        Text::from(value.as_text().unwrap_or_default().to_owned()).plain()
    };
    entry.values.iter().map(|value| text(value).trim().replace('\n', " ")).collect()
}

fn address(entry: &VCardEntry) -> Option<Address> {
    let value = texts(entry).into_iter().next()?;
    let value = value.trim_start_matches("tel:").trim_start_matches("mailto:");
    // Version 2.1 gives a type as a parameter's name.
    let kinds = Vec::from_iter(entry.params.iter().map(|parameter| match &parameter.value {
        VCardParameterValue::Type(kind) => kind.as_str().to_lowercase(),
        VCardParameterValue::Text(kind) => kind.to_lowercase(),
        _ => parameter.name.as_str().to_lowercase(),
    }));
    let labels =
        [("fax", "fax"), ("cell", "mobile"), ("iphone", "mobile"), ("work", "work"), ("home", "home")];
    let label =
        labels.into_iter().find(|(kind, _)| kinds.iter().any(|it| it.contains(kind))).unwrap_or_default().1;
    (!value.is_empty()).then(|| Address { value: value.into(), label: label.into() })
}
