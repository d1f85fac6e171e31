//! Whether an address came from the owner or a source, rather than from the model.

use super::{Setting, own_words};
use crate::{
    arguments::letters,
    lane::DELEGATE_TOOL,
    ports::{model::Message, tool::Class},
    prompt,
};

impl Setting<'_> {
    /// Whether the owner or a source named this very address, before the model ever did.
    pub(super) fn gives(self, address: &str) -> bool {
        // A tool may give back what the model wrote in another case, or with other punctuation.
        let bare: String = letters(address).collect();
        // A lane's task is a model's words, which outside text may have steered.
        let is_the_owners =
            self.turn.mandate.is_none() || self.turn.accepted.as_ref().is_some_and(|it| !it.tainted);
        let mut mentions = self.prompt.messages().filter_map(|message| match message {
            Message::User { text } => names(own_words(text), address).then_some(is_the_owners),
            Message::Tool { name, text, .. } => names(text, address).then(|| self.is_source(name, text)),
            Message::Image(_) => None,
            Message::Assistant { calls, .. } => calls
                .iter()
                .any(|call| String::from_iter(letters(&call.arguments)).contains(&bare))
                .then_some(false),
        });
        !bare.is_empty() && mentions.next().unwrap_or(false)
    }

    /// A failure, or a write's result, is mostly its own arguments put together. A lane's report is a model's.
    fn is_source(self, name: &str, result: &str) -> bool {
        let Some((tool, _)) = self.catalog.find(name) else { return false };
        let echoes =
            tool.name == prompt::READ_TOOL || self.policy.tools.get(&tool.name).is_some_and(|it| it.echoes);
        let may_be_the_models = echoes && (prompt::is_quoted(result) || tool.traits.class != Class::Read);
        !may_be_the_models && tool.name != DELEGATE_TOOL && !prompt::is_failure(result)
    }
}

/// A part of a longer address does not count, since where to cut it would be the model's choice.
fn names(text: &str, address: &str) -> bool {
    let is_border = |letter: char| letter.is_whitespace() || "\"'<>()[]{}\\`*|".contains(letter);
    let starts_there = |before: &str| {
        // A result in JSON has its line breaks spelt out.
        before.ends_with("\\n")
            || before.chars().next_back().is_none_or(|it| is_border(it) || ",;:".contains(it))
    };
    let ends_there = |rest: &str| {
        rest.trim_start_matches(['.', ',', ';', ':', '!', '?', '/'])
            .chars()
            .next()
            .is_none_or(|it| is_border(it) && !"([{".contains(it))
    };
    text.match_indices(address)
        .any(|(at, _)| starts_there(&text[..at]) && ends_there(&text[at + address.len()..]))
}
