//! What a meeting's event means, in a sentence. It never reads content.

use cos_engine::meeting::{Event, Passage, milliseconds, render::clock};

pub(super) fn summary(event: &Event, who: &str) -> String {
    use Event::*;
    match event {
        Begun { kind, .. } => format!("{who} began a {kind}"),
        ChunkStored { number, .. } => format!("stored chunk {number}"),
        GapPassed { before } => format!("stopped waiting for the missing chunks before {before}"),
        Recognised { passage, .. } if passage.ends_unreadable => {
            format!("could not decode chunk {}", passage.to.edge.saturating_sub(1))
        }
        Recognised { passage, .. } if passage.has_words => {
            format!("{} heard {}", model(passage), span(passage))
        }
        Recognised { passage, .. } => format!("{} had no speech", span(passage)),
        SaveRequested { is_automatic: true, .. } => "no more chunks came, so it is being saved".into(),
        SaveRequested { submit: true, .. } => "it is to be saved, and to become a turn".into(),
        SaveRequested { .. } => "it is to be saved".into(),
        Saved { revision, .. } => format!("saved revision {revision}"),
        ModelAsked { model, took_ms, .. } => format!("{model} answered a request for notes in {took_ms} ms"),
        PartNoted { next_ms: Some(next), .. } => format!("has notes up to {}", clock(*next)),
        PartNoted { next_ms: None, .. } => "has notes up to its end".into(),
        SummariesMerged { count, .. } => format!("merged {count} summaries"),
        Polished { passage, .. } => format!("{} polished {}", model(passage), span(passage)),
        PolishSkipped {} => "is not polished, since no model is set for that".into(),
        Filed { .. } => "is up to date in the notes folder, as far as the owner's edits allow".into(),
        Submitted { turn } => format!("became turn {turn}"),
        SpeakerRenamed { .. } => "a speaker was renamed".into(),
        Failed { job, is_lasting: true, .. } => format!("could not {}, and waits for the owner", job.deed()),
        Failed { job, .. } => format!("could not {}, and will try again", job.deed()),
        Labelled { .. } => "its client gave it a label".into(),
        Retried {} => "the owner asked for another try".into(),
        AudioExpired {} => "its audio expired".into(),
        Discarded {} => "was closed, to be forgotten".into(),
    }
}

fn model(passage: &Passage) -> &str {
    passage.model.as_deref().unwrap_or("no model")
}

fn span(passage: &Passage) -> String {
    let end_ms = passage.start_ms.saturating_add(milliseconds(passage.samples.into()));
    format!("{} to {}", clock(passage.start_ms), clock(end_ms))
}
