use cos_engine::view::{Body, CardKind, Layout, View};
use cos_proto::v1;

use super::timestamp;

pub fn view(view: &View) -> v1::View {
    v1::View {
        view_id: view.id.to_string(),
        turn_id: view.call.turn.to_string(),
        endpoint: view.author.endpoint.to_string(),
        shown_at: Some(timestamp(view.shown_at)),
        closed: view.closed.is_some(),
        tainted: view.tainted,
        body: view.body.as_deref().cloned().map(|it| body(view, it)),
    }
}

pub fn layout(layout: Layout) -> v1::Layout {
    match layout {
        Layout::Split => v1::Layout::Split,
        Layout::Page => v1::Layout::Page,
        Layout::Guide => v1::Layout::Guide,
    }
}

fn body(view: &View, body: Body) -> v1::view::Body {
    match body {
        Body::Page { markdown } => v1::view::Body::Page(v1::PageView { markdown }),
        Body::Checklist { title, .. } => {
            let items = view.items().map(|(item_id, text, done)| v1::ChecklistItem {
                item_id,
                text: text.into(),
                done,
            });
            v1::view::Body::Checklist(v1::ChecklistView { title, items: items.collect() })
        }
        Body::Steps { title, steps } => {
            v1::view::Body::Steps(v1::StepsView { title, steps, current: view.progress })
        }
        Body::Question(it) => v1::view::Body::Question(v1::QuestionView {
            question: it.question,
            explain: it.explain,
            choices: it.choices,
            index: it.index.into(),
            total: it.total.into(),
        }),
        Body::Card(it) => v1::view::Body::Card(v1::CardView {
            kind: card_kind(it.kind).into(),
            title: it.title,
            detail: it.detail,
            alert: it.alert,
            options: it.options,
            reason: it.reason,
            expires_at: view.expires().map(timestamp),
        }),
    }
}

fn card_kind(kind: CardKind) -> v1::CardKind {
    match kind {
        CardKind::NeedsYou => v1::CardKind::NeedsYou,
        CardKind::Now => v1::CardKind::Now,
        CardKind::WaitingOn => v1::CardKind::WaitingOn,
        CardKind::Eod => v1::CardKind::Eod,
    }
}
