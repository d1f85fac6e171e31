use cos_actors::GateAnswer;
use cos_engine::{broker::Answer, ids::TurnId, limits};
use cos_proto::v1::{self, gates_server::Gates};
use prost::Message;
use tonic::{Request, Response, Status};

use super::{Grpc, Reply, open, parse, parse_if_given};
use crate::wire;

#[tonic::async_trait]
impl Gates for Grpc {
    async fn list(&self, request: Request<v1::ListGatesRequest>) -> Reply<v1::ListGatesResponse> {
        let (caller, request) = open(request)?;
        let turn: Option<TurnId> = parse_if_given(&request.turn_id)?;
        let mut gates = self.runtime.gates(&caller).await.map_err(wire::status)?;
        gates.retain(|gate| gate.opened.0 > request.after);

        let (mut page, mut bytes) = (v1::ListGatesResponse::default(), 0);
        for gate in gates {
            if let Some(turn) = turn.filter(|turn| *turn != gate.call.turn)
                && turn != gate.root(&**self.runtime.log()).map_err(wire::status)?
            {
                continue;
            }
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
        let outcome =
            self.runtime.answer(&caller, &[answer(request)?]).await.map_err(wire::status)?.swap_remove(0);
        Ok(Response::new(wire::gate(&self.runtime, &outcome.map_err(wire::status)?).map_err(wire::status)?))
    }

    async fn answer_card(&self, request: Request<v1::AnswerCardRequest>) -> Reply<v1::AnswerCardResponse> {
        let (caller, request) = open(request)?;
        let answers = request.answers.into_iter().map(answer).collect::<Result<Vec<_>, _>>()?;
        let outcomes = self.runtime.answer(&caller, &answers).await.map_err(wire::status)?;
        let mut card = v1::AnswerCardResponse::default();
        for (answer, outcome) in answers.iter().zip(outcomes) {
            let gate = match outcome {
                Ok(gate) => gate,
                Err(late) => {
                    card.late.push(late.to_string());
                    self.runtime.gate(&caller, answer.gate).await.map_err(wire::status)?
                }
            };
            card.gates.push(wire::gate(&self.runtime, &gate).map_err(wire::status)?);
        }
        Ok(Response::new(card))
    }
}

fn answer(request: v1::AnswerGateRequest) -> Result<GateAnswer, Status> {
    let (answer, text) = match request.answer() {
        v1::Answer::Unspecified => {
            return Err(wire::invalid("the answer is missing: approve, deny, happened or text"));
        }
        v1::Answer::Approve => (Answer::Approve, request.reason),
        v1::Answer::Deny => (Answer::Deny, request.reason),
        v1::Answer::Happened => (Answer::Happened, request.reason),
        v1::Answer::Text => (Answer::Text, request.text),
    };
    let arguments = Some(request.arguments_json).filter(|edited| !edited.is_empty());
    Ok(GateAnswer { gate: parse(&request.gate_id)?, answer, text, arguments })
}
