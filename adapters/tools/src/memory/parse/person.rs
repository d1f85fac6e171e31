//! A note about a person, and the numbers and addresses in it.

use cos_engine::ports::memory::{Address, Person};

use super::{Facts, front::Front};
use crate::folders::search::folded;

const PHONE_KEYS: [&str; 8] = ["phone", "mobile", "cell", "tel", "whatsapp", "signal", "sms", "number"];
const ORGANISATION_KEYS: [&str; 4] = ["company", "organisation", "organization", "org"];
/// Fewer digits are an extension, a year or an amount.
const PHONE_DIGITS: std::ops::RangeInclusive<usize> = 7..=17;

/// Its details are in the front matter, or on lines such as `- **Mobile:** +1 555 0100`.
pub fn of_note(path: &str, stem: &str, front: &Front, facts: &Facts) -> Person {
    let name = front.text("name").unwrap_or(&facts.title);
    let name =
        if name == stem && !stem.contains(char::is_uppercase) { capitalised(stem) } else { name.into() };
    let (aliases, sources) = (facts.aliases.clone(), vec![path.into()]);
    let mut person = Person { name, aliases, sources, tainted: facts.tainted, ..Person::default() };
    for (key, value) in front.fields().chain(front.body.lines().filter_map(|line| line.split_once(':'))) {
        let key = folded(key.trim_matches(|letter: char| !letter.is_alphanumeric()));
        let value = value.trim_matches([':', '*', '_', ' ']);
        // A longer key is a sentence, which may well be about somebody else.
        let words = Vec::from_iter(key.split([' ', '_', '-']));
        let is_phone =
            words.iter().any(|word| PHONE_KEYS.contains(&word.trim_end_matches('s')) || *word == "telephone");
        let label =
            ["mobile", "work", "home"].into_iter().find(|label| words.contains(label)).unwrap_or_default();
        let is_own = words.len() == 1
            || (words.len() == 2 && (!label.is_empty() || words[0] == "phone" || words[0] == "e"));
        let address = |value: &str| Address { value: value.into(), label: label.into() };
        if is_own && key.contains("mail") {
            person.emails.extend(
                value.split([' ', ',', ';', '<', '>', '[', ']']).filter(|it| is_email(it)).map(address),
            );
        } else if is_own && is_phone {
            person.phones.extend(value.split([',', ';']).filter_map(number_in).map(address));
        } else if ORGANISATION_KEYS.contains(&key.as_str()) && person.organisation.is_empty() {
            person.organisation = value.trim_matches(['[', ']']).into();
        }
    }
    person
}

pub fn is_email(text: &str) -> bool {
    let is_plain = !text.contains(|letter: char| letter.is_whitespace() || "():".contains(letter));
    is_plain && text.split_once('@').is_some_and(|(user, host)| !user.is_empty() && host.contains('.'))
}

pub fn is_phone(text: &str) -> bool {
    text.chars().all(is_of_a_number)
        && PHONE_DIGITS.contains(&text.matches(|it: char| it.is_ascii_digit()).count())
}

/// Whether two spellings reach the same place. A number without its country is the same as one with it.
pub fn is_same_address(one: &str, other: &str) -> bool {
    if one.contains('@') || other.contains('@') {
        return one.eq_ignore_ascii_case(other);
    }
    match (dialled(one), dialled(other)) {
        ((true, whole), (false, local)) | ((false, local), (true, whole)) => {
            whole.strip_suffix(&local).is_some_and(|country| country.len() <= 3 && !local.is_empty())
        }
        (one, other) => one == other && !one.1.is_empty(),
    }
}

/// Whether it has its country, and its digits after any leading zeros.
fn dialled(number: &str) -> (bool, String) {
    let digits = String::from_iter(number.replace("(0)", "").matches(|it: char| it.is_ascii_digit()));
    (number.contains('+') || digits.starts_with("00"), digits.trim_start_matches('0').into())
}

fn is_of_a_number(letter: char) -> bool {
    // With the dashes, spaces and direction marks that phones put into what they copy.
    letter.is_ascii_digit() || "+-()./ \u{a0}\u{2011}\u{2013}\u{202a}\u{202c}\u{202d}".contains(letter)
}

fn number_in(text: &str) -> Option<&str> {
    let mut runs = text.split(|letter| !is_of_a_number(letter)).map(|run| {
        let run = run.trim_start_matches(|it: char| !it.is_ascii_digit() && !"+(".contains(it));
        run.trim_end_matches(|it: char| !it.is_ascii_digit())
    });
    runs.find(|run| is_phone(run))
}

fn capitalised(stem: &str) -> String {
    let word = |word: &str| {
        let mut letters = word.chars();
        letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect::<String>()
    };
    Vec::from_iter(stem.split(['-', '_', ' ']).map(word)).join(" ")
}
