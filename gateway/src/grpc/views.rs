use cos_actors::{Gesture, Tap};
use cos_engine::view::{Change, Choice, Step};
use cos_proto::v1::{self, answer_view_request::Gesture as Sent, views_server::Views};
use tonic::{Request, Response};

use super::{Grpc, Reply, open};
use crate::wire;

#[tonic::async_trait]
impl Views for Grpc {
    async fn get(&self, request: Request<v1::GetViewsRequest>) -> Reply<v1::Screen> {
        let screen = self.runtime.screen(&open(request)?.0).await.map_err(wire::status)?;
        let views = screen.views.iter().map(wire::view).collect();
        Ok(Response::new(v1::Screen { layout: wire::layout(screen.layout).into(), views }))
    }

    async fn answer(&self, request: Request<v1::AnswerViewRequest>) -> Reply<v1::AnswerViewResponse> {
        let (caller, request) = open(request)?;
        let step = |step| Gesture::Change(Change::Step(step));
        let gesture = match request.gesture.ok_or_else(|| wire::invalid("the gesture is missing"))? {
            Sent::Choice(words) => Gesture::Answer(Choice::Words(words)),
            Sent::Skip(_) => Gesture::Answer(Choice::Skip),
            Sent::PreviousQuestion(_) => Gesture::Change(Change::Back),
            Sent::Tick(tick) => Gesture::Change(Change::Tick { item: tick.item_id, done: tick.done }),
            Sent::NextStep(_) => step(Step::Next),
            Sent::PreviousStep(_) => step(Step::Back),
            Sent::Step(number) => step(Step::To(number.into())),
        };
        let starts_turn = matches!(gesture, Gesture::Answer(_));
        let tap = Tap { view: request.view_id, gesture, idempotency_key: request.idempotency_key };
        let turn = self.runtime.tap(&caller, tap).await.map_err(wire::status)?;
        Ok(Response::new(v1::AnswerViewResponse { turn_id: wire::text(starts_turn.then_some(turn)) }))
    }
}
