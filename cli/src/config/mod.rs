//! `config.toml`. Every key is optional, and every fault names its line.

mod append;
mod builtin;
mod dashboard;
mod days;
mod mcp;
mod memory;
mod models;
mod policy;
mod provider;
mod reach;
mod secret;
mod speech;
mod workspace;

use std::{
    collections::BTreeMap,
    fmt::Display,
    fs,
    ops::Range,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Error, Result, anyhow, ensure};
use cos_engine::{
    ids::parse_duration,
    log::{At, files},
};
use jiff::tz::TimeZone;
use serde::{Deserialize, Deserializer, de::Error as _};
use toml::Spanned;

use self::mcp::Mcp;
pub use self::provider::{Choice, Kind, Provider};
use crate::home::{Home, expand_tilde};

pub struct Config {
    keys: Keys,
    source: Source,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Keys {
    listen: Option<Spanned<reach::Listen>>,
    allow_peers: Vec<Spanned<String>>,
    tls: Option<Spanned<reach::Tls>>,
    timezone: Option<Spanned<String>>,
    notes: Option<Spanned<PathBuf>>,
    providers: BTreeMap<String, Spanned<Provider>>,
    models: models::Models,
    mcp: BTreeMap<String, Spanned<Mcp>>,
    gates: Gates,
    policy: policy::Matrix,
    tools: policy::Tools,
    tripwires: policy::Tripwires,
    budgets: policy::Budgets,
    prices: BTreeMap<String, policy::PriceKeys>,
    speech: speech::Speech,
    memory: memory::Memory,
    web: Option<Spanned<builtin::Web>>,
    files: BTreeMap<String, Spanned<builtin::Folder>>,
    shell: builtin::Shell,
    dashboard: Option<Spanned<dashboard::Dashboard>>,
    workspaces: BTreeMap<String, Spanned<workspace::WorkspaceKeys>>,
    calendars: BTreeMap<String, Spanned<days::Calendar>>,
    brief: Option<Spanned<days::BriefKeys>>,
    weather: Option<Spanned<days::Weather>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Gates {
    lifetime: Option<Wait>,
    local_may_answer: bool,
}

impl Config {
    pub fn load(home: &Home) -> Result<Self> {
        let path = home.config();
        let text = files::if_present(fs::read_to_string(&path)).at(&path)?.unwrap_or_default();
        Self::parse(home, path, text)
    }

    /// Another file of the same form.
    pub fn read(home: &Home, path: &Path) -> Result<Self> {
        Self::parse(home, path.into(), fs::read_to_string(path).at(path)?)
    }

    fn parse(home: &Home, path: PathBuf, text: String) -> Result<Self> {
        let source = Source { path, text, home: home.clone() };
        // toml's own message quotes the line, which may hold a key.
        let keys = toml::from_str(&source.text)
            .map_err(|it| source.fault(it.span().unwrap_or_default(), it.message()))?;
        let config = Self { keys, source };
        config.check_providers()?;
        config.check_models()?;
        config.time_zone()?;
        config.brief()?;
        config.whisper()?;
        config.voice_model()?;
        config.voice_threshold()?;
        Ok(config)
    }

    pub fn time_zone(&self) -> Result<TimeZone> {
        let Some(name) = &self.keys.timezone else { return Ok(TimeZone::system()) };
        TimeZone::get(name.get_ref().trim()).map_err(|_| {
            self.source.fault(name.span(), "there is no such time zone; use a name such as \"Europe/Lisbon\"")
        })
    }

    /// Only the default folder is created, so that a mistyped path is noticed.
    pub fn notes(&self) -> Result<PathBuf> {
        let Some(named) = &self.keys.notes else {
            let folder = self.source.home.default_notes();
            files::create_folder(&folder)?;
            return Ok(folder);
        };
        self.source.folder(named.get_ref()).map_err(|problem| self.source.fault(named.span(), problem))
    }

    /// The folder that `notes` names, if it is there.
    pub fn named_notes(&self) -> Result<Option<PathBuf>> {
        let folder =
            self.keys.notes.as_ref().map(|named| self.source.resolve(named.get_ref())).transpose()?;
        Ok(folder.filter(|folder| folder.is_dir()))
    }

    pub fn local_may_answer(&self) -> bool {
        self.keys.gates.local_may_answer
    }

    pub fn cache(&self) -> PathBuf {
        self.source.home.layout.cache()
    }
}

struct Source {
    path: PathBuf,
    text: String,
    home: Home,
}

impl Source {
    fn fault(&self, span: Range<usize>, problem: impl Display) -> Error {
        let line = 1 + self.text.bytes().take(span.start).filter(|byte| *byte == b'\n').count();
        anyhow!("{}, line {line}: {problem}", self.path.display())
    }

    /// A relative path starts at the home, wherever cos is run from.
    fn resolve(&self, path: &Path) -> Result<PathBuf> {
        Ok(self.home.root().join(expand_tilde(path)?))
    }

    fn folder(&self, path: &Path) -> Result<PathBuf> {
        let folder = self.resolve(path)?;
        ensure!(folder.is_dir(), "{} is not a folder", folder.display());
        Ok(folder)
    }
}

/// A length of time, such as `"90s"` or `"24h"`.
#[derive(Clone, Copy)]
struct Wait(Duration);

impl<'de> Deserialize<'de> for Wait {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let wait = String::deserialize(from).ok().and_then(|text| parse_duration(&text)).map(Self);
        wait.ok_or_else(|| {
            D::Error::custom("expected a length of time in quotes, such as \"90s\" or \"24h\"")
        })
    }
}

fn is_plain_name(name: &str) -> bool {
    (1..=32).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

/// Its error repeats only what looks like a variable's name, since people paste the secret itself here.
fn secret_variable(name: &str) -> Result<String> {
    let is_name = name.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_');
    std::env::var(name).map_err(|_| match is_name {
        true => anyhow!("the environment variable {name} is not set"),
        false => anyhow!("no environment variable has that name; give the variable's name, not its value"),
    })
}
