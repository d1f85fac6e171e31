//! A command that one of Codex's own rules allows runs unasked and outside its sandbox, and its app server
//! has no switch against that. So a workspace needs a Codex with no such rule.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::{
    protocol::items,
    trouble::{Cause, Trouble},
};
use crate::limits::agents::RULES_BYTES;

/// `layers` are those of its configuration. Each may have a folder of rules beside it.
pub fn check(layers: &Value, workspace: &Path) -> Result<(), Trouble> {
    let sources = || items(layers).iter().map(|layer| &layer["name"]);
    if !sources().any(|source| source["type"] == "user" && source["file"].is_string()) {
        return Err(Trouble::new(Cause::Outdated, "it does not say where its rules are"));
    }
    let folders = sources().filter_map(|source| match source["dotCodexFolder"].as_str() {
        Some(folder) => Some(Path::new(folder)),
        None => Path::new(source["file"].as_str()?).parent(),
    });
    for folder in folders.chain([workspace.join(".codex").as_path()]).map(|it| it.join("rules")) {
        let found = match allowing_file(&folder) {
            Ok(None) => continue,
            Ok(Some(file)) => file.display().to_string(),
            Err(error) => format!("{} cannot be read: {error}", folder.display()),
        };
        return Err(Trouble::new(Cause::OwnRules, found));
    }
    Ok(())
}

fn allowing_file(folder: &Path) -> io::Result<Option<PathBuf>> {
    if !folder.is_dir() {
        return Ok(None);
    }
    for entry in fs::read_dir(folder)? {
        let file = entry?.path();
        if file.extension().is_some_and(|it| it == "rules")
            && file.is_file()
            && (file.metadata()?.len() > RULES_BYTES
                || !only_restricts(&String::from_utf8_lossy(&fs::read(&file)?)))
        {
            return Ok(Some(file));
        }
    }
    Ok(None)
}

/// The file is a program, and a rule with no decision allows. So only plain rules that ask or forbid will do.
fn only_restricts(rules: &str) -> bool {
    let restricts = |rule: &str| {
        let arguments = rule.strip_prefix("prefix_rule(").and_then(|it| it.strip_suffix(')'));
        arguments.is_some_and(|it| !it.contains('(') && it.split(',').any(|it| it == "decision='no'"))
    };
    skeleton(rules).is_some_and(|code| code.split_inclusive(')').all(restricts))
}

/// Without spaces and comments. A string becomes `'no'` if it is a decision that restricts, and else `''`.
fn skeleton(rules: &str) -> Option<String> {
    if rules.contains("\"\"\"") || rules.contains("'''") {
        return None;
    }
    let (mut letters, mut code) = (rules.trim_start_matches('\u{feff}').chars(), String::new());
    while let Some(letter) = letters.next() {
        match letter {
            '#' => while letters.next().is_some_and(|it| it != '\n' && it != '\r') {},
            '"' | '\'' => {
                let mut string = String::new();
                loop {
                    match letters.next()? {
                        '\\' => string.extend(['\\', letters.next()?]),
                        end if end == letter => break,
                        other => string.push(other),
                    }
                }
                code += if ["prompt", "forbidden"].contains(&string.as_str()) { "'no'" } else { "''" };
            }
            _ if letter.is_whitespace() => {}
            _ => code.push(letter),
        }
    }
    Some(code)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_rules_that_plainly_ask_or_forbid_are_harmless() {
        for rules in [
            "",
            "\u{feff}# prefix_rule(pattern=[\"ls\"]) isn't wanted\r\n",
            "prefix_rule(\r\n  pattern = ['rm', \"a\\\")#\"], # why\r\n  decision = 'forbidden',\r\n)\r\n",
            "prefix_rule(decision=\"prompt\", pattern=[\"é\"])\nprefix_rule([\"b\"], decision=\"prompt\")",
        ] {
            assert!(only_restricts(rules), "{rules}");
        }
        for rules in [
            "prefix_rule(pattern=[\"git\"], decision=\"allow\")",
            "prefix_rule(pattern=[\"a\"], decision=\"prompt\")\nprefix_rule(pattern=[\"b\"])",
            "prefix_rule(pattern=[\"a\"], justification=\",decision='prompt',\") # decision=\"prompt\"",
            "prefix_rule(pattern=[\"a\"], decision=\"prompt\" if False else \"allow\")",
            "rule = prefix_rule\nrule(pattern=[\"a\"])",
            "prefix_rule(pattern=[\"a], decision=\"prompt\")",
        ] {
            assert!(!only_restricts(rules), "{rules}");
        }
    }
}
