use super::{Accepted, Call, Ended, Event, RequestStage, Round, Setbacks, Stage, Status, Turn};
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
        Event::Admitted { place } => turn.place = Some((place, seq)),
        Event::RoundStarted { intent, .. } => {
            turn.tainted |= intent.tainted;
            turn.requests = turn.requests.saturating_add(1);
            (turn.intent, turn.request) = (Some(intent), RequestStage::InFlight);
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
            change(turn, call, |call| call.start(attempt, boot, authority));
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
        Event::Held {} => turn.is_held = true,
        Event::Recovered {} => recover(turn),
        Event::Proceeded {} => turn.is_held = false,
        Event::CancelRequested { by } => {
            (turn.cancelled_by, turn.request) = (Some(by), RequestStage::Idle);
        }
        Event::Ended { ending, error } => {
            turn.calls
                .iter_mut()
                .filter(|call| !call.is_done())
                .for_each(|it| it.conclude(Verdict::Cancelled));
            (turn.ended, turn.request) = (Some(Ended { time, ending, error: error.0 }), RequestStage::Idle);
        }
    }
}

fn change(turn: &mut Turn, index: u16, change: impl FnOnce(&mut Call)) {
    if let Some(call) = turn.calls.get_mut(usize::from(index)) {
        change(call);
        call.seq = turn.seq;
    }
}

/// Any write that had not concluded may have run in the history that was lost.
fn recover(turn: &mut Turn) {
    turn.recoveries = turn.recoveries.saturating_add(1);
    (turn.is_held, turn.request) = (true, RequestStage::Idle);
    for call in turn.calls.iter_mut().filter(|call| !call.is_done()) {
        (call.stage, call.in_doubt, call.seq) = (Stage::Proposed, call.is_write(), turn.seq);
    }
}
