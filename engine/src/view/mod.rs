//! Views: what the screens show beside the conversation, and what the owner has done to it.

mod body;
mod decide;
mod event;
mod news;
pub mod tools;

use std::{
    collections::{BTreeMap, VecDeque},
    fmt,
    sync::Arc,
    time::Duration,
};

use serde::{Deserialize, Serialize};

pub use self::{
    body::{Body, Card, CardKind, Choice, Kind, Question},
    decide::{Change, Command, Order, Step},
    event::{Closing, Event, Layout, Source},
    news::News,
};
use crate::{
    ids::{CallId, EndpointId, Seq, Time},
    journal::Records,
    limits,
    log::LogError,
    machine::{Context, Decision, Machine, NoWork},
    record::{Entity, Header},
    refusal::Refusal,
};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Views {
    /// The newest few of each kind and group, oldest first.
    pub kept: Vec<View>,
    /// By the program that they are of. The owner's is under none.
    groups: BTreeMap<Option<EndpointId>, Group>,
}

/// What the endpoints that share their views have besides those.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Group {
    layout: Layout,
    /// The latest calls and taps that changed something, each with the record that it came to.
    handled: VecDeque<(Source, Seq)>,
}

/// A view is named after the record that showed it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct ViewId {
    pub kind: Kind,
    pub shown: Seq,
}

impl fmt::Display for ViewId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            Kind::Card => write!(f, "{:08x}", self.shown.0),
            kind => write!(f, "{kind:.1}{}", self.shown),
        }
    }
}

/// Whose views these are. The owner's endpoints share theirs, and each program has its own.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Author {
    pub endpoint: EndpointId,
    pub is_program: bool,
}

impl Author {
    pub fn shares_views_with(&self, other: &Self) -> bool {
        self.endpoint == other.endpoint || !(self.is_program || other.is_program)
    }

