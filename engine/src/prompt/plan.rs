//! Fits a round into its model's window.
//!
//! The request always goes in whole. Its results may take most of the rest, the newest first, and the history
//! has what they leave: in full, with short results, or through a summary.

use std::sync::Arc;

use super::{
    BYTES_PER_TOKEN, Exchange, History, Preamble,
    asides::Asides,
    attached,
    exchange::{self, Cuts},
    fair_share, size,
};
use crate::{
    conversation::{Need, Summary},
    journal::Records,
    limits,
    log::LogError,
    ports::model::{Model, Parameters},
    turn::{Call, Detail, Fallback, Frame, Intent, Recall, Turn},
};

const SMALLEST_EXCERPT_BYTES: usize = 256;
/// A history that has to be cut starts at a multiple of this, so that it does not move with every turn.
const CUT_STEP_TURNS: u64 = 4;
/// With less room than this, a summary would say too little to be worth a request.
const SMALLEST_ROOM_FOR_A_SUMMARY: usize = 3000;
/// What a quote's tags and the note on a cut add to a result.
const RESULT_FRAMING_BYTES: usize = 160;

#[derive(Debug, Clone, Copy)]
pub struct Window {
    pub prompt_bytes: usize,
    pub output_tokens: u32,
}

impl Window {
    /// Each overflow shows that the window is smaller than it was said to be.
    pub fn of(model: &dyn Model, overflows: u8) -> Self {
        let output_tokens = limits::OUTPUT_TOKENS.min(model.context_tokens() / 4);
        let bytes = (model.context_tokens() - output_tokens) as usize * BYTES_PER_TOKEN;
        Self { prompt_bytes: shrunk(bytes, overflows), output_tokens: output_tokens >> overflows.min(2) }
    }

    /// What a summary is to be kept to. One of twice that can still be read whole.
    pub(super) fn summary_bytes(self) -> usize {
        limits::SUMMARY_BYTES.min(self.prompt_bytes / 6)
    }
}

/// What a turn may draw on, beyond the turns before it.
#[derive(Debug, Clone, Default)]
pub struct Background {
    /// Its conversation's latest.
    pub summary: Option<Summary>,
    pub recalled: Vec<Recall>,
}

#[derive(Debug)]
pub struct Plan {
    pub intent: Intent,
    pub frame: Frame,
    /// A summary that this turn lacks, or that the next one will.
    pub need: Option<Need>,
    /// The models that were not asked, for whoever chose this one to fill in.
    pub skipped: Vec<Fallback>,
}

pub fn plan(
    log: &dyn Records,
    history: &History,
    preamble: &Preamble,
    turn: &Turn,
    model: &dyn Model,
    background: &Background,
) -> Result<Plan, LogError> {
    let (window, overflows) = (Window::of(model, 0), turn.setbacks.overflows);
    let position = turn.position();
    let mut frame = frame(log, history, turn, background)?;
    let summarised = frame.summary.map_or(0, |summary| summary.turns);
    let newest_first = history.before(log, turn).take((position - step_start(position)) as usize);
    let mut earlier = newest_first.collect::<Result<Vec<_>, _>>()?;
    frame.is_summary_new =
        frame.summary.is_some() && earlier.first().is_none_or(|it| it.summary != frame.summary);

    let mut offered = preamble.choose_tools(turn, earlier.first().map(Arc::as_ref), window.prompt_bytes);
    let fixed_bytes = preamble.system.len() + size(&*preamble.shown(&offered)) + preamble.reader_bytes();
    let whole_room = shrunk(window.prompt_bytes.saturating_sub(fixed_bytes), overflows);
    let count = usize::from(frame.summary.is_some()) + frame.recalled.len();
    frame.aside_bytes = (whole_room / 3).checked_div(count).unwrap_or(0).min(limits::EXCERPT_BYTES) as u32;
    let asides = Asides::of(log, history, turn, &frame)?;

    let room = whole_room.saturating_sub(asides.size());
    let excerpt_bytes = cut_results(turn, room, &mut frame);
    frame.pages &= preamble.has_reader();
    let current = exchange::current(log, turn, Cuts::of(&frame, excerpt_bytes))?;
    let left = room.saturating_sub(exchange::size(&current));
    // A smaller model may have had turns summarised that this one has room for.
    if briefly_fitting(&earlier, left / 4 * 3) < earlier.len() as u64 {
        earlier.truncate((position - summarised) as usize);
    }
    let shown = fit(&earlier, position, left, &mut frame);
    frame.omitted_turns = (position - shown.len() as u64).saturating_sub(summarised);
    if frame.pages || frame.detail == Detail::Brief || frame.omitted_turns > 0 || count > 0 {
        preamble.add_reader(&mut offered);
    }

    // A small model that stands in for a while must not rewrite a summary of which it can read only a part.
    let is_too_long = history
        .readable(log, frame.summary)?
        .is_some_and(|(_, it)| it.text.len() > 2 * window.summary_bytes() && it.author != *model.name());
    let may_summarise = turn.rounds.is_empty()
        && (!is_too_long || position - summarised > 3 * limits::HISTORY_STEP_TURNS)
        && whole_room >= SMALLEST_ROOM_FOR_A_SUMMARY
        && background.summary.is_none_or(|summary| summary.turns <= position);
    let turns = turns_to_summarise(&earlier, position, room, frame.omitted_turns > 0);
    let need = (may_summarise && turns > summarised).then(|| Need {
        turn: turn.id,
        turns,
        model: model.name().clone(),
        is_awaited: frame.omitted_turns > 0,
    });
    let may_call_tools = turn.rounds.len() + 1 < turn.round_limit();
    let intent = Intent {
        model: model.name().clone(),
        parameters: Parameters {
            max_output_tokens: Window::of(model, overflows).output_tokens,
            temperature: None,
            may_call_tools,
        },
        system: preamble.stored_at.0,
        tools: preamble.stored_at.1,
        offered,
        history_turns: shown.len() as u16,
        excerpt_bytes: excerpt_bytes as u32,
        tainted: asides.tainted || shown.iter().any(|it| it.tainted),
    };
    Ok(Plan { intent, frame, need, skipped: Vec::new() })
}

