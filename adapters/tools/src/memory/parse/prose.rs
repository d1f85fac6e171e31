//! The lines of a note that are neither code nor comment, each with the section that it is in.

use std::str::Lines;

use super::{heading, task::checkbox};
use crate::memory::words;

const COMMENTS: [(&str, &str); 2] = [("%%", "%%"), ("<!--", "-->")];
/// In a heading about decisions, these say that none has been made.
const UNDECIDED: [&str; 6] = ["open", "pending", "needed", "required", "upcoming", "to"];

pub struct Line<'a> {
    pub number: usize,
    pub text: &'a str,
    /// The nearest, which may be itself.
    pub heading: &'a str,
    /// It is in a section of them, at any depth.
    pub is_of_decisions: bool,
}

pub struct Prose<'a> {
    lines: Lines<'a>,
    number: usize,
    heading: &'a str,
    /// The level of the heading that began them.
    decisions: Option<usize>,
    fence: Option<Fence<'a>>,
    /// What will close it.
    comment: Option<&'static str>,
    /// For each kind of comment, the last line that could close one. One that is never closed is plain text.
    last_closings: [usize; 2],
}

struct Fence<'a> {
    mark: &'a str,
    line: usize,
    is_quoted: bool,
    hides_a_checkbox: bool,
}

impl<'a> Prose<'a> {
    /// `body` is the end of `text`.
    pub fn of(text: &'a str, body: &'a str) -> Self {
        let line_at = |at: usize| 1 + text[..at].matches('\n').count();
        Self {
            lines: body.lines(),
            number: line_at(text.len() - body.len()) - 1,
            heading: "",
            decisions: None,
            fence: None,
            comment: None,
            last_closings: COMMENTS.map(|(_, closing)| text.rfind(closing).map_or(0, line_at)),
        }
    }

    /// Once all the lines are taken.
    pub fn problem(&self) -> Option<String> {
        let line = self.fence.as_ref().filter(|fence| fence.hides_a_checkbox)?.line;
        Some(format!(
            "the code block on line {line} is never closed, so the checkboxes after it are no tasks"
        ))
    }

    fn is_code(&mut self, text: &'a str) -> bool {
        let is_quoted = text.trim_start().starts_with('>');
        self.fence.take_if(|fence| fence.is_quoted && !is_quoted);
        match (&mut self.fence, fence_mark(text)) {
            (Some(open), Some((mark, ""))) if mark.starts_with(open.mark) && open.is_quoted == is_quoted => {
                self.fence = None;
            }
            (Some(open), _) => open.hides_a_checkbox |= checkbox(text).is_some(),
            (None, Some((mark, _))) => {
                self.fence = Some(Fence { mark, line: self.number, is_quoted, hides_a_checkbox: false });
            }
            (None, None) => return false,
        }
        true
    }

    fn follow_comments(&mut self, text: &str) {
        let open = left_open(self.comment, text);
        let mut kinds = COMMENTS.into_iter().map(|(_, closing)| closing).zip(self.last_closings);
        self.comment =
            kinds.find(|&(closing, last)| open == Some(closing) && last > self.number).map(|it| it.0);
    }
}

impl<'a> Iterator for Prose<'a> {
    type Item = Line<'a>;

    fn next(&mut self) -> Option<Line<'a>> {
        loop {
            let (text, is_comment) = (self.lines.next()?, self.comment.is_some());
            self.number += 1;
            if !is_comment && self.is_code(text) {
                continue;
            }
            self.follow_comments(text);
            if is_comment {
                continue;
            }
            if let Some((level, words)) = heading(text) {
                let outer = self.decisions.filter(|&outer| outer < level);
                (self.heading, self.decisions) =
                    (words, outer.or(is_about_decisions(words).then_some(level)));
            }
            let is_of_decisions = self.decisions.is_some();
            return Some(Line { number: self.number, text, heading: self.heading, is_of_decisions });
        }
    }
}

/// The run of ticks or tildes, and what follows it.
fn fence_mark(line: &str) -> Option<(&str, &str)> {
    let line = line.trim_start_matches([' ', '\t', '>']);
    let letter = line.chars().next().filter(|letter| matches!(letter, '`' | '~'))?;
    let (mark, rest) = line.split_at(line.len() - line.trim_start_matches(letter).len());
    // Code within a line may start with three ticks too, but has more of them further on.
    (mark.len() >= 3 && !rest.contains('`')).then_some((mark, rest.trim()))
}

/// What would close the comment, or the inline code, that is still open at the end of `text`.
fn left_open(mut open: Option<&'static str>, mut text: &str) -> Option<&'static str> {
    loop {
        if let Some(closing) = open {
            let Some((_, rest)) = text.split_once(closing) else { return open };
            text = rest;
        }
        text = &text[text.find(['%', '<', '`'])?..];
        let pair = COMMENTS.into_iter().chain([("`", "`")]).find(|(opening, _)| text.starts_with(opening));
        (open, text) = (pair.map(|it| it.1), &text[pair.map_or(1, |it| it.0.len())..]);
    }
}

fn is_about_decisions(heading: &str) -> bool {
    if !heading.to_ascii_lowercase().contains("decision") {
        return false;
    }
    let words = words::plain(heading);
    let has = |any: &[&str]| words.iter().any(|word| any.contains(&word.as_str()));
    words.len() <= 4 && has(&["decision", "decisions"]) && !has(&UNDECIDED)
}
