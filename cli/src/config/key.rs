//! Reading a key from where the configuration says it is.

use std::{
    fs,
    path::Path,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, bail, ensure};

use super::{Source, secret_variable};
use crate::home::expand_tilde;

pub const NOT_HERE: &str = "keep the key out of this file: use key_env, key_file or key_command";
pub const ONLY_ONE: &str = "give only one of key_env, key_file and key_command";

/// A section's `key_env`, `key_file` and `key_command`.
#[derive(Clone, Copy)]
pub(super) struct KeyPlace<'a> {
    pub variable: Option<&'a str>,
    pub file: Option<&'a Path>,
    pub command: Option<&'a [String]>,
}

impl KeyPlace<'_> {
    /// How many of the three are given.
    pub fn count(self) -> usize {
        [self.variable.is_some(), self.file.is_some(), self.command.is_some()].map(usize::from).iter().sum()
    }

    pub fn read(self, source: &Source) -> Result<Option<String>> {
        let text = match (self.variable, self.file, self.command) {
            (Some(variable), ..) => secret_variable(variable)?,
            (_, Some(path), _) => {
                let path = source.resolve(path)?;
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
