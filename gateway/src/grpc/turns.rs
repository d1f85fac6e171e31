use cos_actors::{Runtime, Submit, TurnQuery};
use cos_engine::{
    ids::{MessageNumber, TurnId},
    refusal::Error,
    turn::{Origin, Turn},
    workspace::Mode,
};
use cos_proto::v1::{self, turns_server::Turns};
use cos_replay::source::TurnName;
use tonic::{Request, Response, Status};

use super::{Grpc, Reply, open, parse};
use crate::wire;

#[tonic::async_trait]
impl Turns for Grpc {
    async fn submit(&self, request: Request<v1::SubmitRequest>) -> Reply<v1::Turn> {
        let (caller, request) = open(request)?;
        let origin = match request.origin() {
            v1::Origin::Unspecified | v1::Origin::Typed => Origin::Typed,
            v1::Origin::Voice => Origin::Voice,
            v1::Origin::Touch => Origin::Touch,
            v1::Origin::Schedule => {
                return Err(wire::invalid("only a schedule starts a turn of that origin"));
            }
        };
        let attachments = request.attachment_ids.iter().map(|id| parse(id)).collect::<Result<_, _>>()?;
        let mode = if request.mode() == v1::WorkspaceMode::Edit { Mode::Edit } else { Mode::Ask };
        let v1::SubmitRequest { text, idempotency_key, conversation, wait, model, workspace, .. } = request;
        self.reply(
            self.runtime
                .submit(
                    &caller,
                    Submit {
                        text,
                        idempotency_key,
                        conversation,
                        origin,
                        wait,
                        model,
                        workspace,
                        mode,
                        attachments,
                    },
                )
                .await,
        )
    }

    async fn get(&self, request: Request<v1::GetTurnRequest>) -> Reply<v1::Turn> {
        let (caller, request) = open(request)?;
        self.reply(self.runtime.turn(&caller, turn_id(&self.runtime, &request.turn_id)?, request.wait).await)
    }

    async fn list(&self, request: Request<v1::ListTurnsRequest>) -> Reply<v1::ListTurnsResponse> {
        let (caller, request) = open(request)?;
        let query = TurnQuery {
            conversation: Some(request.conversation).filter(|name| !name.is_empty()),
            before: (request.before > 0).then_some(MessageNumber(request.before)),
            limit: (request.limit > 0).then_some(request.limit as usize),
        };
        let page = self.runtime.turns(&caller, query).await.map_err(wire::status)?;
        Ok(Response::new(v1::ListTurnsResponse {
            turns: page.turns.iter().map(|turn| wire::turn(&self.runtime, turn)).collect(),
            next_before: page.next.unwrap_or_default().0,
        }))
    }

    async fn cancel(&self, request: Request<v1::CancelTurnRequest>) -> Reply<v1::Turn> {
        let (caller, request) = open(request)?;
        self.reply(self.runtime.cancel(&caller, turn_id(&self.runtime, &request.turn_id)?).await)
    }
}

impl Grpc {
    fn reply(&self, turn: Result<Turn, Error>) -> Reply<v1::Turn> {
        Ok(Response::new(wire::turn(&self.runtime, &turn.map_err(wire::status)?)))
    }
}

/// From an id or a message number.
pub(super) fn turn_id(runtime: &Runtime, name: &str) -> Result<TurnId, Status> {
    match parse(name)? {
        TurnName::Id(id) => Ok(id),
        TurnName::Number(number) => runtime.turn_numbered(number).map_err(wire::status),
    }
}
