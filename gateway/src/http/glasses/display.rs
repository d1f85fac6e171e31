//! The display stream: whatever happens, from any face, as the lens shows it.

use std::{collections::HashMap, sync::Arc, time::Duration};

use axum::{Extension, extract::State, http::HeaderMap, response::Response};
use cos_actors::{Caller, Feed, FeedItem, Runtime, Start, Subscription};
use cos_engine::{
    event::Event,
    ids::{Epoch, Seq, TurnId},
    journal::Journal,
    record::{Entity, Header},
    refusal::{Error, Refusal},
    system::Cursor,
    turn,
};
use futures::{StreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::{
    captions, hint,
    job::{Job, Step},
    limits::REPLAYED_RECORDS,
    merged, numbers, query,
};
use crate::{
    access::Peer,
    http::{
        Access, Path, Query, Reply, Route, Who,
        sse::{self, Frame},
    },
};

/// An event's id is its record's position times this. The chunks after it, which are not stored, count on.
const STRIDE: u64 = 100_000;
const RETRY: Duration = Duration::from_secs(3);

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/api/display-stream", Access::Optional, by_token),
        Route::get("/api/display-stream/{ticket}", Access::Optional, by_ticket),
    ]
}

/// It starts with the log's epoch, so that a cursor from an earlier boot still means something.
pub fn boot_id(runtime: &Runtime) -> String {
    let boot = runtime.boot();
    let mut bytes =
        runtime.log().sealing().0.digest(&["boot", &boot.seq.to_string(), &boot.time.to_string()]).0;
    bytes[..4].copy_from_slice(&runtime.cursor(boot.seq).epoch.0);
    uuid::Builder::from_random_bytes(bytes).into_uuid().to_string()
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Resumption {
    #[serde(default, deserialize_with = "hint")]
    boot_id: Option<String>,
    #[serde(default, deserialize_with = "hint")]
    event_id: Option<u64>,
    probe: Option<String>,
}

async fn by_token(
    State(runtime): State<Runtime>,
    who: Option<Who>,
    headers: HeaderMap,
    Query(resumption): Query<Resumption>,
) -> Reply<Response> {
    open(runtime, who.map(|who| who.0), resumption.cursor(&headers)).await
}

async fn by_ticket(
    State(runtime): State<Runtime>,
    who: Option<Who>,
    Extension(peer): Extension<Arc<Peer>>,
    headers: HeaderMap,
    Path(ticket): Path<String>,
    Query(resumption): Query<Resumption>,
) -> Reply<Response> {
    let holder = runtime.authenticate_ticket(&ticket).ok().inspect(|_| peer.seat.keep());
    open(runtime, holder.or(who.map(|who| who.0)), resumption.cursor(&headers)).await
}

impl Resumption {
    /// A browser that connects again keeps its address, so the header is the newer of the two.
    fn cursor(self, headers: &HeaderMap) -> Option<(String, u64)> {
        let last = headers.get("last-event-id").and_then(|id| id.to_str().ok()?.split_once(':'));
        let last = last.and_then(|(boot, event)| Some((boot.into(), event.parse().ok()?)));
        last.or(self.boot_id.zip(self.event_id)).filter(|_| self.probe.as_deref() != Some("1"))
    }
}

async fn open(runtime: Runtime, caller: Option<Caller>, cursor: Option<(String, u64)>) -> Reply<Response> {
    let boot = boot_id(&runtime);
    let ready = |event_id: u64, is_authorized: bool| {
        let ready = json!({ "bootId": boot, "eventId": event_id, "contentAuthorized": is_authorized });
        vec![Frame::retry(RETRY), Frame::new(None, Some("ready"), &ready)]
    };
    // The app learns from this that it needs a new ticket. A stranger does not learn even how long the log is.
    let Some(caller) = caller else { return Ok(sse::respond(stream::iter(ready(0, false)))) };

    let now = runtime.log().progress().borrow().durable;
    let subscribe = |cursor| {
        runtime.subscribe(
            &caller,
            Subscription {
                start: Start::After(cursor),
                deltas: true,
                captions: true,
                ..Subscription::default()
            },
        )
    };
    let (mut opening, oldest) = (ready(now.0 * STRIDE, true), now.0.saturating_sub(REPLAYED_RECORDS));
    let mut resumed = None;
    if let Some((their_boot, event_id)) = cursor {
        let (seq, epoch) = (Seq(event_id / STRIDE), epoch_of(&their_boot));
        let gap = match epoch.map(|epoch| Cursor { epoch, seq }) {
            _ if seq > now && their_boot == boot => Some("cursor_ahead"),
            None => Some("boot_changed"),
            Some(cursor) => match subscribe(cursor).await {
                Err(Error::Refused(Refusal::ForeignCursor)) => Some("boot_changed"),
                _ if seq.0 < oldest => Some("buffer_overflow"),
                feed => {
                    resumed = Some((feed?, seq));
                    None
                }
            },
        };
        opening.extend(gap.map(|reason| {
            let gap = json!({
                "reason": reason, "requested": { "bootId": their_boot, "eventId": event_id },
                "watermark": { "bootId": boot, "eventId": now.0 * STRIDE }, "oldestEventId": (oldest + 1) * STRIDE,
            });
            Frame::new(None, Some("replay_gap"), &gap)
        }));
    }
    let (feed, seq) = match resumed {
        Some(resumed) => resumed,
        None => (subscribe(runtime.cursor(now)).await?, now),
    };
    let display = Display { runtime, caller, feed, boot, event_id: seq.0 * STRIDE, jobs: HashMap::new() };
    // Whatever ends it, the app connects again with its cursor.
    let batches = stream::unfold(display, async |mut display| {
        Some((stream::iter(display.next().await.ok()??), display))
    });
    Ok(sse::respond(stream::iter(opening).chain(batches.flatten())))
}

fn epoch_of(boot_id: &str) -> Option<Epoch> {
    Some(Epoch(*Uuid::try_parse(boot_id).ok()?.as_bytes().first_chunk()?))
}

struct Display {
    runtime: Runtime,
    caller: Caller,
    feed: Feed,
    boot: String,
    /// Of the latest frame.
    event_id: u64,
    /// The unfinished turns that it has seen a record of, and whether it showed their start.
    jobs: HashMap<TurnId, (Job, bool)>,
}

impl Display {
    async fn next(&mut self) -> Result<Option<Vec<Frame>>, Error> {
        let Some(item) = self.feed.next().await? else { return Ok(None) };
        let (events, stored) = match item {
            FeedItem::Delta(delta) => {
                let mut events = Vec::new();
                if let Some((job, has_started)) = self.jobs.get_mut(&delta.turn) {
                    job.write(delta.offset, &delta.text);
                    job.flush(&mut |job, step| events.extend(describe(job, step, *has_started)));
                }
                (events, None)
            }
            FeedItem::Stored(stored) => match (&stored.record.header.entity, &stored.event) {
                (Entity::Turn(id), Event::Turn(event)) => {
                    (self.apply(*id, &stored.record.header, event).await?, Some(stored.record.seq()))
                }
                (Entity::Meeting(id), Event::Meeting(event)) => (
                    Vec::from_iter(captions::stored(&self.runtime, &self.caller, *id, event).await?),
                    Some(stored.record.seq()),
                ),
                _ => (Vec::new(), None),
            },
            FeedItem::Caption(caption) => {
                (Vec::from_iter(captions::provisional(&self.runtime, &self.caller, &caption).await?), None)
            }
        };
        Ok(Some(events.into_iter().map(|(kind, data)| self.frame(kind, data, stored)).collect()))
    }

    async fn apply(
        &mut self,
        id: TurnId,
        header: &Header,
        event: &turn::Event,
    ) -> Result<Vec<(&'static str, Value)>, Error> {
        let (mut job, mut has_started) = match self.jobs.remove(&id) {
            Some(known) => known,
            None => (Job::load(&self.runtime, id, header.previous.unwrap_or_default())?, false),
        };
        has_started |= matches!(event, turn::Event::Admitted { .. });
        let mut events = Vec::new();
        job.apply(header, event, &mut |job, step| events.extend(describe(job, step, has_started)));
        for (_, data) in events.iter_mut().filter(|(kind, _)| ["start", "done", "error"].contains(kind)) {
            let names = job.turn.tag.and_then(|tag| tag.job).map(|names| job.names(names));
            let number =
                numbers::of(&self.runtime, &self.caller, &self.runtime.eras(&self.caller).await?, &job.turn)?;
            *data = merged([data.take(), names.into(), number]);
        }
        if job.turn.ended.is_none() {
            self.jobs.insert(id, (job, has_started));
        }
        Ok(events)
    }

    /// Only a stored event has an SSE id.
    fn frame(&mut self, kind: &str, data: Value, record: Option<Seq>) -> Frame {
        let record = record.filter(|_| kind != "chunk");
        let last_of_its_record = self.event_id - self.event_id % STRIDE + (STRIDE - 1);
        self.event_id = record.map_or((self.event_id + 1).min(last_of_its_record), |seq| seq.0 * STRIDE);
        let cursor = json!({ "bootId": self.boot, "eventId": self.event_id, "publishedAt": self.runtime.now().to_string() });
        let id = record.map(|_| format!("{}:{}", self.boot, self.event_id));
        Frame::new(
            id.as_ref().map(|id| id as _),
            Some(kind),
            &merged([data, json!({ "_cosDisplayCursor": cursor })]),
        )
    }
}

/// A job has a stream of its own for its progress. Chunks go only to a lens that has seen their start.
fn describe(job: &Job, step: Step, has_started: bool) -> Option<(&'static str, Value)> {
    let has_own_stream = job.turn.tag.is_some_and(|tag| tag.job.is_some());
    let is_shown = match step {
        Step::Chunk(_) => has_started && !has_own_stream,
        Step::Status(_) => !has_own_stream,
        Step::Line(..) => false,
        _ => true,
    };
    query::describe(job, step).filter(|_| is_shown)
}
