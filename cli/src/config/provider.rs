//! `[providers]` and `[models]`: which model answers, and with what key.

use std::{
    fs,
    ops::Range,
    path::PathBuf,
    process::{Command, Stdio},
};

use anyhow::{Context, Error, Result, bail, ensure};
use serde::{Deserialize, de::IgnoredAny};
use toml::Spanned;

use super::{Config, is_plain_name, secret_variable};
use crate::home::expand_tilde;

const SMALLEST_CONTEXT_TOKENS: u32 = 1024;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Provider {
    #[serde(default)]
    pub kind: Kind,
    pub url: Option<String>,
    pub context_tokens: Option<u32>,
    key_env: Option<String>,
    key_file: Option<PathBuf>,
    key_command: Option<Vec<String>>,
    /// Only here so that it can be refused with advice.
    key: Option<Spanned<IgnoredAny>>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    #[default]
    Openai,
    Anthropic,
    Ollama,
    ClaudeCli,
    CodexCli,
    CursorCli,
    Embedded,
}

/// The provider that answers.
pub struct Choice<'a> {
    pub name: &'a str,
    pub provider: &'a Provider,
    /// Absent leaves it to the provider.
    pub model: Option<&'a str>,
    span: Range<usize>,
    config: &'a Config,
}

impl Config {
    pub(super) fn check_providers(&self) -> Result<()> {
        for (name, provider) in &self.keys.providers {
            let (span, provider) = (provider.span(), provider.get_ref());
            let sources =
                [provider.key_env.is_some(), provider.key_file.is_some(), provider.key_command.is_some()];
            let (span, problem) = match &provider.key {
                Some(key) => {
                    (key.span(), "keep the key out of this file: use key_env, key_file or key_command")
                }
                None if !is_plain_name(name) => {
                    (span, "a provider's name is 1 to 32 letters, digits, _ and -")
                }
                None if sources.iter().filter(|is_given| **is_given).count() > 1 => {
                    (span, "give only one of key_env, key_file and key_command")
                }
                None if provider.context_tokens.is_some_and(|tokens| tokens < SMALLEST_CONTEXT_TOKENS) => {
                    (span, "context_tokens must be at least 1024")
                }
                None => continue,
            };
            return Err(self.source.fault(span, problem));
        }
        let models = &self.keys.models;
        models
            .quick
            .iter()
            .chain(&models.plan)
            .chain(&models.fallback)
            .try_for_each(|it| self.named(it).map(drop))
    }

    /// Nothing if no provider is configured.
    pub fn choice(&self) -> Result<Option<Choice<'_>>> {
        if let Some(model) = self.keys.models.quick.as_ref().or(self.keys.models.plan.as_ref()) {
            return self.named(model).map(Some);
        }
        let mut providers =
            self.keys.providers.iter().map(|(name, provider)| self.choose(name, provider, None));
        match (providers.next(), providers.next()) {
            (Some(first), Some(second)) => Err(second.fault(format!(
                "there are several providers, so say which one answers: [models] quick = \"{}/MODEL\"",
                first.name
            ))),
            (only, _) => Ok(only),
        }
    }

    /// The keys of the other providers, where they can be had without running anything, for redaction.
    pub fn keys_at_hand(&self) -> impl Iterator<Item = String> {
        let quiet =
            self.keys.providers.iter().filter(|(_, provider)| provider.get_ref().key_command.is_none());
        quiet.filter_map(|(name, provider)| self.choose(name, provider, None).key().ok().flatten())
    }

    /// `model` is a provider, then perhaps a slash and the model's own name.
    pub fn model<'a>(&'a self, model: &'a str) -> Result<Choice<'a>> {
        let (name, own_name) = model.trim().split_once('/').unwrap_or((model.trim(), ""));
        let Some((name, provider)) = self.keys.providers.get_key_value(name) else {
            bail!("there is no [providers.{name}]; a model is its provider, a slash, then its own name");
        };
        Ok(self.choose(name, provider, Some(own_name).filter(|it| !it.is_empty())))
    }

    fn named<'a>(&'a self, model: &'a Spanned<String>) -> Result<Choice<'a>> {
        self.model(model.get_ref()).map_err(|problem| self.source.fault(model.span(), problem))
    }

    fn choose<'a>(
        &'a self,
        name: &'a str,
        provider: &'a Spanned<Provider>,
        model: Option<&'a str>,
    ) -> Choice<'a> {
        Choice { name, provider: provider.get_ref(), model, span: provider.span(), config: self }
    }
}

impl Choice<'_> {
    pub fn fault(&self, problem: impl std::fmt::Display) -> Error {
        self.config.source.fault(self.span.clone(), format!("provider {}: {problem:#}", self.name))
    }

    pub fn key(&self) -> Result<Option<String>> {
        self.read_key().map_err(|problem| self.fault(problem))
    }

    fn read_key(&self) -> Result<Option<String>> {
        let Provider { key_env, key_file, key_command, .. } = self.provider;
        let text = match (key_env, key_file, key_command.as_deref()) {
            (Some(variable), ..) => secret_variable(variable)?,
            (_, Some(path), _) => {
                let path = self.config.source.resolve(path)?;
                fs::read_to_string(&path)
                    .with_context(|| format!("cannot read its key file {}", path.display()))?
            }
            (.., Some([program, arguments @ ..])) => run_key_command(program, arguments)?,
            (.., Some([])) => bail!("key_command is empty"),
            (None, None, None) => return Ok(None),
        };
        // Password managers print notes after the secret.
        let key = text
            .trim_start_matches('\u{feff}')
            .split(['\r', '\n'])
            .map(str::trim)
            .find(|line| !line.is_empty());
        Ok(Some(key.context("its key is empty")?.into()))
    }
}

fn run_key_command(program: &str, arguments: &[String]) -> Result<String> {
    let output = Command::new(expand_tilde(program.as_ref())?)
        .args(arguments)
        .stderr(Stdio::inherit())
        .output()
        .with_context(|| format!("cannot run its key_command {program}"))?;
    ensure!(output.status.success(), "its key_command failed ({})", output.status);
    String::from_utf8(output.stdout).ok().context("its key_command did not print text")
}
