//! After several like approvals, the narrowest rule that would have covered them. It is only ever offered.

use std::{collections::BTreeMap, time::Duration};

use serde_json::Value;

use super::{Broker, Condition, Test};
use crate::{
    arguments::Path,
    ids::{Time, ToolName},
    journal::Records,
    limits,
    log::LogError,
    policy::{Policy, Rate},
};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Offer {
    pub tool: ToolName,
    pub conditions: Vec<Condition>,
    /// The most that were approved within one day.
    pub rate: Rate,
    pub approvals: usize,
}

impl Broker {
    /// Approvals are alike if they are of one tool and one destination.
    pub fn offers(&self, log: &dyn Records, policy: &Policy, now: Time) -> Result<Vec<Offer>, LogError> {
        let mut alike: BTreeMap<_, Vec<(Time, Value)>> = BTreeMap::new();
        for settled in &self.approvals {
            let Some(gate) = Self::gate_at(log, *settled)? else { continue };
            let Some(Ok(arguments)) = gate.arguments(log)?.map(|text| serde_json::from_str(&text)) else {
                continue;
            };
            let tool = gate.action.tool;
            let destination = conditions(&policy.destination(&tool, &arguments), &arguments);
            let is_offerable = !destination.is_empty() && Path::leaves(&arguments).iter().all(is_typable);
            if is_offerable && !self.rules.values().any(|rule| rule.covers(&tool, &arguments, now)) {
                alike.entry((tool, destination)).or_default().push((gate.opened_at, arguments));
            }
        }
        let enough = alike.into_iter().filter(|(_, calls)| calls.len() >= limits::APPROVALS_FOR_AN_OFFER);
        Ok(enough.map(|((tool, destination), calls)| narrowest(tool, destination, &calls)).collect())
    }
}

fn narrowest(tool: ToolName, destination: Vec<Condition>, calls: &[(Time, Value)]) -> Offer {
    let all = calls.iter().map(|(_, arguments)| conditions(&Path::leaves(arguments), arguments));
    let shared = all.reduce(|shared, next| shared.into_iter().filter(|it| next.contains(it)).collect());
    let only = Condition::only(calls.iter().flat_map(|(_, arguments)| Path::leaves(arguments)));
    let in_day_from =
        |(start, _): &(Time, _)| calls.iter().filter(|(it, _)| it >= start && it.since(*start) < DAY).count();
    Offer {
        tool,
        conditions: Condition::gather(shared.into_iter().flatten().chain(destination).chain([only])),
        rate: Rate { count: calls.iter().map(in_day_from).max().unwrap_or(1) as u32, per: DAY },
        approvals: calls.len(),
    }
}

fn conditions(paths: &[Path], arguments: &Value) -> Vec<Condition> {
    let pinned = |path: &Path| {
        let values = path.texts(arguments).into_iter().map(Into::into).collect();
        Condition { path: path.clone(), test: Test::OneOf(values) }
    };
    paths.iter().map(pinned).collect()
}

/// A rule that could not be typed as it is, such as for a name with `=` in it, is not offered.
fn is_typable(path: &Path) -> bool {
    !path.0.contains(['=', '~', '<', ',']) && path.0.trim() == path.0
}
