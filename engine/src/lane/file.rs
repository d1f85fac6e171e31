//! A lane's file: front matter of `key: value` lines, then its instructions.

use super::Lane;
use crate::{intake::one_line, limits, policy::Allowance};

impl Lane {
    /// The error names the cause, and the line if there is one.
    pub fn parse(name: &str, text: &str) -> Result<Self, String> {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
        if !(1..=32).contains(&name.len()) || !name.bytes().all(is_plain) {
            return Err("a lane's name is 1 to 32 of a-z, 0-9, _ and -".into());
        }
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let mut lines = (1..).zip(text.lines()).skip_while(|(_, line)| line.trim().is_empty());
        if lines.next().is_none_or(|(_, line)| line.trim() != "---") {
            return Err(
                "it has to begin with a line `---`, then `description:` and `tools:`, then `---`".into()
            );
        }
        let mut fields: Vec<(usize, String, String)> = Vec::new();
        loop {
            let (number, line) = lines.next().ok_or("its front matter lacks the closing `---`")?;
            let bare = line.split(" #").next().unwrap_or_default().trim();
            let goes_on = line.starts_with([' ', '\t']) || bare.starts_with("- ");
            match (fields.last_mut().filter(|_| goes_on), bare.split_once(':')) {
                _ if bare == "---" => break,
                _ if bare.is_empty() || bare.starts_with('#') => {}
                (Some((_, _, value)), _) => value.extend([" ", bare.trim_start_matches("- ")]),
                (None, Some((key, value))) => {
                    fields.push((number, key.trim().to_lowercase().replace('-', "_"), value.into()));
                }
                (None, None) => return Err(format!("line {number}: expected `key: value`")),
            }
        }
        let mut lane = Self {
            name: name.to_lowercase(),
            description: String::new(),
            model: None,
            tools: Vec::new(),
            only_reads: false,
            budget: Allowance::default(),
            instructions: Vec::from_iter(lines.map(|(_, line)| line.trim_end())).join("\n").trim().into(),
        };
        for (nth, (number, key, value)) in fields.iter().enumerate() {
            if fields[..nth].iter().any(|(_, earlier, _)| earlier == key) {
                return Err(format!("line {number}: `{key}` is given twice"));
            }
            lane.set(key, unquoted(value)).map_err(|cause| format!("line {number}: {cause}"))?;
        }
        match (lane.description.len(), lane.tools.len()) {
            (0, _) => Err("it needs a `description:`, which tells the model when to use it".into()),
            (bytes, _) if bytes > limits::LANE_DESCRIPTION_BYTES => {
                Err(format!("its description is over {} bytes; shorten it", limits::LANE_DESCRIPTION_BYTES))
            }
            (_, 0) => Err("it needs `tools:`, such as `tools: web.*, memory.search`".into()),
            _ => Ok(lane),
        }
    }

    fn set(&mut self, key: &str, value: &str) -> Result<(), String> {
        let unfit = |expected: &str| format!("`{key}` is {expected}, not `{value}`");
        match key {
            "description" => self.description = one_line(value.trim_start_matches(['>', '|', '-'])),
            "model" => self.model = (!value.is_empty()).then(|| value.into()),
            "tools" => {
                let words = value.split([',', '[', ']', ' ', '\t']).map(unquoted).filter(|it| !it.is_empty());
                self.tools = words.map(String::from).collect();
                let is_pattern = |it: &&String| match it.strip_suffix('*') {
                    Some(start) => !start.contains('*'),
                    None => it.contains('.') && !it.contains('*'),
                };
                if let Some(odd) = self.tools.iter().find(|it| !is_pattern(it)) {
                    return Err(format!(
                        "`{odd}` is neither a tool's name nor its start and a `*`, as in `web.*`"
                    ));
                }
            }
            "only_reads" => {
                self.only_reads = match value.to_lowercase().as_str() {
                    "true" | "yes" => true,
                    "false" | "no" => false,
                    _ => return Err(unfit("true or false")),
                }
            }
            "tokens" => {
                let tokens = value.replace('_', "").parse().map_err(|_| unfit("a number such as 200000"))?;
                self.budget.tokens = Some(tokens);
            }
            "usd" => {
                let dollars = value.trim_start_matches('$').parse::<f64>().ok();
                let dollars = dollars.filter(|it| it.is_finite() && *it >= 0.0);
                self.budget.cost_micros =
                    Some((dollars.ok_or_else(|| unfit("an amount such as 0.50"))? * 1e6).round() as u64);
            }
            // A misspelt limit must not leave the lane without it.
            _ => {
                return Err(format!(
                    "`{key}` is none of description, model, tools, only_reads, tokens and usd"
                ));
            }
        }
        Ok(())
    }
}

fn unquoted(value: &str) -> &str {
    let value = value.trim();
    let inside = |quote| value.strip_prefix(quote)?.strip_suffix(quote).filter(|it| !it.contains(quote));
    inside('"').or_else(|| inside('\'')).unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str =
        "---\ndescription: Books cafés\ntools: web.*, notes.read\ntokens: 5000\nusd: 0.5\n---\nBe brief.\n";

    #[test]
    fn a_file_as_editors_save_it_is_the_same_lane() {
        let clean = Lane::parse("trips", CLEAN).unwrap();
        assert_eq!((clean.tools.len(), clean.budget.cost_micros), (2, Some(500_000)));
        for text in [
            format!("\u{feff}\n{}", CLEAN.replace('\n', " \r\n")),
            CLEAN.replace("web.*, notes.read", "[\"web.*\", 'notes.read'] # both"),
            CLEAN.replace("web.*, notes.read", "\n  - web.*\n- \"notes.read\""),
            CLEAN.replace("Books cafés", ">-\n  Books\n  cafés").replace("tokens: 5000", "Tokens : 5_000"),
        ] {
            assert_eq!(Lane::parse("Trips", &text).as_ref(), Ok(&clean), "{text}");
        }
        assert_eq!(Lane::built_in().count(), 3);
    }

    #[test]
    fn a_mistake_is_named() {
        for (from, to, cause) in [
            ("tokens", "token", "line 4: `token` is none of"),
            ("5000", "5,000", "line 4: `tokens` is a number"),
            ("web.*", "web", "line 3: `web` is neither"),
            ("usd: 0.5", "tokens: 9", "line 5: `tokens` is given twice"),
            ("description", "#", "it needs a `description:`"),
            ("---\nBe brief.", "", "its front matter lacks the closing"),
        ] {
            let problem = Lane::parse("trips", &CLEAN.replace(from, to)).unwrap_err();
            assert!(problem.starts_with(cause), "{problem}");
        }
    }
}
