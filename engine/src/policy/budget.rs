//! How much the models may be used, and how much they have been.

use std::{
    collections::{BTreeMap, HashMap},
    ops::Add,
};

use serde::{Deserialize, Serialize};

use super::{Bill, Price};
use crate::{
    ids::{EndpointId, ModelName, Time},
    limits,
    ports::model::{Completion, Model, ModelError, ModelFault, Prompt, Usage},
    prompt,
    turn::Turn,
};

const MICROS: u64 = 1_000_000;

#[derive(Debug, Clone, Default)]
pub struct Budgets {
    pub turn: Allowance,
    /// For all endpoints together.
    pub day: Allowance,
    /// Each endpoint's own, a day.
    pub agents: HashMap<EndpointId, Allowance>,
    pub prices: HashMap<ModelName, Price>,
    pub gists_per_day: Option<u32>,
}

/// What the owner has set. Where nothing is, the defaults of [`limits`] hold.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Allowance {
    pub tokens: Option<u64>,
    pub cost_micros: Option<u64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spend {
    pub tokens: u64,
    pub cost_micros: u64,
}

/// A local date, as days since 1970.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Day(pub u32);

/// What each endpoint has spent on the days around the latest.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ledger(BTreeMap<Day, BTreeMap<EndpointId, Spend>>);

impl Budgets {
    /// Whether a round's spend has to be recorded for a daily budget.
    pub fn tracks(&self, endpoint: &EndpointId, spend: Spend) -> bool {
        spend.cost_micros > 0 || self.day.tokens.is_some() || self.agents.contains_key(endpoint)
    }

    /// The owner's price for it, or else its own. Absent if unknown.
    pub fn price(&self, model: &dyn Model) -> Option<Price> {
        self.prices.get(model.name()).copied().or_else(|| model.price())
    }

    /// What `completion` used, and cost: by the provider's own account, or else by the price, if there is one.
    pub fn bill(&self, model: &dyn Model, prompt: &Prompt, completion: &Completion) -> Bill {
        let usage = completion.usage.unwrap_or_else(|| prompt::estimate(prompt, completion.size_bytes()));
        let by_price = || Some(self.price(model)?.cost_micros(usage, completion.cache_write_tokens));
        let counted = Usage { cost_micros: usage.cost_micros.or_else(by_price), ..usage };
        Bill { reported: completion.usage.and(Some(counted)), counted }
    }

    /// Whether `turn` may make another request. One that is under way is counted when it finishes.
    pub fn check(&self, ledger: &Ledger, turn: &Turn, now: Time) -> Result<(), ModelError> {
        let Some(accepted) = &turn.accepted else { return Ok(()) };
        let spent = turn.delegations().map(|it| it.spend).fold(turn.own_spend(), Add::add);
        self.of_a_turn(turn).check(spent, "this turn", "budgets.turn")?;
        if let Some(budget) = turn.mandate.as_ref().and_then(|it| it.allowance.used_up_by(spent)) {
            let message = format!(
                "this lane has used up its budget of {budget}; raise `tokens` or `usd` in its file, or \
                 `budgets.turn` in config.toml"
            );
            return Err(ModelError::new(ModelFault::OverBudget, message));
        }
        self.check_day(ledger, &accepted.endpoint, Day::of(now, accepted.utc_offset_minutes))
    }

    /// With its lanes.
    pub fn of_a_turn(&self, turn: &Turn) -> Allowance {
        let usual = if turn.visit.is_some() { limits::TURN_TOKENS_IN_WORKSPACE } else { limits::TURN_TOKENS };
        Allowance { tokens: self.turn.tokens.or(Some(usual)), ..self.turn }
    }

    pub fn gists_per_day(&self) -> u32 {
        self.gists_per_day.unwrap_or(limits::GISTS_PER_DAY)
    }

    /// Whether any more may be spent today on behalf of `endpoint`.
    pub fn check_day(&self, ledger: &Ledger, endpoint: &EndpointId, today: Day) -> Result<(), ModelError> {
        let today = ledger.0.get(&today);
        let all = today.into_iter().flatten().map(|(_, spend)| *spend).fold(Spend::default(), Add::add);
        let day =
            Allowance { cost_micros: self.day.cost_micros.or(Some(limits::DAY_COST_MICROS)), ..self.day };
        day.check(all, "today's work", "budgets.day")?;
        let Some(allowance) = self.agents.get(endpoint) else { return Ok(()) };
        let spent = today.and_then(|today| today.get(endpoint)).copied().unwrap_or_default();
        allowance.check(spent, &format!("today's work for {endpoint}"), &format!("budgets.agents.{endpoint}"))
    }

    /// A budget in money that the owner has set cannot be kept for a model with no price.
    pub fn check_price(&self, model: &dyn Model) -> Result<(), ModelError> {
        self.check_price_with(None, model)
    }

    /// The same for a turn's round, since a lane has a budget of its own.
    pub fn check_price_in(&self, turn: &Turn, model: &dyn Model) -> Result<(), ModelError> {
        self.check_price_with(turn.mandate.as_ref().map(|mandate| &mandate.allowance), model)
    }

    fn check_price_with(&self, own: Option<&Allowance>, model: &dyn Model) -> Result<(), ModelError> {
        let mut allowances = [&self.turn, &self.day].into_iter().chain(self.agents.values()).chain(own);
        let name = model.name();
        if allowances.all(|it| it.cost_micros.is_none()) || self.price(model).is_some() {
            return Ok(());
        }
        let message =
            format!("a budget is in dollars, and {name} has no price; give it one under [prices.\"{name}\"]");
        Err(ModelError::new(ModelFault::OverBudget, message))
    }
}

impl Allowance {
    /// The limit that has been reached, in words.
    fn used_up_by(self, spent: Spend) -> Option<String> {
        match (self.tokens, self.cost_micros) {
            (Some(tokens), _) if spent.tokens >= tokens => Some(format!("{tokens} tokens")),
            (_, Some(cost)) if spent.cost_micros >= cost => {
                Some(format!("${:.2}", cost as f64 / MICROS as f64))
            }
            _ => None,
        }
    }

    fn check(self, spent: Spend, whose: &str, key: &str) -> Result<(), ModelError> {
        let Some(budget) = self.used_up_by(spent) else { return Ok(()) };
        let message =
            format!("{whose} has used up its budget of {budget}; raise `{key}` in config.toml to go further");
        Err(ModelError::new(ModelFault::OverBudget, message))
    }
}

impl Day {
    pub fn of(time: Time, utc_offset_minutes: i16) -> Self {
        let minutes = (time.0 / 60_000).saturating_add_signed(utc_offset_minutes.into());
        Self(u32::try_from(minutes / (24 * 60)).unwrap_or(u32::MAX))
    }
}

impl Ledger {
    pub fn add(&mut self, day: Day, endpoint: EndpointId, spend: Spend) {
        self.0.retain(|kept, _| kept.0.abs_diff(day.0) <= 1);
        let total = self.0.entry(day).or_default().entry(endpoint).or_default();
        *total = *total + spend;
    }
}

impl From<Usage> for Spend {
    fn from(usage: Usage) -> Self {
        let tokens = u64::from(usage.input_tokens) + u64::from(usage.output_tokens);
        Self { tokens, cost_micros: usage.cost_micros.unwrap_or(0) }
    }
}

impl Add for Spend {
    type Output = Self;

    fn add(self, more: Self) -> Self {
        Self {
            tokens: self.tokens.saturating_add(more.tokens),
            cost_micros: self.cost_micros.saturating_add(more.cost_micros),
        }
    }
}
