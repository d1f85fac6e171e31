//! The prompt is a projection: [`plan`] decides what a round will show, and [`build`] makes the prompt
//! from that record alone, when the round runs or years later.

mod asides;
mod attached;
mod catalog;
mod exchange;
mod finder;
mod history;
mod outfit;
mod own_tools;
mod plan;
mod preamble;
mod retelling;
mod showing;
mod summarising;

use self::{
    asides::Asides,
    exchange::{Cuts, Exchange},
};
pub use self::{
    asides::is_recall,
    catalog::Catalog,
    history::History,
    outfit::Outfit,
    own_tools::{DEVICES_TOOL, FIND_TOOL, QUESTION_TOOL, READ_TOOL},
    plan::{Background, Plan, Window, plan},
    preamble::Preamble,
    retelling::{Reading, named_messages},
    summarising::Summarising,
};
pub(crate) use self::{
    catalog::plain_name,
    exchange::{is_failure, is_quoted, quoted},
};
use crate::{
    journal::Records,
    log::LogError,
    ports::model::{Prompt, ToolSchema, Usage},
    turn::{Intent, Turn},
};

/// Low for English, about right for JSON. A provider that disagrees gets a smaller prompt next time.
const BYTES_PER_TOKEN: usize = 3;

/// `turn` is its state just after the round began.
pub fn build(
    log: &dyn Records,
    history: &History,
    preamble: &Preamble,
    turn: &Turn,
    intent: &Intent,
) -> Result<Prompt, LogError> {
    let (frame, mut turns) = (&turn.frame, Vec::new());
    let Asides { opening, recalled, .. } = Asides::of(log, history, turn, frame)?;
    for earlier in history.before(log, turn).take(intent.history_turns.into()) {
        let earlier = earlier?;
        turns.push(earlier.shown(frame.detail).clone());
    }
    turns.extend(opening);
    turns.reverse();
    turns.extend(recalled);
    turns.push(exchange::current(log, turn, Cuts::of(frame, intent.excerpt_bytes as usize))?.into());
    attached::show_pictures(log, turn, &mut turns)?;
    Ok(Prompt {
        system: preamble.system.clone(),
        tools: preamble.shown(&intent.offered),
        turns,
        parameters: intent.parameters,
    })
}

/// For a budget, where the provider reports no usage.
pub fn estimate(prompt: &Prompt, output_bytes: usize) -> Usage {
    let input_bytes = prompt.system.len()
        + size(&*prompt.tools)
        + prompt.turns.iter().map(|it| exchange::size(it)).sum::<usize>();
    let tokens = |bytes: usize| u32::try_from(bytes.div_ceil(BYTES_PER_TOKEN)).unwrap_or(u32::MAX);
    Usage { input_tokens: tokens(input_bytes), output_tokens: tokens(output_bytes), ..Usage::default() }
}

fn size<'a>(tools: impl IntoIterator<Item = &'a ToolSchema>) -> usize {
    tools.into_iter().map(|tool| tool.name.len() + tool.description.len() + tool.parameters.len()).sum()
}

/// The length at which to cut texts of these lengths so that they fit `room`. The short ones stay whole.
fn fair_share(lengths: impl Iterator<Item = usize>, mut room: usize) -> usize {
    let mut lengths: Vec<_> = lengths.collect();
    lengths.sort_unstable();
    let whole_room = room;
    for (nth, length) in lengths.iter().enumerate() {
        let share = room / (lengths.len() - nth);
        if *length > share {
            return share;
        }
        room -= length;
    }
    whole_room
}
