//! `[dashboard]`: where the board and the projects' history are.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use cos_tools::{BoardConfig, is_project};
use serde::{Deserialize, de::IgnoredAny};

use super::{Config, Source, secret::Secret};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Dashboard {
    url: String,
    project: Option<String>,
    token_env: Option<String>,
    token_file: Option<PathBuf>,
    token_command: Option<Vec<String>>,
    /// Only here so that it can be refused with advice.
    token: Option<IgnoredAny>,
}

impl Config {
    /// Adds its token to `secrets`.
    pub(super) fn board(&self, secrets: &mut Vec<String>) -> Result<Option<BoardConfig>> {
        let Some(keys) = &self.keys.dashboard else { return Ok(None) };
        let board = keys.get_ref().board(&self.source);
        let board =
            board.map_err(|problem| self.source.fault(keys.span(), format!("[dashboard]: {problem:#}")))?;
        secrets.push(board.token.clone());
        Ok(Some(board))
    }
}

impl Dashboard {
    pub(super) fn secret(&self) -> Secret<'_> {
        Secret {
            noun: "token",
            variable: self.token_env.as_deref(),
            file: self.token_file.as_deref(),
            command: self.token_command.as_deref(),
        }
    }

    fn board(&self, source: &Source) -> Result<BoardConfig> {
        let advice = "give one of token_env, token_file and token_command";
        ensure!(self.token.is_none(), "keep the token out of this file: {advice}");
        ensure!(self.secret().places() == 1, advice);
        let project = self.project.as_deref().map(str::trim);
        ensure!(project.is_none_or(is_project), "`project` must be a UUID");
        Ok(BoardConfig {
            url: self.url.trim().parse().map_err(|problem| anyhow!("its url {problem}"))?,
            token: self.secret().read_bearer(source)?.context(advice)?,
            project: project.map(String::from),
            proposals: source.home.root().join("proposals"),
        })
    }
}
