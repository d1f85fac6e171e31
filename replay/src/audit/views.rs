//! What was shown and what was answered, in a sentence. It never reads content.

use cos_engine::{
    record::Header,
    turn::Relay,
    view::{Event, Kind, Source, ViewId},
};

pub(super) fn summary(event: &Event, header: &Header) -> String {
    let by = match event.source() {
        Some(Source::Tap { by, .. }) => by.to_string(),
        _ => "the model".into(),
    };
    match event {
        Event::Shown { kind, .. } => format!("showed {kind} {}", ViewId { kind: *kind, shown: header.seq }),
        Event::Moved { view, progress, .. } if view.kind == Kind::Steps => {
            format!("{by} went to step {} of {view}", progress + 1)
        }
        Event::Moved { view, progress, .. } => {
            format!("{by} left {view} with {} ticked", progress.count_ones())
        }
        Event::Closed { view, how, .. } => format!("{by} {how} {} {view}", view.kind),
        Event::Reopened { view, .. } => format!("{by} went back to question {view}"),
        Event::Arranged { layout, .. } => format!("the layout became {layout}"),
        Event::Told { turn, .. } => format!("turn {turn} took the news of the views"),
    }
}

pub(super) fn relayed(relay: &Relay) -> String {
    match relay {
        Relay::Approved(gate, tool) => format!("its words were a yes to {tool}, at gate {gate}"),
        Relay::Denied(gate, tool) => format!("its words were a no to {tool}, at gate {gate}"),
        Relay::Answered(gate) => format!("its words were the answer to gate {gate}"),
        Relay::Ambiguous(gates) if let [(gate, _)] = &gates[..] => {
            format!("its words may not have been for gate {gate}, so it asked for the code")
        }
        Relay::Ambiguous(gates) => format!("its words could answer {} gates, so it asked which", gates.len()),
        Relay::Unmatched => "its words named no open gate".into(),
        Relay::Forbidden(gate) => format!("its endpoint may not answer gate {gate}"),
    }
}
