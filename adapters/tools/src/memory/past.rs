//! The turns and meetings of the log, as sources. Their words are read from the log each time that they are shown.

use std::{
    collections::{HashSet, VecDeque},
    ops::ControlFlow,
};

use cos_engine::{
    attachment::MENTION,
    driver::Folded,
    endpoint::{Endpoint, Role},
    ids::{EndpointId, MeetingId, MessageNumber, Seq, TurnId},
    journal::Records,
    log::{Log, LogError},
    meeting::{Kind, Meeting, render},
    record::Entity,
    system::{self, System},
    turn::Turn,
};

use super::{
    Library, State,
    index::{Content, Entry, Source},
    parse::{self, Facts},
};
use crate::limits::memory::TURNS;

#[derive(Default)]
pub struct Past {
    listed: MessageNumber,
    /// Listed and not indexed, oldest first.
    waiting: VecDeque<TurnId>,
    pub meetings_seen_at: Seq,
    forgettings_seen_at: Seq,
    /// On record as forgotten, and still in the log's files. Erasing them deletes the whole cache.
    forgotten: HashSet<Entity>,
}

impl Library {
    /// It indexes at most `most_turns`, and says whether that was all of those that have ended.
    pub(super) fn catch_up(&self, state: &mut State, log: &Log, most_turns: usize) -> Result<bool, LogError> {
        forget(state, log)?;
        self.catch_up_on_meetings(state, log)?;
        list_turns(state, log)?;
        let durable = log.progress().borrow().durable;
        let count = state.past.waiting.len();
        for _ in 0..count.min(most_turns) {
            let Some(&id) = state.past.waiting.front() else { break };
            let turn = Folded::<Turn>::load(log, id)?.state;
            state.past.waiting.pop_front();
            if turn.ended.is_none() || turn.seq > durable {
                state.past.waiting.push_back(id);
            } else if !state.past.forgotten.contains(&Entity::Turn(id)) {
                self.index_turn(state, &turn);
            }
        }
        Ok(count <= most_turns.max(log.tally().unfinished_turns))
    }

    fn index_turn(&self, state: &mut State, turn: &Turn) {
        let Some(accepted) = &turn.accepted else { return };
        let said = format!("{}\n{}", asked(turn), turn.reply().unwrap_or_default());
        let (date, tainted) = (self.date_of(accepted.time), turn.tainted || accepted.tainted);
        state.index.put(Entry {
            source: Source::Turn(turn.id),
            label: format!("message {}", accepted.number),
            stamp: Some([turn.seq.0, accepted.number.0, 0, 0]),
            time_ms: accepted.time.0,
            facts: Facts {
                kind: "turn".into(),
                status: turn.state().to_string(),
                date,
                tainted,
                ..Facts::default()
            },
            endpoint: Some(accepted.endpoint.clone()),
            content: accepted.request.is_some().then(|| Content::new(&mut state.words, "", "", &said)),
        });
    }

    /// A meeting that has its file in the notes is found as that, with whatever the owner has made of it.
    fn catch_up_on_meetings(&self, state: &mut State, log: &Log) -> Result<(), LogError> {
        let last = log.last();
        if state.past.meetings_seen_at == last {
            return Ok(());
        }
        let filed: HashSet<MeetingId> =
            state.index.file_entries().filter_map(|it| it.facts.id.parse().ok()).collect();
        for meeting in log.meetings(last.next()) {
            let (id, source) = meeting.map(|(_, id)| (id, Source::Meeting(id)))?;
            if filed.contains(&id) || state.past.forgotten.contains(&Entity::Meeting(id)) {
                state.index.remove(&source);
                continue;
            }
            let stamp = Some([log.head(&Entity::Meeting(id))?.seq.0, 0, 0, 0]);
            if state.index.find(&source).is_some_and(|entry| entry.stamp == stamp) {
                continue;
            }
            let meeting = Folded::<Meeting>::load(log, id)?.state;
            let (label, text) = (format!("meeting {id}"), meeting_text(&meeting));
            let mut facts = parse::note("", text.as_deref().unwrap_or_default(), String::new(), true);
            if meeting.kind() == Kind::Dictation {
                (facts.kind, facts.title) = ("dictation".into(), meeting.title.clone());
            }
            let content = text.map(|text| Content::new(&mut state.words, &facts.title, &facts.title, &text));
            let time_ms = meeting.begun.map_or(0, |begun| begun.started.0);
            state.index.put(Entry { source, label, stamp, time_ms, facts, endpoint: None, content });
        }
        state.past.meetings_seen_at = last;
        Ok(())
    }
}

