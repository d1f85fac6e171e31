use super::{Author, Body, Closing, Event, Kind, Layout, News, Source, View, ViewId, Views};
use crate::{
    ids::{CallId, Time, TurnId},
    limits,
    machine::Decision,
    record::Content,
    refusal::Refusal,
};

/// Each may come twice, and then changes nothing.
#[derive(Debug)]
pub enum Command {
    Call {
        call: CallId,
        author: Author,
        tainted: bool,
        order: Order,
    },
    Tap {
        view: String,
        change: Change,
        by: Author,
        source: Source,
    },
    /// The turn that carries the answer is stored.
    Answer {
        view: ViewId,
        how: Closing,
        source: Source,
    },
    Told {
        turn: TurnId,
        news: Vec<News>,
    },
}

/// What a model asks for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Order {
    Arrange(Layout),
    Show { body: Body, progress: u32 },
    Change { view: String, change: Change },
    ClearCard { reason: String },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Change {
    /// With no `done`, the item is flipped.
    Tick {
        item: String,
        done: Option<bool>,
    },
    Step(Step),
    /// To the question before this one in its series.
    Back,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Next,
    Back,
    /// From 1.
    To(i64),
}

pub(super) fn decide(views: &Views, command: Command, now: Time) -> Result<Decision<Event>, Refusal> {
    match command {
        Command::Call { call, .. } if views.handling(&Source::Call(call)).is_some() => {
            Ok(Decision::nothing())
        }
        Command::Call { call, author, tainted, order } => obey(views, call, author, tainted, order, now),
        Command::Tap { view, change, by, source } => match views.handling(&source) {
            Some((Source::Tap { key, .. }, _)) if !views.has_handled(&source) => {
                Err(Refusal::KeyReused(*key))
            }
            Some(_) => Ok(Decision::nothing()),
            None => apply(views, views.named(&view, now, &by)?, change, source),
        },
        Command::Answer { view, how, source } => {
            let open = views.open(now).find(|it| it.id == view && !views.has_handled(&source));
            let closed = Event::Closed { view, how, source, reason: Content::default() };
            Ok(open.map_or_else(Decision::nothing, |view| about(view, closed)))
        }
        Command::Told { turn, news } => {
            let told =
                views.kept.iter().find(|view| view.is_news && news.iter().any(|it| it.view == view.id));
            Ok(told.map_or_else(Decision::nothing, |view| about(view, Event::Told { turn, news })))
        }
    }
}

fn obey(
    views: &Views,
    call: CallId,
    author: Author,
    tainted: bool,
    order: Order,
    now: Time,
) -> Result<Decision<Event>, Refusal> {
    let card = views.current(Kind::Card, &author, now);
    let by_program = author.is_program;
    let arrange =
        |layout| (layout != views.layout(&author)).then_some(Event::Arranged { layout, call, by_program });
    let events = match order {
        Order::Arrange(layout) => [arrange(layout), None],
        Order::Show { body, .. } if card.is_some_and(|card| card.body.as_deref() == Some(&body)) => {
            [None, None]
        }
        Order::Show { body, progress } => {
            body.check()?;
            let kind = body.kind();
            let shown = Event::Shown { call, kind, by_program, tainted, progress, body: body.into() };
            [kind.layout().and_then(arrange), Some(shown)]
        }
        Order::Change { view, change } => {
            let view = views.named(&view, now, &author)?;
            return apply(views, view, change, Source::Call(call));
        }
        Order::ClearCard { reason } => {
            super::body::within(
                "the reason's length",
                reason.chars().count(),
                0..=limits::VIEW_LINE_LETTERS,
            )?;
            let (how, source, reason) = (Closing::Cleared, Source::Call(call), reason.into());
            [card.map(|card| Event::Closed { view: card.id, how, source, reason }), None]
        }
    };
    Ok(Decision::events(events.into_iter().flatten()).on_behalf_of(author.endpoint))
}

fn apply(views: &Views, view: &View, change: Change, source: Source) -> Result<Decision<Event>, Refusal> {
    let progress = match (change, view.body.as_deref()) {
        (Change::Tick { item, done }, Some(Body::Checklist { items, .. })) => {
            let unknown = || Refusal::BadView(format!("the items are i1 to i{}", items.len()));
            let (at, (.., was_done)) =
                view.items().enumerate().find(|(_, it)| it.0 == item).ok_or_else(unknown)?;
            view.progress & !(1 << at) | u32::from(done.unwrap_or(!was_done)) << at
        }
        (Change::Step(step), Some(Body::Steps { steps, .. })) => step.from(view.progress, steps.len()),
        (Change::Back, Some(Body::Question(_))) => {
            let earlier = before(views, view).unwrap_or(view);
            return Ok(about(earlier, Event::Reopened { view: earlier.id, source }));
        }
        _ => return Err(Refusal::BadView(format!("that cannot be done to a {} view", view.id.kind))),
    };
    Ok(about(view, Event::Moved { view: view.id, progress, source }))
}

fn before<'a>(views: &'a Views, view: &View) -> Option<&'a View> {
    let index = |view: &View| match view.body.as_deref()? {
        Body::Question(question) => Some(question.index),
        _ => None,
    };
    let wanted = index(view)?.checked_sub(1);
    let earlier = views.kept.iter().take_while(|it| it.id != view.id);
    earlier.filter(|it| it.author.shares_views_with(&view.author) && index(it) == wanted).last()
}

fn about(view: &View, event: Event) -> Decision<Event> {
    Decision::events([event]).on_behalf_of(view.author.endpoint.clone())
}

impl Views {
    fn has_handled(&self, source: &Source) -> bool {
        self.handling(source).is_some_and(|(earlier, _)| earlier == source)
    }
}

impl Step {
    /// The step that it leads to, from 0 and within the list.
    pub(super) fn from(self, current: u32, steps: usize) -> u32 {
        let wanted = match self {
            Self::Next => i64::from(current) + 1,
            Self::Back => i64::from(current) - 1,
            Self::To(number) => number.saturating_sub(1),
        };
        wanted.clamp(0, steps.saturating_sub(1) as i64) as u32
    }
}
