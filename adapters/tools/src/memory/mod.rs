//! The memory: an index over the owner's notes and the log, and the tasks, people and skills that are found there.
//!
//! The notes and the log are the truth. Each request first brings the index up to date with them, and whatever
//! is shown is read from them.

mod background;
mod cache;
mod graph;
mod guidance;
mod index;
mod meaning;
mod parse;
mod past;
mod people;
mod record;
mod scan;
mod search;
mod tasks;
#[cfg(test)]
mod tests;
mod tools;
mod words;

use std::{
    borrow::Cow,
    path::{Path, PathBuf},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Instant,
};

use cos_engine::{
    ids::Time,
    log::{Log, LogError},
    ports::memory::{
        Embedder, Findings, Memory, NewTask, Note, Overview, Person, Query, Skill, Surroundings, Task,
        TaskQuery, Ticked,
    },
    prompt::Outfit,
    refusal::Refusal,
};
use jiff::tz::TimeZone;
use parking_lot::{Mutex, MutexGuard};

use self::{
    background::Bell,
    cache::Cache,
    guidance::Guidance,
    index::{Entry, Index, Source},
    meaning::Meaning,
    past::Past,
    people::Book,
    words::Words,
};
pub use self::{
    parse::task::{carry_ticks, unticked},
    tools::entries,
};
use crate::{
    folders::{
        error::FolderError,
        folder::{Folder, Writer},
    },
    limits::memory::{EMBEDDING_PER_REQUEST, FEW_FILES, PROBLEMS, QUERY_BYTES},
};

#[derive(Default)]
pub struct MemoryConfig {
    /// It is never created here.
    pub notes: PathBuf,
    /// Where `persona.md` and `skills/` are looked for first.
    pub home: PathBuf,
    /// The owner's name, which tells their action items from other people's.
    pub owner: String,
    pub embedder: Option<Arc<dyn Embedder>>,
}

/// It touches nothing until it is opened or asked.
#[derive(Default)]
pub struct Library {
    config: MemoryConfig,
    surroundings: OnceLock<Surroundings>,
    /// The log and the cache are used only while this is held, so that shutting down can wait for that.
    state: Mutex<State>,
    /// These three can be read while the index is busy.
    book: Mutex<Option<Arc<Book>>>,
    guidance: Mutex<Option<(Arc<Guidance>, Instant)>>,
    meaning: Mutex<Meaning>,
    /// These two are taken before `state`.
    writing: Mutex<()>,
    embedding: Mutex<()>,
    is_watched: AtomicBool,
    is_stale: AtomicBool,
    is_closed: AtomicBool,
    scan_wanted: Bell,
    embedding_wanted: Bell,
}

#[derive(Default)]
struct State {
    index: Index,
    words: Words,
    past: Past,
    scanned: Option<Instant>,
    files_read: usize,
    folder_fault: Option<String>,
    folder_problems: Vec<String>,
    are_people_current: bool,
}

impl Library {
    pub fn new(config: MemoryConfig) -> Self {
        Self { config, ..Self::default() }
    }

    /// Afterwards nothing here holds the log or writes to the cache, both of which an erasure replaces.
    pub(crate) async fn shut_down(self: Arc<Self>) {
        self.is_closed.store(true, Ordering::SeqCst);
        self.scan_wanted.ring();
        self.embedding_wanted.ring();
        if tokio::task::spawn_blocking(move || self.save(&mut self.state.lock())).await.is_err() {
            tracing::warn!("saving the search index crashed, which is a bug in cos");
        }
    }

