use cos_engine::ports::{
    filing::{Filing, Paper},
    memory::{NewTask, TaskQuery},
};

use super::*;
use crate::NotesFiling;

impl Notes {
    /// Each as `mark|text|due|waiting on`.
    fn listed(&self, query: Value) -> Vec<String> {
        let tasks = self.tasks(&serde_json::from_value::<TaskQuery>(query).unwrap()).unwrap().into_iter();
        let row = |it: cos_engine::ports::memory::Task| {
            let (mark, who) = (if it.is_done { "x" } else { "" }, it.waiting_on.unwrap_or("-".into()));
            format!("{mark}|{}|{}|{who}", it.text, it.due.unwrap_or_default())
        };
        tasks.map(row).collect()
    }

    async fn file_meeting(&self, previous: Option<&str>, items: &[&str]) -> Option<String> {
        let items = String::from_iter(items.iter().map(|item| format!("- [ ] {item}\n")));
        let text = format!("---\nid: \"00000000000000a1\"\ntype: meeting\n---\n\n## Action items\n\n{items}");
        let paper = Paper {
            id: "00000000000000a1".into(),
            stem: "m".into(),
            previous: previous.map(Into::into),
            is_minor: false,
            text,
        };
        NotesFiling::new(self.path("")).file(paper).await.unwrap()
    }
}

#[test]
fn every_common_spelling_is_the_same_task() {
    for line in [
        "- [ ] Pay José 📅 2027-01-14",
        "* [ ] Pay 🗓️ 2027-01-14 José",
        "  + [/] Pay José [due:: [[2027-01-14]]]",
        "1. [ ] Pay José (due:: 2027-01-14)",
        "> - [ ] Pay José @due(2027-01-14 09:00)",
        "\t- [] Pay José due:2027/1/14",
        "- [>] Pay José @{2027-01-14} ^ab12cd",
        "- [ ] Pay José, due 14 Jan 2027",
        "- [ ] Pay José (Due: January 14, 2027)",
    ] {
        let text = format!("# Plan\n{line}\n```\n- [ ] code\n```\n- [link](a.md)\n");
        for saved in as_saved(&text).iter().chain([&text]) {
            let notes = Notes::with(&[("a.md", saved), ("templates/day.md", "- [ ] Stretch")]);
            assert_eq!(notes.listed(json!({})), ["|Pay José|2027-01-14|-"], "{saved:?}");
        }
    }
}

#[test]
fn tasks_are_filtered_and_come_by_due_date() {
    let text = "- [ ] Sleep, due to tiredness\n- [x] Eat ✅ 2027-01-01\n- [ ] Quote [waiting:: [[Dana]]] 📅 2027-02-01\n\
                - [ ] Sign @waiting(Ana) due: 2027-01-05\n- [ ] Call due: friday\n## Waiting on\n- [ ] Keys";
    let notes = Notes::with(&[("a.md", text)]);
    assert_eq!(notes.listed(json!({ "kind": "waiting" })), ["|Quote|2027-02-01|Dana", "|Keys||"]);
    assert_eq!(
        notes.listed(json!({ "kind": "mine" })),
        ["|Sign|2027-01-05|-", "|Sleep, due to tiredness||-", "|Call due: friday||-"]
    );
    assert_eq!(notes.listed(json!({ "due_by": "2027-01-31" })).len(), 1);
    assert_eq!(notes.listed(json!({ "status": "done" })), ["x|Eat||-"]);
    assert_eq!(
        notes.problems(),
        "In the notes, a.md: the due date on line 5 is no date; write it as YYYY-MM-DD."
    );
}

#[test]
fn adding_and_ticking_are_safe_to_repeat_and_keep_every_other_byte() {
    let before = "\u{feff}- [ ] Call Zoe\u{308}\r\n- [ ] Call Zoe\u{308} about rent\r\n";
    let notes = Notes::with(&[("tasks.md", before)]);
    let new = NewTask {
        text: "Send\nit".into(),
        due: Some("14.01.2027".into()),
        waiting_on: Some("Sam".into()),
        ..Default::default()
    };
    for _ in 0..2 {
        assert_eq!(notes.add_task(&new).unwrap().line, 3);
        assert_eq!(notes.finish_task("rent", None).unwrap().task.line, 2);
    }
    let after = before.replace("[ ] Call Zoe\u{308} a", "[x] Call Zoe\u{308} a")
        + "- [ ] Send it [waiting:: Sam] 📅 2027-01-14\r\n";
    assert_eq!(notes.read("tasks.md"), after);

    notes.write("b.md", "- [ ] Call the bank");
    assert!(
        notes
            .finish_task("call", None)
            .unwrap_err()
            .to_string()
            .contains("2 tasks have those words (b.md:1, tasks.md:1)")
    );
    assert_eq!(notes.finish_task("call", Some("./b")).unwrap().task.text, "Call the bank");
    for path in ["../x.md", "persona.md"] {
        assert!(notes.add_task(&NewTask { path: Some(path.into()), ..new.clone() }).is_err());
    }
    notes.add_task(&NewTask { text: "Wire it".into(), tainted: true, ..Default::default() }).unwrap();
    assert!(
        notes.finish_task("wire", None).unwrap().task.tainted
            && notes.read("tasks.md").contains("cos:tainted")
    );
}

