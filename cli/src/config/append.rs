//! Adds a section at the end of `config.toml`, and leaves the owner's own text as it is.

use std::fs;

use anyhow::{Result, bail};
use cos_engine::log::{At, files};

use super::Config;

impl Config {
    pub fn with_section(&self, section: &str) -> Result<Self> {
        let before = &self.source.text;
        let gap = match before.chars().last() {
            None => "",
            Some('\n') => "\n",
            Some(_) => "\n\n",
        };
        let line_end = if before.contains("\r\n") { "\r\n" } else { "\n" };
        let text = before.clone() + &format!("{gap}{section}").replace('\n', line_end);
        if text.parse::<toml::Table>().is_err() {
            let path = self.source.path.display();
            bail!("add this to {path} yourself, since it does not fit at the end:\n\n{section}");
        }
        Self::parse(&self.source.home, self.source.path.clone(), text)
    }

    /// A link, as into a repository of dotfiles, stays a link.
    pub fn save(&self) -> Result<()> {
        let path = &self.source.path;
        files::create_folder(self.source.home.root())?;
        let target = files::if_present(fs::canonicalize(path)).at(path)?;
        Ok(files::write_atomically(target.as_ref().unwrap_or(path), self.source.text.as_bytes())?)
    }
}
