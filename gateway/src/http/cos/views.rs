//! Views as this face's events.

use axum::extract::State;
use cos_actors::Runtime;
use cos_engine::{
    journal::Records,
    log::LogError,
    record::Header,
    view::{Body, Closing, Event, Kind, Layout, View},
};
use serde_json::{Value, json};

use crate::http::{Json, Reply, Who};

/// The events that would draw the screen as it is, for a client that has just connected.
pub async fn views(State(runtime): State<Runtime>, Who(caller): Who) -> Reply {
    let screen = runtime.screen(&caller).await?;
    let events = [layout(screen.layout)].into_iter().chain(screen.views.iter().filter_map(shown));
    Ok(Json(json!({ "events": events.collect::<Value>() })))
}

pub fn change(log: &dyn Records, header: &Header, event: &Event) -> Result<Option<Value>, LogError> {
    Ok(match event {
        Event::Arranged { layout: chosen, .. } => Some(layout(*chosen)),
        Event::Closed { view, how, reason, .. } if view.kind == Kind::Card => {
            let reason =
                if *how == Closing::Answered { Some("answered") } else { reason.get().map(String::as_str) };
            Some(without_blanks(
                json!({ "kind": "card", "card": "clear", "id": view.to_string(), "reason": reason }),
            ))
        }
        Event::Closed { .. } | Event::Told { .. } => None,
        _ => View::after(log, header, event)?.as_ref().and_then(shown),
    })
}

fn layout(layout: Layout) -> Value {
    json!({ "kind": "layout", "layout": layout })
}

/// Nothing once it is forgotten.
fn shown(view: &View) -> Option<Value> {
    let id = view.id.to_string();
    Some(match view.body.as_deref()? {
        Body::Page { markdown } => json!({ "kind": "page", "turn_id": view.call.turn, "markdown": markdown }),
        Body::Checklist { title, .. } => {
            let items = view.items().map(|(id, text, done)| json!({ "id": id, "text": text, "done": done }));
            json!({ "kind": "checklist", "id": id, "title": title, "items": items.collect::<Value>() })
        }
        Body::Steps { title, steps } => {
            json!({ "kind": "steps", "id": id, "title": title, "steps": steps, "current": view.progress })
        }
        Body::Question(it) => {
            let choices = (1..).zip(&it.choices).map(|(n, caption)| json!({ "n": n, "caption": caption }));
            json!({
                "kind": "ask", "id": id, "question": it.question, "explain": it.explain,
                "choices": choices.collect::<Value>(), "index": it.index, "total": it.total,
            })
        }
        Body::Card(it) => without_blanks(json!({
            "kind": "card", "card": it.kind, "id": id, "title": it.title, "detail": it.detail, "alert": it.alert,
            "options": it.options, "ttl_minutes": it.ttl_minutes, "reason": it.reason,
        })),
    })
}

fn without_blanks(mut event: Value) -> Value {
    let blanks = [json!(null), json!(""), json!([])];
    event.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !blanks.contains(value)));
    event
}
