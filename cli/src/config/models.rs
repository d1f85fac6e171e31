//! `[models]`: which model answers what, and who stands in for it.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use cos_engine::ports::model::Tier;
use cos_models::Routes;
use serde::Deserialize;
use toml::{Spanned, Table, Value};

use super::{Config, Kind, is_plain_name};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Models {
    quick: Option<Spanned<String>>,
    plan: Option<Spanned<String>>,
    fallback: Option<Vec<Spanned<String>>>,
    aliases: BTreeMap<String, Spanned<String>>,
}

impl Config {
    pub(super) fn check_models(&self) -> Result<()> {
        let Models { quick, plan, fallback, aliases } = &self.keys.models;
        for model in quick.iter().chain(plan).chain(fallback.iter().flatten()).chain(aliases.values()) {
            self.check_model(model.get_ref()).map_err(|problem| self.source.fault(model.span(), problem))?;
        }
        let is_unfit = |alias: &str| {
            !is_plain_name(alias) || alias.parse::<Tier>().is_ok() || self.keys.providers.contains_key(alias)
        };
        let problem = "an alias is 1 to 32 letters, digits, _ and -, and is neither a tier nor a provider";
        let unfit = aliases.iter().find(|(alias, _)| is_unfit(alias));
        unfit.map_or(Ok(()), |(_, model)| Err(self.source.fault(model.span(), problem)))
    }

    pub fn check_model(&self, model: &str) -> Result<()> {
        let name = model.trim().split('/').next().unwrap_or_default();
        let advice = "a model is its provider, a slash, then its own name";
        ensure!(self.keys.providers.contains_key(name), "there is no [providers.{name}]; {advice}");
        Ok(())
    }

    pub fn routes(&self) -> Routes {
        let Models { quick, plan, fallback, aliases } = &self.keys.models;
        let name = |model: &Spanned<String>| model.get_ref().trim().to_owned();
        let given = aliases.iter().map(|(alias, model)| (alias.clone(), name(model)));
        // Of two providers of one kind, the first gets the aliases.
        let implied = self.providers().into_iter().rev().flat_map(|choice| {
            implied_aliases(choice.provider.kind)
                .iter()
                .map(move |(alias, model)| (String::from(*alias), format!("{}/{model}", choice.name)))
        });
        let implied = implied.filter(|(alias, _)| !self.keys.providers.contains_key(alias));
        Routes {
            quick: quick.as_ref().map(name),
            plan: plan.as_ref().map(name),
            fallback: fallback.as_ref().map(|models| models.iter().map(name).collect()),
            aliases: implied.chain(given).collect(),
        }
    }

    /// What another home needs to answer with the same models.
    pub fn model_settings(&self) -> Result<Table> {
        let mut table: Table = self.source.text.parse()?;
        let providers = table.get_mut("providers").and_then(Value::as_table_mut).into_iter().flatten();
        for file in providers.filter_map(|(_, provider)| provider.get_mut("key_file")) {
            let path = self.source.resolve(file.as_str().unwrap_or_default().as_ref())?;
            *file = path.to_string_lossy().into_owned().into();
        }
        let embeddings = self.embeddings()?.map_or(Value::Boolean(false), Value::String);
        table.retain(|key, _| ["providers", "models", "prices", "budgets", "timezone"].contains(&key));
        table.insert("memory".into(), Table::from_iter([("embeddings".into(), embeddings)]).into());
        Ok(table)
    }

    /// Who answers an ordinary turn while nothing is wrong, as far as the file says.
    pub fn quick_model(&self) -> Option<String> {
        let routes = self.routes();
        routes.quick.or(routes.plan).or_else(|| {
            let first = self.providers().into_iter().next()?;
            Some(first.model.map_or(first.name.into(), |model| format!("{}/{model}", first.name)))
        })
    }
}

/// The names that the glasses app has for models. An empty model leaves it to the provider.
fn implied_aliases(kind: Kind) -> &'static [(&'static str, &'static str)] {
    match kind {
        Kind::ClaudeCli => &[("opus", "opus"), ("fable", "fable"), ("haiku", "haiku")],
        Kind::CodexCli => &[("codex-frontier", ""), ("codex-balanced", "")],
        Kind::CursorCli => &[("cursor-grok", ""), ("cursor-composer", "")],
        Kind::Ollama => &[("ollama", "")],
        Kind::Openai | Kind::Anthropic | Kind::Embedded => &[],
    }
}
