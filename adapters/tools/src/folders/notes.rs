//! What is particular to the notes: Markdown only, written unasked, except what steers the assistant.

use std::path::{Path, PathBuf};

use cap_std::fs::Dir;
use cos_engine::ports::tool::Class::{Draft, Read};

use super::{Row, append, create, edit, list, path::shown, read};

pub const SOURCE: &str = "notes";

pub const SKILLS: &str = "skills";
pub const PERSONA: &str = "persona.md";
/// Changing these always asks, which a draft does not.
pub const PROTECTED: [&str; 3] = [SKILLS, "lanes", PERSONA];

#[rustfmt::skip]
pub(super) fn rows() -> [Row; 5] {
    [
        ("list", Read, "List the paths of the owner's notes.".into(), list::PARAMETERS, list::run),
        ("read", Read, "Read a note. A long one comes in pages.".into(), read::PARAMETERS, read::run),
        ("create", Draft, "Create a new Markdown note, at a path such as people/ana.md.".into(),
            create::PARAMETERS, create::run),
        ("append", Draft, "Add lines to the end of an existing note.".into(), append::PARAMETERS, append::run),
        ("edit", Draft, "Replace old, which must occur exactly once in the note, by new.".into(),
            edit::PARAMETERS, edit::run),
    ]
}

/// `path` is what `given` resolves to.
pub fn steers_the_assistant(root: &Dir, given: &str, path: &Path) -> bool {
    // macOS ignores case.
    let folded = |path: &Path| PathBuf::from(shown(path).to_uppercase());
    let link_targets = PROTECTED.iter().filter_map(|name| root.canonicalize(name).ok());
    let mut protected = PROTECTED.iter().map(PathBuf::from).chain(link_targets);
    let names = [folded(path), folded(Path::new(given.trim_start_matches("./")))];
    protected.any(|place| names.iter().any(|name| name.starts_with(folded(&place))))
        || names.iter().any(|name| name.ends_with(folded(Path::new(PERSONA))))
}
