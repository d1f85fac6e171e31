use cos_engine::{
    ids::{EndpointId, TurnId},
    policy::{Allowance, Budgets, Price},
    ports::model::{Completion, Model, ModelFault, ToolCall, Usage},
    turn::Ending,
};
use cos_simulator::world::SEARCH;

use crate::script::{HOUR, Script};

const TOKENS: Allowance = Allowance { tokens: Some(200), cost_micros: None };
const MONEY: Allowance = Allowance { tokens: None, cost_micros: Some(200) };

/// A token costs a millionth of a dollar.
fn with(set: impl FnOnce(&mut Budgets)) -> Script {
    let mut cos = Script::new();
    let price = Price { input: 1_000_000, output: 1_000_000, ..Price::FREE };
    cos.rig.policy.budgets.prices.insert(cos.rig.model.name().clone(), price);
    set(&mut cos.rig.policy.budgets);
    cos
}

fn model_spends_100(cos: &mut Script, calls: Vec<ToolCall>) {
    let usage = Some(Usage { input_tokens: 90, output_tokens: 10, ..Usage::default() });
    cos.model_answers(Ok(Completion { calls, usage, ..Completion::default() }));
}

/// The setting that the turn's error names.
fn stopped_by(cos: &Script, turn: TurnId) -> Option<String> {
    let ended = cos.turn(turn).ended.filter(|it| it.ending == Ending::ModelFailed(ModelFault::OverBudget))?;
    ended.error?.split('`').nth(1).map(Into::into)
}

#[test]
fn a_turn_keeps_its_budget_over_a_restart_and_the_next_has_its_own() {
    for allowance in [TOKENS, MONEY] {
        let mut cos = with(|budgets| budgets.turn = allowance);
        let turn = cos.owner_says("Look.");
        for _ in 0..2 {
            model_spends_100(
                &mut cos,
                vec![ToolCall { id: "a".into(), name: SEARCH.into(), arguments: "{}".into() }],
            );
            cos.process_dies();
            cos.tool_reports("Nothing.");
        }
        assert_eq!(
            (stopped_by(&cos, turn).as_deref(), cos.rig.witness.requests()),
            (Some("budgets.turn"), 2)
        );

        cos.owner_says("Hello.");
        assert_eq!(cos.rig.witness.requests(), 3);
    }
}

#[test]
fn a_daily_budget_holds_over_a_restart_and_until_midnight() {
    for allowance in [TOKENS, MONEY] {
        let day = with(|budgets| budgets.day = allowance);
        let agent = with(|budgets| budgets.agents = [(EndpointId::HOST, allowance)].into());
        for (mut cos, setting) in [(day, "budgets.day"), (agent, "budgets.agents.host")] {
            for _ in 0..2 {
                cos.owner_says("Hello.");
                model_spends_100(&mut cos, Vec::new());
                cos.process_dies();
            }
            cos.time_passes(14 * HOUR);
            let at_eleven = cos.owner_says("Hello.");
            assert_eq!(
                (stopped_by(&cos, at_eleven).as_deref(), cos.rig.witness.requests()),
                (Some(setting), 2)
            );

            cos.time_passes(HOUR);
            cos.owner_says("Hello.");
            assert_eq!(cos.rig.witness.requests(), 3);
        }
    }
}

#[test]
fn one_agents_budget_does_not_stop_another() {
    let mut cos = with(|budgets| budgets.agents = [(EndpointId::LOCAL, TOKENS)].into());
    for _ in 0..3 {
        cos.owner_says("Hello.");
        model_spends_100(&mut cos, Vec::new());
    }
    assert_eq!(cos.rig.witness.requests(), 3);
}

#[test]
fn a_budget_in_money_refuses_a_model_with_no_price() {
    let mut cos = with(|budgets| *budgets = Budgets { day: MONEY, ..Budgets::default() });
    let turn = cos.owner_says("Hello.");

    assert_eq!(cos.turn(turn).ended.unwrap().ending, Ending::ModelFailed(ModelFault::OverBudget));
    assert_eq!(cos.rig.witness.requests(), 0);
}

#[test]
fn a_turn_keeps_its_budget_with_a_provider_that_reports_no_usage() {
    let mut cos = with(|budgets| budgets.turn = TOKENS);
    let turn = cos.turn_calls(&[(SEARCH, "{}")]);
    cos.tool_reports("Nothing.");

    assert_eq!(stopped_by(&cos, turn).as_deref(), Some("budgets.turn"));
}
