//! Dates as people write them.

use jiff::civil::Date;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum DateError {
    #[error("is no date; write it as YYYY-MM-DD")]
    Unknown,
    #[error("could have the day or the month first; write it as YYYY-MM-DD")]
    Ambiguous,
}

/// The date that `text` starts with, as `YYYY-MM-DD`, and where it ends. A time may follow it.
pub fn leading(text: &str) -> Result<(String, usize), DateError> {
    let start = &text[..text.floor_char_boundary(48)];
    let mut parts =
        parts(start).skip_while(|(part, _)| is_weekday(part)).filter(|(part, _)| !is_filler(part));
    let (first, first_end) = parts.next().ok_or(DateError::Unknown)?;
    if first.len() == 8 && first.bytes().all(|byte| byte.is_ascii_digit()) {
        return Ok((date(&first[..4], number(&first[4..6]), number(&first[6..]))?, first_end));
    }
    let ((second, _), (third, end)) = parts.next().zip(parts.next()).ok_or(DateError::Unknown)?;
    let date = match (month(first), month(second), number(first), number(second)) {
        (_, named, _, numbered) if first.len() == 4 && month(first).is_none() => {
            date(first, named.or(numbered), number(third))
        }
        (Some(month), _, _, day) | (_, Some(month), day, _) => date(third, Some(month), day),
        // Where dates have dots, the day comes first.
        (_, _, Some(day), Some(month)) if day > 12 || day == month || start[first_end..].starts_with('.') => {
            date(third, Some(month), Some(day))
        }
        (_, _, Some(month), Some(day)) if day > 12 => date(third, Some(month), Some(day)),
        (_, _, month, day) => date(third, month, day).and(Err(DateError::Ambiguous)),
    };
    Ok((date?, end))
}

/// The date in a file's name, or else that of `2027/01/14.md`.
pub fn in_path(folders: &str, stem: &str) -> Option<String> {
    let in_folders = || {
        let mut folders = folders.rsplit('/');
        let (month, year) = folders.next().zip(folders.next())?;
        in_name(&format!("{year}/{month}/{stem}"))
    };
    in_name(stem).or_else(|| Some(leading(stem).ok()?.0)).or_else(in_folders)
}

/// The first that has its year first.
fn in_name(name: &str) -> Option<String> {
    let years =
        parts(name).filter(|(part, _)| matches!(part.len(), 4 | 8 | 12 | 14) && part.starts_with(['1', '2']));
    years.filter(|(part, _)| part.is_ascii()).find_map(|(part, end)| {
        let from = if part.len() == 4 { &name[end - 4..] } else { &part[..8] };
        Some(leading(from).ok()?.0)
    })
}

/// Runs of digits and runs of letters, each with its end.
fn parts(text: &str) -> impl Iterator<Item = (&str, usize)> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + text[end..].find(char::is_alphanumeric)?;
        let is_number = text[start..].starts_with(|it: char| it.is_ascii_digit());
        let length = text[start..].find(|it: char| !it.is_alphanumeric() || it.is_ascii_digit() != is_number);
        end = length.map_or(text.len(), |length| start + length);
        Some((&text[start..end], end))
    })
}

fn is_weekday(part: &str) -> bool {
    WEEKDAYS.iter().any(|day| part.to_lowercase().starts_with(day))
}

fn is_filler(part: &str) -> bool {
    ["st", "nd", "rd", "th", "of"].contains(&part.to_lowercase().as_str())
}

fn month(part: &str) -> Option<i8> {
    let part = part.to_lowercase();
    (1..).zip(MONTHS).find(|(_, name)| part.len() >= 3 && name.starts_with(&part)).map(|(number, _)| number)
}

fn number(part: &str) -> Option<i8> {
    part.parse().ok()
}

fn date(year: &str, month: Option<i8>, day: Option<i8>) -> Result<String, DateError> {
    let year = year.parse().ok().filter(|year| (1000..3000).contains(year));
    let date = || Some(Date::new(year?, month?, day?).ok()?.to_string());
    date().ok_or(DateError::Unknown)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_usual_spelling_gives_the_same_day() {
        let spellings = "2027-01-14|2027/1/14|2027.01.14|20270114|2027-01-14T09:30:00+01:00|[[2027-01-14]]|14.01.2027|\
                         14/01/2027|1/14/2027|14 Jan 2027|14-JAN-2027|January 14th, 2027|Thu, 14th of January 2027 9:30";
        for spelling in spellings.split('|') {
            assert_eq!(leading(spelling).map(|it| it.0), Ok("2027-01-14".into()), "{spelling}");
        }
        assert_eq!(leading("June 4, 2027").unwrap().0, "2027-06-04");
    }

    #[test]
    fn nothing_is_guessed() {
        assert_eq!(leading("01/02/2027"), Err(DateError::Ambiguous));
        for text in ["2027-02-30", "friday", "14/01/27", "", "٢٠٢٧-01-14"] {
            assert_eq!(leading(text), Err(DateError::Unknown), "{text}");
        }
    }

    #[test]
    fn a_name_gives_its_date_wherever_that_is() {
        for name in ["2027-01-14-0930-call", "standup 2027_01_14", "202701140930 idea", "1000 cuts 20270114"]
        {
            assert_eq!(in_name(name).as_deref(), Some("2027-01-14"), "{name}");
        }
        for (folders, stem) in [("Daily/2027/01", "14"), ("", "14-01-2027"), ("a", "January 14th, 2027")] {
            assert_eq!(in_path(folders, stem).as_deref(), Some("2027-01-14"), "{stem}");
        }
        assert_eq!(in_path("2027/01", "budget 2027"), None);
    }
}
