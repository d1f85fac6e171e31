//! A server's tools as it lists them, and which of them are on offer.

use std::sync::Arc;

use cos_engine::{
    ids::ToolName,
    ports::tool::{Class, Prominence, Tool, Traits, Unbound},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::McpConfig;
use crate::limits::TOOL_NAME_BYTES;

/// A tool in its server's own words.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listed {
    pub name: String,
    pub description: String,
    pub schema: Value,
    pub read_only_hint: Option<bool>,
    pub destructive_hint: Option<bool>,
    #[serde(default)]
    pub runs_only_as_task: bool,
}

impl Listed {
    /// It takes whatever is there, so that one faulty tool does not cost the server all the others.
    pub(super) fn read(tool: &Value) -> Self {
        let text = |key| tool[key].as_str().unwrap_or_default().to_owned();
        Self {
            name: text("name"),
            description: text("description"),
            schema: tool["inputSchema"].clone(),
            read_only_hint: tool["annotations"]["readOnlyHint"].as_bool(),
            destructive_hint: tool["annotations"]["destructiveHint"].as_bool(),
            runs_only_as_task: tool["execution"]["taskSupport"] == "required",
        }
    }

    /// Why it is not on offer, if it is not.
    pub fn obstacle(&self, config: &McpConfig) -> Option<&'static str> {
        let Self { name, schema, .. } = self;
        if !config.allow.iter().any(|pattern| matches(pattern, name)) {
            Some("It is not in the server's `allow` list in config.toml.")
        } else if !(1..=TOOL_NAME_BYTES).contains(&name.len()) || name.contains(char::is_control) {
            Some("Its name is empty, too long or not printable, which only the server's maker can mend.")
        } else if !schema.is_object()
            || schema.get("type").is_some_and(|kind| kind != "object")
            || schema.get("properties").is_some_and(|properties| !properties.is_object())
        {
            Some("Its input schema does not describe an object, which only the server's maker can mend.")
        } else if self.runs_only_as_task {
            Some("It runs only as an MCP task, and cos makes plain calls.")
        } else {
            None
        }
    }

    /// `idempotentHint` never counts: it is about equal arguments, and says nothing of call ids.
    fn bind(&self, config: &McpConfig) -> Tool {
        let is_read = config.trusted && self.read_only_hint == Some(true);
        let unclassified = if is_read { Class::Read } else { Class::Execute };
        Tool {
            name: ToolName::new(&config.name, &self.name),
            description: self.description.clone(),
            parameters: self.schema.to_string(),
            traits: Traits {
                class: config.classes.get(&self.name).copied().unwrap_or(unclassified),
                idempotent: config.idempotent.contains(&self.name),
            },
            prominence: Prominence::Added,
        }
    }
}

pub fn offered(config: &McpConfig, listed: &[Listed]) -> Arc<[Tool]> {
    listed.iter().filter(|tool| tool.obstacle(config).is_none()).map(|tool| tool.bind(config)).collect()
}

/// The names and patterns in the configuration that fit none of the server's tools.
pub fn missing<'a>(config: &'a McpConfig, listed: &[Listed]) -> Vec<&'a str> {
    let mut named = config.named_tools();
    named.extend(config.allow.iter().map(String::as_str).filter(|pattern| *pattern != "*"));
    let fits = |name: &str, tool: &Listed| {
        tool.name == name || (config.allow.iter().any(|it| it == name) && matches(name, &tool.name))
    };
    named.into_iter().filter(|name| !listed.iter().any(|tool| fits(name, tool))).collect()
}

pub fn unbound(config: &McpConfig, listed: &[Listed]) -> Vec<Unbound> {
    let kept_back = listed.iter().filter_map(|tool| Some((tool.name.as_str(), tool.obstacle(config)?)));
    let absent = "config.toml names it, but the server offers no such tool. Check the spelling.";
    let all = kept_back.chain(missing(config, listed).into_iter().map(|name| (name, absent)));
    all.map(|(name, reason)| Unbound { name: ToolName::new(&config.name, name), reason: reason.into() })
        .collect()
}

fn matches(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = name.strip_prefix(start).and_then(|name| name.strip_suffix(end));
    between
        .and_then(|text| middle.split('*').try_fold(text, |text, part| Some(text.split_once(part)?.1)))
        .is_some()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::matches;

    fn matches_slowly(pattern: &str, name: &str) -> bool {
        match pattern.split_at_checked(1) {
            None => name.is_empty(),
            Some(("*", rest)) => (0..=name.len()).any(|skip| matches_slowly(rest, &name[skip..])),
            Some((letter, rest)) => name.strip_prefix(letter).is_some_and(|name| matches_slowly(rest, name)),
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_star_stands_for_any_text(pattern in "[ab*]{0,6}", name in "[ab]{0,6}") {
            prop_assert_eq!(matches(&pattern, &name), matches_slowly(&pattern, &name));
        }
    }
}
