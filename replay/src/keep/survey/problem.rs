use std::fmt;

use cos_engine::ids::Seq;

/// Past this many, the later ones are left out.
const PROBLEMS: usize = 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Log,
    Archive,
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Log { "log/" } else { "archive/" })
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Problem {
    /// The first event that it touches, if it is about events.
    pub seq: Option<Seq>,
    pub what: String,
}

impl Problem {
    pub(crate) fn at(seq: Seq, what: String) -> Self {
        Self { seq: Some(seq), what }
    }

    pub(crate) fn general(what: String) -> Self {
        Self { seq: None, what }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.seq {
            Some(seq) => write!(f, "at event {seq}, {}", self.what),
            None => f.write_str(&self.what),
        }
    }
}

/// The earliest in the log, in order.
#[derive(Debug, Default)]
pub struct Problems(Vec<Problem>);

impl Problems {
    pub fn add(&mut self, problem: Problem) {
        self.0.insert(self.0.partition_point(|earlier| earlier.seq <= problem.seq), problem);
        self.0.truncate(PROBLEMS);
    }
}

impl std::ops::Deref for Problems {
    type Target = [Problem];

    fn deref(&self) -> &[Problem] {
        &self.0
    }
}
