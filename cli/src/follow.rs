//! Stays with a turn until it is at rest. At a terminal its reply streams, and its gates are asked.

use std::{cell::Cell, convert::Infallible, future::pending, process::ExitCode, time::Duration};

use anyhow::{Context, Result};
use cos_proto::v1::{self, TurnState, subscribe_request::Start};
use tonic::Code;

use crate::{
    client::Client,
    deciding::{Decided, decide},
    session::Session,
    show::{self, Out, live::Live, safe},
    signals::Signals,
};

const GATE_POLL_INTERVAL: Duration = Duration::from_millis(500);

/// Follows a turn, shows how it came out, and gives the command's exit status.
pub async fn follow(session: &mut Session, out: Out, turn: v1::Turn) -> Result<ExitCode> {
    let id = turn.turn_id.clone();
    let followed = if out.is_interactive() {
        converse(session, turn).await
    } else {
        session
            .persist(async |client| show::turn::outcome(client, out, &client.turn(&id, true).await?).await)
            .await
    };
    followed.with_context(|| format!("lost track of the turn, which `cos turn {id} --wait` picks up"))
}

async fn converse(session: &mut Session, turn: v1::Turn) -> Result<ExitCode> {
    let id = turn.turn_id;
    let mut signals = Signals::catch()?;
    let mut live = Live::default();
    loop {
        let streamed = tokio::select! {
            turn = session.persist(async |client| stream(client, &id, &mut live).await) => Some(turn?),
            () = signals.interruption() => None,
        };
        live.pause()?;
        let Some(turn) = streamed else {
            cancel(session, &id).await?;
            continue;
        };
        let gates = session.persist(async |client| Ok(client.open_gates(&id).await?)).await?;
        if turn.state() != TurnState::Waiting || turn.held {
            return Ok(show::turn::ending(&turn));
        }
        let is_settled = Cell::new(false);
        let decided = tokio::select! {
            decided = decide(&gates, &is_settled) => decided?,
            never = watch(session.client(), &id, &gates, &is_settled) => match never {},
        };
        match decided {
            Decided::Answers(answers) => answer(session, answers).await?,
            Decided::CancelTurn => cancel(session, &id).await?,
            Decided::Later => {
                gates.iter().for_each(|gate| aside!("{}", show::gate::advice(gate)));
                return Ok(ExitCode::SUCCESS);
            }
        }
    }
}

/// Says so if another device answers first. A line that is being read cannot be taken back.
async fn watch(client: &Client, id: &str, asked: &[v1::Gate], is_settled: &Cell<bool>) -> Infallible {
    while !is_settled.get() {
        tokio::time::sleep(GATE_POLL_INTERVAL).await;
        is_settled
            .set(client.open_gates(id).await.is_ok_and(|open| !asked.iter().all(|it| open.contains(it))));
    }
    aside!("\r\nThis was settled elsewhere. Press Enter.\r");
    pending().await
}

/// Shows the turn's events until it is at rest.
async fn stream(client: &Client, id: &str, live: &mut Live) -> Result<v1::Turn> {
    let request = v1::SubscribeRequest {
        start: live.cursor().map(Start::Cursor),
        turn_id: id.into(),
        deltas: true,
        ..Default::default()
    };
    let mut feed = client.feed().subscribe(request).await?.into_inner();
    let mut at_rest = Box::pin(client.turn(id, true));
    let turn = loop {
        tokio::select! {
            turn = &mut at_rest => break turn?,
            item = feed.message() => match item? {
                Some(item) => live.show(item)?,
                None => break at_rest.await?,
            },
            () = live.tick(), if live.is_waiting_for_model() => live.show_model(client.status().await?.model.unwrap_or_default()),
        }
    };
    while live.seq() < turn.seq {
        let Some(item) = feed.message().await? else { break };
        live.show(item)?;
    }
    Ok(turn)
}

async fn answer(session: &mut Session, answers: Vec<v1::AnswerGateRequest>) -> Result<()> {
    let request = v1::AnswerCardRequest { answers };
    let answered = session.persist(async |client| match client.gates().answer_card(request.clone()).await {
        // The gate is still open, so it is asked again.
        Err(unfit) if unfit.code() == Code::InvalidArgument => {
            aside!("Not answered: {}.", safe::text(unfit.message()));
            Ok(())
        }
        card => {
            let card = card?.into_inner();
            // Another device was quicker, and the turn goes on by its answer.
            card.late.iter().for_each(|late| aside!("Too late: {}.", safe::text(late)));
            show::rule::offer_after(client, &card.gates).await
        }
    });
    answered.await
}

async fn cancel(session: &mut Session, id: &str) -> Result<()> {
    session.let_tools_finish().await?;
    let request = v1::CancelTurnRequest { turn_id: id.into() };
    session.persist(async |client| Ok(client.turns().cancel(request.clone()).await.map(drop)?)).await
}