fn list_turns(state: &mut State, log: &Log) -> Result<(), LogError> {
    let mut new = Vec::new();
    log.list_turns(MessageNumber::MAX, |listing| {
        if listing.number <= state.past.listed || new.len() == TURNS {
            return ControlFlow::Break(());
        }
        new.push((listing.number, listing.turn));
        ControlFlow::Continue(())
    })?;
    let Some(&(newest, _)) = new.first() else { return Ok(()) };
    state.past.listed = newest;
    let unknown =
        new.into_iter().rev().map(|(_, id)| id).filter(|id| state.index.slot(&Source::Turn(*id)).is_none());
    state.past.waiting.extend(unknown);
    // In bulk, since each removal shifts its terms' lists.
    if state.index.searchable > state.index.files.len() + TURNS + TURNS / 10 {
        let is_old =
            |entry: &Entry| entry.stamp.is_some_and(|[_, number, ..]| number + TURNS as u64 <= newest.0);
        let old = state.index.entries().filter(|(_, it)| matches!(it.source, Source::Turn(_)) && is_old(it));
        for source in Vec::from_iter(old.map(|(_, entry)| entry.source.clone())).iter().rev() {
            state.index.remove(source);
        }
    }
    Ok(())
}

fn forget(state: &mut State, log: &Log) -> Result<(), LogError> {
    let newest = log.head(&Entity::System)?.seq;
    if state.past.forgettings_seen_at == newest {
        return Ok(());
    }
    for seq in Folded::<System>::load(log, ())?.state.unerased {
        let system::Event::Forgotten { entities } = log.record(seq)?.event(None)? else { continue };
        for entity in entities {
            match entity {
                Entity::Turn(id) => drop(state.index.remove(&Source::Turn(id))),
                Entity::Meeting(id) => drop(state.index.remove(&Source::Meeting(id))),
                _ => continue,
            }
            state.past.forgotten.insert(entity);
        }
    }
    state.past.forgettings_seen_at = newest;
    Ok(())
}

/// Nothing once it is forgotten.
pub fn text(log: &Log, source: &Source) -> Result<Option<String>, LogError> {
    Ok(match *source {
        Source::File(_) => None,
        Source::Meeting(id) => meeting_text(&Folded::<Meeting>::load(log, id)?.state),
        Source::Turn(id) => {
            let turn = Folded::<Turn>::load(log, id)?.state;
            let reply = turn.reply().map(|reply| format!("\nAnswered: {reply}")).unwrap_or_default();
            (!turn.text().is_empty()).then(|| format!("Asked: {}{reply}", asked(&turn)))
        }
    })
}

/// With the names of its files.
fn asked(turn: &Turn) -> String {
    let files = turn.attachments.iter().map(|it| format!("\n{MENTION}{}: {}]", it.filed.id, it.name));
    [turn.text().to_owned()].into_iter().chain(files).collect()
}

/// A dictation that has become a turn is found as that.
fn meeting_text(meeting: &Meeting) -> Option<String> {
    let has_own_words = meeting.transcript.has_words() && !meeting.is_discarded && meeting.turn.is_none();
    has_own_words.then(|| render::markdown(meeting))
}

/// The endpoint of a turn, if that may see only its own.
pub fn confined_to(log: &Log, turn: &Turn) -> Result<Option<EndpointId>, LogError> {
    let Some(endpoint) = turn.accepted.as_ref().map(|accepted| &accepted.endpoint) else { return Ok(None) };
    let role = Folded::<Endpoint>::load(log, endpoint.clone())?.state.role;
    Ok((role == Some(Role::Program)).then(|| endpoint.clone()))
}
