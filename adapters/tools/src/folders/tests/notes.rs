use std::{
    fs::{self, Permissions},
    os::unix::fs::{PermissionsExt, symlink},
    sync::Arc,
};

use cos_engine::{limits::EXCERPT_BYTES, ports::tool::Class, redact::PLACEHOLDER};
use proptest::{prelude::*, sample::Index, test_runner::RngSeed};
use serde_json::{Value, json};
use tokio::task::JoinSet;
use unicode_normalization::UnicodeNormalization;

use super::Home;
use crate::{
    folders::{
        error::FolderError,
        folder::{Folder, Writer},
        text::Text,
    },
    limits::{FILE_BYTES, PAGE_BYTES, SNIPPET_BYTES},
    testing::SECRET,
};

#[tokio::test]
async fn reads_are_reads_and_writes_are_drafts() {
    for tool in Home::with(&[]).tools.tools() {
        let reads = ["notes.list", "notes.read"].contains(&tool.name.as_str());
        assert_eq!(tool.traits.class, if reads { Class::Read } else { Class::Draft });
        assert_eq!(serde_json::from_str::<Value>(&tool.parameters).unwrap()["type"], "object");
    }
}

#[tokio::test]
async fn a_note_is_created_once_then_extended_and_edited() {
    let home = Home::with(&[]);
    let path = "trips/2027/porto.md";
    home.fails("append", json!({"path": path, "text": "x"}), "no such file").await;
    home.works("create", json!({"path": path, "text": "train at 9"})).await;
    home.fails("create", json!({"path": path, "text": ""}), "exists").await;
    home.works("append", json!({"path": path, "text": "dinner at 999"})).await;
    for ambiguous in ["at 9", "99", ""] {
        home.fails("edit", json!({"path": path, "old": ambiguous, "new": ""}), "one place").await;
    }
    home.fails("edit", json!({"path": path, "old": "bus", "new": ""}), "not in the file").await;
    home.fails("edit", json!({"path": path, "old": "train"}), "missing field `new`").await;
    home.works("edit", json!({"path": path, "old": "999", "new": "8"})).await;
    assert_eq!(home.works("read", json!({"path": path})).await, "train at 9\ndinner at 8\n");
    assert_eq!(home.works("list", json!({"folder": "trips/"})).await, path);
}

#[tokio::test]
async fn writes_keep_the_mode_the_bom_and_the_line_ends() {
    let home = Home::with(&[("a.md", "\u{feff}one\r\ntwo\r\nodd\ncafe\u{301}\r\n")]);
    fs::set_permissions(home.path("a.md"), Permissions::from_mode(0o640)).unwrap();
    assert_eq!(home.works("read", json!({"path": "a.md"})).await, "one\ntwo\nodd\ncafé\n");
    home.works("edit", json!({"path": "a.md", "old": "one\ntwo\n", "new": "1\n2\n"})).await;
    home.works("append", json!({"path": "a.md", "text": "3\n4"})).await;
    assert_eq!(home.stored("a.md"), "\u{feff}1\r\n2\r\nodd\ncafe\u{301}\r\n3\r\n4\r\n");
    assert_eq!(fs::metadata(home.path("a.md")).unwrap().permissions().mode() & 0o777, 0o640);

    fs::set_permissions(home.path("a.md"), Permissions::from_mode(0o440)).unwrap();
    home.fails("append", json!({"path": "a.md", "text": "5"}), "read-only").await;
}

#[tokio::test]
async fn a_name_is_found_however_its_accents_are_stored() {
    let home = Home::with(&[("reunio\u{303}es/jose\u{301}.md", "a\n"), ("maçã.md", "b\n")]);
    assert_eq!(home.works("list", json!({})).await, "maçã.md\nreuniões/josé.md");
    assert_eq!(home.works("read", json!({"path": "mac\u{327}a\u{303}.md"})).await, "b\n");
    home.fails("create", json!({"path": "reuniões/josé.md", "text": ""}), "exists").await;
    home.works("append", json!({"path": "reuniões/josé.md", "text": "c"})).await;
    assert_eq!(home.stored("reunio\u{303}es/jose\u{301}.md"), "a\nc\n");
}

