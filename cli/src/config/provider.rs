//! `[providers]`: where the models are, and their keys.

use std::{ops::Range, path::PathBuf};

use anyhow::{Error, Result};
use cos_engine::ports::process::Program;
use serde::{Deserialize, de::IgnoredAny};
use toml::Spanned;

use super::{
    Config, is_plain_name,
    secret::{self, Secret},
};
use crate::home::expand_tilde;

const SMALLEST_CONTEXT_TOKENS: u32 = 1024;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Provider {
    #[serde(default)]
    pub kind: Kind,
    pub url: Option<String>,
    model: Option<String>,
    pub context_tokens: Option<u32>,
    pub images: Option<bool>,
    pub free: Option<bool>,
    start: Option<Vec<String>>,
    /// Of an agent CLI.
    pub(super) command: Option<Vec<String>>,
    key_env: Option<String>,
    key_file: Option<PathBuf>,
    key_command: Option<Vec<String>>,
    /// Only here so that it can be refused with advice.
    key: Option<Spanned<IgnoredAny>>,
}

impl Provider {
    pub(super) fn secret(&self) -> Secret<'_> {
        Secret {
            noun: "key",
            variable: self.key_env.as_deref(),
            file: self.key_file.as_deref(),
            command: self.key_command.as_deref(),
        }
    }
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

/// One configured provider.
pub struct Choice<'a> {
    pub name: &'a str,
    pub provider: &'a Provider,
    /// Its default. Absent leaves it to the provider.
    pub model: Option<&'a str>,
    span: Range<usize>,
    config: &'a Config,
}

impl Config {
    pub(super) fn check_providers(&self) -> Result<()> {
        for (name, provider) in &self.keys.providers {
            let (span, provider) = (provider.span(), provider.get_ref());
            let (span, problem) = match &provider.key {
                Some(key) => (key.span(), secret::KEY_NOT_HERE),
                None if !is_plain_name(name) => {
                    (span, "a provider's name is 1 to 32 letters, digits, _ and -")
                }
                None if provider.kind.cli().is_some()
                    && (provider.url.is_some() || provider.secret().places() > 0) =>
                {
                    (span, "an agent CLI takes no url and no key; it uses its own login")
                }
                None if provider.kind.cli().is_none() && provider.command.is_some() => {
                    (span, "`command` is only for the kinds claude-cli, codex-cli and cursor-cli")
                }
                None if provider.secret().places() > 1 => (span, secret::ONLY_ONE_KEY),
                None if provider.context_tokens.is_some_and(|tokens| tokens < SMALLEST_CONTEXT_TOKENS) => {
                    (span, "context_tokens must be at least 1024")
                }
                None if provider.start.as_ref().is_some_and(Vec::is_empty) => (span, "start is empty"),
                None => continue,
            };
            return Err(self.source.fault(span, problem));
        }
        Ok(())
    }

    /// As far as that shows without running anything.
    pub fn missing_keys(&self) -> impl Iterator<Item = Error> {
        let quiet = self.providers().into_iter().filter(|choice| choice.provider.key_command.is_none());
        quiet.filter_map(|choice| choice.key().err())
    }

    /// In the order of the file.
    pub fn providers(&self) -> Vec<Choice<'_>> {
        let mut choices = Vec::from_iter(self.keys.providers.iter().map(|(name, provider)| {
            let (span, provider) = (provider.span(), provider.get_ref());
            let model = provider.model.as_deref().map(str::trim).filter(|model| !model.is_empty());
            Choice { name, provider, model, span, config: self }
        }));
        choices.sort_by_key(|choice| choice.span.start);
        choices
    }
}

impl Choice<'_> {
    pub fn fault(&self, problem: impl std::fmt::Display) -> Error {
        self.config.source.fault(self.span.clone(), format!("provider {}: {problem:#}", self.name))
    }

    /// What starts its server. It runs in the home, where other relative paths start too.
    pub fn start(&self) -> Result<Option<Program>> {
        let Some(words) = &self.provider.start else { return Ok(None) };
        let command = self.expanded(words)?;
        Ok(Some(Program {
            command,
            folder: Some(self.config.source.home.root().into()),
            ..Program::default()
        }))
    }

    pub(super) fn expanded(&self, words: &[String]) -> Result<Vec<String>> {
        let expand = |word: &String| Ok(expand_tilde(word.as_ref())?.to_string_lossy().into_owned());
        words.iter().map(expand).collect::<Result<_>>().map_err(|problem| self.fault(problem))
    }

    pub fn key(&self) -> Result<Option<String>> {
        self.provider.secret().read(&self.config.source).map_err(|problem| self.fault(problem))
    }
}
