//! A model's completion, as the turn will store it.

use std::{collections::HashSet, sync::Arc};

use serde_json::Value;

use super::Intake;
use crate::{
    broker::Action,
    ids::{Digest, ToolName},
    limits,
    policy::{Allowance, Policy, Spend},
    ports::{
        model::{Completion, Model, ModelError, ModelFault, Prompt, ToolCall},
        tool::{Class, Tool},
    },
    prompt::{Catalog, plain_name},
    redact,
    refusal::Refusal,
    turn::{Flag, Flaw, Output, Proposal, RoundResult, Turn},
};

/// Says what is wrong with a tool's arguments by its schema, if anything.
pub type Validator<'a> = &'a dyn Fn(&ToolName, &Value) -> Option<String>;

/// What a round was made with.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub turn: &'a Turn,
    pub model: &'a dyn Model,
    pub prompt: &'a Prompt,
    pub catalog: &'a Catalog,
    pub policy: &'a Policy,
    pub objection: Validator<'a>,
}

/// Arguments are rewritten once, into this. That one text is then stored, shown, digested and run.
struct Canonical {
    value: Value,
    text: Arc<str>,
    held_credential: bool,
}

impl Canonical {
    /// Models often write null for an argument that they mean to leave out.
    fn without_unwanted_nulls(mut self, tool: &ToolName, objection: Validator) -> Self {
        let has_nulls = self.value.as_object().is_some_and(|fields| fields.values().any(Value::is_null));
        if has_nulls && objection(tool, &self.value).is_some() {
            self.value.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, it| !it.is_null()));
            self.text = self.value.to_string().into();
        }
        self
    }
}

impl Intake<'_> {
    pub fn completion(self, setting: Setting, completion: Completion) -> Result<RoundResult, ModelError> {
        let budgets = &setting.policy.budgets;
        let (bytes, bill) =
            (completion.size_bytes(), budgets.bill(setting.model, setting.prompt, &completion));
        let Completion { text, calls, mut state, truncated, .. } = completion;
        if bytes > limits::COMPLETION_BYTES || calls.len() > limits::CALLS_PER_ROUND {
            let (most_bytes, most_calls) = (limits::COMPLETION_BYTES, limits::CALLS_PER_ROUND);
            let message =
                format!("the model's reply is over the limit of {most_bytes} bytes or {most_calls} calls");
            return Err(ModelError::new(ModelFault::Rejected, message));
        }
        if let Some(state) = &mut state {
            self.redact_in_place(&mut state.opaque);
        }

        let (mut proposals, mut made, mut objections) = (Vec::new(), Vec::new(), Vec::new());
        for (index, call) in (setting.turn.calls.len() as u16..).zip(with_unique_ids(setting.turn, calls)) {
            let found = setting.catalog.find(&call.name);
            let arguments = self.canonical(&call.arguments).map(|arguments| match found {
                Some((tool, _)) => arguments.without_unwanted_nulls(&tool.name, setting.objection),
                None => arguments,
            });
            let mut objection = None;
            proposals.push(match (found, &arguments) {
                (None, _) => Proposal::Invalid(Flaw::UnknownTool),
                (_, None) => Proposal::Invalid(Flaw::MalformedArguments),
                (Some((tool, _)), Some(arguments)) => self.proposal(setting, tool, arguments, &mut objection),
            });
            objections.extend(objection.map(|why| (index, self.redact(&why))));
            let name = match found {
                Some((_, schema)) => schema.name.clone(),
                None if call.name.is_empty() => "unnamed".into(),
                None => plain_name(&self.redactor.redact(&call.name)),
            };
            made.push(ToolCall { id: call.id, name, arguments: arguments.map_or("{}".into(), |it| it.text) });
        }

        // A turn's budget is kept from its rounds' usage, so there the estimate has to stand in for it.
        let has_budget = budgets.turn != Allowance::default() || setting.turn.mandate.is_some();
        let usage = bill.reported.or(has_budget.then_some(bill.counted));
        let spend = Spend::from(bill.counted);
        let output = Output { text: self.redact(&text), calls: made, state };
        Ok(RoundResult { calls: proposals, objections, usage, spend, truncated, output: output.into() })
    }

    /// The arguments that the owner wants run in place of the model's.
    pub fn edit(
        self,
        tool: &ToolName,
        arguments: &str,
        objection: Validator,
    ) -> Result<(Digest, Arc<str>), Refusal> {
        Refusal::check_length("edited arguments' text", arguments, limits::COMPLETION_BYTES)?;
        let refuse = |why: &str| Refusal::BadEdit(self.redact(why));
        let edited = self.canonical(arguments).ok_or_else(|| refuse("they are not a JSON object"))?;
        if redact::holds_placeholder(&edited.text) {
            return Err(refuse("they hold a credential, or its placeholder"));
        }
        objection(tool, &edited.value).map_or(Ok(()), |why| Err(refuse(&why)))?;
        Ok((self.keys.call_digest(tool, &edited.text), edited.text))
    }

    fn canonical(self, arguments: &str) -> Option<Canonical> {
        let written = Some(arguments.trim()).filter(|text| !text.is_empty()).unwrap_or("{}");
        let original: Value = serde_json::from_str(written).ok().filter(Value::is_object)?;
        let mut value = original.clone();
        self.redactor.redact_json(&mut value);
        value.sort_all_objects();
        Some(Canonical { held_credential: value != original, text: value.to_string().into(), value })
    }

    fn proposal(
        self,
        setting: Setting,
        tool: &Tool,
        arguments: &Canonical,
        objection: &mut Option<String>,
    ) -> Proposal {
        let digest = self.keys.call_digest(&tool.name, &arguments.text);
        let action = Action { tool: tool.name.clone(), traits: tool.traits, digest };
        if arguments.held_credential {
            return Proposal::Flagged(action, Flag::Credential);
        }
        if tool.traits.class != Class::Read && redact::holds_placeholder(&arguments.text) {
            return Proposal::Invalid(Flaw::Credential);
        }
        *objection = (setting.objection)(&tool.name, &arguments.value);
        if objection.is_some() {
            return Proposal::Invalid(Flaw::Schema);
        }
        let address = setting.policy.tools.get(&tool.name).and_then(|handling| handling.address.as_ref());
        match address.filter(|_| setting.turn.tainted) {
            Some(path) if !path.all(&arguments.value, |it| setting.gives(it)) => {
                Proposal::Flagged(action, Flag::UnsourcedAddress)
            }
            _ => Proposal::Valid(action),
        }
    }
}

fn with_unique_ids(turn: &Turn, calls: Vec<ToolCall>) -> impl Iterator<Item = ToolCall> {
    let made_before = turn.made_calls();
    let mut ids: HashSet<String> = made_before.map(|call| call.id.clone()).collect();
    (turn.calls.len()..).zip(calls).map(move |(index, mut call)| {
        if call.id.is_empty() || call.id != plain_name(&call.id) || ids.contains(&call.id) {
            call.id = format!("call_{}_{index}", turn.accepted.as_ref().map_or(0, |it| it.number.0));
        }
        // A model may have copied this very id from the pattern in its prompt.
        while !ids.insert(call.id.clone()) {
            call.id.push('_');
        }
        call
    })
}