#[tokio::test]
async fn only_visible_markdown_inside_the_folder_is_reached() {
    let home = Home::with(&[("../out/a.md", "a"), (".git/a.md", "a"), ("a.txt", "a"), ("in.md", "a")]);
    for (target, link) in [("../out", "away"), ("../out/a.md", "away.md"), (".git", "git"), ("a.txt", "t.md")]
    {
        symlink(target, home.path(link)).unwrap();
    }
    let absolute = home.path("in.md");
    for (path, cause) in [
        ("../out/a.md", "inside the folder"),
        (absolute.to_str().unwrap(), "inside the folder"),
        (".git/a.md", "hidden"),
        ("git/a.md", "hidden"),
        ("away/a.md", "outside"),
        ("away.md", "outside"),
        ("a.txt", "ends in .md"),
        ("t.md", "ends in .md"),
        ("a\nb.md", "control characters"),
    ] {
        home.fails("read", json!({"path": path}), cause).await;
        home.refuses_every_write(path, cause).await;
    }
    assert_eq!(home.works("list", json!({})).await, "in.md");
}

#[tokio::test]
async fn a_link_inside_the_folder_stays_a_link() {
    let home = Home::with(&[("days/monday.md", "a\n")]);
    symlink("days/monday.md", home.path("today.md")).unwrap();
    home.works("append", json!({"path": "today.md", "text": "b"})).await;
    assert_eq!(home.stored("days/monday.md"), "a\nb\n");
    assert!(home.path("today.md").is_symlink());
}

#[tokio::test]
async fn what_steers_the_assistant_is_read_but_not_written() {
    let home = Home::with(&[("skills/a.md", "a"), ("me.md", "a")]);
    symlink("skills", home.path("alias")).unwrap();
    symlink("me.md", home.path("persona.md")).unwrap();
    for path in ["skills/a.md", "./Lanes/new.md", "alias/a.md", "persona.md", "me.md", "work/PERSONA.md"] {
        home.refuses_every_write(path, "Ask the owner").await;
    }
    assert_eq!(home.works("read", json!({"path": "skills/a.md"})).await, "a");
    home.works("create", json!({"path": "career/skills/rust.md", "text": "a"})).await;
}

#[tokio::test]
async fn the_pages_of_a_long_note_fit_a_prompt_and_add_up() {
    let text = "é".repeat(20_001) + &"a line of its own\n".repeat(2000);
    let home = Home::with(&[("long.md", &text)]);
    let (mut whole, mut offset) = (String::new(), Some(0));
    while offset.is_some() {
        let page = home.works("read", json!({"path": "long.md", "offset": offset})).await;
        assert!(page.len() <= EXCERPT_BYTES);
        let (body, rest) = page.split_once("\n[Continues").unwrap_or((&page, ""));
        whole += body;
        offset =
            rest.split_once("offset ").map(|(_, at)| at.trim_end_matches(".]").parse::<usize>().unwrap());
    }
    assert_eq!(whole, text);
    home.fails("read", json!({"path": "long.md", "offset": text.len() + 1}), "past the end").await;
}

#[tokio::test]
async fn search_ranks_files_and_says_where_to_read() {
    let long = "filler\n".repeat(3000) + "The CAFE\u{301} in Porto\n";
    let files = [("a.md", "café, café"), ("b.md", &long), ("c.md", "tea"), ("porto.md", "")];
    let home = Home::granting(&[("my", "", "trusted")], &files);
    let found = home.works("search", json!({"query": "Cafe porto?"})).await;
    assert_eq!(found, "my/b.md\n  The CAFÉ in Porto [offset 21000]\nmy/porto.md\nmy/a.md\n  café, café");
    assert!(home.works("search", json!({"query": "milk"})).await.starts_with("Nothing"));
    home.fails("search", json!({"query": " ? "}), "words to search for").await;
}