#[tokio::test]
async fn a_meetings_items_outlast_its_revisions_once_each_and_keep_their_ticks() {
    let notes = Notes::with(&[]);
    let first = ["Send the new budget (Ana, due 2027-02-05, at 00:12:07)", "Book a room (Sam, at 00:12:07)"];
    let path = notes.file_meeting(None, &first).await;
    assert_eq!(notes.listed(json!({})), ["|Send the new budget|2027-02-05|-", "|Book a room||Sam"]);
    assert!(notes.finish_task("budget", None).unwrap().task.tainted);

    let revised = [
        "Call the bank (at 00:01:00)",
        "Book the room (Sam, at 00:12:37)",
        "Circulate the budget (Ana, at 00:12:07)",
    ];
    assert_eq!(notes.file_meeting(path.as_deref(), &revised).await, path, "a tick is no edit");
    let expected = ["|Call the bank||-", "|Book the room||Sam", "x|Circulate the budget||-"];
    assert_eq!(notes.listed(json!({ "status": "all" })), expected);

    notes.write(
        "m.md",
        notes.read("m.md").replace("00:01:00)", "00:01:00) ✅ 2027-01-05").replace("[ ] Call", "[x] Call"),
    );
    assert_eq!(notes.file_meeting(path.as_deref(), &revised).await.as_deref(), Some("m-2.md"));
    assert_eq!(notes.listed(json!({ "status": "all" })), ["x|Call the bank||-", expected[1], expected[2]]);
}

#[test]
fn the_owners_own_task_is_never_added_under_what_others_owe() {
    let add = |before: &str| {
        let notes = Notes::with(&[("tasks.md", before)]);
        for _ in 0..2 {
            notes.add_task(&NewTask { text: "Keys".into(), ..Default::default() }).unwrap();
        }
        assert!(notes.listed(json!({ "kind": "mine" })).contains(&"|Keys||-".into()), "{before}");
        notes.read("tasks.md")
    };
    let waiting = "## Waiting on others\r\n- [ ] Keys\r\n## Waiting for the bank\r\n";
    assert_eq!(
        add(&format!("- [ ] Eat\r\n\r\n{waiting}")),
        format!("- [ ] Eat\r\n- [ ] Keys\r\n\r\n{waiting}")
    );
    assert_eq!(add("\u{feff}# Waiting"), "\u{feff}- [ ] Keys\n# Waiting");
    assert_eq!(add("# Waiting\n# Mine\n"), "# Waiting\n# Mine\n- [ ] Keys\n");
}

#[test]
fn an_old_tick_does_not_pass_for_a_new_one() {
    let notes =
        Notes::with(&[("a.md", "- [x] Get the quote for the roof"), ("b.md", "- [ ] Chase the quotes")]);
    let ticked = notes.finish_task("quote", None).unwrap();
    assert_eq!((ticked.was_done, notes.read("b.md").as_str()), (false, "- [x] Chase the quotes"));
    assert!(notes.finish_task("roof", None).unwrap().was_done);
    assert!(
        notes.finish_task("roof", Some("c.md")).unwrap_err().to_string().contains("that source has no task")
    );
}

#[test]
fn meetings_that_were_copied_keep_their_own_ticks() {
    let notes = Notes::with(&[
        ("meetings/a.md", "---\nid: weekly\n---\n- [x] Send the report"),
        ("meetings/b.md", "---\nid: weekly\n---\n- [ ] Send the report"),
    ]);
    assert_eq!(notes.listed(json!({})), ["|Send the report||-"]);
}

#[test]
fn templates_code_and_comments_hold_no_tasks_and_hide_none() {
    let hidden = "%%\n- [ ] No\n%%\nSee <!--\n- [ ] No\n-->\n````\n```\n- [ ] No\n```\n````\n\
                  > [!note]\n> ```\n> - [ ] No\n\n`<!--` and 5%% more\n- [ ] Yes\n`-->`";
    let notes = Notes::with(&[
        ("a.md", hidden),
        ("_templates/a.md", "- [ ] No"),
        ("99 Templates/a.md", "- [ ] No"),
        ("Meta/Templater/a.md", "- [ ] No 📅 <% tp.date.now() %>"),
        ("x/y/templates/a.md", "- [ ] No {{date}}"),
        ("Projects/Website/templates/plan.md", "- [ ] Yes"),
    ]);
    assert_eq!((notes.listed(json!({})), notes.problems()), (vec!["|Yes||-".into(); 2], String::new()));
}

#[test]
fn words_that_only_look_like_markers_stay_words() {
    let text = "- [ ] Do due diligence, due 8 Jan 2027\n- [ ] Call Bob (about rent, at 10:30:00)\n\
                - [ ] Waiting room: repaint\n- [ ] Quote [waiting:: [[Dana Whitfield|Dana]]]";
    assert_eq!(
        Notes::with(&[("a.md", text)]).listed(json!({})),
        [
            "|Do due diligence|2027-01-08|-",
            "|Call Bob (about rent, at 10:30:00)||-",
            "|Waiting room: repaint||-",
            "|Quote||Dana Whitfield"
        ]
    );
}
