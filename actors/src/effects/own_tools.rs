//! The tools that the core runs itself. Like any other, each needs a permit.

use std::sync::Arc;

use cos_engine::{
    broker::Permit,
    driver::Folded,
    endpoint::{Endpoint, Role},
    ids::{MessageNumber, Seq},
    ports::tool::{Outcome, ToolOutcome},
    prompt::{DEVICES_TOOL, FIND_TOOL, READ_TOOL, Reading},
    refusal::{Error, Refusal},
    schedule,
    turn::Turn,
    view::{self, Author, Command, Order, Views},
};
use serde_json::Value;

use crate::{core::Core, mail::Chain, presence::Device};

/// Nothing if the tool is the toolbox's.
pub(super) async fn run(core: &Arc<Core>, permit: &Permit) -> Option<ToolOutcome> {
    let tool = permit.tool();
    let is_shadowed = || core.ports.tools.tools().iter().any(|it| it.name == *tool);
    let reported = |text| ToolOutcome::trusted(Outcome::Reported, text);
    let outcome = if *tool == READ_TOOL && !is_shadowed() {
        read_message(core, permit)
    } else if *tool == FIND_TOOL {
        find_tools(core, permit).map(reported)
    } else if *tool == DEVICES_TOOL && !is_shadowed() {
        devices(core, permit).map(reported)
    } else if view::tools::includes(tool) && !is_shadowed() {
        show(core, permit).await.map(reported)
    } else if schedule::tools::includes(tool) && !is_shadowed() {
        plan(core, permit).await
    } else {
        return None;
    };
    Some(outcome.unwrap_or_else(failed))
}

fn failed(cause: impl ToString) -> ToolOutcome {
    ToolOutcome::trusted(Outcome::Failed, cause.to_string())
}

fn read_message(core: &Core, permit: &Permit) -> Result<ToolOutcome, Error> {
    let reading: Reading = match serde_json::from_str(permit.arguments()) {
        Ok(reading) => reading,
        Err(cause) => return Ok(failed(cause)),
    };
    let (load, number) = (|id| Folded::<Turn>::load(&*core.log, id), MessageNumber(reading.number));
    let reader = load(permit.call().turn)?.state;
    let (accepted, intent) = reader.accepted.zip(reader.intent).ok_or(Refusal::UnknownTurn(reader.id))?;
    // A lane's turn has the number 0, and sees no other.
    let read = match reader.mandate {
        Some(_) => (number == accepted.number).then_some(reader.id),
        None => core.visible_message(&accepted.endpoint, number)?,
    };
    let read = read.ok_or(Refusal::UnknownNumber(number))?;
    Ok(reading.page(&load(read)?.state, intent.excerpt_bytes as usize))
}

fn find_tools(core: &Core, permit: &Permit) -> Result<String, Error> {
    let turn = Folded::<Turn>::load(&*core.log, permit.call().turn)?.state;
    Ok(core.offer(&turn)?.preamble.find_tools(permit.arguments()))
}

fn devices(core: &Core, permit: &Permit) -> Result<String, Error> {
    let devices = core.devices(&caller(core, permit)?.0)?;
    Ok(devices.iter().map(Device::describe).collect::<Value>().to_string())
}

async fn show(core: &Arc<Core>, permit: &Permit) -> Result<String, Error> {
    let (call, order) = (permit.call(), Order::parse(permit.tool(), permit.arguments())?);
    let (author, started) = caller(core, permit)?;
    let command =
        Command::Call { call, author: author.clone(), tainted: permit.is_tainted(), order: order.clone() };
    // Unlike a client's command, this goes through while the server drains.
    let (chain, handled) = Chain::new();
    core.tell::<Views>((), command, started, Some(chain));
    handled.await?;
    Ok(order.result(&core.screens(), call, &author, core.ports.clock.now()).to_string())
}

async fn plan(core: &Arc<Core>, permit: &Permit) -> Result<ToolOutcome, Error> {
    let (author, started) = caller(core, permit)?;
    super::schedule_tools::run(core, permit, &core.standing_of(&author.endpoint)?.0, started).await
}

/// Whose turn made the call, and the record that started it.
fn caller(core: &Core, permit: &Permit) -> Result<(Author, Option<Seq>), Error> {
    let call = permit.call();
    let turn = Folded::<Turn>::load(&*core.log, call.turn)?.state;
    let started = turn.call(call.index).map(|call| call.seq);
    let endpoint = turn.accepted.ok_or(Refusal::UnknownTurn(call.turn))?.endpoint;
    let role = Folded::<Endpoint>::load(&*core.log, endpoint.clone())?.state.role;
    Ok((Author { endpoint, is_program: role == Some(Role::Program) }, started))
}
