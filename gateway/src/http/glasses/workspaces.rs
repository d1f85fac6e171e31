//! Which workspace a query is for. The app has no field for one, so a slot or the first words can say it.

use cos_engine::{ports::agent::Workspace, workspace::Mode};

pub struct Wish<'a> {
    pub words: &'a str,
    /// From a client other than the app.
    pub workspace: Option<String>,
    pub slot: Option<&'a str>,
    pub execution_mode: Option<&'a str>,
}

impl Wish<'_> {
    /// The name is empty for an ordinary turn.
    pub fn destination(self, known: &[Workspace]) -> (String, Mode) {
        let spoken = spoken(self.words, known);
        let of_slot = known.iter().find(|it| it.slots.iter().any(|slot| Some(slot.as_str()) == self.slot));
        let found = spoken.as_ref().map(|(name, _)| name).or(of_slot.map(|it| &it.name)).cloned();
        let Some(name) = self.workspace.filter(|name| !name.trim().is_empty()).or(found) else {
            return (String::new(), Mode::Ask);
        };
        let switch = if self.execution_mode == Some("agent") { Mode::Edit } else { Mode::Ask };
        (name, spoken.and_then(|(_, mode)| mode).unwrap_or(switch))
    }
}

/// "In workspace shop, …", "Ask workspace shop …" or "Edit workspace shop: …", however it was punctuated.
/// A name that is not known is given as it was heard, so that the refusal can list those that are.
fn spoken(words: &str, known: &[Workspace]) -> Option<(String, Option<Mode>)> {
    let mut words = plain_words(words);
    let mode = match words.next()?.as_str() {
        "in" => None,
        "ask" => Some(Mode::Ask),
        "edit" => Some(Mode::Edit),
        _ => return None,
    };
    let noun = words.next().filter(|_| !known.is_empty())?;
    (noun == "workspace" || (noun == "work" && words.next()? == "space")).then_some(())?;
    let is_named = |workspace: &&Workspace| {
        let mut rest = words.clone();
        plain_words(&workspace.name).all(|part| rest.next() == Some(part))
    };
    let named = known.iter().filter(is_named).max_by_key(|workspace| workspace.name.len());
    Some((named.map(|it| it.name.clone()).or_else(|| words.next())?, mode))
}

fn plain_words(text: &str) -> impl Iterator<Item = String> + Clone {
    text.split(|letter: char| !letter.is_alphanumeric()).filter(|it| !it.is_empty()).map(str::to_lowercase)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_words_outrank_the_slot_and_only_the_owners_say_so_allows_edits() {
        let known = [("shop", "opus"), ("shop-api", "haiku")].map(|(name, slot)| Workspace {
            name: name.into(),
            folder: "/".into(),
            model: "claude".into(),
            slots: vec![slot.into()],
        });
        let check = |words, slot, execution_mode, expected: (&str, Mode)| {
            let (name, mode) = Wish { words, workspace: None, slot, execution_mode }.destination(&known);
            assert_eq!((name.as_str(), mode), expected, "{words}");
        };
        check("Edit workspace Shop API: rename it", Some("opus"), None, ("shop-api", Mode::Edit));
        check("In workspace shop, why?", None, None, ("shop", Mode::Ask));
        check("Ask workspace shop why", None, Some("agent"), ("shop", Mode::Ask));
        check("Edit the readme", Some("opus"), None, ("shop", Mode::Ask));
        check("Edit the readme", Some("opus"), Some("agent"), ("shop", Mode::Edit));
        check("Edit workspace shopping list", Some("sonnet"), Some("agent"), ("shopping", Mode::Edit));
        check("In work space shop, why?", None, None, ("shop", Mode::Ask));
        check("In work today, what is due?", None, Some("agent"), ("", Mode::Ask));
    }
}
