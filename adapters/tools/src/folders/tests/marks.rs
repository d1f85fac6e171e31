use std::fs;

use serde_json::json;

use super::Home;

const MARK: &str = "<!-- cos:tainted This may repeat outside text. Check it, then delete this line. -->";

#[tokio::test]
async fn every_write_of_a_tainted_turn_leaves_one_mark_at_the_end() {
    let home = Home::with(&[("a.md", "\u{feff}---\r\ntag: x\r\n---\r\none"), ("b.md", "one\n")]);
    home.writes_when_tainted("append", json!({"path": "a.md", "text": "two"})).await;
    home.writes_when_tainted("append", json!({"path": "a.md", "text": "three"})).await;
    home.writes_when_tainted("edit", json!({"path": "b.md", "old": "one", "new": "1"})).await;
    home.writes_when_tainted("create", json!({"path": "c.md", "text": "new"})).await;
    assert_eq!(
        home.stored("a.md"),
        format!("\u{feff}---\r\ntag: x\r\n---\r\none\r\ntwo\r\nthree\r\n{MARK}\r\n")
    );
    assert_eq!(
        [home.stored("b.md"), home.stored("c.md")],
        [format!("1\n{MARK}\n"), format!("new\n{MARK}\n")]
    );
}

#[tokio::test]
async fn a_marked_note_is_outside_text_until_the_owner_deletes_the_mark() {
    let home = Home::with(&[("own/a.md", "milk\n")]);
    home.writes_when_tainted("create", json!({"path": "b.md", "text": "tea"})).await;
    assert_eq!(home.gives_outside_text("read", json!({"path": "b.md"})).await, "tea\n");
    home.gives_outside_text("list", json!({})).await;
    home.works("list", json!({"folder": "own"})).await;

    fs::write(home.path("b.md"), home.stored("b.md").replace(MARK, "")).unwrap();
    home.works("read", json!({"path": "b.md"})).await;
}

#[tokio::test]
async fn no_tool_removes_a_mark() {
    let reflowed = MARK.replace(". ", ".\n");
    let home = Home::with(&[("a.md", &format!("tea\n{MARK}\nmilk\n")), ("b.md", &reflowed)]);
    home.fails("edit", json!({"path": "a.md", "old": "tainted", "new": ""}), "not in the file").await;
    home.works("edit", json!({"path": "a.md", "old": "tea\nmilk\n", "new": ""})).await;
    home.works("edit", json!({"path": "b.md", "old": reflowed, "new": ""})).await;
    for note in ["a.md", "b.md"] {
        assert_eq!(home.stored(note), format!("{MARK}\n"));
    }
}

#[tokio::test]
async fn in_granted_folders_only_trusted_markdown_is_marked() {
    let grants = [("own", "own", "writable trusted"), ("mail", "mail", "writable")];
    let home = Home::granting(&grants, &[("own/x", ""), ("mail/x", "")]);
    for path in ["own/a.md", "own/a.json", "mail/a.md"] {
        home.writes_when_tainted("create", json!({"path": path, "text": "{}"})).await;
    }
    assert_eq!([home.stored("own/a.json"), home.stored("mail/a.md")], ["{}", "{}"]);
    home.gives_outside_text("read", json!({"path": "own/a.md"})).await;
}
