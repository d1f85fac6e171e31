use cos_engine::{
    driver::Folded,
    ids::{ToolName, TurnId},
    log::LogError,
    prompt::Outfit,
    record::Entity,
    refusal::Error,
    turn::Turn,
};

use super::Runtime;
use crate::{directory::Caller, lanes::LaneFile};

#[derive(Debug)]
pub struct LaneListing {
    pub file: LaneFile,
    /// Those of its tools that are bound.
    pub tools: Vec<ToolName>,
    /// Why it is not offered.
    pub problem: Option<String>,
}

impl Runtime {
    pub async fn lanes(&self, caller: &Caller) -> Result<Vec<LaneListing>, Error> {
        caller.require(caller.rights.is_the_owner(), "list lanes")?;
        self.core.ports.tools.ready().await;
        let shelf = self.core.shelf();
        let listing = |file: &LaneFile| {
            let reach = file.lane.iter().flat_map(|lane| lane.reach(&Outfit::default(), &shelf.tools));
            let tools = Vec::from_iter(reach.map(|tool| tool.name.clone()));
            let problem = match &file.lane {
                Err(cause) => Some(self.core.settings.redactor.redact(cause).into()),
                Ok(lane) => tools.is_empty().then(|| {
                    let reads = if lane.only_reads { " that reads" } else { "" };
                    format!(
                        "no tool{reads} matches {}; `cos tools` lists those that are bound",
                        lane.tools.join(", ")
                    )
                }),
            };
            LaneListing { file: file.clone(), tools, problem }
        };
        Ok(shelf.files.iter().map(listing).collect())
    }

    /// The unfinished turns of lanes, oldest first. They may not be durable yet.
    pub fn lanes_at_work(&self, caller: &Caller) -> Result<Vec<Turn>, LogError> {
        let is_a_lanes = |entity| match entity {
            Entity::Turn(id) => Some(id).filter(|id: &TurnId| id.is_a_lanes()),
            _ => None,
        };
        let mut turns = Vec::new();
        for id in self.core.log.tally().unfinished.into_iter().filter_map(is_a_lanes) {
            let turn = Folded::<Turn>::load(&*self.core.log, id)?.state;
            let is_visible = caller.sees(turn.accepted.as_ref().map(|accepted| &accepted.endpoint));
            turns.extend(is_visible.then_some(turn));
        }
        turns.sort_by_key(|turn| turn.accepted.as_ref().map(|accepted| accepted.seq));
        Ok(turns)
    }

    pub(super) fn bad_lane_files(&self) -> Vec<String> {
        let complaint = |file: &LaneFile| {
            let (path, cause) = file.path.as_ref().zip(file.lane.as_ref().err())?;
            Some(format!("{path} is not used as a lane: {}.", self.core.settings.redactor.redact(cause)))
        };
        self.core.shelf().files.iter().filter_map(complaint).collect()
    }
}
