use cos_actors::{Start, Subscription};
use cos_engine::refusal::Error;
use cos_proto::v1::{self, feed_server::Feed, subscribe_request};
use futures::{StreamExt, TryStreamExt, stream};
use tonic::{Request, Response};

use super::{Grpc, Replies, Reply, open, parse, parse_if_given};
use crate::wire;

#[tonic::async_trait]
impl Feed for Grpc {
    type SubscribeStream = Replies<v1::FeedItem>;

    async fn subscribe(&self, request: Request<v1::SubscribeRequest>) -> Reply<Self::SubscribeStream> {
        let (caller, request) = open(request)?;
        let start = match request.start {
            Some(subscribe_request::Start::Cursor(cursor)) => {
                parse_if_given(&cursor)?.map_or(Start::Default, Start::After)
            }
            Some(subscribe_request::Start::FromBeginning(true)) => Start::Beginning,
            Some(subscribe_request::Start::FromAcknowledged(true)) => Start::Acknowledged,
            _ => Start::Default,
        };
        let subscription = Subscription {
            start,
            turn: parse_if_given(&request.turn_id)?,
            deltas: request.deltas,
            meeting: parse_if_given(&request.meeting_id)?,
            captions: request.provisional,
            lanes: true,
        };
        let feed = self.runtime.subscribe(&caller, subscription).await.map_err(wire::status)?;
        let items = stream::try_unfold((feed, self.runtime.clone()), async |(mut feed, runtime)| {
            let Some(item) = feed.next().await? else { return Ok::<_, Error>(None) };
            Ok(Some((wire::feed_item(&runtime, item)?, (feed, runtime))))
        });
        Ok(Response::new(items.map_err(wire::status).boxed()))
    }

    async fn acknowledge(&self, request: Request<v1::AcknowledgeRequest>) -> Reply<v1::AcknowledgeResponse> {
        let (caller, request) = open(request)?;
        self.runtime.acknowledge(&caller, parse(&request.cursor)?).await.map_err(wire::status)?;
        Ok(Response::new(v1::AcknowledgeResponse {}))
    }
}
