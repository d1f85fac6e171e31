//! Finds credentials in one pass, a byte at a time, so that it cannot matter how the text is cut.
//!
//! Where the text so far ends in what comes before a credential, a candidate starts, and runs the
//! automaton of its form. Candidates that reach the same state have the same future, so only the earliest
//! is kept: their number does not grow with the text, and no byte is read twice.
//!
//! Each pattern has a small automaton of its own, because joint ones take ten times as long to build.

use std::ops::Range;

use regex_automata::{
    Anchored, MatchKind,
    dfa::{Automaton, StartKind, dense},
    nfa::thompson,
    util::{primitives::StateID, start, syntax},
};

use super::{
    SecretsTooLong,
    forms::{Form, WORD_START},
};

struct Machine {
    dfa: dense::DFA<Vec<u32>>,
    start: StateID,
}

impl Machine {
    /// The library's errors are left out, because they can quote a secret.
    fn new(pattern: &str, anchored: Anchored) -> Result<Self, SecretsTooLong> {
        let config = dense::Config::new()
            .match_kind(MatchKind::All)
            .start_kind(if anchored.is_anchored() { StartKind::Anchored } else { StartKind::Unanchored })
            .accelerate(false);
        let dfa = dense::Builder::new()
            .configure(config)
            .syntax(syntax::Config::new().unicode(false).utf8(false).ignore_whitespace(true))
            .thompson(thompson::Config::new().utf8(false))
            .build(pattern)
            .map_err(|_| SecretsTooLong)?;
        let start = dfa.start_state(&start::Config::new().anchored(anchored)).map_err(|_| SecretsTooLong)?;
        Ok(Self { dfa, start })
    }

    /// Whether a match ends with the byte that led to `state`.
    fn matches(&self, state: StateID) -> bool {
        self.dfa.is_match_state(self.dfa.next_eoi_state(state))
    }

    fn step(&self, state: StateID, byte: u8) -> Option<StateID> {
        Some(self.dfa.next_state(state, byte)).filter(|&next| !self.dfa.is_dead_state(next))
    }
}

/// What comes before some of the forms.
struct Context {
    machine: Machine,
    is_word_start: bool,
    forms: Range<usize>,
}

pub(super) struct Rules {
    contexts: Vec<Context>,
    forms: Vec<(Form, Machine)>,
}

impl Rules {
    pub fn new(forms: Vec<Form>) -> Result<Self, SecretsTooLong> {
        let mut contexts = Vec::<Context>::new();
        for group in forms.chunk_by(|one, other| one.after == other.after) {
            let first = contexts.last().map_or(0, |previous| previous.forms.end);
            contexts.push(Context {
                machine: Machine::new(group[0].after, Anchored::No)?,
                is_word_start: group[0].after == WORD_START,
                forms: first..first + group.len(),
            });
        }
        let compile = |form: Form| Machine::new(&form.pattern, Anchored::Yes).map(|built| (form, built));
        Ok(Self { contexts, forms: forms.into_iter().map(compile).collect::<Result<_, _>>()? })
    }
}

#[derive(Clone, Copy)]
struct Candidate {
    form: usize,
    state: StateID,
    start: usize,
}

/// Offsets count from the start of the whole text.
pub(super) struct Scan {
    offset: usize,
    contexts: Vec<StateID>,
    /// Earliest first.
    candidates: Vec<Candidate>,
    /// In order, and without overlaps.
    found: Vec<Range<usize>>,
    last_found_end: usize,
}

impl Scan {
    pub fn new(rules: &Rules) -> Self {
        let contexts = rules.contexts.iter().map(|context| context.machine.start).collect();
        Self { offset: 0, contexts, candidates: Vec::new(), found: Vec::new(), last_found_end: 0 }
    }

    pub fn feed(&mut self, rules: &Rules, text: &str) {
        for byte in text.bytes() {
            self.candidates.retain_mut(|candidate| {
                let next = rules.forms[candidate.form].1.step(candidate.state, byte);
                next.inspect(|&state| candidate.state = state).is_some()
            });
            self.start_candidates(rules, byte);
            self.offset += 1;
            self.drop_duplicates();
            self.record_matches(rules);
        }
    }

    /// Hands over the credentials that no later text can change, and the offset up to which that holds.
    pub fn settle(&mut self) -> (Vec<Range<usize>>, usize) {
        let open = self.candidates.first().map_or(self.offset, |candidate| candidate.start);
        let settled = self.found.drain(..self.found.partition_point(|span| span.end <= open)).collect();
        (settled, self.found.first().map_or(open, |span| span.start.min(open)))
    }

    /// The remaining credentials, once the text has ended.
    pub fn finish(self) -> Vec<Range<usize>> {
        self.found
    }

    fn start_candidates(&mut self, rules: &Rules, byte: u8) {
        // A word starts after a placeholder, so it must here too, or a second pass would find more.
        let after_credential = self.last_found_end == self.offset;
        for (context, state) in rules.contexts.iter().zip(&mut self.contexts) {
            if context.machine.matches(*state) || (context.is_word_start && after_credential) {
                for form in context.forms.clone() {
                    let machine = &rules.forms[form].1;
                    if let Some(state) = machine.step(machine.start, byte) {
                        self.candidates.push(Candidate { form, state, start: self.offset });
                    }
                }
            }
            *state = context.machine.dfa.next_state(*state, byte);
        }
    }

    fn drop_duplicates(&mut self) {
        for index in (1..self.candidates.len()).rev() {
            let Candidate { form, state, .. } = self.candidates[index];
            if self.candidates[..index].iter().any(|earlier| (earlier.form, earlier.state) == (form, state)) {
                self.candidates.remove(index);
            }
        }
    }

    fn record_matches(&mut self, rules: &Rules) {
        for candidate in &self.candidates {
            let (form, machine) = &rules.forms[candidate.form];
            let long_enough = self.offset - candidate.start >= form.least_bytes;
            if long_enough && machine.matches(candidate.state) {
                let mut span = candidate.start..self.offset - form.kept_bytes;
                while let Some(overlap) = self.found.pop_if(|last| last.end > span.start) {
                    span = overlap.start.min(span.start)..overlap.end.max(span.end);
                }
                self.last_found_end = span.end;
                self.found.push(span);
            }
        }
    }
}
