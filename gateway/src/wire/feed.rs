use cos_actors::{Delta, FeedItem, Runtime, Stored};
use cos_engine::{
    broker::{self, Broker, Halt},
    conversation,
    event::Event,
    log::LogError,
    record::Entity,
    turn::{self, Turn},
    view::{self, View},
};
use cos_proto::v1::{self, event::Change, feed_item::Item};

use super::{
    gate,
    meeting::{passage, provisional},
    text, timestamp,
    turn::{receipt, usage},
};

pub fn feed_item(runtime: &Runtime, item: FeedItem) -> Result<v1::FeedItem, LogError> {
    let item = match item {
        FeedItem::Delta(Delta { turn, attempt, offset, text }) => {
            Item::Delta(v1::Delta { turn_id: turn.to_string(), attempt, offset: offset as u64, text })
        }
        FeedItem::Caption(caption) => Item::Provisional(provisional(&caption)),
        FeedItem::Stored(stored) => {
            Item::Event(v1::Event::clone(&*stored.shared(|| event(runtime, &stored))?))
        }
    };
    Ok(v1::FeedItem { item: Some(item) })
}

fn event(runtime: &Runtime, stored: &Stored) -> Result<v1::Event, LogError> {
    let header = &stored.record.header;
    Ok(v1::Event {
        cursor: runtime.cursor(header.seq).to_string(),
        seq: header.seq.0,
        time: Some(timestamp(header.time)),
        kind: stored.event.kind(),
        turn_id: text(stored.about),
        endpoint: text(header.endpoint.as_ref()),
        meeting_id: if let Entity::Meeting(id) = header.entity { id.to_string() } else { String::new() },
        change: change(runtime, stored)?,
    })
}

fn change(runtime: &Runtime, stored: &Stored) -> Result<Option<Change>, LogError> {
    let (log, header) = (&**runtime.log(), &stored.record.header);
    let the_gate = || Broker::gate_at(log, header.seq)?.map(|it| gate(runtime, &it)).transpose();
    Ok(match (&stored.event, stored.turn(log)?) {
        (Event::Turn(event), Some(turn)) => turn_change(runtime, &turn, event),
        (Event::Views(view::Event::Arranged { layout, .. }), _) => {
            Some(Change::LayoutChanged(super::layout(*layout).into()))
        }
        (Event::Views(event), _) => {
            View::after(log, header, event)?.map(|it| Change::ViewChanged(super::view(&it)))
        }
        (Event::Broker(broker::Event::GateOpened { .. }), _) => the_gate()?.map(Change::GateOpened),
        (Event::Broker(broker::Event::GateSettled { .. }), _) => the_gate()?.map(Change::GateSettled),
        (Event::Broker(broker::Event::Halted { by }), _) => {
            let by_tripwire = matches!(by, Halt::Tripwire { .. });
            Some(Change::HaltChanged(v1::Halt { halted: true, reason: by.describe(), by_tripwire }))
        }
        (Event::Broker(broker::Event::Resumed { .. }), _) => Some(Change::HaltChanged(v1::Halt::default())),
        (
            Event::Conversation(conversation::Event::Summarised {
                turns,
                model,
                usage: used,
                text: words,
                ..
            }),
            _,
        ) => {
            let (text, model) = (text(words.get()), model.to_string());
            Some(Change::Summarised(v1::Summary { turns: *turns, text, model, usage: usage([*used]) }))
        }
        (Event::Meeting(event), _) => passage(event).map(Change::Passage),
        _ => None,
    })
}

fn turn_change(runtime: &Runtime, turn: &Turn, event: &turn::Event) -> Option<Change> {
    use turn::Event::*;
    let round = v1::Round { attempt: turn.requests, model: text(turn.model()), ..v1::Round::default() };
    Some(match event {
        Accepted { .. } => Change::TurnAccepted(super::turn(runtime, turn)),
        Admitted { .. }
        | Held {}
        | Recovered {}
        | Parked {}
        | Proceeded {}
        | LaneReported { .. }
        | Attached { .. }
        | Chartered { .. } => Change::TurnChanged(super::turn(runtime, turn)),
        Ended { .. } => Change::TurnEnded(super::turn(runtime, turn)),
        RoundStarted { .. } => Change::RoundStarted(round),
        RoundFailed { error, .. } => Change::RoundFailed(v1::Round { error: text(error.get()), ..round }),
        FellBack { fallback } => Change::FellBack(v1::Round { error: fallback.to_string(), ..round }),
        RoundFinished { calls, usage: used, output, .. } => {
            let new_calls = turn.numbered_calls().skip(turn.calls.len() - calls.len());
            Change::RoundFinished(v1::Round {
                text: text(output.get().map(|output| &output.text)),
                calls: new_calls.map(|(index, call)| receipt(turn, index, call)).collect(),
                usage: usage([*used]),
                ..round
            })
        }
        CallGated { call, .. }
        | CallStarted { call, .. }
        | CallApproved { call, .. }
        | CallChecked { call, .. }
        | CallWithheld { call }
        | CallFinished { call, .. }
        | CallDropped { call, .. }
        | CallAbandoned { call } => Change::CallChanged(receipt(turn, *call, turn.call(*call)?)),
        CallDelegated { .. } | SightNoted { .. } => return None,
        Skipped { .. }
        | Framed { .. }
        | CancelRequested { .. }
        | CallRejected { .. }
        | CheckStarted { .. } => return None,
        Situated { .. } | Scheduled { .. } => return None,
        Labelled { .. } | Briefed { .. } | Relayed { .. } | Tagged { .. } | Directed { .. } => return None,
    })
}
