//! Which tools a round is shown. Its model can find any other, and call it.

use std::sync::Arc;

use serde_json::Value;

use super::{Catalog, Exchange, FIND_TOOL, Preamble, READ_TOOL, finder::Finder, plain_name, size};
use crate::{
    cues::{self, Cues},
    intake::own_words,
    limits,
    ports::{
        model::{Message, ToolSchema},
        tool::Prominence,
    },
    turn::Turn,
};

/// Tools are named by their places in the catalog.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Showing {
    pub usual: (Vec<u16>, Arc<[ToolSchema]>),
    cues: Cues<u16>,
    finder: Finder,
    /// The owner has added too many tools to show them all.
    has_many: bool,
    reader: Option<u16>,
}

impl Showing {
    /// Nothing if there is no way to find a tool, so that all have to be shown.
    pub fn new(catalog: &Catalog) -> Option<Self> {
        let tools = || (0..=u16::MAX).zip(&catalog.tools);
        let place = |name| tools().find(|(_, tool)| tool.name == name).map(|(place, _)| place);
        place(FIND_TOOL)?;
        let has_many =
            tools().filter(|(_, it)| it.prominence == Prominence::Added).count() >= limits::MANY_TOOLS;
        let (mut usual, mut cues) = (Vec::new(), Vec::new());
        for (place, tool) in tools() {
            match tool.prominence {
                Prominence::Added if has_many => {}
                Prominence::Everyday | Prominence::Added => usual.push(place),
                Prominence::Occasional(words) => cues.push((words, place)),
            }
        }
        let schemas = usual.iter().map(|place| catalog.schemas[usize::from(*place)].clone()).collect();
        let finder = Finder::new(&catalog.schemas);
        Some(Self {
            usual: (usual, schemas),
            cues: Cues::new(cues),
            finder,
            has_many,
            reader: place(READ_TOOL),
        })
    }
}

impl Preamble {
    /// The result of `tools.find`.
    pub fn find_tools(&self, arguments: &str) -> String {
        let found =
            self.found_by(arguments).into_iter().filter_map(|place| self.tools.get(usize::from(place)));
        match found.map(|tool| tool.name.as_str()).collect::<Vec<_>>().join(", ") {
            names if names.is_empty() => "No tool fits those words. Try others.".into(),
            names => format!("You can now call: {names}."),
        }
    }

    /// The places of the tools to show, or none for all of them.
    pub(super) fn choose_tools(
        &self,
        turn: &Turn,
        previous: Option<&Exchange>,
        window_bytes: usize,
    ) -> Vec<u16> {
        let Some(showing) = &self.showing else { return Vec::new() };
        let mut chosen = showing.usual.0.clone();
        chosen.extend(showing.cues.heard_in(&cues::words(own_words(turn.text()))));
        if showing.has_many {
            chosen.extend(showing.finder.best(turn.text(), limits::TOOLS_BY_REQUEST));
        }

        let made_now = turn.made_calls();
        let made_before = previous.iter().flat_map(|it| &*it.messages).flat_map(|message| match message {
            Message::Assistant { calls, .. } => calls.as_slice(),
            _ => &[],
        });
        let find = plain_name(FIND_TOOL.as_str());
        chosen.extend(
            made_now.clone().filter(|it| it.name == find).flat_map(|it| self.found_by(&it.arguments)),
        );
        for call in made_now.chain(made_before) {
            chosen
                .extend(self.tools.iter().position(|tool| tool.name == call.name).map(|place| place as u16));
        }

        // What was shown stays while there is room, for a follow-up's sake and for the provider's cache.
        let before =
            previous.and_then(|it| it.offered.as_ref()).filter(|(tools, _)| *tools == self.stored_at.1);
        let lingering =
            before.iter().flat_map(|(_, places)| places).filter(|it| !showing.usual.0.contains(it));
        let lingering: Vec<_> = lingering.copied().collect();
        if self.size_of(&lingering) <= limits::LINGERING_TOOL_BYTES.min(window_bytes / 8) {
            chosen.extend(lingering);
        }
        chosen.sort_unstable();
        chosen.dedup();
        chosen
    }

    /// Whether a model can read on in what it is shown only a part of.
    pub(super) fn has_reader(&self) -> bool {
        self.showing.as_ref().map_or_else(
            || self.tools.iter().any(|tool| tool.name == plain_name(READ_TOOL.as_str())),
            |showing| showing.reader.is_some(),
        )
    }

    pub(super) fn reader_bytes(&self) -> usize {
        self.size_of(self.showing.as_ref().and_then(|showing| showing.reader).as_slice())
    }

    pub(super) fn add_reader(&self, offered: &mut Vec<u16>) {
        if let Some(reader) = self.showing.as_ref().and_then(|showing| showing.reader)
            && let Err(place) = offered.binary_search(&reader)
        {
            offered.insert(place, reader);
        }
    }

    fn size_of(&self, places: &[u16]) -> usize {
        size(places.iter().filter_map(|place| self.tools.get(usize::from(*place))))
    }

    fn found_by(&self, arguments: &str) -> Vec<u16> {
        let arguments: Value = serde_json::from_str(arguments).unwrap_or_default();
        let (Some(showing), Some(query)) = (&self.showing, arguments["query"].as_str()) else {
            return Vec::new();
        };
        let mut found = showing.finder.best(query, limits::TOOLS_BY_SEARCH);
        for place in showing.cues.heard_in(&cues::words(query)) {
            found.extend((!found.contains(&place)).then_some(place));
        }
        found
    }
}
