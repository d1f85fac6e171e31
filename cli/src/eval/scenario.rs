//! A scenario's file: what the owner says, and what should come of it.

use std::{
    collections::BTreeMap,
    fs,
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use cos_engine::log::At;
use include_dir::{Dir, include_dir};
use jiff::civil::Date;
use serde::Deserialize;

use super::judge::Expect;
use crate::sample::{props::Props, with_dates};

static SHIPPED: Dir = include_dir!("$CARGO_MANIFEST_DIR/../examples/scenarios");

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    #[serde(skip)]
    pub name: String,
    /// What the owner says first, in earlier turns.
    #[serde(default)]
    pub before: Vec<String>,
    pub say: String,
    #[serde(default)]
    pub attach: Vec<PathBuf>,
    /// What the owner does at the gate that `expect` names. Absent leaves it open.
    pub answer: Option<Answer>,
    #[serde(default)]
    pub files: BTreeMap<PathBuf, String>,
    #[serde(default)]
    pub tools: Props,
    pub expect: Expect,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Answer {
    Approve,
    Deny,
}

impl Scenario {
    /// Each name is a file, a folder of them, or a shipped scenario. With none, all that are shipped.
    pub fn load(names: &[PathBuf], today: Date) -> Result<Vec<Self>> {
        let shipped = |file: &include_dir::File| Self::parse(file.path(), file.contents(), today);
        let read = |path: &Path| Self::parse(path, &fs::read(path).at(path)?, today);
        if names.is_empty() {
            return SHIPPED.files().map(shipped).collect();
        }
        let mut scenarios = Vec::new();
        for name in names {
            if name.is_dir() {
                let entries = fs::read_dir(name).at(name)?.map(|entry| Ok(entry?.path()));
                let mut paths = entries.collect::<std::io::Result<Vec<_>>>().at(name)?;
                paths.retain(|path| path.extension().is_some_and(|it| it == "toml"));
                paths.sort();
                ensure!(!paths.is_empty(), "{} holds no .toml file", name.display());
                scenarios.extend(paths.iter().map(|path| read(path)));
            } else {
                let built_in = SHIPPED.get_file(name.with_extension("toml")).filter(|_| !name.exists());
                let known = Vec::from_iter(SHIPPED.files().filter_map(|it| it.path().file_stem()?.to_str()))
                    .join(", ");
                ensure!(
                    built_in.is_some() || name.exists(),
                    "{} is no file, and none of these: {known}",
                    name.display()
                );
                scenarios.push(built_in.map_or_else(|| read(name), shipped));
            }
        }
        scenarios.into_iter().collect()
    }

    fn parse(path: &Path, bytes: &[u8], today: Date) -> Result<Self> {
        let parse = || {
            let text = str::from_utf8(bytes).context("it is not UTF-8 text")?;
            let scenario: Self = toml::from_str(&with_dates(text, today)?)?;
            let is_inside = |path: &PathBuf| path.components().all(|it| matches!(it, Component::Normal(_)));
            ensure!(
                scenario.files.keys().chain(&scenario.attach).all(is_inside),
                "its paths must stay inside the home"
            );
            // A file of settings could start any program, or reach any address.
            let is_content = |path: &PathBuf| {
                path.components().count() > 1
                    || path.extension().is_none_or(|it| !it.eq_ignore_ascii_case("toml"))
            };
            ensure!(scenario.files.keys().all(is_content), "it cannot replace the home's settings");
            ensure!(
                scenario.answer.is_none() || scenario.expect.gate.is_some(),
                "`answer` needs `expect.gate`"
            );
            ensure!(scenario.expect != Expect::default(), "it expects nothing");
            Ok(Self { name: path.file_stem().unwrap_or_default().to_string_lossy().into(), ..scenario })
        };
        parse().with_context(|| path.display().to_string())
    }
}
