//! A first guess at a tool's class, for the owner to confirm. It decides nothing by itself.

use cos_engine::ports::tool::Class;

use super::Listed;

/// The first class with a word in the tool's name is proposed.
const ACTS: [(Class, &str); 6] = [
    (Class::Credential, "password passwords secret secrets token tokens credential credentials login env"),
    (Class::Spend, "pay buy purchase charge refund checkout order transfer"),
    (Class::Delete, "delete remove drop destroy erase purge trash clear cancel revoke"),
    (Class::Book, "book reserve schedule accept decline rsvp"),
    (Class::Send, "send publish forward notify invite share reply post comment"),
    (Class::Execute, "execute exec eval run shell command replace move rename mark toggle upload merge set"),
];
const WRITES: &str = "create add save write update edit modify insert append";
const READS: &str = "get list search find read lookup describe show view count";
/// After a verb of reading, these are what is read: `get_order`.
const ALSO_NOUNS: &str = "purchase charge refund order transfer trash book schedule invite reply post comment run \
                          command merge";
const JOINS: &str = "and or then";

impl Listed {
    /// From its name and its annotations. Where they differ, or say nothing, it is a class that asks.
    pub fn proposed_class(&self) -> Class {
        let words = words(&self.name);
        let has = |list| words.iter().any(|word| is_in(list, word));
        let reads_at = words.iter().position(|word| is_in(READS, word)).filter(|_| !has(JOINS));
        let is_noun = |at, word| reads_at.is_some_and(|verb| verb < at) && is_in(ALSO_NOUNS, word);
        let acts = |list| words.iter().enumerate().any(|(at, word)| is_in(list, word) && !is_noun(at, word));
        if let Some((class, _)) = ACTS.into_iter().find(|(_, list)| acts(list)) {
            return class;
        }
        let destroys = self.destructive_hint == Some(true) && self.read_only_hint != Some(true);
        if destroys || has(JOINS) || self.takes_an_address() {
            Class::Execute
        } else if has(WRITES) {
            if has("draft") { Class::Draft } else { Class::Execute }
        } else if self.read_only_hint.unwrap_or(reads_at.is_some()) {
            Class::Read
        } else {
            Class::Execute
        }
    }

    /// Even a read can carry words out in an address that the model chooses.
    fn takes_an_address(&self) -> bool {
        let mut parameters = self.schema["properties"].as_object().into_iter().flat_map(|it| it.keys());
        parameters.any(|name| words(name).iter().any(|word| is_in("url urls uri", word)))
    }
}

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|it| it == word)
}

fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut follows_lowercase) = (String::new(), false);
    for letter in name.chars() {
        if follows_lowercase && letter.is_uppercase() {
            spaced.push(' ');
        }
        spaced.push(letter);
        follows_lowercase = letter.is_lowercase();
    }
    spaced
        .split(|it: char| !it.is_alphanumeric())
        .filter(|it| !it.is_empty())
        .map(str::to_lowercase)
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn doubt_gives_a_class_that_asks() {
        for (name, read_only, class) in [
            ("search_contacts", None, Class::Read),
            ("crm.getOrder", None, Class::Read),
            ("directory_tree", Some(true), Class::Read),
            ("directory_tree", None, Class::Execute),
            ("get_report", Some(false), Class::Execute),
            ("get_or_create_contact", Some(true), Class::Execute),
            ("find_and_book", None, Class::Book),
            ("search_replace", None, Class::Execute),
            ("add_to_list", None, Class::Execute),
            ("sendEmail", Some(true), Class::Send),
            ("create_draft", None, Class::Draft),
            ("send_draft", None, Class::Send),
            ("DELETE-list", None, Class::Delete),
            ("place_order", None, Class::Spend),
            ("get_password", Some(true), Class::Credential),
        ] {
            let tool = Listed::read(&json!({ "name": name, "annotations": { "readOnlyHint": read_only } }));
            assert_eq!(tool.proposed_class(), class, "{name}");
        }
        let fetch = json!({ "name": "get_page", "inputSchema": { "properties": { "pageUrl": {} } } });
        assert_eq!(Listed::read(&fetch).proposed_class(), Class::Execute);
    }
}
