use cos_engine::{broker::Answer, ids::TurnId, limits};
use cos_proto::v1::{self, gates_server::Gates};
use prost::Message;
use tonic::{Request, Response};

use super::{Grpc, Reply, open, parse, parse_if_given};
use crate::wire;

#[tonic::async_trait]
impl Gates for Grpc {
    async fn list(&self, request: Request<v1::ListGatesRequest>) -> Reply<v1::ListGatesResponse> {
        let (caller, request) = open(request)?;
        let turn: Option<TurnId> = parse_if_given(&request.turn_id)?;
        let mut gates = self.runtime.gates(&caller).await.map_err(wire::status)?;
        gates.retain(|gate| gate.opened.0 > request.after && turn.is_none_or(|turn| turn == gate.call.turn));

        let (mut page, mut bytes) = (v1::ListGatesResponse::default(), 0);
        for gate in gates {
            if bytes > limits::PAGE_BYTES {
                page.next_after = gate.opened.previous().0;
                break;
            }
            let gate = wire::gate(&self.runtime, &gate).map_err(wire::status)?;
            bytes += gate.encoded_len();
            page.gates.push(gate);
        }
        Ok(Response::new(page))
    }

    async fn answer(&self, request: Request<v1::AnswerGateRequest>) -> Reply<v1::Gate> {
        let (caller, request) = open(request)?;
        let answer = match request.answer() {
            v1::Answer::Unspecified => {
                return Err(wire::invalid("the answer is missing: approve, deny or happened"));
            }
            v1::Answer::Approve => Answer::Approve,
            v1::Answer::Deny => Answer::Deny,
            v1::Answer::Happened => Answer::Happened,
        };
        let gate = self.runtime.answer(&caller, parse(&request.gate_id)?, answer, &request.reason).await;
        Ok(Response::new(wire::gate(&self.runtime, &gate.map_err(wire::status)?).map_err(wire::status)?))
    }
}
