use super::{
    Accepted, Call, Delegation, Ended, Event, Mandate, RequestStage, Round, Scheduled, Setbacks, Stage,
    Status, Turn, scheduled,
};
use crate::{broker::Verdict, ids::EndpointId, record::Header};

pub(super) fn evolve(turn: &mut Turn, header: &Header, event: Event) {
    let Header { seq, time, .. } = *header;
    turn.seq = seq;
    match event {
        Event::Accepted {
            number,
            conversation,
            fingerprint,
            origin,
            tainted,
            utc_offset_minutes,
            request,
        } => {
            turn.tainted = tainted;
            turn.accepted = Some(Accepted {
                seq,
                time,
                endpoint: header.endpoint.clone().unwrap_or(EndpointId::HOST),
                number,
                conversation,
                fingerprint,
                origin,
                tainted,
                utc_offset_minutes,
                request: request.0,
            });
        }
        Event::Tagged { tag, preferences } => (turn.tag, turn.preferences) = (Some(tag), preferences.0),
        Event::Directed { wanted } => turn.wanted = Some(wanted),
        Event::Situated { visit } => turn.visit = Some(visit),
        Event::CallDelegated { call, child, terms, errand } => change(turn, call, |call| {
            (call.stage, call.delegation) =
                (Stage::Delegated, Some(Delegation::new(child, terms, errand).into()));
        }),
        Event::Chartered { parent, allowance, charter } => {
            turn.mandate = Some(Mandate { parent, allowance, charter: charter.0 }.into());
        }
        Event::LaneReported { call, seen, standing, spend, deeds, words } => change(turn, call, |call| {
            if let Some(delegation) = &mut call.delegation {
                (delegation.seen, delegation.standing, delegation.spend) = (seen, standing, spend);
                delegation.take_in(deeds, words);
            }
        }),
        Event::Attached { is_from_tool, attachments, .. } => {
            let list = if is_from_tool { &mut turn.visuals } else { &mut turn.attachments };
            list.extend(attachments.get().into_iter().flatten().cloned());
        }
        Event::SightNoted { sees_images } => turn.sees_images = sees_images,
        Event::Scheduled { occurrence, opening } => {
            turn.scheduled = Some(Box::new(Scheduled { occurrence, opening: opening.0, reply: None }));
        }
        Event::Admitted { place } => turn.place = Some((place, seq)),
        Event::RoundStarted { intent, .. } => {
            turn.tainted |= intent.tainted;
            turn.requests = turn.requests.saturating_add(1);
            (turn.intent, turn.request) = (Some(intent), RequestStage::InFlight);
            turn.asked_at = time;
        }
        Event::Skipped { fallback } => turn.skipped.push(fallback),
        Event::Framed { frame } => turn.frame = frame,
        Event::FellBack { fallback } => {
            turn.fallbacks.push(fallback);
            turn.setbacks = Setbacks::default();
        }
        Event::RoundFailed { fault, excused, retry_at, .. } => {
            // A try that found no model counts as a request, which gives the next plan a new name.
            turn.requests = turn.requests.saturating_add(u32::from(turn.request != RequestStage::InFlight));
            turn.setbacks.note(fault, excused);
            turn.request = retry_at.map_or(RequestStage::Idle, RequestStage::RetryAt);
        }
        Event::RoundFinished { calls, usage, truncated, output } => {
            let first = turn.calls.len();
            for (nth, proposal) in calls.into_iter().enumerate() {
                let arguments = output.get().and_then(|it| it.calls.get(nth)).map(|it| it.arguments.clone());
                let mut call = Call::new(proposal, arguments, seq);
                call.in_doubt = turn.recoveries > 0 && call.is_write();
                turn.calls.push(call);
            }
            turn.rounds.push(Round { calls: first..turn.calls.len(), usage, truncated, output: output.0 });
            turn.request = RequestStage::Idle;
            turn.setbacks = Setbacks { overflows: turn.setbacks.overflows, ..Setbacks::default() };
        }
        Event::CallGated { call, gate, .. } => {
            change(turn, call, |call| (call.stage, call.gate) = (Stage::Gated, Some(gate)));
        }
        Event::CallStarted { call, attempt, boot, authority } => {
            let ask = turn.call(call).map(|it| turn.ask_id(call, it)).unwrap_or_default();
            change(turn, call, |call| call.start(attempt, boot, authority, (ask, time)));
        }
        Event::CallWithheld { call } => {
            let is_recovered = turn.recoveries > 0;
            change(turn, call, |call| call.withhold(is_recovered));
        }
        Event::CallFinished { call, outcome, tainted, concluded, result } => {
            turn.tainted |= tainted;
            change(turn, call, |call| {
                call.finish(outcome, concluded);
                (call.text, call.tainted) = (result.0, tainted);
            });
        }
        Event::CallDropped { call, verdict, reason } => change(turn, call, |call| {
            call.conclude(verdict);
            (call.text, call.tainted) = (reason.0, false);
        }),
        Event::CallAbandoned { call } => change(turn, call, |call| call.stage = Stage::Done(Status::Unknown)),
        Event::CallApproved { call, gate, edit, arguments } => {
            change(turn, call, |call| call.approve(gate, edit, arguments.get().cloned()));
        }
        Event::CallRejected { call, why } => change(turn, call, |call| call.text = why.0),
        Event::CheckStarted { call, .. } => change(turn, call, |call| call.stage = Stage::Checking),
        Event::CallChecked { call, finding, .. } => change(turn, call, |call| call.check(finding)),
        Event::Labelled { label } => turn.label = Some(label),
        Event::Briefed { news } => turn.news = news,
        Event::Relayed { relay } => turn.relay = Some(Box::new((relay.clone(), relay.reply()))),
        Event::Parked {} => (turn.is_held, turn.is_parked) = (true, true),
        Event::Held {} => turn.is_held = true,
        Event::Recovered {} => recover(turn),
        Event::Proceeded {} => {
            if turn.is_parked {
                turn.setbacks.interruptions = 0;
            }
            (turn.is_held, turn.is_parked) = (false, false);
        }
        Event::CancelRequested { by } => {
            (turn.cancelled_by, turn.request) = (Some(by), RequestStage::Idle);
        }
        Event::Ended { ending, error } => {
            turn.calls
                .iter_mut()
                .filter(|call| !call.is_done())
                .for_each(|it| it.conclude(Verdict::Cancelled));
            (turn.ended, turn.request) = (Some(Ended { time, ending, error: error.0 }), RequestStage::Idle);
            if let Some((reply, scheduled)) = scheduled::reply(turn).zip(turn.scheduled.as_mut()) {
                scheduled.reply = Some(reply);
            }
        }
    }
}

fn change(turn: &mut Turn, index: u16, change: impl FnOnce(&mut Call)) {
    if let Some(call) = turn.calls.get_mut(usize::from(index)) {
        change(call);
        call.seq = turn.seq;
    }
}

fn recover(turn: &mut Turn) {
    turn.recoveries = turn.recoveries.saturating_add(1);
    (turn.is_held, turn.request) = (true, RequestStage::Idle);
    for call in turn.calls.iter_mut().filter(|call| !call.is_done()) {
        call.recover();
        call.seq = turn.seq;
    }
}
