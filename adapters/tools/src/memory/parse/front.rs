//! Front matter. It is read a line at a time and not as YAML, so that one bad line costs only itself.

use std::collections::BTreeMap;

use crate::limits::memory::FRONT_MATTER_LINES;

#[derive(Default)]
pub struct Front<'a> {
    /// By key, in lower case.
    fields: BTreeMap<String, Vec<String>>,
    pub body: &'a str,
    pub problems: Vec<String>,
}

impl<'a> Front<'a> {
    pub fn of(text: &'a str) -> Self {
        let mut front = Self { body: text, ..Self::default() };
        let opened = text.trim_start().split_once('\n').filter(|(first, _)| first.trim_end() == "---");
        let Some((_, inside)) = opened else { return front };
        let lines = Vec::from_iter(inside.split_inclusive('\n').take(FRONT_MATTER_LINES));
        let closed = lines.iter().position(|line| matches!(line.trim_end(), "---" | "..."));
        let is_field = |line: &&str| field(line).is_some_and(|(key, _)| !key.contains(' '));
        let first = lines.iter().find(|line| !line.trim().is_empty() && !line.starts_with('#'));
        // Otherwise the dashes are a rule, and what follows them is prose.
        let has_fields = closed
            .map_or(first.is_some_and(is_field), |end| lines[..end].iter().any(|it| field(it).is_some()));
        if !has_fields {
            return front;
        }
        let goes_on = |line: &&str| is_field(line) || line.starts_with([' ', '\t']) || line.starts_with("- ");
        let end = closed
            .unwrap_or_else(|| lines.iter().take_while(|it| goes_on(it) && !it.contains("- [")).count());
        if closed.is_none() {
            front.problems.push("its front matter has no closing ---".into());
        }
        let taken: usize = lines[..end + usize::from(closed.is_some())].iter().map(|line| line.len()).sum();
        front.body = &inside[taken..];
        front.read(&lines[..end], text[..text.len() - inside.len()].matches('\n').count() + 1);
        front
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.fields.get(key)?.first().map(String::as_str).filter(|text| !text.is_empty())
    }

    /// A list may also be one text with commas.
    pub fn list(&self, key: &str) -> Vec<&str> {
        match self.fields.get(key).map_or(&[][..], Vec::as_slice) {
            [one] => one.split(',').map(str::trim).filter(|it| !it.is_empty()).collect(),
            several => several.iter().map(String::as_str).collect(),
        }
    }

    pub fn fields(&self) -> impl Iterator<Item = (&str, &str)> {
        self.fields
            .iter()
            .flat_map(|(key, values)| values.iter().map(move |value| (key.as_str(), value.as_str())))
    }

    fn read(&mut self, lines: &[&str], first_number: usize) {
        let (mut key, mut is_block) = (String::new(), false);
        for (number, line) in (first_number..).zip(lines) {
            let (words, is_inner) = (line.trim(), line.starts_with([' ', '\t']) && !key.is_empty());
            match (words.strip_prefix("- "), field(words)) {
                _ if words.is_empty() || words == "-" || (words.starts_with('#') && !is_block) => {}
                _ if words.starts_with("- [ ] ") && !(is_block && is_inner) => {
                    self.problems.push(format!(
                        "the checkbox on line {number} is in its front matter, so it is no task"
                    ));
                }
                (Some(item), _) if !(is_block && is_inner) => {
                    self.fields.entry(key.clone()).or_default().push(unquoted(item));
                }
                _ if is_inner => match self.fields.entry(key.clone()).or_default() {
                    values if values.is_empty() => values.push(words.into()),
                    values => values.last_mut().into_iter().for_each(|last| last.extend([" ", words])),
                },
                (_, Some((name, value))) => {
                    (key, is_block) = (name.to_lowercase(), matches!(value, ">" | "|" | ">-" | "|-"));
                    self.fields.insert(key.clone(), if is_block { Vec::new() } else { values(value) });
                }
                _ => self.problems.push(format!("line {number} of its front matter is not `key: value`")),
            }
        }
    }
}

fn field(line: &str) -> Option<(&str, &str)> {
    let (key, value) = line.split_once(':')?;
    let key = key.trim().trim_matches('"');
    let is_key = key.starts_with(char::is_alphabetic)
        && key.len() <= 40
        && key.chars().all(|letter| letter.is_alphanumeric() || " _-./".contains(letter));
    is_key.then_some((key, value.trim()))
}

fn values(value: &str) -> Vec<String> {
    match value.strip_prefix('[').filter(|rest| !rest.starts_with('[')) {
        Some(list) => serde_json::from_str(value).unwrap_or_else(|_| {
            let items = list.strip_suffix(']').unwrap_or(list).split(',');
            items.map(unquoted).filter(|item| !item.is_empty()).collect()
        }),
        None if matches!(value, "" | "null" | "~") => Vec::new(),
        None => vec![unquoted(value)],
    }
}

fn unquoted(value: &str) -> String {
    let value = value.trim();
    match value.chars().next() {
        Some('"') => serde_json::from_str(value).unwrap_or_else(|_| value.trim_matches('"').into()),
        Some('\'') => value.trim_matches('\'').replace("''", "'"),
        Some('“') => value.trim_matches(['“', '”']).into(),
        _ => value.split(" # ").next().unwrap_or_default().trim().into(),
    }
}
