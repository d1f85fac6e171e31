//! What one turn's model is told and given, where that differs from turn to turn.

use crate::{
    cues::fits,
    lane::DELEGATE_TOOL,
    ports::tool::{Class, Tool},
};

/// Each different one has its system text and schemas stored once, so it holds nothing that changes with every turn.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Outfit {
    /// Paragraphs that follow the fixed system text.
    pub instructions: Vec<String>,
    /// A tool has to be in each of these lists, by its name or by its source's, as in `mail.*`.
    pub allowed: Vec<Vec<String>>,
    /// And it is none of these.
    pub withheld: &'static [&'static str],
    pub only_reads: bool,
    /// It cannot put a question to the owner, nor start a lane, whose calls may ask.
    pub asks_nothing: bool,
    /// Tools that other turns do not have.
    pub extra: Vec<Tool>,
}

impl Outfit {
    pub fn allows(&self, tool: &Tool) -> bool {
        (!self.only_reads || tool.traits.class == Class::Read)
            && !(self.asks_nothing && (tool.name == super::QUESTION_TOOL || tool.name == DELEGATE_TOOL))
            && self.withheld.iter().all(|it| !fits(it, tool.name.as_str()))
            && self.allowed.iter().all(|patterns| patterns.iter().any(|it| fits(it, tool.name.as_str())))
    }
}
