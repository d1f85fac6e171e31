use std::collections::HashMap;

use cos_engine::{
    attachment::READ_TOOL,
    ids::ToolName,
    lane::DELEGATE_TOOL,
    policy::Stance,
    ports::tool::{Class, Tool, Unbound},
    prompt::Catalog,
    refusal::Error,
};

use super::Runtime;
use crate::directory::Caller;

#[derive(Debug)]
pub struct ToolList {
    /// Each with what policy makes of it, rules and taint aside.
    pub bound: Vec<(Tool, Stance)>,
    pub unbound: Vec<Unbound>,
}

impl Runtime {
    pub async fn tools(&self, caller: &Caller) -> Result<ToolList, Error> {
        caller.require(caller.rights.is_the_owner(), "list tools")?;
        let (toolbox, settings) = (&self.core.ports.tools, &self.core.settings);
        let mut bound = self.offered_tools().await;
        bound.extend(self.core.workspace_tools().into_iter().map(|tool| {
            let stance = settings.policy.stance(&tool.name, tool.traits.class);
            (tool, stance)
        }));
        let stance = settings.policy.stance(&DELEGATE_TOOL, Class::Read);
        bound.extend(self.core.shelf().delegate.clone().map(|tool| (tool, stance)));
        let mut unbound = toolbox.unbound();
        let is_known = |name: &ToolName| {
            *name == READ_TOOL
                || bound.iter().any(|(it, _)| it.name == *name)
                || unbound.iter().any(|it| it.name == *name)
        };
        let reason = "config.toml names it under [tools], and no source offers it; check the spelling";
        let misspelt: Vec<_> = settings.policy.tools.keys().filter(|name| !is_known(name)).cloned().collect();
        unbound.extend(misspelt.into_iter().map(|name| Unbound { name, reason: reason.into() }));
        unbound.extend(self.impossible_checks());
        unbound.iter_mut().for_each(|it| it.reason = settings.redactor.redact(&it.reason).into());
        Ok(ToolList { bound, unbound })
    }

    /// Each with what policy makes of it. It needs no right, since every turn's model is shown them.
    pub async fn offered_tools(&self) -> Vec<(Tool, Stance)> {
        let (toolbox, settings) = (&self.core.ports.tools, &self.core.settings);
        toolbox.ready().await;
        let with_stance = |mut tool: Tool| {
            tool.description = settings.redactor.redact(&tool.description).into();
            tool.parameters = settings.redactor.redact(&tool.parameters).into();
            let stance = settings.policy.stance(&tool.name, tool.traits.class);
            (tool, stance)
        };
        Catalog::new(toolbox.tools(), &settings.redactor).tools.into_iter().map(with_stance).collect()
    }

    /// The names of the tools on offer, by those that models see.
    pub fn tool_ids(&self) -> HashMap<String, String> {
        let catalog = Catalog::new(self.core.ports.tools.tools(), &self.core.settings.redactor);
        catalog
            .schemas
            .iter()
            .zip(&catalog.tools)
            .map(|(seen, tool)| (seen.name.clone(), tool.name.to_string()))
            .chain([DELEGATE_TOOL, READ_TOOL].map(|it| (it.as_str().replace('.', "_"), it.to_string())))
            .collect()
    }

    /// Named after the key in the configuration, such as `phone.send_sms.check`.
    pub(super) fn impossible_checks(&self) -> Vec<Unbound> {
        let tools = self.core.ports.tools.tools();
        let impossible = |tool: &Tool| {
            let reader = &self.core.settings.policy.check(&tool.name)?.tool;
            let (source, name) = tool.name.parts();
            let is_a_read = tools.iter().any(|it| it.name == *reader && it.traits.class == Class::Read);
            (!is_a_read).then(|| Unbound {
                name: ToolName::new(source, &format!("{name}.check")),
                reason: format!("The check of {} needs {reader} to be a tool of class read.", tool.name),
            })
        };
        tools.iter().filter_map(impossible).collect()
    }
}
