//! Notes by name, and the links between them.

use std::collections::{BTreeMap, HashMap};

use cos_engine::{ports::memory::Note, refusal::Refusal};

use super::{Library, index::Entry, parse::front::Front};
use crate::{folders::search::folded, limits::PATH_BYTES};

/// Every name that a link may use, folded and without an ending.
struct Names<'a> {
    paths: HashMap<String, &'a Entry>,
    /// The ends of paths, and then ids, aliases and titles. Of two with one name, the shorter path has it.
    others: HashMap<String, &'a Entry>,
}

impl Library {
    pub(super) fn read_note(&self, name: &str) -> Result<Note, Refusal> {
        Refusal::check_length("note's name", name, PATH_BYTES)?;
        let state = self.fresh()?;
        let mut notes = Vec::from_iter(state.index.file_entries().filter(|entry| entry.content.is_some()));
        notes.sort_by_key(|entry| (entry.label.len(), &entry.label));
        let names = Names::of(&notes);
        let unknown = || Refusal::NotInNotes("there is no such note; search to find it".into());
        let exact = notes.iter().copied().find(|entry| entry.label == name || entry.id() == name);
        let note = exact.or_else(|| names.resolve("", name.trim_matches(['[', ']']))).ok_or_else(unknown)?;
        let (text, tainted) = self.text_of(note).ok_or_else(unknown)?;

        let (mut links, mut dangling) = (BTreeMap::new(), Vec::new());
        for target in &note.facts.links {
            match names.resolve(&note.label, target) {
                Some(linked) => drop(links.insert(&linked.label, self.about(linked))),
                None => dangling.push(self.line(target)),
            }
        }
        let leads_here = |from: &Entry, target: &str| {
            names.resolve(&from.label, target).is_some_and(|it| it.source == note.source)
        };
        let mut linking = notes.clone();
        linking.retain(|from| {
            from.source != note.source && from.facts.links.iter().any(|target| leads_here(from, target))
        });
        linking.sort_by(|one, other| other.facts.date.cmp(&one.facts.date));
        let mut about = self.about(note);
        about.tainted |= tainted;
        Ok(Note {
            about,
            text: Front::of(&text).body.trim().into(),
            links: links.into_values().collect(),
            backlinks: linking.into_iter().map(|entry| self.about(entry)).collect(),
            dangling,
        })
    }
}

impl<'a> Names<'a> {
    fn of(notes: &[&'a Entry]) -> Self {
        let (mut paths, mut others) = (HashMap::new(), HashMap::new());
        for &note in notes {
            let path = key(&note.label);
            for (at, _) in path.match_indices('/') {
                others.entry(path[at + 1..].to_owned()).or_insert(note);
            }
            paths.entry(path).or_insert(note);
        }
        for &note in notes {
            for name in [&note.facts.id, &note.facts.title].into_iter().chain(&note.facts.aliases) {
                others.entry(key(name)).or_insert(note);
            }
        }
        others.remove("");
        Self { paths, others }
    }

    /// Beside the note that links, or else from the top, or else anywhere.
    fn resolve(&self, from: &str, target: &str) -> Option<&'a Entry> {
        let (from, target) = (folded(from), key(target));
        let mut steps = Vec::from_iter(from.split('/'));
        steps.pop();
        for step in target.split('/') {
            match step {
                ".." => drop(steps.pop()),
                "." => {}
                "" => steps.clear(),
                name => steps.push(name),
            }
        }
        let by_path = self.paths.get(&steps.join("/")).or(self.paths.get(&target));
        by_path.or(self.others.get(&target)).copied()
    }
}

fn key(name: &str) -> String {
    let name = folded(name.trim());
    name.strip_suffix(".md").or(name.strip_suffix(".markdown")).unwrap_or(&name).into()
}
