//! The prompt is a projection: [`plan`] decides what a round will show, and [`build`] makes the prompt
//! from that record alone, when the round runs or years later.

mod catalog;
mod exchange;
mod finder;
mod history;
mod outfit;
mod own_tools;
mod preamble;

pub use self::{
    catalog::Catalog,
    history::History,
    outfit::Outfit,
    own_tools::{DEVICES_TOOL, FIND_TOOL, QUESTION_TOOL},
    preamble::Preamble,
};
pub(crate) use self::{
    catalog::plain_name,
    exchange::{is_failure, is_quoted, quoted},
};
use crate::{
    journal::Records,
    limits,
    log::LogError,
    ports::model::{Model, Parameters, Prompt, ToolSchema, Usage},
    turn::{Intent, Turn},
};

/// Low for English, about right for JSON. A provider that disagrees gets a smaller prompt next time.
const BYTES_PER_TOKEN: usize = 3;
const SMALLEST_EXCERPT_BYTES: usize = 256;
/// A history that has to be cut starts at a multiple of this, so that it does not move with every turn.
const CUT_STEP_TURNS: u64 = 4;

pub fn plan(
    log: &dyn Records,
    history: &History,
    preamble: &Preamble,
    turn: &Turn,
    model: &dyn Model,
) -> Result<Intent, LogError> {
    let max_output_tokens = limits::OUTPUT_TOKENS.min(model.context_tokens() / 4);
    let window_bytes = (model.context_tokens() - max_output_tokens) as usize * BYTES_PER_TOKEN;
    let shrink = |bytes: usize| bytes / 4usize.saturating_pow(turn.setbacks.overflows.into());
    let previous = history.before(log, turn).next().transpose()?;
    let offered = preamble.choose_tools(turn, previous.as_ref().map_or(&[], |previous| &previous.messages));
    let room = shrink(window_bytes.saturating_sub(preamble.system.len() + size(&preamble.shown(&offered))));
    let excerpt_bytes =
        (room / (turn.calls.len() + 1)).min(shrink(limits::EXCERPT_BYTES)).max(SMALLEST_EXCERPT_BYTES);

    let position = turn.place.map_or(0, |(place, _)| place.position);
    let wanted = position.min(limits::HISTORY_STEP_TURNS + position % limits::HISTORY_STEP_TURNS);
    let mut room = room.saturating_sub(exchange::size(&exchange::current(log, turn, excerpt_bytes)?));
    let mut fitting = Vec::new();
    for earlier in history.before(log, turn).take(wanted as usize) {
        let earlier = earlier?;
        let Some(left) = room.checked_sub(earlier.bytes) else { break };
        room = left;
        fitting.push(earlier.tainted);
    }
    let start = (position - fitting.len() as u64).next_multiple_of(CUT_STEP_TURNS);
    if fitting.len() as u64 >= 2 * CUT_STEP_TURNS {
        fitting.truncate((position - start) as usize);
    }

    let may_call_tools = turn.rounds.len() + 1 < limits::ROUNDS_PER_TURN;
    Ok(Intent {
        model: model.name().clone(),
        parameters: Parameters { max_output_tokens, temperature: None, may_call_tools },
        system: preamble.stored_at.0,
        tools: preamble.stored_at.1,
        offered,
        history_turns: fitting.len() as u16,
        excerpt_bytes: excerpt_bytes as u32,
        tainted: fitting.contains(&true),
    })
}

/// `turn` is its state just after the round began.
pub fn build(
    log: &dyn Records,
    history: &History,
    preamble: &Preamble,
    turn: &Turn,
    intent: &Intent,
) -> Result<Prompt, LogError> {
    let earlier = history.before(log, turn).take(intent.history_turns.into());
    let mut turns = earlier.map(|it| Ok(it?.messages.clone())).collect::<Result<Vec<_>, LogError>>()?;
    turns.reverse();
    turns.push(exchange::current(log, turn, intent.excerpt_bytes as usize)?.into());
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
        + size(&prompt.tools)
        + prompt.turns.iter().map(|it| exchange::size(it)).sum::<usize>();
    let tokens = |bytes: usize| u32::try_from(bytes.div_ceil(BYTES_PER_TOKEN)).unwrap_or(u32::MAX);
    Usage { input_tokens: tokens(input_bytes), output_tokens: tokens(output_bytes), ..Usage::default() }
}

fn size(tools: &[ToolSchema]) -> usize {
    tools.iter().map(|tool| tool.name.len() + tool.description.len() + tool.parameters.len()).sum()
}