    /// As it was left.
    fn state(&self) -> Result<MutexGuard<'_, State>, Refusal> {
        let state = self.state.lock();
        let closed = || Refusal::NotesUnavailable(LogError::Closed.to_string());
        (!self.is_closed.load(Ordering::SeqCst)).then_some(state).ok_or_else(closed)
    }

    /// For a request.
    fn fresh(&self) -> Result<MutexGuard<'_, State>, Refusal> {
        if self.state()?.index.files.len() <= FEW_FILES {
            self.is_stale.store(true, Ordering::SeqCst);
        }
        self.notes_as_they_are()
    }

    fn notes_as_they_are(&self) -> Result<MutexGuard<'_, State>, Refusal> {
        let mut state = self.state()?;
        if state.scanned.is_none() {
            self.with_cache(|cache| cache.load(&mut state.index));
        }
        if state.scanned.is_none()
            || self.is_stale.load(Ordering::SeqCst)
            || !self.is_watched.load(Ordering::SeqCst)
        {
            self.scan(&mut state);
        }
        if !state.are_people_current {
            let book = Arc::new(Book::of(&mut state));
            (*self.book.lock(), state.are_people_current) = (Some(book), true);
        }
        Ok(state)
    }

    fn catch_up_now(&self, state: &mut State, with_turns: bool) -> Result<(), Refusal> {
        let Some(log) = self.log() else { return Ok(()) };
        let caught_up = self.catch_up(state, &log, if with_turns { usize::MAX } else { 0 });
        caught_up.map(drop).map_err(|cause| Refusal::NotesUnavailable(cause.to_string()))
    }

    /// After a write of our own, which the watcher may not have heard of yet.
    fn note_change(&self) {
        self.is_stale.store(true, Ordering::SeqCst);
    }

    fn save(&self, state: &mut State) {
        self.with_cache(|cache| cache.save(&mut state.index));
    }

    fn with_cache(&self, work: impl FnOnce(Cache)) {
        let Some(log) = self.log() else { return };
        let setting = format!("{} {:?}", self.config.notes.display(), self.time_zone().iana_name());
        work(Cache {
            log: &log,
            setting,
            embedder: self.config.embedder.as_ref().map_or("", |it| it.name()),
        });
    }

    fn folder(&self, tainted: bool) -> Result<Folder<'static>, FolderError> {
        Folder::of_notes(&self.config.notes, Writer { id: "memory".into(), tainted })
            .map(|folder| folder.with_home(&self.config.home))
    }

    /// Without credentials, and with whether it is outside text. Nothing if it has gone.
    fn text_of(&self, entry: &Entry) -> Option<(String, bool)> {
        let (text, tainted) = match &entry.source {
            Source::File(path) => {
                self.folder(false).and_then(|it| Ok(it.view(&it.read(Path::new(path))?))).ok()?
            }
            source => (past::text(&*self.log()?, source).ok()??, entry.facts.tainted),
        };
        Some((self.redact(&text).into_owned(), tainted))
    }

    fn log(&self) -> Option<Arc<Log>> {
        self.surroundings.get()?.log.upgrade()
    }

    fn is_lasting(&self) -> bool {
        self.surroundings.get().is_some_and(|it| it.is_lasting)
    }

    fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.surroundings.get().map_or(text.into(), |it| it.redactor.redact(text))
    }

    fn time_zone(&self) -> TimeZone {
        self.surroundings.get().map_or(TimeZone::UTC, |it| it.time_zone.clone())
    }

    fn date_of(&self, time: Time) -> String {
        time.timestamp().to_zoned_datetime(self.time_zone()).date().to_string()
    }

    fn today(&self) -> String {
        self.surroundings.get().map(|it| self.date_of(it.clock.now())).unwrap_or_default()
    }
}

impl State {
    fn require_folder(&self) -> Result<(), Refusal> {
        self.folder_fault.clone().map_or(Ok(()), |fault| Err(Refusal::NotesUnavailable(fault)))
    }

    fn unreadable(&self) -> usize {
        let is_unread =
            |it: &&Entry| it.content.is_none() && it.facts.people.is_empty() && !it.facts.problems.is_empty();
        self.folder_problems.len() + self.index.file_entries().filter(is_unread).count()
    }

