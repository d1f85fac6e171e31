use std::{
    fs::{self, Permissions},
    os::unix::fs::{PermissionsExt, symlink},
};

use cos_engine::ports::tool::Class;
use serde_json::json;

use super::Home;

const ALL: [(&str, &str, &str); 1] = [("all", "", "writable trusted")];

#[test]
fn reading_needs_a_grant_and_writing_a_writable_one() {
    let offered = |grants: &[_]| {
        let tools = Home::granting(grants, &[]).tools;
        let on: Vec<_> = tools.tools().filter(|tool| tool.name.parts().0 == "files").collect();
        assert_eq!(tools.unbound().filter(|it| it.reason.contains("[files]")).count(), 5 - on.len());
        on.iter().map(|tool| tool.traits.class).collect::<Vec<_>>()
    };
    assert_eq!(offered(&[]), []);
    assert_eq!(offered(&[("docs", "", "")]), [Class::Read; 3]);
    assert_eq!(offered(&ALL)[3..], [Class::Execute; 2]);
}

#[tokio::test]
async fn any_text_file_is_created_edited_and_found() {
    let home = Home::granting(&ALL, &[("run.sh", "echo tea\n")]);
    fs::set_permissions(home.path("run.sh"), Permissions::from_mode(0o750)).unwrap();
    fs::write(home.path("photo.jpg"), b"\xff\xd8 tea").unwrap();
    home.works("edit", json!({"path": "all/run.sh", "old": "echo", "new": "brew"})).await;
    home.works("create", json!({"path": "all/new/Makefile", "text": "all:\n"})).await;
    assert_eq!(fs::metadata(home.path("run.sh")).unwrap().permissions().mode() & 0o777, 0o750);
    assert_eq!(home.works("list", json!({})).await, "all/new/Makefile\nall/photo.jpg\nall/run.sh");
    assert_eq!(home.works("list", json!({"folder": "all/new"})).await, "all/new/Makefile");
    let found = home.works("search", json!({"query": "tea"})).await;
    assert!(
        found.starts_with("all/run.sh\n  brew tea\n[Skipped all/photo.jpg: The file is not UTF-8"),
        "{found}"
    );
    for folder in ["all", "all/new"] {
        home.fails("read", json!({"path": folder}), "not a file").await;
        home.fails("create", json!({"path": folder, "text": ""}), "exists").await;
    }
}

#[tokio::test]
async fn a_folder_inside_another_keeps_its_own_rules() {
    let grants = [ALL[0], ("mail", "mail", ""), ("gone", "gone", "")];
    let home = Home::granting(&grants, &[("own.txt", "tea"), ("mail/a.txt", "milk")]);
    home.works("read", json!({"path": "all/own.txt"})).await;
    home.works("search", json!({"query": "tea"})).await;
    home.gives_outside_text("read", json!({"path": "mail/a.txt"})).await;
    home.gives_outside_text("search", json!({"query": "milk"})).await;
    let listed = home.gives_outside_text("list", json!({})).await;
    assert!(listed.starts_with("all/own.txt\nmail/a.txt\n") && listed.contains("`files.gone`"), "{listed}");
    home.refuses_every_write("mail/a.txt", "granted read-only").await;
    home.refuses_every_write("all/mail/a.txt", "its own name").await;
    home.fails("read", json!({"path": "all/mail/a.txt"}), "its own name").await;
}

#[tokio::test]
async fn there_is_no_way_out_and_none_to_a_secret() {
    let secret = [
        "../out.txt",
        ".env",
        "cos/key",
        "cos/endpoints/x",
        "keys/api.txt",
        "dots/cos.toml",
        "t.txt",
        "disk/0",
    ];
    let files: Vec<_> =
        secret.iter().map(|path| (*path, "a secret")).chain([("keys/ok.txt", "ok")]).collect();
    let home = Home::granting(&ALL, &files);
    for (target, link) in [
        ("../out.txt", "away"),
        (".env", "env"),
        ("cos", "home"),
        ("keys/api.txt", "api"),
        ("../dots/cos.toml", "cos/config.toml"),
        ("../../t.txt", "cos/endpoints/host.token"),
        ("../disk", "cos/log"),
    ] {
        symlink(target, home.path(link)).unwrap();
    }
    fs::hard_link(home.path("cos/key"), home.path("twin")).unwrap();
    let absolute = home.path("keys/ok.txt");
    for (path, cause) in [
        (absolute.to_str().unwrap(), "folder's name: all/"),
        ("all/../out.txt", "inside the folder"),
        ("all//etc", "inside the folder"),
        ("all/away", "outside"),
        ("all/.env", "hidden"),
        ("all/env", "hidden"),
        ("all/twin", "hard link"),
        ("all/cos/key", "private"),
        ("all/cos/new/file", "private"),
        ("all/home/endpoints/x", "private"),
        ("all/keys/api.txt", "private"),
        ("all/api", "private"),
        ("all/dots/cos.toml", "private"),
        ("all/t.txt", "private"),
        ("all/disk/0", "private"),
    ] {
        home.fails("read", json!({"path": path}), cause).await;
        home.fails("list", json!({"folder": path}), cause).await;
        home.refuses_every_write(path, cause).await;
    }
    assert!(home.works("list", json!({})).await.starts_with("all/keys/ok.txt\n[Skipped all/twin"));
    assert!(home.works("search", json!({"query": "secret"})).await.starts_with("Nothing"));
}

#[tokio::test]
async fn granting_part_of_the_home_grants_nothing() {
    let home = Home::granting(&[("deep", "cos/a/b/c", "")], &[("cos/a/b/c/d", "a secret")]);
    home.fails("read", json!({"path": "deep/d"}), "private").await;
}
