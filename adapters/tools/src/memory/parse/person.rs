//! A note about a person, and the numbers and addresses in it.

use cos_engine::ports::memory::{Address, Person};

use super::{Facts, front::Front, prose::Prose};
use crate::{folders::search::folded, memory::words::plain};

const PHONE_KEYS: [&str; 8] = ["phone", "mobile", "cell", "tel", "whatsapp", "signal", "sms", "number"];
const ORGANISATION_KEYS: [&str; 4] = ["company", "organisation", "organization", "org"];
/// A section whose heading has only such words is about the person. Any other may be about somebody else.
const OWN_SECTIONS: [&str; 7] = ["contact", "details", "info", "information", "about", "personal", "profile"];
/// Fewer digits are an extension, a year or an amount.
const PHONE_DIGITS: std::ops::RangeInclusive<usize> = 7..=17;

/// Its details are in the front matter, or on lines such as `- **Mobile:** +1 555 0100`.
pub fn of_note(path: &str, stem: &str, front: &Front, facts: &Facts) -> Person {
    let (name, others) = names(stem, front.text("name"), &facts.title);
    let (aliases, sources) = ([facts.aliases.clone(), others].concat(), vec![path.into()]);
    let own_words = plain(&format!("{name} {}", aliases.join(" ")));
    let mut section = ("", true);
    let own_lines = Prose::of(front.body, front.body).filter(|line| {
        if !std::ptr::eq(section.0, line.heading) {
            let is_own = |word: &String| own_words.contains(word) || OWN_SECTIONS.contains(&word.as_str());
            section = (line.heading, plain(line.heading).iter().all(is_own));
        }
        section.1 && !line.text.trim_start().starts_with('>')
    });
    let mut person = Person { name, aliases, sources, tainted: facts.tainted, ..Person::default() };
    for (key, value) in front.fields().chain(own_lines.filter_map(|line| detail(line.text))) {
        let key = folded(key.trim_matches(|letter: char| !letter.is_alphanumeric()));
        let value = value.trim_matches([':', '*', '_', ' ']);
        // A longer key is a sentence, which may well be about somebody else.
        let words = Vec::from_iter(key.split([' ', '_', '-']));
        let is_phone =
            words.iter().any(|word| PHONE_KEYS.contains(&word.trim_end_matches('s')) || *word == "telephone");
        let label =
            ["mobile", "work", "home"].into_iter().find(|label| words.contains(label)).unwrap_or_default();
        let is_own = words.len() == 1
            || matches!(words[..], ["phone" | "e", _] | ["email", "address"] | ["e", "mail", "address"])
            || (words.len() == 2 && !label.is_empty());
        let address = |value: &str| Address { value: value.into(), label: label.into() };
        if is_own && key.contains("mail") {
            person.emails.extend(
                value
                    .split([' ', ',', ';', '<', '>', '[', ']'])
                    .map(|it| it.trim_end_matches('.'))
                    .filter(|it| is_email(it))
                    .map(address),
            );
        } else if is_own && is_phone {
            person.phones.extend(value.split([',', ';']).filter_map(number_in).map(address));
        } else if ORGANISATION_KEYS.contains(&key.as_str()) && person.organisation.is_empty() {
            person.organisation = value.trim_matches(['[', ']']).into();
        }
    }
    person
}

/// The name, and others to be found by. In a vault the file's name is the title and a heading may be any section's,
/// so a heading is the name only if it spells the file's name out.
fn names(stem: &str, stated: Option<&str>, title: &str) -> (String, Vec<String>) {
    let filed = if stem.contains(char::is_uppercase) { stem.into() } else { capitalised(stem) };
    let (mut filed_words, title_words) = (plain(stem), plain(title));
    filed_words.retain(|word| word.contains(char::is_alphabetic));
    let is_spelt_out = filed_words.iter().all(|word| title_words.iter().any(|it| it.starts_with(word)))
        || filed_words.concat() == title_words.concat();
    let name = stated.unwrap_or(if title != stem && is_spelt_out { title } else { &filed }).to_owned();
    let is_like_a_name =
        title.contains(' ') && title.split(' ').all(|word| word.starts_with(char::is_uppercase));
    // `mum.md` may be headed by her name, and `Bob Ray.md` by Robert Ray.
    let may_be_theirs = filed_words.len() == 1 || filed_words.iter().any(|word| title_words.contains(word));
    let is_title_theirs = is_spelt_out || (is_like_a_name && may_be_theirs);
    let name_words = plain(&name);
    let adds_a_word = |other: &&str| plain(other).iter().any(|word| !name_words.contains(word));
    let others = [
        (!filed_words.is_empty()).then_some(filed.as_str()),
        (is_title_theirs && title != stem).then_some(title),
    ];
    (name, others.into_iter().flatten().filter(adds_a_word).map(Into::into).collect())
}

/// The key and the value of `Phone: 1`, `| Phone | 1 |` or `📞 1`.
fn detail(line: &str) -> Option<(&str, &str)> {
    let row = line.trim().strip_prefix('|').and_then(|row| row.trim_end_matches('|').split_once('|'));
    let pictured = || Some(("phone", line.trim_start_matches(['-', '*', ' ']).strip_prefix('📞')?));
    row.or_else(|| line.split_once(':')).or_else(pictured)
}

pub fn is_email(text: &str) -> bool {
    let is_plain = !text.contains(|letter: char| letter.is_whitespace() || "():".contains(letter));
    is_plain && text.split_once('@').is_some_and(|(user, host)| !user.is_empty() && host.contains('.'))
}

pub fn is_phone(text: &str) -> bool {
    text.chars().all(is_of_a_number)
        && PHONE_DIGITS.contains(&text.matches(|it: char| it.is_ascii_digit()).count())
}

/// Whether two spellings reach the same place. A number without its country fits one with any.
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

pub fn has_country(number: &str) -> bool {
    dialled(number).0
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