    fn problems(&self) -> Vec<String> {
        let of_files = self
            .index
            .file_entries()
            .flat_map(|entry| entry.facts.problems.iter().map(move |it| (entry, it)));
        let of_files =
            of_files.map(|(entry, problem)| (entry.content.is_some(), format!("{}: {problem}", entry.label)));
        // Those that keep a file from being searched come first.
        let mut all =
            Vec::from_iter(self.folder_problems.iter().map(|it| (false, it.clone())).chain(of_files));
        all.sort();
        let more =
            (all.len() > PROBLEMS).then(|| format!("The notes have {} more problems.", all.len() - PROBLEMS));
        let named =
            all.iter().take(PROBLEMS).map(|(_, it)| format!("In the notes, {}.", it.trim_end_matches('.')));
        self.folder_fault.iter().map(|fault| format!("Notes: {fault}")).chain(named).chain(more).collect()
    }
}

impl Memory for Library {
    fn open(self: Arc<Self>, surroundings: Surroundings) {
        if self.surroundings.set(surroundings).is_ok() && self.is_lasting() {
            self.start_threads();
        }
    }

    fn search(&self, query: &Query) -> Result<Findings, Refusal> {
        self.recall(query, None)
    }

    fn note(&self, name: &str) -> Result<Note, Refusal> {
        self.read_note(name)
    }

    fn tasks(&self, query: &TaskQuery) -> Result<Vec<Task>, Refusal> {
        self.list_tasks(query)
    }

    fn add_task(&self, task: &NewTask) -> Result<Task, Refusal> {
        self.write_task(task)
    }

    fn finish_task(&self, words: &str, source: Option<&str>) -> Result<Ticked, Refusal> {
        self.tick(words, source)
    }

    fn people(&self, name: &str) -> Result<Vec<Person>, Refusal> {
        Refusal::check_length("name", name, QUERY_BYTES)?;
        self.fresh()?.require_folder()?;
        Ok(self.book.lock().clone().unwrap_or_default().find(name.trim()))
    }

    fn recipients(&self, arguments: &str) -> Vec<String> {
        self.name_recipients(arguments)
    }

    fn skills(&self) -> Vec<Skill> {
        self.guidance().skills.values().cloned().collect()
    }

    fn skill(&self, name: &str) -> Option<Skill> {
        self.guidance().skill(name).cloned()
    }

    fn dress(&self, outfit: &mut Outfit, request: &str) {
        self.guidance().dress(outfit, request);
    }

    fn overview(&self) -> Overview {
        let embedder = self.config.embedder.as_ref();
        let mut overview = Overview {
            embedder: embedder.map(|it| it.name().into()),
            is_embedder_fetched: embedder.is_some_and(|it| it.is_fetched()),
            ..Overview::default()
        };
        if let Ok(state) = self.fresh() {
            (overview.is_available, overview.problems) = (state.folder_fault.is_none(), state.problems());
            for entry in state.index.file_entries().filter(|entry| entry.content.is_some()) {
                *overview.kinds.entry(entry.facts.kind.clone()).or_default() += 1;
            }
            (overview.indexed, overview.files_read) = (state.index.searchable, state.files_read);
            overview.embedded = state.index.searchable - state.index.unembedded.len();
        }
        overview.problems.extend(self.guidance().problems.iter().cloned());
        let meaning = self.meaning.lock();
        overview.download = meaning.download;
        overview
            .problems
            .extend(meaning.fault.iter().map(|(cause, _)| format!("Search goes by words alone. {cause}")));
        overview.problems.iter_mut().for_each(|problem| *problem = self.redact(problem).into());
        overview
    }

    fn index(&self) -> Result<Overview, Refusal> {
        self.catch_up_now(&mut *self.fresh()?, true)?;
        if let Some(embedder) = &self.config.embedder {
            let embedded = self.fetch(&**embedder).and_then(|()| self.embed_for(EMBEDDING_PER_REQUEST));
            embedded.map_err(Refusal::NotesUnavailable)?;
        }
        Ok(self.overview())
    }
}

/// Models and protobuf both give an absent text as an empty one.
fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().map(str::trim).filter(|text| !text.is_empty())
}

fn given_date(name: &str, text: &Option<String>) -> Result<Option<String>, Refusal> {
    let date = given(text).map(parse::dates::leading).transpose();
    Ok(date.map_err(|cause| Refusal::BadNotesRequest(format!("`{name}` {cause}")))?.map(|(date, _)| date))
}
