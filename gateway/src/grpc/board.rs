use std::sync::Arc;

use cos_engine::ports::board::{self, Enquiry, Goal, Happening, Period, Ticket};
use cos_proto::v1::{self, board_server::Board};
use tonic::{Request, Response, Status};

use super::{Grpc, Reply, open};
use crate::wire;

#[tonic::async_trait]
impl Board for Grpc {
    async fn search(&self, request: Request<v1::SearchBoardRequest>) -> Reply<v1::SearchBoardResponse> {
        let (board, v1::SearchBoardRequest { query, status, project, limit }) = self.board(request)?;
        let enquiry = Enquiry { query, status, project, limit: (limit > 0).then_some(limit as usize) };
        let found = board.search(&enquiry).await.map_err(wire::status)?;
        let tickets = found.tickets.into_iter().map(ticket).collect();
        Ok(Response::new(v1::SearchBoardResponse { tickets, total: found.total as u32 }))
    }

    async fn get_ticket(&self, request: Request<v1::GetTicketRequest>) -> Reply<v1::BoardTicket> {
        let (board, request) = self.board(request)?;
        Ok(Response::new(ticket(board.ticket(&request.ticket).await.map_err(wire::status)?)))
    }

    async fn list_goals(&self, request: Request<v1::ListGoalsRequest>) -> Reply<v1::ListGoalsResponse> {
        let goals = self.board(request)?.0.goals().await.map_err(wire::status)?;
        let goals = goals.into_iter().map(|Goal { title, status }| v1::BoardGoal { title, status }).collect();
        Ok(Response::new(v1::ListGoalsResponse { goals }))
    }

    async fn list_history(
        &self,
        request: Request<v1::ListProjectHistoryRequest>,
    ) -> Reply<v1::ListProjectHistoryResponse> {
        let (board, v1::ListProjectHistoryRequest { project, kind, since, before, limit }) =
            self.board(request)?;
        let period = Period { project, kind, since, before, limit: (limit > 0).then_some(limit as usize) };
        let event = |Happening { kind, title, summary, occurred_at }| v1::ProjectEvent {
            kind,
            title,
            summary,
            occurred_at,
        };
        let events = board.history(&period).await.map_err(wire::status)?.into_iter().map(event).collect();
        Ok(Response::new(v1::ListProjectHistoryResponse { events }))
    }
}

impl Grpc {
    fn board<T>(&self, request: Request<T>) -> Result<(Arc<dyn board::Board>, T), Status> {
        let (caller, request) = open(request)?;
        Ok((self.runtime.board(&caller).map_err(wire::status)?, request))
    }
}

fn ticket(ticket: Ticket) -> v1::BoardTicket {
    let Ticket { id, name, title, status, priority, assignee, description, url, updated_at, .. } = ticket;
    v1::BoardTicket { id, name, title, status, priority, assignee, description, url, updated_at }
}
