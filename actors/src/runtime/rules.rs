use std::time::Duration;

use cos_engine::{
    arguments::Path,
    broker::{Broker, Command, Condition, Offer, Rule},
    driver::Folded,
    ids::{RuleId, Time, ToolName},
    journal::Journal,
    limits,
    log::LogError,
    policy::Rate,
    ports::tool::{Class, Tool},
    redact,
    refusal::{Error, Refusal},
    schedule::tools::changes_a_job,
};
use serde_json::Value;

use super::Runtime;
use crate::directory::Caller;

#[derive(Debug, Clone)]
pub struct NewRule {
    pub tool: ToolName,
    pub conditions: Vec<Condition>,
    pub rate: Rate,
    pub lifetime: Duration,
}

impl Runtime {
    /// Adding the same rule again renews it.
    pub async fn add_rule(&self, caller: &Caller, rule: NewRule) -> Result<Rule, Error> {
        caller.require(caller.rights.is_the_owner(), "add rules")?;
        let core = &self.core;
        let NewRule { tool, conditions, rate, lifetime } = rule;
        let conditions = Condition::gather(conditions);
        let terms =
            format!("{tool} {rate} {:?}", conditions.iter().map(Condition::spellings).collect::<Vec<_>>());
        Refusal::check_length("rule", &terms, limits::RULE_CONDITIONS_BYTES)?;

        core.ports.tools.ready().await;
        let (tools, unbound) = (core.ports.tools.tools(), core.ports.tools.unbound());
        let of_agents = core.workspace_tools();
        let known = tools.iter().chain(&of_agents).find(|it| it.name == tool);
        let is_down = unbound.iter().any(|it| it.name.parts() == (tool.parts().0, "*"));
        let mut named = conditions.iter().flat_map(Condition::paths);
        let faults = [
            (
                known.is_some_and(|it| it.traits.class == Class::Credential),
                "no rule can cover a tool of class credential",
            ),
            (changes_a_job(&tool), "changing a recurring job always asks"),
            (known.is_none() && !is_down, "there is no such tool; `cos tools` lists them"),
            (
                known.is_some_and(|it| !named.all(|path| may_take(it, path))),
                "a condition names an argument that the tool does not take",
            ),
            (lifetime > limits::RULE_LIFETIME, "a rule lasts at most a year"),
            (
                redact::holds_placeholder(&core.settings.redactor.redact(&terms)),
                "a condition holds a credential",
            ),
        ];
        faults
            .iter()
            .try_for_each(|(applies, fault)| if *applies { Err(Refusal::BadRule(fault)) } else { Ok(()) })?;

        let (id, expires) = (core.log.sealing().0.rule_id(&terms), self.now().after(lifetime));
        let by = caller.endpoint.clone();
        self.durably::<Broker>((), Command::AddRule { rule: id, tool, conditions, rate, expires, by })
            .await?;
        let rule =
            core.watch::<Broker, _>((), move |broker| Some(broker.state.rules.get(&id).cloned())).await?;
        Ok(rule.ok_or(Refusal::UnknownRule(id))?)
    }

    pub async fn revoke_rule(&self, caller: &Caller, rule: RuleId) -> Result<(), Error> {
        caller.require(caller.rights.is_the_owner(), "revoke rules")?;
        self.durably::<Broker>((), Command::RevokeRule { rule, by: caller.endpoint.clone() }).await
    }

    /// The rules in force, oldest first, and those that the latest approvals suggest.
    pub async fn rules(&self, caller: &Caller) -> Result<(Vec<Rule>, Vec<Offer>), Error> {
        caller.require(caller.rights.is_the_owner(), "list rules")?;
        let (core, now) = (self.core.clone(), self.now());
        let read = tokio::task::spawn_blocking(move || {
            let broker = Folded::<Broker>::load(&*core.log, ())?.state;
            let offers = broker.offers(&*core.log, &core.settings.policy, now)?;
            let mut rules: Vec<_> = broker.rules.into_values().filter(|rule| now < rule.expires).collect();
            rules.sort_by_key(|rule| rule.added);
            Ok::<_, LogError>((rules, offers))
        });
        Ok(self.settled(read.await.map_err(|_| LogError::Closed)??).await?)
    }

    pub fn now(&self) -> Time {
        self.core.ports.clock.now()
    }
}

/// A schema that lists no arguments rules none out.
fn may_take(tool: &Tool, path: &Path) -> bool {
    let schema: Value = serde_json::from_str(&tool.parameters).unwrap_or_default();
    let starts_path = |name: &String| {
        path.0.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    schema["properties"].as_object().is_none_or(|fields| fields.is_empty() || fields.keys().any(starts_path))
}
