//! The events that match, in the order of the log.

use std::collections::BTreeMap;

use cos_engine::ids::{Seq, TurnId};

use super::{Entry, Filter, View};
use crate::case::{Case, Cases, Seen};

/// Whether a call has a wanted outcome shows only at its end, so its events wait here until then,
/// and later ones wait behind them.
#[derive(Default)]
pub struct Timeline {
    /// Oldest first.
    undecided: Vec<Undecided>,
    matched: BTreeMap<Seq, Entry>,
}

struct Undecided {
    turn: TurnId,
    calls: Vec<u16>,
    entry: Entry,
}

impl Undecided {
    fn matches(&self, case: &Case, filter: &Filter) -> bool {
        self.calls.iter().any(|index| filter.admits_outcome(case, *index))
    }

    fn is_final(&self, case: &Case) -> bool {
        self.calls.iter().filter_map(|index| case.turn.call(*index)).all(|call| call.is_done())
    }
}

impl Timeline {
    fn decide(&mut self, case: &Case, filter: &Filter) {
        let decided = self.undecided.extract_if(.., |it| it.turn == case.turn.id && it.is_final(case));
        self.matched
            .extend(decided.filter(|it| it.matches(case, filter)).map(|it| (it.entry.header.seq, it.entry)));
    }

    fn release(&mut self, rows: &mut Vec<Entry>) {
        let first_undecided = self.undecided.first().map_or(Seq::MAX, |it| it.entry.header.seq);
        rows.extend(self.matched.extract_if(..first_undecided, |_, _| true).map(|(_, entry)| entry));
    }
}

impl View for Timeline {
    type Row = Entry;

    fn take(&mut self, seen: Seen, filter: &Filter, rows: &mut Vec<Entry>) {
        let is_wanted = filter.admits_kind(&seen.event) && filter.admits_endpoint(&seen);
        if !filter.is_about_calls() {
            return rows.extend(is_wanted.then(|| Entry::of(seen)));
        }
        if is_wanted && filter.names_tool_of(&seen.event) {
            let entry = Entry::of(seen);
            self.matched.insert(entry.header.seq, entry);
            return self.release(rows);
        }
        let Some(case) = seen.case else { return };
        let calls: Vec<_> =
            seen.calls().filter(|index| is_wanted && filter.admits_call(case, *index)).collect();
        match calls.is_empty() {
            false if filter.outcomes.is_empty() => rows.push(Entry::of(seen)),
            false => self.undecided.push(Undecided { turn: case.turn.id, calls, entry: Entry::of(seen) }),
            true => {}
        }
        self.decide(case, filter);
        self.release(rows);
    }

    fn take_sequel(&mut self, seen: Seen, filter: &Filter, rows: &mut Vec<Entry>) {
        seen.case.inspect(|case| self.decide(case, filter));
        self.release(rows);
    }

    /// Calls that are under way are judged as they stand. Those that do not match yet still may.
    fn catch_up(&mut self, cases: &Cases, filter: &Filter, rows: &mut Vec<Entry>) {
        let matches = |it: &mut Undecided| cases.get(it.turn).is_some_and(|case| it.matches(case, filter));
        self.matched.extend(self.undecided.extract_if(.., matches).map(|it| (it.entry.header.seq, it.entry)));
        rows.extend(std::mem::take(&mut self.matched).into_values());
    }
}
