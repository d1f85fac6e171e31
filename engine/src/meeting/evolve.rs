//! How each event changes a meeting.

use std::sync::Arc;

use super::{Begun, Change, Event, Held, Job, Meeting, Receipt, Renaming, Trouble, Wishes};
use crate::{
    ids::EndpointId,
    limits,
    record::{Content, Header},
};

pub(super) fn evolve(meeting: &mut Meeting, header: &Header, event: Event) {
    let (seq, time) = (header.seq, header.time);
    meeting.seq = seq;
    match event {
        Event::Begun { kind, started, utc_offset_minutes, title } => {
            let endpoint = header.endpoint.clone().unwrap_or(EndpointId::HOST);
            meeting.begun = Some(Begun { seq, endpoint, kind, started, utc_offset_minutes });
            meeting.title = or_empty(title);
        }
        Event::ChunkStored { number, .. } if number >= limits::MEETING_CHUNKS => {}
        Event::ChunkStored { number, chunk, speaker } => {
            // A save that waited for a recording which goes on would never end.
            if meeting.is_closing && number >= meeting.recording.end().max(meeting.recording.announced) {
                (meeting.is_closing, meeting.was_overtaken) = (false, true);
            }
            meeting.recording.store(number, Held { chunk, speaker: speaker.0, stored: time });
            meeting.transcript.admit(number, &meeting.recording);
            meeting.is_revised = true;
        }
        Event::GapPassed { before } => meeting.passed = before,
        Event::Recognised { passage, words } => {
            let mut words = or_empty(words);
            meeting.voices.append(&mut words.new_voices);
            meeting.transcript.add(passage, words);
            meeting.troubles.remove(&Job::Recognise);
        }
        Event::SaveRequested { is_automatic, chunks, submit, wishes } => {
            let (Wishes { title, conversation }, recording) = (or_empty(wishes), &mut meeting.recording);
            meeting.is_revised |= chunks > recording.end().max(recording.announced);
            recording.announced = recording.announced.max(chunks);
            (meeting.is_closing, meeting.was_left) =
                (meeting.is_revised, is_automatic && meeting.receipt.is_none());
            meeting.conversation = meeting.conversation.take().or(submit.then_some(conversation));
            if !title.is_empty() {
                meeting.title = title;
            }
            change(meeting, Change::Major);
        }
        Event::Saved { revision, has_new_words } => {
            if has_new_words {
                meeting.noting.start_over();
                meeting.troubles.remove(&Job::TakeNotes);
            }
            meeting.saved_words = meeting.transcript.fingerprint();
            (meeting.is_revised, meeting.is_closing) = (false, false);
            meeting.receipt = Some(Receipt {
                revision,
                time,
                is_automatic: meeting.was_left,
                chunks: meeting.recording.count(),
                gaps: meeting.recording.gaps(),
                unreadable: meeting.transcript.unreadable(),
                duration_ms: meeting.transcript.duration_ms(),
            });
            change(meeting, Change::Major);
        }
        Event::ModelAsked { model, .. } => meeting.noting.model = Some(model),
        Event::PartNoted { next_ms, notes } => {
            meeting.noting.add_part(or_empty(notes), next_ms);
            noted(meeting);
        }
        Event::SummariesMerged { count, summary } => {
            meeting.noting.merge(count, or_empty(summary));
            noted(meeting);
        }
        Event::Polished { passage, words } => {
            meeting.transcript.polish(passage, or_empty(words).lines);
            meeting.troubles.remove(&Job::Polish);
            if meeting.transcript.unpolished.is_empty() {
                change(meeting, Change::Minor);
            }
        }
        Event::PolishSkipped {} => skip_polish(meeting),
        Event::Filed { edition, path } => {
            let filing = &mut meeting.filing;
            filing.path = path.0.or(filing.path.take());
            filing.owed = filing.owed.filter(|_| edition != filing.edition);
            meeting.troubles.remove(&Job::File);
        }
        Event::Submitted { turn } => {
            meeting.turn = Some(turn);
            meeting.troubles.remove(&Job::Submit);
        }
        Event::SpeakerRenamed { renaming } => {
            renaming.get().inspect(|renaming| rename(meeting, renaming));
            change(meeting, Change::Major);
        }
        Event::Failed { job, is_lasting, cause } => {
            let count = meeting.troubles.get(&job).map_or(0, |trouble| trouble.count).saturating_add(1);
            meeting.troubles.insert(job, Trouble { count, time, is_lasting, cause: cause.0 });
        }
        Event::Retried {} => {
            meeting.troubles.clear();
            if !meeting.transcript.is_readable() {
                meeting.transcript.withdraw_unreadable(&meeting.recording);
                (meeting.is_revised, meeting.is_closing) = (true, true);
            }
        }
        Event::AudioExpired {} => {
            (meeting.recording.file, meeting.recording.bytes) = (meeting.recording.file.saturating_add(1), 0);
            skip_polish(meeting);
        }
        Event::Labelled { label } => meeting.label = Some(or_empty(label)),
        Event::Discarded {} => {
            meeting.is_discarded = true;
            meeting.troubles.clear();
        }
    }
}

fn or_empty<T: Clone + Default>(content: Content<T>) -> T {
    content.0.map(Arc::unwrap_or_clone).unwrap_or_default()
}

fn change(meeting: &mut Meeting, change: Change) {
    meeting.filing.edition += 1;
    meeting.filing.owed = meeting.filing.owed.max(Some(change));
}

fn noted(meeting: &mut Meeting) {
    meeting.troubles.remove(&Job::TakeNotes);
    if meeting.noting.is_done() {
        change(meeting, Change::Major);
    }
}

fn skip_polish(meeting: &mut Meeting) {
    meeting.transcript.unpolished.clear();
    meeting.troubles.remove(&Job::Polish);
}

fn rename(meeting: &mut Meeting, renaming @ Renaming { from, to }: &Renaming) {
    let voices = meeting.voices.iter_mut().map(|voice| &mut voice.name);
    let names = meeting.transcript.speakers_mut().chain(voices).chain(meeting.aliases.values_mut());
    names.filter(|name| *name == from).for_each(|name| name.clone_from(to));
    meeting.aliases.insert(from.clone(), to.clone());
    meeting.noting.rename(renaming);
}
