mod people;
mod search;
mod tasks;

use std::{
    fs,
    ops::Deref,
    path::PathBuf,
    sync::{Arc, Weak},
};

use cos_engine::{
    ids::Time,
    ports::{
        Clock,
        memory::{Embedder, Hit, Memory, Query, Surroundings},
    },
};
use serde_json::{Value, json};
use tempfile::TempDir;
use unicode_normalization::UnicodeNormalization;

use super::{Library, MemoryConfig};
use crate::testing::redactor;

/// A folder of notes and its library, with no log.
struct Notes {
    folder: TempDir,
    library: Arc<Library>,
}

struct Epoch;

impl Clock for Epoch {
    fn now(&self) -> Time {
        Time(0)
    }
}

impl Notes {
    fn with(files: &[(&str, &str)]) -> Self {
        Self::set_up(files, None, false)
    }

    fn set_up(files: &[(&str, &str)], embedder: Option<Arc<dyn Embedder>>, is_lasting: bool) -> Self {
        let folder = TempDir::new().unwrap();
        let (notes, home) = (folder.path().join("notes"), folder.path().into());
        fs::create_dir(&notes).unwrap();
        let library =
            Arc::new(Library::new(MemoryConfig { notes, home, owner: "Ana Silva".into(), embedder }));
        let notes = Self { folder, library };
        files.iter().for_each(|(path, text)| notes.write(path, text));
        let (log, time_zone) = (Weak::new(), jiff::tz::TimeZone::UTC);
        notes.library.clone().open(Surroundings {
            log,
            clock: Arc::new(Epoch),
            redactor: redactor(),
            time_zone,
            is_lasting,
        });
        notes
    }

    fn path(&self, path: &str) -> PathBuf {
        self.folder.path().join("notes").join(path)
    }

    fn write(&self, path: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), bytes).unwrap();
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    fn hits(&self, query: Value) -> Vec<Hit> {
        self.search(&serde_json::from_value::<Query>(query).unwrap()).unwrap().hits
    }

    fn sources(&self, query: Value) -> Vec<String> {
        self.hits(query).into_iter().map(|hit| hit.source).collect()
    }

    fn found_by(&self, words: &str) -> Vec<String> {
        self.sources(json!({ "query": words }))
    }

    fn problems(&self) -> String {
        self.overview().problems.join("\n")
    }
}

impl Deref for Notes {
    type Target = Library;

    fn deref(&self) -> &Library {
        &self.library
    }
}

/// The same text, as other systems and editors save it.
fn as_saved(text: &str) -> [String; 4] {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    [windows, text.replace('\n', "\r"), text.nfd().collect(), text.trim_end().into()]
}
