//! The tools on offer, under names that every provider accepts.

use std::{collections::HashMap, sync::Arc};

use super::{Outfit, own_tools::own_tools};
use crate::{
    ids::ToolName,
    ports::{model::ToolSchema, tool::Tool},
    redact::Redactor,
};

const NAME_BYTES: usize = 64;
const SUFFIX_BYTES: usize = 9;

pub struct Catalog {
    /// The toolbox's list, which this was made from.
    pub source: Arc<[Tool]>,
    /// Those and the core's own, as far as the outfit allows.
    pub tools: Vec<Tool>,
    pub schemas: Arc<[ToolSchema]>,
    /// The outfit's, without credentials.
    pub(super) instructions: String,
    /// By the name that models see, and by the tool's own.
    places: HashMap<String, usize>,
}

impl Catalog {
    pub fn new(source: Arc<[Tool]>, redactor: &Redactor) -> Self {
        Self::outfitted(source, &Outfit::default(), redactor)
    }

    pub fn outfitted(source: Arc<[Tool]>, outfit: &Outfit, redactor: &Redactor) -> Self {
        let common = own_tools(&source).chain(source.iter().cloned()).filter(|tool| outfit.allows(tool));
        let tools: Vec<_> = common.chain(outfit.extra.iter().cloned()).collect();
        let instructions = redactor.redact(&outfit.instructions.join("\n\n")).into();
        let mut places = HashMap::new();
        let mut schemas = Vec::with_capacity(tools.len());
        for (place, tool) in tools.iter().enumerate() {
            let name = name_for_models(&tool.name, |name| places.contains_key(name));
            places.extend([(name.clone(), place), (tool.name.to_string(), place)]);
            let [description, parameters] =
                [&tool.description, &tool.parameters].map(|it| redactor.redact(it).into());
            schemas.push(ToolSchema { name, description, parameters });
        }
        Self { source, tools, schemas: schemas.into(), instructions, places }
    }

    pub fn find(&self, name: &str) -> Option<(&Tool, &ToolSchema)> {
        let place = *self.places.get(name)?;
        self.tools.get(place).zip(self.schemas.get(place))
    }
}

pub(crate) fn plain_name(name: &str) -> String {
    let plain = |letter: char| if letter.is_ascii_alphanumeric() || letter == '-' { letter } else { '_' };
    name.chars().map(plain).take(NAME_BYTES).collect()
}

fn name_for_models(tool: &ToolName, is_taken: impl Fn(&str) -> bool) -> String {
    let mut name = plain_name(tool.as_str());
    if tool.as_str().len() > NAME_BYTES || is_taken(&name) {
        name.truncate(NAME_BYTES - SUFFIX_BYTES);
        name = format!("{name}_{:.8}", blake3::hash(tool.as_str().as_bytes()).to_hex().as_str());
    }
    name
}
