//! Bringing the index up to date with the notes folder. Only files whose stamps differ are read.

use std::{
    collections::{HashMap, HashSet},
    mem,
    path::{Path, PathBuf},
    sync::atomic::Ordering,
    time::{Duration, Instant, UNIX_EPOCH},
};

use cap_std::fs::{Metadata, MetadataExt};
use cos_engine::ids::Time;

use super::{
    Library, State,
    index::{Content, Entry, Source, Stamp},
    parse::{self, Facts},
    words::Words,
};
use crate::{
    folders::{
        error::FolderError,
        folder::Folder,
        notes::{LANES, PROTECTED, SKILLS},
        path::{is_markdown, shown},
    },
    limits::{
        FOLDER_ENTRIES,
        memory::{CONTACTS_BYTES, UNSETTLED},
    },
};

struct Changed {
    path: PathBuf,
    stamp: Option<Stamp>,
    modified: Time,
}

impl Library {
    pub(super) fn scan(&self, state: &mut State) {
        self.is_stale.store(false, Ordering::SeqCst);
        let (mut kept, mut changed, mut problems) = (HashSet::new(), Vec::new(), Vec::new());
        let folder = self.folder(false).and_then(|folder| {
            let is_whole = folder.walk(
                Path::new(""),
                &|path| is_indexed(path) || is_stray(path),
                &mut |path, file| {
                    match file
                .and_then(|file| Ok(file.metadata()?))
            {
                Ok(_) if is_stray(&path) => problems.push(format!(
                    "{}: it is not searched, as its folder is kept for instructions; move it if it is a note",
                    shown(&path)
                )),
                Ok(found) => {
                    let (stamp, source) = (stamp(&found), Source::File(path.clone().into()));
                    match state.index.find(&source) {
                        Some(entry) if stamp.is_some() && entry.stamp == stamp => {
                            kept.extend(state.index.slot(&source));
                        }
                        _ => changed.push(Changed { path, stamp, modified: modified(&found) }),
                    }
                }
                Err(FolderError::NotFound) => {}
                Err(FolderError::Link) if !self.hides_notes(&path) => {}
                Err(cause) => problems.push(format!("{}: {cause}", shown(&path))),
            }
                },
            )?;
            problems
                .extend((!is_whole).then(|| format!("Only the first {FOLDER_ENTRIES} files are indexed.")));
            Ok(folder)
        });
        (state.scanned, state.folder_problems) = (Some(Instant::now()), problems);
        // A disk that is away for a while must not cost the index.
        state.folder_fault = folder.as_ref().err().map(ToString::to_string);
        let Ok(folder) = folder else { return };

        let gone = state.index.files.iter().filter(|slot| !kept.contains(slot));
        let gone = Vec::from_iter(gone.filter_map(|slot| Some(state.index.get(*slot)?.source.clone())));
        if gone.is_empty() && changed.is_empty() {
            return;
        }
        // The newest first, which takes each off the end of its lists.
        let removed = gone.iter().rev().filter_map(|source| state.index.remove(source)?.content);
        let vectors: HashMap<_, _> = removed.filter_map(|old| Some((old.digest, old.vectors?))).collect();
        changed.sort_by_key(|file| file.modified);
        for file in changed.into_iter().take_while(|_| !self.is_closed.load(Ordering::Relaxed)) {
            let mut entry = self.read_file(&folder, file, &mut state.words);
            if let Some(content) = &mut entry.content {
                content.vectors = vectors.get(&content.digest).cloned();
            }
            state.files_read += 1;
            state.index.put(entry);
        }
        state.are_people_current = false;
        mem::take(&mut state.past.meetings_seen_at);
    }

    /// Whether a link leads to notes that are not found by another way.
    fn hides_notes(&self, link: &Path) -> bool {
        let notes = &self.config.notes;
        let (Ok(top), Ok(target)) = (notes.canonicalize(), notes.join(link).canonicalize()) else {
            return false;
        };
        !target.starts_with(top) && !is_protected(link) && (target.is_dir() || is_indexed(link))
    }

    fn read_file(
        &self,
        folder: &Folder,
        Changed { path, stamp, modified }: Changed,
        words: &mut Words,
    ) -> Entry {
        let label = shown(&path);
        let read = if is_markdown(&path) {
            folder.read(&path).map(|file| {
                let (text, tainted) = folder.view(&file);
                let facts = parse::note(&label, &text, self.date_of(modified), tainted);
                let heading = format!("{} {}", label.rsplit_once('.').unwrap_or_default().0, facts.heading());
                (Some(Content::new(words, &heading, &facts.title, &text)), facts)
            })
        } else {
            let too_large = || {
                Facts::of_problem(format!(
                    "it has over {} MiB; export it without photos",
                    CONTACTS_BYTES >> 20
                ))
            };
            let bytes = folder.read_bytes(&path, CONTACTS_BYTES).map_err(Into::into);
            bytes.map(|bytes| {
                (None, bytes.map_or_else(too_large, |bytes| parse::vcard::contacts(&label, &bytes)))
            })
        };
        let stamp = stamp.filter(|_| !matches!(read, Err(FolderError::Io(_) | FolderError::NotFound)));
        let (content, facts) = read.unwrap_or_else(|cause| (None, Facts::of_problem(cause.to_string())));
        Entry {
            source: Source::File(path.into()),
            label,
            stamp,
            time_ms: modified.0,
            facts,
            endpoint: None,
            content,
        }
    }
}

impl Facts {
    fn of_problem(problem: String) -> Self {
        Self { problems: vec![problem], ..Self::default() }
    }

    pub(super) fn heading(&self) -> String {
        [&self.title]
            .into_iter()
            .chain(&self.aliases)
            .chain(&self.tags)
            .flat_map(|part| [part, " "])
            .collect()
    }
}

/// What steers the assistant is no memory, and a skill's checklist holds no tasks.
fn is_indexed(path: &Path) -> bool {
    let is_contacts = path
        .extension()
        .is_some_and(|end| end.eq_ignore_ascii_case("vcf") || end.eq_ignore_ascii_case("vcard"));
    (is_markdown(path) || is_contacts) && !is_protected(path)
}

fn is_protected(path: &Path) -> bool {
    PROTECTED.iter().any(|place| path.starts_with(place))
}

/// It is among the instructions, and is none: a skill has a folder, and lanes are read from the home.
fn is_stray(path: &Path) -> bool {
    is_markdown(path) && (path.starts_with(LANES) || path.parent() == Some(Path::new(SKILLS)))
}

/// The time of the last change is one that no copy or checkout can set back.
fn stamp(found: &Metadata) -> Option<Stamp> {
    let changed = Duration::new(found.ctime().max(0) as u64, found.ctime_nsec().clamp(0, 999_999_999) as u32);
    let age = UNIX_EPOCH.elapsed().unwrap_or_default().abs_diff(changed);
    (age > UNSETTLED).then(|| [found.len(), modified(found).0, changed.as_nanos() as u64, found.ino()])
}

fn modified(found: &Metadata) -> Time {
    const YEAR_9000: i64 = 221_845_392_000;
    Time(found.mtime().clamp(0, YEAR_9000) as u64 * 1000 + found.mtime_nsec().max(0) as u64 / 1_000_000)
}
