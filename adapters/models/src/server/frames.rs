//! A streamed body as its events or lines, each of a bounded size.

use std::{
    error::Error,
    io,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use futures::{Stream, StreamExt, TryStreamExt, future, stream};
use reqwest::Response;
use sse_stream::SseByteStream;
use tokio_util::{
    codec::{FramedRead, LinesCodec},
    io::StreamReader,
};

use crate::limits::EVENT_BYTES;

type Failure = Box<dyn Error + Send + Sync>;

#[derive(Clone, Copy)]
pub(crate) enum Framing {
    ServerSentEvents,
    Lines,
}

impl Framing {
    /// Leaves out blank frames.
    pub fn frames(self, response: Response) -> impl Stream<Item = Result<String, Failure>> {
        // The parsers would buffer a frame of any size, so count what they have taken since the last one.
        let buffered_bytes = Arc::new(AtomicUsize::new(0));
        let taken_bytes = buffered_bytes.clone();
        let bytes = response.bytes_stream().map(move |piece| {
            let piece = piece.map_err(|error| io::Error::other(error.without_url()))?;
            if taken_bytes.fetch_add(piece.len(), Relaxed) + piece.len() > EVENT_BYTES {
                return Err(io::Error::other(format!("an event is over {} MiB", EVENT_BYTES >> 20)));
            }
            Ok(piece)
        });
        let frames = match self {
            Self::ServerSentEvents => {
                // Some servers leave out the blank line after their end marker.
                let events = SseByteStream::new(bytes.chain(stream::iter([Ok("\n\n".into())])));
                events.map_ok(|event| event.data.unwrap_or_default()).err_into().left_stream()
            }
            Self::Lines => {
                FramedRead::new(StreamReader::new(bytes), LinesCodec::new()).err_into().right_stream()
            }
        };
        frames.try_filter(move |frame| {
            buffered_bytes.store(0, Relaxed);
            future::ready(!frame.trim().is_empty())
        })
    }
}
