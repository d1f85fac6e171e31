//! A secret that the configuration points at: in a variable, in a file, or printed by a command.

use std::{
    fs,
    path::Path,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, bail, ensure};

use super::{Source, secret_variable};
use crate::home::expand_tilde;

pub const KEY_NOT_HERE: &str = "keep the key out of this file: use key_env, key_file or key_command";
pub const ONLY_ONE_KEY: &str = "give only one of key_env, key_file and key_command";

pub(super) struct Secret<'a> {
    /// What its settings begin with, such as `key` for `key_env`.
    pub noun: &'static str,
    pub variable: Option<&'a str>,
    pub file: Option<&'a Path>,
    pub command: Option<&'a [String]>,
}

impl Secret<'_> {
    pub fn places(&self) -> usize {
        self.variable.iter().len() + self.file.iter().len() + self.command.iter().len()
    }

    pub fn read(&self, source: &Source) -> Result<Option<String>> {
        let noun = self.noun;
        let text = match (self.variable, self.file, self.command) {
            (Some(variable), ..) => secret_variable(variable)?,
            (_, Some(path), _) => {
                let path = source.resolve(path)?;
                fs::read_to_string(&path)
                    .with_context(|| format!("cannot read its {noun} file {}", path.display()))?
            }
            (.., Some([program, arguments @ ..])) => self.run(program, arguments)?,
            (.., Some([])) => bail!("{noun}_command is empty"),
            (None, None, None) => return Ok(None),
        };
        // Password managers print notes after the secret.
        let secret = text
            .trim_start_matches('\u{feff}')
            .split(['\r', '\n'])
            .map(str::trim)
            .find(|line| !line.is_empty());
        Ok(Some(secret.with_context(|| format!("its {noun} is empty"))?.into()))
    }

    /// For an `Authorization` header. People often keep the word `Bearer` with it.
    pub fn read_bearer(&self, source: &Source) -> Result<Option<String>> {
        let token = self.read(source)?.map(|token| token.trim_start_matches("Bearer ").to_owned());
        ensure!(
            token.iter().flat_map(|token| token.bytes()).all(|byte| byte.is_ascii_graphic()),
            "its token has a space or a letter that no token has"
        );
        Ok(token)
    }

    fn run(&self, program: &str, arguments: &[String]) -> Result<String> {
        let noun = self.noun;
        let output = Command::new(expand_tilde(program.as_ref())?)
            .args(arguments)
            .stderr(Stdio::inherit())
            .output()
            .with_context(|| format!("cannot run its {noun}_command {program}"))?;
        ensure!(output.status.success(), "its {noun}_command failed ({})", output.status);
        String::from_utf8(output.stdout)
            .ok()
            .with_context(|| format!("its {noun}_command did not print text"))
    }
}