/// Once a round has finished, the turn keeps its summary, since a provider may have signed what came before.
fn frame(
    log: &dyn Records,
    history: &History,
    turn: &Turn,
    background: &Background,
) -> Result<Frame, LogError> {
    let position = turn.position();
    let summary = if turn.rounds.is_empty() { background.summary } else { turn.frame.summary };
    let summary = history.readable(log, summary.filter(|summary| summary.turns <= position))?;
    Ok(Frame {
        summary: summary.map(|(summary, _)| summary),
        recalled: background.recalled.clone(),
        pages: turn.frame.pages,
        ..Frame::default()
    })
}

/// Gives how much is shown of each of the last round's results.
fn cut_results(turn: &Turn, room: usize, frame: &mut Frame) -> usize {
    let most = shrunk(limits::EXCERPT_BYTES, turn.setbacks.overflows);
    let (most, room) = attached::make_room(turn, most, room);
    let most = most.max(SMALLEST_EXCERPT_BYTES);
    let length = |call: &Call| call.text.as_ref().map_or(0, |text| text.len());
    let share = |calls: &[Call], room| {
        fair_share(calls.iter().map(|call| length(call).min(most + 1)), room)
            .clamp(SMALLEST_EXCERPT_BYTES, most)
    };
    let (older, latest) = turn.calls.split_at(turn.rounds.last().map_or(0, |round| round.calls.start));
    let room = room.saturating_sub(turn.size() + turn.calls.len() * RESULT_FRAMING_BYTES) / 4 * 3;
    let older_bytes: usize = older.iter().map(|call| length(call).min(most)).sum();
    let excerpt_bytes = share(latest, room - older_bytes.min(room / 3));
    let latest_bytes: usize = latest.iter().map(|call| length(call).min(excerpt_bytes)).sum();
    let older_excerpt_bytes = share(older, room.saturating_sub(latest_bytes));

    let is_cut = |calls: &[Call], bytes| calls.iter().any(|call| length(call) > bytes);
    if is_cut(older, older_excerpt_bytes.min(excerpt_bytes)) {
        frame.older_excerpt_bytes = Some(older_excerpt_bytes as u32);
    }
    frame.pages |= is_cut(latest, excerpt_bytes) || is_cut(older, older_excerpt_bytes);
    excerpt_bytes
}

/// The newest of `earlier` that fit.
fn fit<'a>(
    earlier: &'a [Arc<Exchange>],
    position: u64,
    room: usize,
    frame: &mut Frame,
) -> &'a [Arc<Exchange>] {
    if earlier.iter().map(|it| it.whole_bytes).sum::<usize>() <= room {
        frame.detail =
            if earlier.iter().any(|it| it.whole_bytes != it.bytes) { Detail::Whole } else { Detail::Usual };
        return earlier;
    }
    let mut count = briefly_fitting(earlier, room);
    if count < earlier.len() as u64 && count >= 2 * CUT_STEP_TURNS {
        count = position - (position - count).next_multiple_of(CUT_STEP_TURNS);
    }
    let shown = &earlier[..count as usize];
    frame.detail =
        if shown.iter().any(|it| it.brief_bytes != it.whole_bytes) { Detail::Brief } else { Detail::Usual };
    shown
}

/// A summary is made before the room runs out, and leaves most of it free, so that it lasts for many turns.
fn turns_to_summarise(earlier: &[Arc<Exchange>], position: u64, room: usize, is_cut: bool) -> u64 {
    let is_crowded = is_cut || briefly_fitting(earlier, room / 4 * 3) < earlier.len() as u64;
    let kept = briefly_fitting(earlier, room / 3).max(briefly_fitting(earlier, room / 2).min(1));
    step_start(position + 1).max(if is_crowded { position - kept } else { 0 })
}

fn briefly_fitting(earlier: &[Arc<Exchange>], mut room: usize) -> u64 {
    earlier.iter().map_while(|it| room.checked_sub(it.brief_bytes).inspect(|left| room = *left)).count()
        as u64
}

/// Where the history of the turn at `position` starts, however much room there is.
fn step_start(position: u64) -> u64 {
    position.saturating_sub(limits::HISTORY_STEP_TURNS + position % limits::HISTORY_STEP_TURNS)
}

fn shrunk(bytes: usize, overflows: u8) -> usize {
    bytes / 4usize.saturating_pow(overflows.into())
}
