//! The data of a response's server-sent events, each of a bounded size.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use futures::{Stream, StreamExt, TryStreamExt, future, stream};
use reqwest::Response;
use sse_stream::SseByteStream;

use crate::limits::EVENT_BYTES;

pub(super) fn data(response: Response) -> impl Stream<Item = Result<String, sse_stream::Error>> {
    // The parser would buffer an event of any size, so count what it has taken since the last one.
    let buffered_bytes = Arc::new(AtomicUsize::new(0));
    let taken_bytes = buffered_bytes.clone();
    let bytes = response.bytes_stream().map(move |piece| {
        let piece = piece.map_err(|error| io::Error::other(error.without_url()))?;
        if taken_bytes.fetch_add(piece.len(), Relaxed) + piece.len() > EVENT_BYTES {
            return Err(io::Error::other(format!("an event is over {} MiB", EVENT_BYTES >> 20)));
        }
        Ok(piece)
    });
    // Some servers leave out the blank line after their end marker.
    let last_blank_line = stream::iter([Ok("\n\n".into())]);

    SseByteStream::new(bytes.chain(last_blank_line)).try_filter_map(move |event| {
        buffered_bytes.store(0, Relaxed);
        future::ok(event.data.filter(|data| !data.trim().is_empty()))
    })
}
