//! The event stream. A stored event may give several frames, and each of those has an id of its own:
//! the event's cursor, followed in all but the last by a dot and the frame's number.

use std::collections::HashMap;

use axum::{extract::State, http::HeaderMap, response::Response};
use cos_actors::{Delta, Feed, FeedItem, Runtime, Start, Stored, Subscription};
use cos_engine::{
    event::Event,
    ids::{Seq, TurnId},
    log::LogError,
    refusal::Error,
    system::Cursor,
    turn,
};
use futures::{StreamExt, stream};
use serde::Deserialize;
use serde_json::json;

use super::frames;
use crate::http::{
    Fault, Query, Reply, Who,
    sse::{self, Frame},
};

#[derive(Deserialize)]
pub struct Resume {
    /// A browser cannot set the header on its first connection.
    last_event_id: Option<String>,
}

struct Frames {
    frames: Vec<Frame>,
    /// If it is a turn's event, the leg that it is in.
    leg: Option<TurnId>,
}

struct Reader {
    runtime: Runtime,
    feed: Feed,
    /// The event that the client was cut off in, and how many of its frames it has.
    has: (Seq, usize),
    /// The present leg of each unfinished turn, for its tokens.
    legs: HashMap<TurnId, TurnId>,
}

pub async fn events(
    State(runtime): State<Runtime>,
    Who(caller): Who,
    Query(resume): Query<Resume>,
    headers: HeaderMap,
) -> Reply<Response> {
    let header = headers.get("last-event-id").map(|id| String::from_utf8_lossy(id.as_bytes()).into_owned());
    let (start, has) = match header.or(resume.last_event_id).filter(|id| !id.is_empty()) {
        Some(id) => place(&runtime, &id)?,
        None => (Start::Default, (Seq::ZERO, 0)),
    };
    let feed =
        runtime.subscribe(&caller, Subscription { start, deltas: true, ..Subscription::default() }).await?;
    // No kind of event says that the feed has failed. The client finds out when it connects again.
    let batches = stream::unfold(Reader { runtime, feed, has, legs: HashMap::new() }, async |mut reader| {
        Some((stream::iter(reader.next().await.ok()??), reader))
    });
    Ok(sse::respond(batches.flatten()))
}

fn place(runtime: &Runtime, id: &str) -> Reply<(Start, (Seq, usize))> {
    let malformed = || Fault::malformed("pass `Last-Event-ID` back exactly as an `id:` line gave it");
    let (cursor, frames) = id.split_once('.').map_or((id, None), |(cursor, frames)| (cursor, Some(frames)));
    let cursor: Cursor = cursor.parse().map_err(|_| malformed())?;
    let Some(frames) = frames else { return Ok((Start::After(cursor), (Seq::ZERO, 0))) };
    let has = (cursor.seq, frames.parse().map_err(|_| malformed())?);
    Ok((Start::After(runtime.cursor_before(cursor)?), has))
}

impl Reader {
    async fn next(&mut self) -> Result<Option<Vec<Frame>>, Error> {
        Ok(Some(match self.feed.next().await? {
            None => return Ok(None),
            Some(FeedItem::Caption(_)) => Vec::new(),
            Some(FeedItem::Delta(Delta { turn, attempt, offset, text })) => {
                let turn = self.legs.get(&turn).unwrap_or(&turn);
                let token = json!({ "kind": "token", "turn_id": turn, "text": text, "attempt": attempt, "offset": offset });
                vec![Frame::data(&token)]
            }
            Some(FeedItem::Stored(stored)) => {
                let had = if stored.record.seq() == self.has.0 { self.has.1 } else { 0 };
                let encoded = stored.shared(|| encode(&self.runtime, &stored))?;
                match (stored.about.zip(encoded.leg), &stored.event) {
                    (Some((id, _)), Event::Turn(turn::Event::Ended { .. })) => {
                        self.legs.remove(&id);
                    }
                    (leg, _) => self.legs.extend(leg.filter(|(id, leg)| id != leg)),
                }
                encoded.frames.iter().skip(had).cloned().collect()
            }
        }))
    }
}

fn encode(runtime: &Runtime, stored: &Stored) -> Result<Frames, LogError> {
    let (cursor, (events, leg)) = (runtime.cursor(stored.record.seq()), frames::of(runtime, stored)?);
    let frame = |(nth, event)| match nth == events.len() {
        true => Frame::new(Some(&cursor), None, event),
        false => Frame::new(Some(&format_args!("{cursor}.{nth}")), None, event),
    };
    let frames = (1..).zip(events.iter().map(|event| event as &dyn std::fmt::Display)).map(frame).collect();
    Ok(Frames { frames, leg })
}
