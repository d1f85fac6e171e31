use std::fs;

use cos_engine::ports::filing::{Filing, Paper};

use crate::NotesFiling;

const FIRST: &str = "meetings/2027-01/it.md";
const SECOND: &str = "meetings/2027-01/it-2.md";

struct Notes(tempfile::TempDir);

impl Notes {
    async fn with_a_paper() -> Self {
        let notes = Self(tempfile::tempdir().unwrap());
        assert_eq!(notes.file(paper("Olá one\n", None)).await.as_deref(), Some(FIRST));
        notes
    }

    async fn file(&self, paper: Paper) -> Option<String> {
        NotesFiling::new(self.0.path().into()).file(paper).await.unwrap()
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.0.path().join(path)).unwrap()
    }

    fn edit(&self, change: impl FnOnce(String) -> Vec<u8>) -> Vec<u8> {
        let changed = change(self.read(FIRST));
        fs::write(self.0.path().join(FIRST), &changed).unwrap();
        changed
    }
}

fn paper(text: &str, previous: Option<&str>) -> Paper {
    let (id, stem) = ("1a".into(), "meetings/2027-01/it".into());
    Paper { id, stem, previous: previous.map(Into::into), is_minor: false, text: text.into() }
}

#[tokio::test]
async fn an_untouched_file_is_kept_up_to_date_even_if_its_path_was_never_recorded() {
    let notes = Notes::with_a_paper().await;
    for (text, previous) in [("two\n", Some(FIRST)), ("three\n", None)] {
        assert_eq!(notes.file(paper(text, previous)).await.as_deref(), Some(FIRST));
        assert!(notes.read(FIRST).starts_with(text) && notes.read(FIRST).contains("cos:tainted"));
    }
    notes.edit(|text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into());
    assert_eq!(notes.file(paper("four\n", Some(FIRST))).await.as_deref(), Some(FIRST));
}

#[tokio::test]
async fn no_edit_is_ever_overwritten() {
    let edits: [fn(String) -> Vec<u8>; 6] = [
        |text| text.replace("one", "1").into(),
        |text| (text + "Mine.\n").into(),
        |text| {
            text.lines()
                .filter(|it| !it.contains("cos:tainted"))
                .map(|it| format!("{it}\n"))
                .collect::<String>()
                .into()
        },
        |text| {
            text.lines()
                .filter(|it| !it.contains("cos:written"))
                .map(|it| format!("{it}\n"))
                .collect::<String>()
                .into()
        },
        |text| text.chars().map(|letter| letter as u8).collect(),
        |_| Vec::new(),
    ];
    for edit in edits {
        let notes = Notes::with_a_paper().await;
        let edited = notes.edit(edit);
        assert_eq!(notes.file(Paper { is_minor: true, ..paper("two\n", Some(FIRST)) }).await, None);
        for _ in 0..2 {
            assert_eq!(notes.file(paper("two\n", Some(FIRST))).await.as_deref(), Some(SECOND));
        }
        assert_eq!(fs::read(notes.0.path().join(FIRST)).unwrap(), edited);
    }
}

#[tokio::test]
async fn another_meetings_file_of_the_same_name_is_left_alone() {
    let notes = Notes::with_a_paper().await;
    assert_eq!(notes.file(Paper { id: "2b".into(), ..paper("two\n", None) }).await.as_deref(), Some(SECOND));
    assert!(notes.read(FIRST).starts_with("Olá one"));
}