    fn group(&self) -> Option<EndpointId> {
        self.is_program.then(|| self.endpoint.clone())
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct View {
    pub id: ViewId,
    pub call: CallId,
    pub author: Author,
    /// Its words may repeat outside text.
    pub tainted: bool,
    pub shown_at: Time,
    /// Absent once forgotten.
    pub body: Option<Arc<Body>>,
    /// Of a checklist, a bit for each item that is done. Of steps, the current one, from 0.
    pub progress: u32,
    pub closed: Option<Closing>,
    /// Its newest record.
    pub seq: Seq,
    /// The owner has moved it, and no model has been told.
    pub is_news: bool,
}

impl View {
    /// The view that an event is about, as that left it.
    pub fn after(log: &dyn Records, header: &Header, event: &Event) -> Result<Option<Self>, LogError> {
        let mut views = Views::default();
        if let Some(id) = event.view() {
            let shown = log.record(id.shown)?;
            views.evolve(&shown.header, shown.event(log.keys())?);
        }
        views.evolve(header, event.clone());
        Ok(views.kept.pop())
    }

    pub fn expires(&self) -> Option<Time> {
        let Body::Card(card) = self.body.as_deref()? else { return None };
        Some(self.shown_at.after(Duration::from_mins(card.ttl_minutes.into())))
    }

    pub fn is_open(&self, now: Time) -> bool {
        self.closed.is_none() && self.body.is_some() && self.expires().is_none_or(|expires| now < expires)
    }

    /// A checklist's items: each one's id and text, and whether it is done.
    pub fn items(&self) -> impl Iterator<Item = (String, &str, bool)> {
        self.body.iter().flat_map(|body| body.items(self.progress))
    }
}

impl Views {
    pub fn open(&self, now: Time) -> impl DoubleEndedIterator<Item = &View> {
        self.kept.iter().filter(move |view| view.is_open(now))
    }

    pub fn layout(&self, author: &Author) -> Layout {
        self.groups.get(&author.group()).map(|group| group.layout).unwrap_or_default()
    }

    /// The open view of that name, if the asker shares it.
    pub fn named(&self, name: &str, now: Time, asker: &Author) -> Result<&View, Refusal> {
        let found = self
            .open(now)
            .find(|view| view.id.to_string() == name.trim() && view.author.shares_views_with(asker));
        found.ok_or(Refusal::UnknownView)
    }

    /// The open one of a kind of which there is one at a time.
    pub fn current(&self, kind: Kind, author: &Author, now: Time) -> Option<&View> {
        self.open(now).rfind(|view| view.id.kind == kind && view.author.shares_views_with(author))
    }

    /// What the next turn of this author has to be told.
    pub fn news(&self, author: &Author) -> Vec<News> {
        let moved = self.kept.iter().filter(|view| view.is_news && view.author.shares_views_with(author));
        moved.map(|view| News { view: view.id, progress: view.progress }).collect()
    }

    /// The earlier handling of this very call, or of a tap under the same key.
    fn handling(&self, source: &Source) -> Option<&(Source, Seq)> {
        self.groups
            .values()
            .flat_map(|group| &group.handled)
            .rfind(|(earlier, _)| earlier.is_repeated_by(source))
    }

    fn change(&mut self, id: ViewId, seq: Seq, change: impl FnOnce(&mut View)) {
        if let Some(view) = self.kept.iter_mut().find(|view| view.id == id) {
            change(view);
            view.seq = seq;
        }
    }

    /// Opens it in place of any other of a kind of which there is one at a time.
    fn bring_forward(&mut self, id: ViewId) {
        let Some(author) = self.kept.iter().find(|it| it.id == id).map(|it| it.author.clone()) else {
            return;
        };
        for view in self.kept.iter_mut().filter(|it| it.id.kind == id.kind) {
            if view.id == id {
                view.closed = None;
            } else if id.kind.is_one_at_a_time() && view.author.shares_views_with(&author) {
                view.closed.get_or_insert(Closing::Replaced);
            }
        }
    }

    fn keep(&mut self, view: View) {
        let (id, is_alike) =
            (view.id, |it: &View| it.id.kind == view.id.kind && it.author.shares_views_with(&view.author));
        if self.kept.iter().filter(|it| is_alike(it)).count() >= limits::VIEWS_OF_A_KIND {
            let closed = self.kept.iter().position(|it| is_alike(it) && it.closed.is_some());
            let oldest = closed.or_else(|| self.kept.iter().position(is_alike));
            oldest.map(|place| self.kept.remove(place));
        }
        self.kept.push(view);
        self.bring_forward(id);
    }
}

impl Machine for Views {
    type Id = ();
    type Command = Command;
    type Event = Event;
    type Work = NoWork;

    fn new((): ()) -> Self {
        Self::default()
    }

    fn entity((): &()) -> Entity {
        Entity::Views
    }

    fn decide(&self, command: Command, context: &Context) -> Result<Decision<Event>, Refusal> {
        decide::decide(self, command, context.now)
    }

    fn evolve(&mut self, header: &Header, event: Event) {
        let (seq, endpoint) = (header.seq, header.endpoint.clone().unwrap_or(EndpointId::HOST));
        let is_program = match event {
            Event::Shown { by_program, .. } | Event::Arranged { by_program, .. } => by_program,
            _ => self.kept.iter().any(|view| view.author.endpoint == endpoint && view.author.is_program),
        };
        let author = Author { endpoint, is_program };
        let group = self.groups.entry(author.group()).or_default();
        if let Some(source) = event.source() {
            group.handled.push_back((source, seq));
            group.handled.drain(..group.handled.len().saturating_sub(limits::REMEMBERED_VIEW_CHANGES));
        }
        match event {
            Event::Shown { call, kind, tainted, progress, body, .. } => self.keep(View {
                id: ViewId { kind, shown: seq },
                call,
                author,
                tainted,
                shown_at: header.time,
                body: body.0,
                progress,
                closed: None,
                seq,
                is_news: false,
            }),
            Event::Moved { view, progress, source } => self.change(view, seq, |view| {
                view.progress = progress;
                view.is_news |= matches!(source, Source::Tap { .. });
            }),
            Event::Closed { view, how, .. } => self.change(view, seq, |view| view.closed = Some(how)),
            Event::Reopened { view, .. } => {
                self.change(view, seq, |_| {});
                self.bring_forward(view);
            }
            Event::Arranged { layout, .. } => group.layout = layout,
            Event::Told { news, .. } => {
                let is_told =
                    |view: &&mut View| news.contains(&News { view: view.id, progress: view.progress });
                self.kept.iter_mut().filter(is_told).for_each(|view| view.is_news = false);
            }
        }
    }
}
