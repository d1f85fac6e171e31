//! Subscribers that note when each stored event arrives.

use std::{net::SocketAddr, time::Instant};

use anyhow::{Context, Result, ensure};
use cos_benches::instant_server::TOKEN;
use cos_proto::v1::{self, event::Change, feed_client::FeedClient, feed_item::Item};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    net::TcpStream,
    task::JoinHandle,
};
use tonic::{Request, Streaming, transport::Channel};

/// Each event's number, and when it arrived.
type Arrivals = Vec<(u64, Instant)>;

#[derive(Clone, Copy)]
pub enum Face {
    Sse,
    Grpc,
}

impl Face {
    /// Returns once it is subscribed. It listens until `turns` have ended.
    pub async fn subscribe(self, address: SocketAddr, turns: usize) -> Result<JoinHandle<Result<Arrivals>>> {
        Ok(match self {
            Self::Sse => {
                let mut connection = TcpStream::connect(address).await?;
                let request = format!(
                    "GET /v1/cos/events HTTP/1.1\r\nHost: cos\r\nAuthorization: Bearer {TOKEN}\r\n\r\n"
                );
                connection.write_all(request.as_bytes()).await?;
                let mut lines = BufReader::new(connection).lines();
                ensure!(
                    lines.next_line().await?.is_some_and(|it| it.contains(" 200 ")),
                    "the stream was refused"
                );
                tokio::spawn(hear_sse(lines, turns))
            }
            Self::Grpc => {
                let request = signed(v1::SubscribeRequest { deltas: true, ..Default::default() })?;
                let feed = FeedClient::new(connect(address).await?).subscribe(request).await?;
                tokio::spawn(hear_grpc(feed.into_inner(), turns))
            }
        })
    }
}

pub async fn connect(address: SocketAddr) -> Result<Channel> {
    Ok(Channel::from_shared(format!("http://{address}"))?.connect().await?)
}

pub fn signed<T>(message: T) -> Result<Request<T>> {
    let mut request = Request::new(message);
    request.metadata_mut().insert("authorization", format!("Bearer {TOKEN}").parse()?);
    Ok(request)
}

/// An event has arrived with the data of its last frame, whose id is a bare cursor.
async fn hear_sse(mut lines: Lines<BufReader<TcpStream>>, mut turns: usize) -> Result<Arrivals> {
    let (mut arrivals, mut seq) = (Vec::new(), None);
    while turns > 0 {
        let line = lines.next_line().await?.context("the stream ended")?;
        if let Some(id) = line.strip_prefix("id: ") {
            seq = id.split_once('-').and_then(|(_, seq)| seq.parse().ok());
        } else if let Some(seq) = seq.take() {
            arrivals.push((seq, Instant::now()));
            turns -= usize::from(line.contains(r#""state":"idle""#));
        }
    }
    Ok(arrivals)
}

async fn hear_grpc(mut feed: Streaming<v1::FeedItem>, mut turns: usize) -> Result<Arrivals> {
    let mut arrivals = Vec::new();
    while turns > 0 {
        if let Some(Item::Event(event)) = feed.message().await?.context("the stream ended")?.item {
            arrivals.push((event.seq, Instant::now()));
            turns -= usize::from(matches!(event.change, Some(Change::TurnEnded(_))));
        }
    }
    Ok(arrivals)
}
