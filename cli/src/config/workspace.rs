//! `[workspaces]`: the folders in which an agent CLI may work with its own tools.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use cos_engine::{
    ids::ModelName,
    ports::agent::{Cli, Workspace},
};
use serde::Deserialize;

use super::{Choice, Config, Kind, is_plain_name};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = r#"a table such as { path = "~/code/shop" }"#)]
pub(super) struct WorkspaceKeys {
    path: PathBuf,
    model: Option<String>,
    #[serde(default)]
    slots: Vec<String>,
}

impl Kind {
    pub fn cli(self) -> Option<Cli> {
        match self {
            Self::ClaudeCli => Some(Cli::Claude),
            Self::CodexCli => Some(Cli::Codex),
            Self::CursorCli => Some(Cli::Cursor),
            _ => None,
        }
    }
}

impl Choice<'_> {
    /// The program of an agent CLI, and its first arguments.
    pub fn command(&self) -> Result<Option<Vec<String>>> {
        let Some(words) = &self.provider.command else { return Ok(None) };
        let words = self.expanded(words)?;
        match words.first() {
            // It is started in a workspace, whose files must not be able to take its place.
            Some(program) if program.starts_with('/') || !program.contains('/') => Ok(Some(words)),
            _ => Err(self.fault("command starts with a program's name, or with its full path")),
        }
    }
}

impl Config {
    pub fn agent_providers(&self) -> impl Iterator<Item = (Cli, Choice<'_>)> {
        self.providers().into_iter().filter_map(|choice| Some((choice.provider.kind.cli()?, choice)))
    }

    pub fn has_workspaces(&self) -> bool {
        !self.keys.workspaces.is_empty()
    }

    pub fn workspaces(&self) -> Result<Vec<Workspace>> {
        let mut found = Vec::new();
        for (name, keys) in &self.keys.workspaces {
            let workspace = self.workspace(name, keys.get_ref(), &found);
            found.push(
                workspace.map_err(|it| self.source.fault(keys.span(), format!("workspace {name}: {it}")))?,
            );
        }
        Ok(found)
    }

    fn workspace(&self, name: &str, keys: &WorkspaceKeys, others: &[Workspace]) -> Result<Workspace> {
        ensure!(is_plain_name(name), "its name must be 1 to 32 letters, digits, _ and -");
        let folder = self.source.folder(&keys.path)?.canonicalize()?;
        // An agent reads all of its workspace unasked.
        for secret in self.secret_places()?.into_iter().map(|it| it.canonicalize().unwrap_or(it)) {
            let overlaps = secret.starts_with(&folder) || folder.starts_with(&secret);
            ensure!(!overlaps, "it overlaps {}, which no agent may reach", secret.display());
        }
        for other in others {
            ensure!(
                !other.name.eq_ignore_ascii_case(name),
                "its name is that of {} but for case",
                other.name
            );
            ensure!(
                !keys.slots.iter().any(|it| other.slots.contains(it)),
                "{} has one of its slots",
                other.name
            );
        }
        let able = self.agent_providers().filter(|(cli, _)| cli.takes_workspaces());
        let able: Vec<_> = able.map(|(_, choice)| choice).collect();
        let named =
            keys.model.as_deref().map(|model| model.trim().split_once('/').unwrap_or((model.trim(), "")));
        let fitting: Vec<_> =
            able.iter().filter(|it| named.is_none_or(|(name, _)| name == it.name)).collect();
        let model = match (fitting.as_slice(), named.map(|(_, own)| own).filter(|own| !own.is_empty())) {
            ([only], own_name) => ModelName::new(only.name, own_name.or(only.model).unwrap_or("default")),
            _ => bail!(
                "give it a `model` whose provider is of kind claude-cli or codex-cli; only their edits can be gated"
            ),
        };
        Ok(Workspace { name: name.into(), folder, model, slots: keys.slots.clone() })
    }
}
