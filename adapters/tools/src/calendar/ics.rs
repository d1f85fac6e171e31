//! The syntax of iCalendar (RFC 5545): components, and the lines inside them.

use std::{borrow::Cow, fmt};

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};

use crate::limits::CALENDAR_NESTING;

const LINE_BYTES: usize = 75;

#[derive(Debug, Clone, Default)]
pub struct Component {
    pub name: String,
    pub properties: Vec<Property>,
    pub children: Vec<Component>,
    /// Where it begins in its file.
    pub line: usize,
    /// Its end was there.
    pub is_whole: bool,
}

#[derive(Debug, Clone)]
pub struct Property {
    pub name: String,
    /// As written, each after a semicolon.
    pub parameters: String,
    pub value: String,
}

/// The components at the top of a file. Lines that mean nothing are passed over.
pub fn parse(bytes: &[u8]) -> Vec<Component> {
    let bytes: Cow<[u8]> = match Encoding::for_bom(bytes) {
        Some((encoding, mark)) if encoding == UTF_8 => bytes[mark..].into(),
        Some((encoding, _)) => encoding.decode(bytes).0.into_owned().into_bytes().into(),
        None => bytes.into(),
    };
    let (mut open, mut too_deep) = (vec![Component::default()], 0usize);
    for (line, property) in unfold(&bytes).filter_map(|(line, text)| Some((line, Property::parse(&text)?))) {
        let name = || property.value.trim().to_ascii_uppercase();
        match property.name.as_str() {
            "BEGIN" if open.len() > CALENDAR_NESTING => too_deep += 1,
            "END" if too_deep > 0 => too_deep -= 1,
            "BEGIN" => {
                // Nothing holds its own kind, so the one before has lost its end.
                close(&mut open, &name(), false);
                open.push(Component { name: name(), line, ..Component::default() });
            }
            "END" => close(&mut open, &name(), true),
            _ if too_deep > 0 => {}
            _ => open.last_mut().into_iter().for_each(|it| it.properties.push(property.clone())),
        }
    }
    close_from(&mut open, 1);
    open.pop().map(|root| root.children).unwrap_or_default()
}

fn close(open: &mut Vec<Component>, name: &str, is_whole: bool) {
    if let Some(depth) = open.iter().rposition(|it| it.name == name).filter(|depth| *depth > 0) {
        open[depth].is_whole = is_whole;
        close_from(open, depth);
    }
}

fn close_from(open: &mut Vec<Component>, depth: usize) {
    while open.len() > depth
        && let Some((child, parent)) = open.pop().zip(open.last_mut())
    {
        parent.children.push(child);
    }
}

/// Each line with its number. They are joined as bytes, since exporters fold in the middle of a character.
fn unfold(bytes: &[u8]) -> impl Iterator<Item = (usize, String)> {
    let end = if bytes.contains(&b'\n') { b'\n' } else { b'\r' };
    let lines = bytes
        .split(move |byte| *byte == end)
        .map(|line| &line[..line.iter().rposition(|byte| *byte != b'\r').map_or(0, |last| last + 1)]);
    let mut lines = (1..).zip(lines).filter(|(_, line)| !line.is_empty()).peekable();
    std::iter::from_fn(move || {
        let (number, first) = lines.next()?;
        let mut whole = first.to_vec();
        while let Some((_, rest)) = lines.next_if(|(_, line)| matches!(line[0], b' ' | b'\t')) {
            whole.extend(&rest[1..]);
        }
        let legacy = |it: std::string::FromUtf8Error| WINDOWS_1252.decode(it.as_bytes()).0.into_owned();
        Some((number, String::from_utf8(whole).unwrap_or_else(legacy)))
    })
}

/// Splits at a separator, unless that is in quotes.
fn split_unquoted(text: &str, separator: char, pieces: usize) -> impl Iterator<Item = &str> {
    let mut is_quoted = false;
    text.splitn(pieces, move |letter| {
        is_quoted ^= letter == '"';
        letter == separator && !is_quoted
    })
}

impl Property {
    pub fn new(name: &str, parameters: &str, value: impl ToString) -> Self {
        Self { name: name.into(), parameters: parameters.into(), value: value.to_string() }
    }

    pub fn of_text(name: &str, text: &str) -> Self {
        let text = text.replace("\r\n", "\n").replace(|it: char| it.is_control() && it != '\n', " ");
        Self::new(
            name,
            "",
            text.replace('\\', "\\\\").replace(';', "\\;").replace(',', "\\,").replace('\n', "\\n"),
        )
    }

    fn parse(line: &str) -> Option<Self> {
        let mut halves = split_unquoted(line.trim_start_matches('\u{feff}'), ':', 2);
        let (head, value) = halves.next().zip(halves.next())?;
        let (name, parameters) = head.split_at(head.find(';').unwrap_or(head.len()));
        Some(Self::new(&name.trim().to_ascii_uppercase(), parameters, value))
    }

    pub fn parameter(&self, name: &str) -> Option<&str> {
        let mut all = split_unquoted(&self.parameters, ';', usize::MAX).filter_map(|it| it.split_once('='));
        all.find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim_matches('"'))
    }

    pub fn text(&self) -> String {
        let (mut text, mut letters) = (String::new(), self.value.trim().chars());
        while let Some(letter) = letters.next() {
            match (letter, (letter == '\\').then(|| letters.next()).flatten()) {
                (_, Some('n' | 'N')) => text.push('\n'),
                (_, Some(escaped @ ('\\' | ';' | ',' | ':' | '"'))) => text.push(escaped),
                (letter, next) => text.extend([letter].into_iter().chain(next)),
            }
        }
        text
    }
}

impl Component {
    pub fn new(name: &str, properties: Vec<Property>, children: Vec<Self>) -> Self {
        Self { name: name.into(), properties, children, line: 0, is_whole: true }
    }

    pub fn all(&self, name: &'static str) -> impl Iterator<Item = &Property> {
        self.properties.iter().filter(move |it| it.name == name && !it.value.trim().is_empty())
    }

    pub fn get(&self, name: &'static str) -> Option<&Property> {
        self.all(name).next()
    }

    /// Empty if it has none.
    pub fn text(&self, name: &'static str) -> String {
        self.get(name).map(Property::text).unwrap_or_default()
    }

    pub fn has(&self, name: &'static str, value: &str) -> bool {
        self.get(name).is_some_and(|it| it.value.trim().eq_ignore_ascii_case(value))
    }

    pub fn remove(&mut self, names: &[&str]) {
        self.properties.retain(|it| !names.contains(&it.name.as_str()));
    }
}

impl fmt::Display for Component {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "BEGIN:{}\r\n", self.name)?;
        for Property { name, parameters, value } in &self.properties {
            let line = format!("{name}{parameters}:{value}");
            let (mut rest, mut indent) = (line.as_str(), "");
            while !rest.is_empty() {
                let (piece, after) = rest.split_at(rest.floor_char_boundary(LINE_BYTES - indent.len()));
                write!(f, "{indent}{piece}\r\n")?;
                (rest, indent) = (after, " ");
            }
        }
        self.children.iter().try_for_each(|child| child.fmt(f))?;
        write!(f, "END:{}\r\n", self.name)
    }
}
