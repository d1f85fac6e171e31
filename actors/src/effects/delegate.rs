//! Turns a permit to delegate into the terms of a lane's turn.

use cos_engine::{
    broker::Permit,
    driver::Folded,
    lane::{Errand, Order, Terms},
    ports::tool::{Outcome, ToolOutcome},
    turn::{Command, Turn},
};

use crate::core::Core;

pub(super) fn command(core: &Core, permit: &Permit, attempt: u16) -> Command {
    let call = permit.call().index;
    match errand(core, permit) {
        Ok((terms, errand)) => Command::Delegate { call, attempt, terms, errand },
        Err(why) => Command::EndCall { call, attempt, outcome: ToolOutcome::trusted(Outcome::Failed, why) },
    }
}

fn errand(core: &Core, permit: &Permit) -> Result<(Terms, Errand), String> {
    let Order { lane: name, task } = serde_json::from_str(permit.arguments()).map_err(|it| it.to_string())?;
    if task.trim().is_empty() {
        return Err("The task is empty.".into());
    }
    let parent = Folded::<Turn>::load(&*core.log, permit.call().turn).map_err(|it| it.to_string())?.state;
    let (shelf, outfit) = (core.shelf(), core.outfit(&parent));
    let lane = shelf.files.iter().flat_map(|file| &file.lane).find(|lane| lane.name == name);
    let lane = lane.ok_or("There is no such lane now. `cos lanes` tells the owner why.")?;
    if lane.reach(&outfit, &shelf.tools).is_empty() {
        return Err("This request may use none of that lane's tools.".into());
    }
    let mut charter = lane.charter(&outfit);
    charter.instructions = core.settings.redactor.redact(&charter.instructions).into();
    Ok((lane.terms(&parent, permit.call().index, &core.settings.policy.budgets)?, Errand { task, charter }))
}
