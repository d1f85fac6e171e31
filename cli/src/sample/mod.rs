//! The sample workspace: a made-up owner's home, with the real owner's models.

mod dates;
pub mod props;

use std::{env, fs, path::Path};

use anyhow::{Context, Result};
use cos_engine::log::{At, Layout, files};
use include_dir::{Dir, DirEntry, include_dir};
use jiff::civil::Date;
use toml::{Table, Value};

pub use self::dates::with_dates;
use self::props::Props;
use crate::{config::Config, home::Home};

static SAMPLE: Dir = include_dir!("$CARGO_MANIFEST_DIR/../examples/sample");
const PROPS_FILE: &str = "tools.toml";

/// Fills an empty folder. `props` are added to the sample's own, or replace them.
pub fn lay_out(folder: &Path, owners: &Config, today: Date, props: &Props) -> Result<Home> {
    let home = Home { layout: Layout::new(std::path::absolute(folder).at(folder)?) };
    files::create_folder(home.root())?;
    copy(&SAMPLE, home.root(), today)?;

    let mut all: Props = toml::from_str(&fs::read_to_string(home.root().join(PROPS_FILE)).at(folder)?)?;
    for (source, tools) in props {
        all.entry(source.clone()).or_default().extend(tools.clone());
    }
    write(&home.root().join(PROPS_FILE), toml::to_string(&all)?.as_bytes())?;

    let mut config: Table = fs::read_to_string(home.config()).at(folder)?.parse()?;
    for (key, value) in owners.model_settings()? {
        match (config.get_mut(&key), value) {
            (Some(Value::Table(own)), Value::Table(more)) => own.extend(more),
            (_, value) => drop(config.insert(key, value)),
        }
    }
    config.insert("mcp".into(), servers(&all, &home)?.into());
    write(&home.config(), toml::to_string(&config)?.as_bytes())?;
    Ok(home)
}

pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    path.parent().map_or(Ok(()), files::create_folder)?;
    Ok(fs::write(path, bytes).at(path)?)
}

fn copy(folder: &Dir, to: &Path, today: Date) -> Result<()> {
    folder.entries().iter().try_for_each(|entry| match entry {
        DirEntry::Dir(folder) => copy(folder, to, today),
        DirEntry::File(file) => match file.contents_utf8() {
            Some(text) => write(&to.join(file.path()), with_dates(text, today)?.as_bytes()),
            None => write(&to.join(file.path()), file.contents()),
        },
    })
}

fn servers(props: &Props, home: &Home) -> Result<Table> {
    let program = env::current_exe().context("cannot find cos's own program")?;
    let server = |(source, tools): (&String, &props::Tools)| {
        let file = home.root().join(PROPS_FILE);
        let command =
            [&*program.to_string_lossy(), "serve-props", &file.to_string_lossy(), source].map(String::from);
        let classes =
            Table::from_iter(tools.iter().map(|(name, tool)| (name.clone(), tool.class.to_string().into())));
        let keys = [("command".into(), Vec::from(command).into()), ("classes".into(), classes.into())];
        (source.clone(), Table::from_iter(keys).into())
    };
    Ok(props.iter().map(server).collect())
}
