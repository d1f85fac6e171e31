//! A completion as it is written. Text cannot be taken back, so each new attempt starts a paragraph.

use axum::response::Response;
use cos_actors::{Caller, Delta, Feed, FeedItem, Runtime, Start, Subscription};
use cos_engine::{
    event::Event,
    refusal::Error,
    turn::{self, Turn},
};
use futures::{StreamExt, stream};
use serde_json::{Value, json};

use super::{account, failure, finish_reason, usage};
use crate::http::{
    Fault, Reply, Shape,
    sse::{self, Frame},
};

const BROKE_OFF: &str = "\n\n[That broke off, and is no answer.]";

struct Writer {
    /// What every chunk has.
    envelope: Value,
    wants_usage: bool,
    /// What has gone out of the attempt under way.
    draft: String,
    has_written: bool,
}

pub async fn respond(
    runtime: Runtime,
    caller: Caller,
    turn: Turn,
    mut envelope: Value,
    wants_usage: bool,
) -> Reply<Response> {
    envelope["object"] = "chat.completion.chunk".into();
    let mut writer = Writer { envelope, wants_usage, draft: String::new(), has_written: false };
    let opening = stream::iter([writer.delta(json!({ "role": "assistant", "content": "" }))]);
    if turn.is_at_rest() {
        return Ok(sse::respond(opening.chain(stream::iter(writer.finish(&runtime, &turn)))));
    }
    let subscription = Subscription {
        start: Start::After(runtime.cursor(turn.seq)),
        turn: Some(turn.id),
        deltas: true,
        ..Subscription::default()
    };
    let feed = runtime.subscribe(&caller, subscription).await?;
    let batches = stream::unfold(Some((runtime, feed, writer)), async |following| {
        let (runtime, mut feed, mut writer) = following?;
        let (frames, goes_on) = match writer.follow(&runtime, &mut feed).await {
            Ok(step) => step,
            Err(error) => (vec![refusal(&error.into())], false),
        };
        Some((stream::iter(frames), goes_on.then_some((runtime, feed, writer))))
    });
    Ok(sse::respond(opening.chain(batches.flatten())))
}

impl Writer {
    /// The next frames, and whether more follow.
    async fn follow(&mut self, runtime: &Runtime, feed: &mut Feed) -> Result<(Vec<Frame>, bool), Error> {
        let stored = match feed.next().await? {
            Some(FeedItem::Stored(stored)) => stored,
            Some(FeedItem::Delta(Delta { text, .. })) => return Ok((vec![self.write(&text)], true)),
            Some(FeedItem::Caption(_)) => return Ok((Vec::new(), true)),
            None => return Ok((Vec::new(), false)),
        };
        if let Some(turn) = stored.turn(&**runtime.log())?.filter(Turn::is_at_rest) {
            return Ok((self.finish(runtime, &turn), false));
        }
        let mut frames = Vec::new();
        match &stored.event {
            Event::Turn(turn::Event::RoundFailed { .. }) if !self.draft.is_empty() => {
                frames.push(self.write(BROKE_OFF));
                self.draft.clear();
            }
            Event::Turn(turn::Event::RoundFinished { calls, .. }) if !calls.is_empty() => self.draft.clear(),
            _ => {}
        }
        Ok((frames, true))
    }

    fn write(&mut self, text: &str) -> Frame {
        let gap = if self.has_written && self.draft.is_empty() { "\n\n" } else { "" };
        self.draft.push_str(text);
        self.has_written = true;
        self.delta(json!({ "content": format!("{gap}{text}") }))
    }

    fn finish(&mut self, runtime: &Runtime, turn: &Turn) -> Vec<Frame> {
        if let Some(fault) = failure(turn) {
            return vec![refusal(&fault)];
        }
        let words = runtime.last_word(turn).unwrap_or_default();
        let rest = words.strip_prefix(&self.draft).unwrap_or(&words);
        let mut frames: Vec<_> = (!rest.is_empty()).then(|| self.write(rest)).into_iter().collect();
        let choice = json!({ "index": 0, "delta": {}, "finish_reason": finish_reason(turn) });
        frames.push(self.chunk(json!({ "choices": [choice], "cos": account(turn) })));
        frames.extend(self.wants_usage.then(|| self.chunk(json!({ "choices": [], "usage": usage(turn) }))));
        frames.push(Frame::data(&"[DONE]"));
        frames
    }

    fn delta(&self, delta: Value) -> Frame {
        self.chunk(json!({ "choices": [{ "index": 0, "delta": delta, "finish_reason": null }] }))
    }

    fn chunk(&self, mut chunk: Value) -> Frame {
        self.envelope.as_object().into_iter().flatten().for_each(|(name, value)| chunk[name] = value.clone());
        Frame::data(&chunk)
    }
}

/// Clients raise this as an error. No end marker follows, so none takes the text for whole.
fn refusal(fault: &Fault) -> Frame {
    Frame::data(&fault.body(Shape::OpenAi))
}
