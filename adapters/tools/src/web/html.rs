//! From HTML to the text that a reader would see, with each link's URL after its words.
//!
//! It is one pass over the tokens. No tree is built, so nesting costs neither stack nor time.

use html5gum::{StartTag, Token, Tokenizer, naive_next_state};
use url::Url;

use super::address::is_web;
use crate::limits::{LIST_DEPTH, WEB_BYTES};

pub fn readable(html: &str, url: &Url) -> String {
    let mut page = Page::new(url.clone());
    let mut tokens = Tokenizer::new(html);
    while let Some(Ok(token)) = tokens.next() {
        match token {
            Token::StartTag(tag) => {
                let name = String::from_utf8_lossy(&tag.name);
                // Only in SVG does `/>` close an element.
                if tag.self_closing && (name == "svg" || page.unseen.is_some()) {
                    continue;
                }
                // No script runs here, so `noscript` is ordinary content.
                if let Some(state) = naive_next_state(&tag.name).filter(|_| name != "noscript") {
                    tokens.set_state(state);
                }
                page.open(&name, &tag);
            }
            Token::EndTag(tag) => page.close(&String::from_utf8_lossy(&tag.name)),
            Token::String(text) => page.write(&String::from_utf8_lossy(&text)),
            _ => {}
        }
        // Short links grow into long URLs.
        if page.text.len() > WEB_BYTES {
            return page.text + "\n[The rest of the page is left out.]";
        }
    }
    page.end_link();
    page.text
}

/// What separates the next word from the last. The widest that was asked for wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Gap {
    None,
    Space,
    Cell,
    Line,
    Paragraph,
}

struct Page {
    base: Url,
    text: String,
    gap: Gap,
    /// A bullet or a heading's hashes, held back until there are words for it.
    prefix: String,
    /// The open link's target, and how long the text was when it opened.
    link: Option<(String, usize)>,
    /// The outermost element whose content is not shown, and how many of its kind are open.
    unseen: Option<(String, usize)>,
    open_lists: usize,
    open_pres: usize,
}

impl Page {
    fn new(base: Url) -> Self {
        let (text, prefix) = Default::default();
        Self { base, text, gap: Gap::None, prefix, link: None, unseen: None, open_lists: 0, open_pres: 0 }
    }

    fn open(&mut self, name: &str, tag: &StartTag<()>) {
        if let Some((unseen, depth)) = &mut self.unseen {
            *depth += usize::from(unseen == name);
            return;
        }
        let attribute =
            |name: &str| tag.attributes.get(name.as_bytes()).map(|it| String::from_utf8_lossy(it));
        self.widen(gap_around(name));
        match name {
            "script" | "style" | "template" | "svg" | "iframe" | "noembed" => {
                self.unseen = Some((name.into(), 1))
            }
            "base" => {
                if let Some(base) =
                    attribute("href").and_then(|href| self.base.join(&href).ok()).filter(is_web)
                {
                    self.base = base;
                }
            }
            "a" => {
                self.end_link();
                self.link = attribute("href").map(|href| (href.into_owned(), self.text.len()));
            }
            "img" => {
                if let Some(alt) = attribute("alt").filter(|alt| !alt.trim().is_empty()) {
                    self.write(&format!(" [{alt}] "));
                }
            }
            "ul" | "ol" => self.open_lists += 1,
            "li" => self.prefix = "  ".repeat(self.open_lists.clamp(1, LIST_DEPTH) - 1) + "- ",
            "pre" => self.open_pres += 1,
            _ => {
                if let Some(level) = heading_level(name) {
                    self.prefix = "#".repeat(level) + " ";
                }
            }
        }
    }

    fn close(&mut self, name: &str) {
        if let Some((unseen, depth)) = &mut self.unseen {
            *depth -= usize::from(unseen == name);
            self.unseen.take_if(|(_, depth)| *depth == 0);
            return;
        }
        match name {
            "a" => self.end_link(),
            "ul" | "ol" => self.open_lists = self.open_lists.saturating_sub(1),
            "pre" => self.open_pres = self.open_pres.saturating_sub(1),
            _ if name == "li" || heading_level(name).is_some() => self.prefix.clear(),
            _ => {}
        }
        self.widen(gap_around(name));
    }

    fn write(&mut self, text: &str) {
        if self.unseen.is_some() {
            return;
        }
        if self.open_pres > 0 {
            return self.push(text);
        }
        for (index, word) in text.split(char::is_whitespace).enumerate() {
            if index > 0 {
                self.widen(Gap::Space);
            }
            if !word.is_empty() {
                self.push(word);
            }
        }
    }

    fn push(&mut self, words: &str) {
        self.text += match self.gap {
            _ if self.text.is_empty() => "",
            Gap::None => "",
            Gap::Space => " ",
            Gap::Cell => " | ",
            Gap::Line => "\n",
            Gap::Paragraph => "\n\n",
        };
        self.text.extend([&self.prefix, words]);
        self.prefix.clear();
        self.gap = Gap::None;
    }

    fn widen(&mut self, gap: Gap) {
        self.gap = self.gap.max(gap);
    }

    /// A link with no words, or to a place on the same page, is left out.
    fn end_link(&mut self) {
        let link =
            self.link.take().filter(|(href, start)| self.text.len() > *start && !href.starts_with('#'));
        let url = link.and_then(|(href, _)| self.base.join(&href).ok());
        if let Some(url) = url.filter(|url| matches!(url.scheme(), "http" | "https" | "mailto" | "tel")) {
            self.text.extend([" <", url.as_str(), ">"]);
        }
    }
}

fn heading_level(name: &str) -> Option<usize> {
    name.strip_prefix('h')?.parse().ok().filter(|level| (1..=6).contains(level))
}

fn gap_around(name: &str) -> Gap {
    match name {
        "p" | "title" | "pre" | "blockquote" | "table" | "hr" | "figure" | "dl" => Gap::Paragraph,
        _ if heading_level(name).is_some() => Gap::Paragraph,
        "br" | "div" | "li" | "ul" | "ol" | "tr" | "dt" | "dd" | "section" | "article" | "main" | "aside"
        | "nav" | "header" | "footer" | "form" | "fieldset" | "address" | "caption" | "figcaption"
        | "details" | "summary" => Gap::Line,
        "td" | "th" => Gap::Cell,
        "option" | "button" | "label" | "textarea" => Gap::Space,
        _ => Gap::None,
    }
}
