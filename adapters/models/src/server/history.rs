//! A prompt's messages in a form that a server accepts, whichever models wrote them.

use std::{
    borrow::Cow,
    collections::{HashSet, VecDeque},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use cos_engine::ports::model::{Image, Message, ToolCall};

use super::Question;

/// OpenAI's limit, and the lowest.
const ID_BYTES: usize = 40;
/// Several servers refuse a message with no text.
pub(crate) const EMPTY: &str = "[Empty.]";

pub(crate) enum Entry<'a> {
    User { text: Cow<'a, str>, images: Vec<&'a Image> },
    Assistant { text: Cow<'a, str>, calls: Vec<Call<'a>>, state: Option<&'a str> },
    Result { id: Cow<'a, str>, name: &'a str, text: &'a str },
}

pub(crate) struct Call<'a> {
    pub id: Cow<'a, str>,
    pub name: &'a str,
    pub arguments: &'a str,
}

pub(crate) struct History<'a> {
    pub entries: Vec<Entry<'a>>,
    /// How many of the entries belong to earlier turns.
    pub settled: usize,
}

struct Writer<'a> {
    question: &'a Question<'a>,
    has_tools: bool,
    entries: Vec<Entry<'a>>,
    ids: HashSet<Cow<'a, str>>,
    unanswered: VecDeque<Cow<'a, str>>,
}

impl<'a> History<'a> {
    /// Unless `has_tools`, calls and their results are told in words.
    pub fn new(question: &'a Question<'a>, has_tools: bool) -> Self {
        let mut writer = Writer {
            question,
            has_tools,
            entries: Vec::new(),
            ids: HashSet::new(),
            unanswered: VecDeque::new(),
        };
        let mut settled = 0;
        for turn in &question.prompt.turns {
            settled = writer.entries.len();
            turn.iter().for_each(|message| writer.add(message));
        }
        Self { entries: writer.entries, settled }
    }
}

impl<'a> Writer<'a> {
    fn add(&mut self, message: &'a Message) {
        let merges = self.question.dialect.alternates;
        match message {
            Message::User { text } => self.user(or_empty(text).into(), merges),
            Message::Image(image) => self.image(image),
            Message::Tool { call_id, name, text } if self.has_tools => {
                let id = self.unanswered.pop_front().unwrap_or(call_id.into());
                self.entries.push(Entry::Result { id, name, text });
            }
            Message::Tool { name, text, .. } => {
                self.user(format!("[The result of {name}]\n{text}").into(), true)
            }
            Message::Assistant { text, calls, .. } if calls.is_empty() => self.say(or_empty(text).into()),
            Message::Assistant { text, calls, state } if self.has_tools => {
                let state = state.as_ref().filter(|state| state.model == *self.question.name);
                let calls = calls.iter().map(|call| self.call(call)).collect();
                self.assistant(text.into(), calls, state.map(|state| &*state.opaque));
            }
            Message::Assistant { text, calls, .. } => {
                let told =
                    calls.iter().map(|call| format!("\n[Called {} with {}]", call.name, call.arguments));
                self.say(format!("{text}{}", told.collect::<String>()).trim_start().to_owned().into());
            }
        }
    }

    fn user(&mut self, more: Cow<'a, str>, merges: bool) {
        match self.entries.last_mut() {
            Some(Entry::User { text, .. }) if merges => text.to_mut().extend(["\n\n", &more]),
            _ => self.entries.push(Entry::User { text: more, images: Vec::new() }),
        }
    }

    fn image(&mut self, image: &'a Image) {
        if self.question.card.sees_images != Some(true) {
            return self.user("[An image, which this model cannot see.]".into(), true);
        }
        match self.entries.last_mut() {
            Some(Entry::User { images, .. }) => images.push(image),
            _ => self.entries.push(Entry::User { text: "[An image.]".into(), images: vec![image] }),
        }
    }

    fn say(&mut self, text: Cow<'a, str>) {
        self.assistant(text, Vec::new(), None);
    }

    fn assistant(&mut self, mut text: Cow<'a, str>, calls: Vec<Call<'a>>, state: Option<&'a str>) {
        if self.question.dialect.alternates {
            match self.entries.pop_if(|last| matches!(last, Entry::Assistant { .. })) {
                Some(Entry::Assistant { text: earlier, .. }) => text = format!("{earlier}\n\n{text}").into(),
                _ if self.entries.is_empty() => self.user(EMPTY.into(), false),
                _ => {}
            }
        }
        self.entries.push(Entry::Assistant { text, calls, state });
    }

    /// An id is unique only within its turn. A made-up one depends only on what comes before, so caches hit.
    fn call(&mut self, call: &'a ToolCall) -> Call<'a> {
        let fits = match self.question.dialect.short_ids {
            true => call.id.len() == 9 && call.id.bytes().all(|byte| byte.is_ascii_alphanumeric()),
            false => call.id.len() <= ID_BYTES,
        };
        let mut id = Cow::from(&call.id);
        let mut number = self.ids.len();
        if !fits {
            id = format!("c{number:08}").into();
        }
        while !self.ids.insert(id.clone()) {
            number += 1;
            id = format!("c{number:08}").into();
        }
        self.unanswered.push_back(id.clone());
        Call { id, name: &call.name, arguments: &call.arguments }
    }
}

pub(crate) fn or_empty(text: &str) -> &str {
    if text.trim().is_empty() { EMPTY } else { text }
}

pub(crate) fn base64(image: &Image) -> String {
    BASE64_STANDARD.encode(&image.bytes)
}
