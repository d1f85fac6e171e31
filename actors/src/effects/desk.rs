//! What waits on the owner, and what was done for them, as the log has it.

use std::{ops::ControlFlow, sync::Arc};

use cos_engine::{
    broker::{Authority, Broker, Concern, Gate},
    driver::Folded,
    ids::{Seq, Time, TurnId},
    intake::{one_line, shortened},
    limits, local,
    log::LogError,
    ports::tool::{Outcome, ToolOutcome},
    refusal::Error,
    turn::{Call, Status, Turn},
};

use crate::{
    core::Core,
    directory::Caller,
    runtime::{Runtime, activity::Activity, blocking},
};

/// Its words, and whether they may repeat outside text.
type Line = (String, bool);

pub(super) async fn waiting(core: &Arc<Core>, caller: &Caller, asking: TurnId) -> Result<ToolOutcome, Error> {
    let runtime = Runtime { core: core.clone() };
    let mut lines = Vec::new();
    for gate in runtime.gates(caller).await?.iter().filter(|gate| gate.call.turn != asking) {
        lines.push(open_gate(core, gate)?);
    }
    if caller.rights.sees_every_turn() {
        let held = core.watch::<Broker, _>((), |broker| Some(broker.state.held.len())).await?;
        lines.extend((held > 0).then(|| (format!("Requests held until `cos resume`: {held}"), false)));
    }
    lines.extend(core.stalled_jobs(caller).await?.into_iter().map(|line| (line, false)));
    Ok(listing(lines, "No approval or question waits on the owner."))
}

fn open_gate(core: &Core, gate: &Gate) -> Result<Line, LogError> {
    let turn = gate.turn(&*core.log)?;
    let root = Folded::<Turn>::load(&*core.log, turn.root())?.state;
    let (tool, id) = (&gate.action.tool, gate.id);
    let what = match gate.concern {
        Concern::Question => format!("A question (`cos answer {id}`)"),
        Concern::UnknownOutcome => format!("Whether {tool} took effect (`cos gates`)"),
        _ => format!("Approval of {tool} (say \"yes {}\")", id.code()),
    };
    let arguments = shortened(&gate.arguments_in(&turn).unwrap_or_default(), limits::LISTED_ARGUMENT_BYTES);
    let (opened, expires) = (clock(core, gate.opened_at), clock(core, gate.expires));
    Ok((
        format!("{what}: {arguments}; from message {}, since {opened}, until {expires}", number(&root)),
        turn.tainted,
    ))
}

pub(super) async fn receipts(core: &Arc<Core>, caller: &Caller, since: &str) -> Result<ToolOutcome, Error> {
    let since = if since.trim().is_empty() { "yesterday" } else { since };
    let since = Time::from(local::period(since, "", &core.local_now())?.start);
    let (shared, caller) = (core.clone(), caller.clone());
    let lines = blocking(move || {
        let (core, mut found) = (&*shared, Vec::new());
        let mut activity = Activity::seen_by(&core.log, &caller)?;
        let is_whole =
            (0..limits::TURNS_FOR_RECEIPTS).try_for_each(|_| match activity.next_after(Default::default()) {
                Ok(Some(turn)) if turn.ended.as_ref().is_none_or(|it| it.time >= since) => {
                    match receipts_of(core, &turn, since) {
                        Ok(receipts) => {
                            found.extend(receipts);
                            ControlFlow::Continue(())
                        }
                        Err(cause) => ControlFlow::Break(Err(cause)),
                    }
                }
                end => ControlFlow::Break(end.map(drop)),
            });
        found.sort_by_key(|(time, _)| std::cmp::Reverse(*time));
        let cut = format!("Only the latest {} turns were looked at.", limits::TURNS_FOR_RECEIPTS);
        let cut = is_whole.break_value().transpose()?.is_none().then_some((cut, false));
        Ok::<_, LogError>(cut.into_iter().chain(found.into_iter().map(|(_, line)| line)).collect())
    });
    Ok(listing(
        lines.await??,
        &format!("Nothing was done on the owner's behalf since {}.", clock(core, since)),
    ))
}

/// Its lanes' are among them, under its number.
fn receipts_of(core: &Core, root: &Turn, since: Time) -> Result<Vec<(Time, Line)>, LogError> {
    let lanes = root.lanes(&*core.log, Seq::MAX)?;
    let calls = [root].into_iter().chain(&lanes).flat_map(|turn| turn.calls.iter().map(move |it| (turn, it)));
    Ok(calls.filter_map(|(turn, call)| receipt(core, root, turn, call, since)).collect())
}

/// Nothing for a read, a view, or a call that never started.
fn receipt(core: &Core, root: &Turn, turn: &Turn, call: &Call, since: Time) -> Option<(Time, Line)> {
    let (tool, (_, time)) = (&call.action()?.tool, call.started.filter(|(_, time)| *time >= since)?);
    if !call.is_write() || cos_engine::view::tools::includes(tool) {
        return None;
    }
    let outcome = match call.status() {
        Status::Confirmed => "confirmed",
        Status::Reported => "reported done, not confirmed",
        Status::Unconfirmed => "reported done, but no trace of it was found",
        Status::Happened => "the owner says that it happened",
        Status::Failed => "FAILED",
        Status::Running => "still running",
        _ => "outcome UNKNOWN",
    };
    let authority = match call.authority {
        Some(Authority::Gate(_)) => ", approved",
        Some(Authority::Rule(_)) => ", under a standing rule",
        Some(Authority::Matrix) | None => "",
    };
    let arguments =
        shortened(call.arguments.as_deref().unwrap_or("(forgotten)"), limits::LISTED_ARGUMENT_BYTES);
    let line =
        format!("{} {tool} {arguments}: {outcome} (message {}{authority})", clock(core, time), number(root));
    Some((time, (line, turn.tainted)))
}

pub(super) fn listing(lines: Vec<Line>, if_empty: &str) -> ToolOutcome {
    let shown = &lines[..lines.len().min(limits::LISTED_LINES)];
    let more = (shown.len() < lines.len()).then(|| format!("And {} more.", lines.len() - shown.len()));
    let text: Vec<_> = shown.iter().map(|(line, _)| format!("- {}", one_line(line))).chain(more).collect();
    let text = if text.is_empty() { if_empty.into() } else { text.join("\n") };
    ToolOutcome { outcome: Outcome::Reported, text, tainted: shown.iter().any(|(_, tainted)| *tainted) }
}

fn clock(core: &Core, time: Time) -> impl std::fmt::Display {
    core.settings.time_zone.to_datetime(time.timestamp()).strftime("%a %Y-%m-%d %H:%M")
}

fn number(turn: &Turn) -> u64 {
    turn.accepted.as_ref().map_or(0, |it| it.number.0)
}
