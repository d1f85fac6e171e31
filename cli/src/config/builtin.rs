//! `[web]`, `[files]` and `[shell]`: the built-in tools that are off until the owner asks for them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, ensure};
use cos_tools::{BuiltinConfig, FilesConfig, Grant, SearchConfig, ShellConfig, WebConfig};
use serde::{Deserialize, de::IgnoredAny};
use toml::Spanned;

use super::{
    Config, Source, is_plain_name,
    secret::{self, Secret},
};
use crate::home::expand_tilde;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Web {
    search: Option<Service>,
    url: Option<String>,
    key_env: Option<String>,
    key_file: Option<PathBuf>,
    key_command: Option<Vec<String>>,
    /// Only here so that it can be refused with advice.
    key: Option<IgnoredAny>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Service {
    Searxng,
    Brave,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = r#"a table such as { path = "~/Documents" }"#)]
pub(super) struct Folder {
    path: PathBuf,
    #[serde(default)]
    writable: bool,
    #[serde(default)]
    trusted: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Shell {
    enabled: bool,
    folder: Option<Spanned<PathBuf>>,
}

impl Config {
    /// Adds the search service's key to `secrets`.
    pub fn builtin(&self, secrets: &mut Vec<String>) -> Result<BuiltinConfig> {
        let (web, files, shell) = (self.web(secrets)?, self.files()?, self.shell()?);
        let calendars = self.calendars(secrets)?.map(Into::into);
        Ok(BuiltinConfig {
            notes: self.notes()?,
            home: self.home_folder().into(),
            board: self.board(secrets)?,
            files,
            web,
            shell,
            calendars,
        })
    }

    /// Whether built-in tools that are switched on go by this name.
    pub(super) fn has_builtin(&self, source: &str) -> bool {
        match source {
            "web" => self.keys.web.is_some(),
            "files" => !self.keys.files.is_empty(),
            "calendar" => !self.keys.calendars.is_empty(),
            "shell" => self.keys.shell.enabled,
            "board" | "card" | "projects" => self.keys.dashboard.is_some(),
            "workspace" => self.has_workspaces(),
            _ => false,
        }
    }

    fn web(&self, secrets: &mut Vec<String>) -> Result<Option<WebConfig>> {
        let Some(web) = &self.keys.web else { return Ok(None) };
        let search = web.get_ref().search(&self.source, secrets);
        let search =
            search.map_err(|problem| self.source.fault(web.span(), format!("[web]: {problem:#}")))?;
        Ok(Some(WebConfig { search }))
    }

    fn files(&self) -> Result<FilesConfig> {
        let grants = self.keys.files.iter().map(|(name, folder)| {
            let grant = folder.get_ref().grant(name, &self.source);
            grant.map_err(|problem| self.source.fault(folder.span(), format!("folder {name}: {problem}")))
        });
        Ok(FilesConfig { grants: grants.collect::<Result<_>>()?, secrets: self.secret_places()? })
    }

    /// The home, and every file that holds a key.
    pub(super) fn secret_places(&self) -> Result<Vec<PathBuf>> {
        let of_providers = self.keys.providers.values().map(|provider| provider.get_ref().secret());
        let of_servers = self.keys.mcp.values().map(|server| server.get_ref().secret());
        let places =
            of_providers.chain(of_servers).chain(self.keys.web.iter().map(|web| web.get_ref().secret()));
        let places = places.chain(self.keys.dashboard.iter().map(|dashboard| dashboard.get_ref().secret()));
        let key_files = places
            .filter_map(|place| place.file)
            .chain(self.calendar_secret_files())
            .map(|file| self.source.resolve(file));
        key_files.chain([Ok(self.source.home.root().into())]).collect()
    }

    fn shell(&self) -> Result<Option<ShellConfig>> {
        let folder = match &self.keys.shell {
            Shell { enabled: false, .. } => return Ok(None),
            Shell { folder: None, .. } => expand_tilde(Path::new("~"))?,
            Shell { folder: Some(named), .. } => self
                .source
                .folder(named.get_ref())
                .map_err(|problem| self.source.fault(named.span(), problem))?,
        };
        Ok(Some(ShellConfig { folder }))
    }
}

impl Web {
    fn secret(&self) -> Secret<'_> {
        Secret {
            noun: "key",
            variable: self.key_env.as_deref(),
            file: self.key_file.as_deref(),
            command: self.key_command.as_deref(),
        }
    }

    fn search(&self, source: &Source, secrets: &mut Vec<String>) -> Result<Option<SearchConfig>> {
        let (url, place) = (self.url.as_deref(), self.secret());
        ensure!(self.key.is_none(), secret::KEY_NOT_HERE);
        ensure!(place.places() <= 1, secret::ONLY_ONE_KEY);
        let search = match self.search {
            None => {
                ensure!(
                    url.is_none() && place.places() == 0,
                    r#"add search = "searxng" or search = "brave""#
                );
                return Ok(None);
            }
            Some(Service::Searxng) => {
                ensure!(place.places() == 0, "SearXNG takes no key");
                SearchConfig::searxng(url.context(r#"SearXNG needs a url, such as "http://127.0.0.1:8888""#)?)
            }
            Some(Service::Brave) => {
                let key = place.read(source)?.context("Brave needs key_env, key_file or key_command")?;
                secrets.push(key.clone());
                SearchConfig::brave(url, &key)
            }
        };
        search.map(Some).map_err(Error::msg)
    }
}

impl Folder {
    fn grant(&self, name: &str, source: &Source) -> Result<Grant> {
        ensure!(is_plain_name(name), "its name must be 1 to 32 letters, digits, _ and -");
        let root = source.folder(&self.path)?;
        ensure!(
            !root.canonicalize()?.starts_with(source.home.root().canonicalize()?),
            "it is in the home of cos, which no tool may reach"
        );
        Ok(Grant { name: name.into(), root, writable: self.writable, trusted: self.trusted })
    }
}
