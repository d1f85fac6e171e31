//! The screen on which the owner settles the class of each of a server's tools.

use std::io;

use anyhow::{Context, Result};
use cos_engine::ports::tool::Class;
use cos_tools::{Listed, McpConfig};
use serde_json::{Value, json};

use crate::{
    keyboard::{Keyboard, Typed},
    show::{Out, safe},
};

const CLASSES: &str =
    "read and draft run unasked. send, delete, spend, book, execute and credential ask first.";
const DESCRIPTION_LETTERS: usize = 56;

pub struct Review {
    tools: Vec<(Listed, Class)>,
    /// Names, each with its reason.
    left_out: Vec<(String, &'static str)>,
}

impl Review {
    pub fn new(server: &McpConfig, listed: Vec<Listed>) -> Self {
        let mut review = Self { tools: Vec::new(), left_out: Vec::new() };
        for tool in listed {
            let class = tool.proposed_class();
            match tool.obstacle(server) {
                None => review.tools.push((tool, class)),
                Some(reason) => review.left_out.push((tool.name, reason)),
            }
        }
        review
    }

    /// Whether the owner accepts the classes, after any changes.
    pub async fn ask(&mut self, out: Out) -> Result<bool> {
        let keyboard = Keyboard::new()?;
        self.show(out)?;
        loop {
            let prompt = "Save? y, n, or numbers and a class to change them (2 5 send): ";
            let Typed::Line(line) = keyboard.answer(prompt).await? else { return Ok(false) };
            match line.trim().to_lowercase().as_str() {
                "y" | "yes" => return Ok(true),
                "n" | "no" => return Ok(false),
                change => match self.change(change) {
                    Ok(()) => self.show(out)?,
                    Err(mistake) => aside!("{mistake}"),
                },
            }
        }
    }

    pub fn show(&self, out: Out) -> io::Result<()> {
        let names: Vec<_> = self.tools.iter().map(|(tool, _)| safe::json(&tool.name)).collect();
        let width = names.iter().map(|name| name.chars().count()).max().unwrap_or_default();
        let rows = (1..).zip(&self.tools).zip(&names).map(|((number, (tool, class)), name)| {
            format!("{number:>3}  {class:10}  {name:width$}  {}", excerpt(&tool.description))
        });
        let left_out =
            self.left_out.iter().map(|(name, reason)| format!("Left out: {}. {reason}", excerpt(name)));
        let screen: Vec<_> = rows.chain(left_out).chain([format!("\n{CLASSES}\n")]).collect();
        out.print(|| self.json(), || screen.join("\n"))
    }

    pub fn json(&self) -> Value {
        let tools = self.tools.iter().map(|(tool, class)| json!({ "name": tool.name, "class": class }));
        tools
            .chain(self.left_out.iter().map(|(name, reason)| json!({ "name": name, "left_out": reason })))
            .collect()
    }

    pub fn classes(&self) -> toml::Table {
        self.tools.iter().map(|(tool, class)| (tool.name.clone(), class.to_string().into())).collect()
    }

    fn change(&mut self, line: &str) -> Result<()> {
        let (numbers, class) =
            line.rsplit_once(' ').context("Type y, n, or a tool's number and its class.")?;
        let class: Class = class.parse().ok().with_context(|| format!("That is no class. {CLASSES}"))?;
        let count = self.tools.len();
        let numbers = numbers.split([' ', ',']).filter(|word| !word.is_empty());
        let numbers: Option<Vec<usize>> =
            numbers.map(|word| word.parse().ok().filter(|number| (1..=count).contains(number))).collect();
        for number in numbers.with_context(|| format!("The numbers go from 1 to {count}."))? {
            self.tools[number - 1].1 = class;
        }
        Ok(())
    }
}

/// On one line, so that a server cannot draw rows of its own.
fn excerpt(text: &str) -> String {
    let line = safe::json(&text.split_whitespace().collect::<Vec<_>>().join(" "));
    line.chars().take(DESCRIPTION_LETTERS).collect()
}
