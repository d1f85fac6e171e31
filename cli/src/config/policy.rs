//! `[policy]`, `[tools]`, `[tripwires]`, `[budgets]` and `[prices]`: what may run, and at what cost.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, ensure};
use cos_engine::{
    arguments::Path,
    ids::{ModelName, ToolName},
    policy::{self, Allowance, Check, Handling, Pattern, Policy, Price, Rate, Stance},
    ports::tool::Class,
};
use serde::{Deserialize, Deserializer, de::Error as _};
use toml::Spanned;

use super::{Config, Wait};

pub(super) type Matrix = HashMap<Class, Spanned<Stance>>;
/// By source, then by the tool's own name.
pub(super) type Tools = BTreeMap<String, BTreeMap<String, Spanned<ToolKeys>>>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ToolKeys {
    policy: Option<Stance>,
    destination: Option<Vec<Path>>,
    touches: Option<Vec<Path>>,
    address: Option<Path>,
    check: Option<CheckKeys>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CheckKeys {
    tool: String,
    #[serde(default)]
    arguments: serde_json::Map<String, serde_json::Value>,
    r#match: BTreeMap<Path, String>,
    #[serde(default)]
    failed: BTreeMap<Path, String>,
    time: Option<Path>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Tripwires {
    burst: Option<Spanned<String>>,
    denials: Option<Spanned<String>>,
    patterns: Vec<Spanned<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Budgets {
    turn: AllowanceKeys,
    day: AllowanceKeys,
    agents: BTreeMap<String, Spanned<AllowanceKeys>>,
    gists_per_day: Option<u32>,
}

#[derive(Default, Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct AllowanceKeys {
    tokens: Option<u64>,
    usd: Option<Dollars>,
}

/// For a million tokens.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PriceKeys {
    input: Dollars,
    cached: Option<Dollars>,
    cache_write: Option<Dollars>,
    output: Dollars,
}

#[derive(Clone, Copy)]
struct Dollars {
    micros: u64,
}

impl Config {
    /// `built_in` is what the adapters know of their own tools. The file's keys go over it.
    pub fn policy(&self, built_in: HashMap<ToolName, Handling>) -> Result<Policy> {
        let keys = &self.keys;
        let mut policy = Policy {
            tools: built_in,
            opaque_sources: keys.mcp.keys().cloned().collect(),
            tripwires: self.tripwires()?,
            budgets: self.budgets()?,
            ..Policy::default()
        };
        if let Some(Wait(lifetime)) = keys.gates.lifetime {
            policy.gate_lifetime = lifetime;
        }
        for (class, stance) in &keys.policy {
            if (*class, *stance.get_ref()) == (Class::Credential, Stance::Allow) {
                return Err(self
                    .source
                    .fault(stance.span(), "the class credential can be asked or denied, not allowed"));
            }
            policy.classes.insert(*class, *stance.get_ref());
        }
        for (source, tools) in &keys.tools {
            for (tool, keys) in tools {
                let handling = policy.tools.entry(ToolName::new(source, tool)).or_default();
                keys.get_ref()
                    .apply(source, handling)
                    .map_err(|problem| self.source.fault(keys.span(), problem))?;
            }
        }
        Ok(policy)
    }

    /// Only where the file itself gives one.
    pub fn class_of(&self, tool: &ToolName) -> Option<Class> {
        let (source, name) = tool.parts();
        self.keys.mcp.get(source)?.get_ref().classes.get(name).copied()
    }

    fn tripwires(&self) -> Result<policy::Tripwires> {
        let (keys, default) = (&self.keys.tripwires, policy::Tripwires::default());
        let rate = |text: &Option<Spanned<String>>, default: Rate| match text {
            Some(text) => text.get_ref().parse().map_err(|problem| self.source.fault(text.span(), problem)),
            None => Ok(default),
        };
        let pattern = |text: &Spanned<String>| {
            Pattern::new(text.get_ref())
                .ok_or_else(|| self.source.fault(text.span(), "this is not a regular expression"))
        };
        Ok(policy::Tripwires {
            burst: rate(&keys.burst, default.burst)?,
            denials: rate(&keys.denials, default.denials)?,
            patterns: keys.patterns.iter().map(pattern).collect::<Result<_>>()?,
        })
    }

    fn budgets(&self) -> Result<policy::Budgets> {
        let Budgets { turn, day, agents, gists_per_day } = &self.keys.budgets;
        let agent = |(name, keys): (&String, &Spanned<AllowanceKeys>)| {
            let endpoint = name.parse().map_err(|problem| self.source.fault(keys.span(), problem))?;
            Ok((endpoint, keys.get_ref().allowance()))
        };
        let price = |(model, PriceKeys { input, cached, cache_write, output }): (&String, &PriceKeys)| {
            let [cached, cache_write] = [cached, cache_write].map(|price| price.unwrap_or(*input).micros);
            let price =
                Price { input: input.micros, cached, cache_write, output: output.micros, surcharge: None };
            (ModelName::from(model.as_str()), price)
        };
        Ok(policy::Budgets {
            gists_per_day: *gists_per_day,
            turn: turn.allowance(),
            day: day.allowance(),
            agents: agents.iter().map(agent).collect::<Result<_>>()?,
            prices: self.keys.prices.iter().map(price).collect(),
        })
    }
}

impl ToolKeys {
    fn apply(&self, source: &str, handling: &mut Handling) -> Result<()> {
        handling.stance = self.policy;
        self.destination.iter().for_each(|paths| handling.destination.clone_from(paths));
        handling.touches = self.touches.clone().or(handling.touches.take());
        handling.address = self.address.clone().or(handling.address.take());
        let Some(keys) = &self.check else { return Ok(()) };
        let check = handling.check.insert(Check {
            tool: keys.tool.parse().unwrap_or_else(|_| ToolName::new(source, &keys.tool)),
            arguments: keys.arguments.clone().into(),
            matches: keys.r#match.clone(),
            failed: keys.failed.clone(),
            time: keys.time.clone(),
        });
        ensure!(
            check.is_specific(),
            "this check could take an earlier, identical call for this one; match on \"{{call_id}}\" or \
             \"{{result.FIELD}}\", or name the record's `time`"
        );
        Ok(())
    }
}

impl AllowanceKeys {
    fn allowance(self) -> Allowance {
        Allowance { tokens: self.tokens, cost_micros: self.usd.map(|dollars| dollars.micros) }
    }
}

impl<'de> Deserialize<'de> for Dollars {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let dollars = f64::deserialize(from).ok().filter(|dollars| dollars.is_finite() && *dollars >= 0.0);
        let micros = dollars.map(|dollars| Self { micros: (dollars * 1e6).round() as u64 });
        micros.ok_or_else(|| {
            D::Error::custom("expected a number of US dollars with no quotes or sign, such as 2.50")
        })
    }
}
