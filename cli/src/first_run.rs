//! Before a large download, offers the better options that are at hand, and saves the choice.
//!
//! A key in the environment is not consent, so none is used until the owner picks it here.

use std::env;

use anyhow::{Result, bail};
use indicatif::DecimalBytes;

use crate::{
    config::Config,
    home::Home,
    keyboard::{Keyboard, Typed},
    wiring::{self, EMBEDDED_PROVIDER},
};

struct Service {
    name: &'static str,
    variable: &'static str,
    url: &'static str,
    model: &'static str,
}

#[rustfmt::skip]
const SERVICES: [Service; 6] = [
    Service { name: "anthropic", variable: "ANTHROPIC_API_KEY", url: "https://api.anthropic.com/v1", model: "claude-sonnet-4-5" },
    Service { name: "openai", variable: "OPENAI_API_KEY", url: "https://api.openai.com/v1", model: "gpt-5-mini" },
    Service { name: "openrouter", variable: "OPENROUTER_API_KEY", url: "https://openrouter.ai/api/v1", model: "openrouter/auto" },
    Service { name: "gemini", variable: "GEMINI_API_KEY", url: "https://generativelanguage.googleapis.com/v1beta/openai", model: "gemini-flash-latest" },
    Service { name: "mistral", variable: "MISTRAL_API_KEY", url: "https://api.mistral.ai/v1", model: "mistral-medium-latest" },
    Service { name: "deepseek", variable: "DEEPSEEK_API_KEY", url: "https://api.deepseek.com/v1", model: "deepseek-chat" },
];

pub async fn offer_models(home: &Home) -> Result<()> {
    let at_hand: Vec<_> =
        SERVICES.iter().filter(|it| env::var_os(it.variable).is_some_and(|key| !key.is_empty())).collect();
    if at_hand.is_empty() || !Config::load(home)?.providers().is_empty() {
        return Ok(());
    }
    let Some(bytes) = wiring::download_without_config().await else { return Ok(()) };

    aside!("Which model should answer?");
    aside!("  1  One on this machine: a download of {}, and it needs 7 GB of memory.", DecimalBytes(bytes));
    for (number, Service { name, variable, .. }) in (2..).zip(&at_hand) {
        aside!(
            "  {number}  {name}, with the key in {variable}: more capable, but what you ask leaves this machine."
        );
    }
    let keyboard = Keyboard::new()?;
    let service = loop {
        match ask(&keyboard, "Number", "1").await?.parse::<usize>() {
            Ok(1) => break None,
            Ok(number) if (2..at_hand.len() + 2).contains(&number) => break Some(at_hand[number - 2]),
            _ => aside!("Type a number from 1 to {}.", at_hand.len() + 1),
        }
    };
    let section = match service {
        None => format!("[providers.{EMBEDDED_PROVIDER}]\nkind = \"embedded\"\n"),
        Some(Service { name, variable, url, model }) => {
            let quick = toml::Value::from(format!("{name}/{}", ask(&keyboard, "Model", model).await?));
            let kind = if *name == "anthropic" { name } else { "openai" };
            let provider =
                format!("[providers.{name}]\nkind = \"{kind}\"\nurl = \"{url}\"\nkey_env = \"{variable}\"\n");
            format!("{provider}\n[models]\nquick = {quick}\n")
        }
    };
    Config::load(home)?.with_section(&section)?.save()?;
    aside!("Saved in {}.", home.config().display());
    Ok(())
}

async fn ask(keyboard: &Keyboard, what: &str, default: &str) -> Result<String> {
    match keyboard.answer(&format!("{what} [{default}]: ")).await? {
        Typed::Line(line) if line.trim().is_empty() => Ok(default.into()),
        Typed::Line(line) => Ok(line.trim().into()),
        Typed::Interrupt | Typed::End => bail!("no model was chosen"),
    }
}
