//! What is particular to the notes: Markdown only, written unasked, except what steers the assistant.

use std::{
    fs,
    path::{Path, PathBuf},
};

use cos_engine::ports::tool::Class::{Draft, Read};

use super::{Row, append, create, edit, list, path::shown, read};

pub const SOURCE: &str = "notes";

pub const SKILLS: &str = "skills";
pub const LANES: &str = "lanes";
pub const PERSONA: &str = "persona.md";
/// Changing these always asks, which a draft does not.
pub const PROTECTED: [&str; 3] = [SKILLS, LANES, PERSONA];
/// A link may be as far down in them as `skills/NAME/SKILL.md`.
const LINK_DEPTH: usize = 2;
/// More links in a row are a loop.
const LINK_HOPS: usize = 40;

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
pub fn steers_the_assistant(root: &Path, home: Option<&Path>, given: &str, path: &Path) -> bool {
    // macOS ignores case.
    let folded = |path: &Path| PathBuf::from(shown(path).to_uppercase());
    let (top, mut places) = (root.canonicalize().unwrap_or(root.into()), Vec::new());
    for folder in home.into_iter().chain([root]) {
        PROTECTED.iter().for_each(|name| add_targets(&folder.join(name), LINK_DEPTH, &mut places));
    }
    let link_targets = places.iter().filter_map(|place| place.strip_prefix(&top).ok().map(PathBuf::from));
    let mut protected = PROTECTED.iter().map(PathBuf::from).chain(link_targets);
    let names = [folded(path), folded(Path::new(given.trim_start_matches("./")))];
    protected.any(|place| names.iter().any(|name| name.starts_with(folded(&place))))
        || names.iter().any(|name| name.ends_with(folded(Path::new(PERSONA))))
}

/// Where `path` leads, and whatever is under it.
fn add_targets(path: &Path, depth: usize, targets: &mut Vec<PathBuf>) {
    targets.extend(target(path, LINK_HOPS));
    let Some(depth) = depth.checked_sub(1) else { return };
    for entry in fs::read_dir(path).into_iter().flatten().flatten() {
        if !entry.file_type().is_ok_and(|kind| kind.is_file()) {
            add_targets(&entry.path(), depth, targets);
        }
    }
}

/// Even if nothing is there yet, since a tool could create it.
fn target(path: &Path, hops: usize) -> Option<PathBuf> {
    path.canonicalize().ok().or_else(|| match (path.parent()?, path.read_link()) {
        (parent, Ok(next)) => target(&parent.join(next), hops.checked_sub(1)?),
        (parent, Err(_)) => Some(target(parent, hops)?.join(path.file_name()?)),
    })
}
