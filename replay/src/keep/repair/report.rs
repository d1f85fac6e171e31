//! What a repair tells the owner.

use std::{collections::BTreeSet, fmt, path::PathBuf};

use cos_engine::{ids::Seq, record::Entity};

use crate::keep::{Link, Problem, kept, survey::Survey};

/// The turns that a report names, of those that have lost their content.
const NAMED_TURNS: usize = 20;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Repair {
    pub problems: Vec<Problem>,
    /// The last event of the old log that is still there.
    pub head: Link,
    /// Where the replaced files are. Absent if the log did not need rebuilding.
    pub kept_in: Option<PathBuf>,
    /// What is gone, or may be: a sentence each.
    pub losses: Vec<String>,
    /// What else was done: a sentence each.
    pub remarks: Vec<String>,
}

/// `indexed` is how far the index shows that the log once went.
pub fn losses(survey: &Survey, indexed: Seq) -> Vec<String> {
    let (head, time) = (survey.head.seq, survey.head_time);
    let stranded = survey.stranded.clone().map(|range| range.into_inner());
    let stranded = stranded.filter(|(_, last)| *last > head || survey.has_fork);
    let mut losses = Vec::new();
    match stranded {
        Some((first, last)) if survey.has_fork => losses.push(format!(
            "The copies tell two histories from event {first} on. The one that ends later was taken. The other \
             goes up to event {last}, and is kept in {}/.",
            kept::STRAYS
        )),
        Some((_, last)) => losses.push(format!(
            "Events {} to {} are gone from the log: everything after {time}. Neither copy has the first of them \
             whole, and the later ones rest on it. Those that could be read are kept in {}/.",
            head.next(),
            last.max(indexed),
            kept::STRAYS
        )),
        None if indexed > head => {
            losses.push(format!("Events {} to {indexed} are gone: everything after {time}.", head.next()));
        }
        None => {}
    }
    let is_end_in_doubt = survey.log.reached < head
        || survey.log.ends_in_doubt
        || (survey.archive.ends_in_doubt && survey.archive.begun >= head);
    if is_end_in_doubt && losses.is_empty() {
        losses.push(format!(
            "Any events after {head}, at {time}, may be gone. If cos was stopped cleanly there were none; after a \
             crash the archive lacks about the last second."
        ));
    }
    losses.extend(lost_content(&survey.bereft.difference(&survey.forgotten_astray).collect()));
    losses
}

fn lost_content(entities: &BTreeSet<&Entity>) -> Option<String> {
    let names: Vec<_> = entities.iter().take(NAMED_TURNS).map(ToString::to_string).collect();
    let others = entities.len() - names.len();
    let more = if others > 0 { format!(" and {others} more") } else { String::new() };
    (!names.is_empty()).then(|| {
        format!(
            "Neither copy has all the content of {}{more}, which now counts as forgotten.",
            names.join(", ")
        )
    })
}

impl fmt::Display for Repair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.problems.iter().try_for_each(|problem| writeln!(f, "Found: {problem}."))?;
        self.losses.iter().chain(&self.remarks).try_for_each(|sentence| writeln!(f, "{sentence}"))?;
        write!(f, "The log was rebuilt up to event {}, with hash {}.", self.head.seq, self.head.hash)
    }
}
