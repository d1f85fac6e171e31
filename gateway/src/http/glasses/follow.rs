//! Follows one job from its start to its end.

use cos_actors::{Caller, Feed, FeedItem, Runtime, Subscription};
use cos_engine::{event::Event, ids::TurnId, refusal::Error};
use futures::{Stream, StreamExt, TryStreamExt, stream, stream::BoxStream};
use tokio::time::{Instant, sleep_until};

use super::{
    job::{Job, Step},
    limits::CHUNK_INTERVAL,
};
use crate::http::sse::Frame;

struct Follower<R> {
    items: BoxStream<'static, Result<FeedItem, Error>>,
    job: Job,
    render: R,
    next_chunk: Instant,
}

pub async fn follow<R: FnMut(&Job, Step) -> Option<Frame> + Send>(
    runtime: &Runtime,
    caller: &Caller,
    turn: TurnId,
    render: R,
) -> Result<impl Stream<Item = Result<Frame, Error>> + use<R>, Error> {
    let feed = runtime
        .subscribe(caller, Subscription { turn: Some(turn), deltas: true, ..Subscription::default() })
        .await?;
    let follower = Follower { items: items(feed), job: Job::new(turn), render, next_chunk: Instant::now() };
    let batches = stream::try_unfold(follower, async |mut follower| {
        let frames = follower.next().await?;
        Ok::<_, Error>(frames.map(|frames| (stream::iter(frames).map(Ok), follower)))
    });
    Ok(batches.try_flatten())
}

/// As a stream, it loses nothing when a wait for its next item is given up.
fn items(feed: Feed) -> BoxStream<'static, Result<FeedItem, Error>> {
    stream::try_unfold(feed, async |mut feed| Ok(feed.next().await?.map(|item| (item, feed)))).boxed()
}

impl<R: FnMut(&Job, Step) -> Option<Frame>> Follower<R> {
    async fn next(&mut self) -> Result<Option<Vec<Frame>>, Error> {
        let Self { items, job, render, next_chunk } = self;
        let mut frames = Vec::new();
        let mut tell = |job: &Job, step| frames.extend(render(job, step));
        tokio::select! {
            biased;
            item = items.try_next() => match item? {
                None => return Ok(None),
                Some(FeedItem::Stored(stored)) => {
                    if let Event::Turn(event) = &stored.event {
                        job.apply(&stored.record.header, event, &mut tell);
                    }
                }
                Some(FeedItem::Delta(delta)) => job.write(delta.offset, &delta.text),
                Some(FeedItem::Caption(_)) => {}
            },
            () = sleep_until(*next_chunk), if job.has_untold_text() => {}
        }
        if job.has_untold_text() && Instant::now() >= *next_chunk {
            job.flush(&mut tell);
            *next_chunk = Instant::now() + CHUNK_INTERVAL;
        }
        Ok(Some(frames))
    }
}