#[tokio::test]
async fn an_unreadable_note_is_refused_with_its_cause() {
    let home = Home::with(&[("big.md", &"x".repeat(FILE_BYTES + 1)), ("good.md", "tea")]);
    fs::write(home.path("bad.md"), b"tea\ncaf\xe9").unwrap();
    home.fails("read", json!({"path": "bad.md"}), "not UTF-8 text (see line 2)").await;
    home.fails("append", json!({"path": "bad.md", "text": "x"}), "not UTF-8").await;
    home.fails("read", json!({"path": "big.md"}), "at most 8 MiB").await;
}

#[tokio::test]
async fn a_missing_folder_is_named_as_the_cause() {
    let home = Home::with(&[]);
    fs::remove_dir(home.path("")).unwrap();
    home.fails("list", json!({}), "Check `notes`").await;
}

#[tokio::test]
async fn simultaneous_appends_all_land() {
    let home = Arc::new(Home::with(&[("log.md", "")]));
    let append = |n: u8| {
        let home = home.clone();
        async move { home.works("append", json!({"path": "log.md", "text": n.to_string()})).await }
    };
    (0..20).map(append).collect::<JoinSet<_>>().join_all().await;
    assert_eq!((home.stored("log.md").lines().count(), home.file_count()), (20, 1));
}

#[tokio::test]
async fn the_owners_edit_during_a_write_wins() {
    let home = Home::with(&[("a.md", "first")]);
    let writer = Writer { id: "test".into(), tainted: false };
    let written = Folder::of_notes(&home.path(""), writer).unwrap().change("a.md", |note| {
        fs::write(home.path("a.md"), "owner").unwrap();
        Ok(note.appended("model"))
    });
    assert!(matches!(written, Err(FolderError::ChangedMeanwhile)));
    assert_eq!((home.stored("a.md").as_str(), home.file_count()), ("owner", 1));
}

#[tokio::test]
async fn a_note_with_bare_carriage_returns_keeps_them() {
    let home = Home::with(&[("a.md", "one\rtwo\rthree\r")]);
    assert_eq!(home.works("read", json!({"path": "a.md"})).await, "one\ntwo\nthree\n");
    home.works("edit", json!({"path": "a.md", "old": "two\nthree", "new": "2\n3"})).await;
    home.works("append", json!({"path": "a.md", "text": "4"})).await;
    assert_eq!(home.stored("a.md"), "one\r2\r3\r4\r");
}

#[tokio::test]
async fn no_page_or_snippet_shows_part_of_a_credential() {
    let across = |cut: usize| format!("tea {} {SECRET} end", "x".repeat(cut - 14));
    let files = [("page.md", &*across(PAGE_BYTES)), ("snippet.md", &across(SNIPPET_BYTES))];
    let (home, granted) = (Home::with(&files), Home::granting(&[("my", "", "trusted")], &files));
    let mut seen = granted.works("search", json!({"query": "tea end"})).await;
    for offset in [0, PAGE_BYTES - 9, PAGE_BYTES] {
        seen += &home.works("read", json!({"path": "page.md", "offset": offset})).await;
    }
    assert!(seen.contains(PLACEHOLDER) && !SECRET.split(' ').any(|word| seen.contains(word)));

    home.works("edit", json!({"path": "page.md", "old": "end", "new": "fin"})).await;
    assert!(home.stored("page.md").contains(SECRET));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(7), ..Default::default() })]

    #[test]
    fn an_edit_means_the_same_however_the_note_was_saved(
        text in "[abé\n]{1,16}", ends: [Index; 2], new in "[xé\n]{0,4}", bom: bool, end in 0..3_usize, nfd: bool,
    ) {
        let letters: Vec<_> = text.chars().collect();
        let [one, other] = ends.map(|end| end.index(letters.len()));
        let old: String = letters[one.min(other)..=one.max(other)].iter().collect();
        let saved = if nfd { text.nfd().collect() } else { text.clone() };
        let saved = ["", "\u{feff}"][usize::from(bom)].to_owned() + &saved.replace('\n', ["\n", "\r\n", "\r"][end]);

        let edited = Text::decode(saved.into()).unwrap().edited(&old, &new);
        let seen = edited.ok().map(|edited| edited.plain());
        prop_assert_eq!(seen, (text.find(&old) == text.rfind(&old)).then(|| text.replacen(&old, &new, 1)));
    }
}
