use std::time::Duration;

use cos_engine::{
    driver::{Driver, Folded},
    ids::{CallId, EndpointId, Time, ToolName, TurnId},
    journal::Journal,
    limits,
    machine::{Boot, Context},
    policy::Policy,
    refusal::Error,
    turn::BareAnswer,
    view::{self, Author, Choice, Command, Kind, Order, Views},
};
use cos_simulator::MemoryJournal;
use serde_json::{Value, json};

const OWNER: Author = Author { endpoint: EndpointId::HOST, is_program: false };

/// What the model is told. The views are loaded afresh each time, as after a crash.
fn call(log: &MemoryJournal, index: u16, tool: &'static str, arguments: Value) -> Result<Value, Error> {
    let (call, now) = (CallId { turn: TurnId::default(), index }, Time::default());
    let order = Order::parse(&ToolName::fixed(tool), &arguments.to_string())?;
    let command = Command::Call { call, author: OWNER, tainted: false, order: order.clone() };
    let context = Context { now, boot: Boot::default(), log: log.position(), policy: &Policy::default() };
    Ok(order.result(&Driver::<Views>::once(log, (), command, &context)?.state, call, &OWNER, now))
}

fn views(log: &MemoryJournal) -> Views {
    Folded::load(log, ()).expect("the log is sound").state
}

#[test]
fn a_call_that_runs_again_gives_its_first_result_even_once_its_view_has_made_way() {
    let log = MemoryJournal::new(0);
    let list =
        |index| call(&log, index, "ui.checklist", json!({ "title": "Trip", "items": ["Passport"] })).unwrap();
    call(&log, 999, "ui.page", json!({ "markdown": "Pears" })).unwrap();
    let first = list(0);
    assert_eq!(first, json!({ "id": "c4", "item_ids": ["i1"] }));
    (1..200).for_each(|index| drop(list(index)));
    let end = log.position().last;

    assert_eq!((list(0), log.position().last), (first, end));
    assert_eq!(views(&log).open(Time::default()).count(), 1 + limits::VIEWS_OF_A_KIND);
}

#[test]
fn a_card_lasts_until_its_time_or_the_next_card() {
    let log = MemoryJournal::new(0);
    call(&log, 0, "glance.card", json!({ "kind": "eod", "title": "Long" })).unwrap();
    let short =
        call(&log, 1, "glance.card", json!({ "kind": "now", "title": "Short", "ttl_minutes": 1 })).unwrap();
    let after = |seconds| {
        let now = Time::default().after(Duration::from_secs(seconds));
        json!(views(&log).current(Kind::Card, &OWNER, now).map(|card| card.id.to_string()))
    };
    assert_eq!([after(59), after(60)], [short["id"].clone(), Value::Null]);
}

#[test]
fn a_view_past_a_limit_is_refused_with_the_limit_and_stores_nothing() {
    let log = MemoryJournal::new(0);
    for (tool, arguments, complaint) in [
        ("ui.checklist", json!({ "title": "T", "items": vec!["x"; 13] }), "from 1 to 12, not 13"),
        ("ui.checklist", json!({ "title": " ", "items": ["x"] }), "title"),
        ("ui.steps", json!({ "title": "T", "steps": [], "current": i64::MIN }), "from 1 to 20"),
        ("ui.ask", json!({ "question": "?", "choices": ["only"] }), "from 2 to 6"),
        ("ui.ask", json!({ "question": "?", "choices": ["a", "b"], "index": 3, "total": 2 }), "`index`"),
        ("ui.ask", json!({ "question": "?", "choices": ["a", "b"], "index": -1 }), "-1"),
        ("ui.page", json!({ "markdown": "x".repeat(limits::PAGE_VIEW_BYTES + 1) }), "64 KiB"),
        ("ui.check", json!({ "id": "c1", "item_id": "i1" }), "no such view"),
        ("glance.card", json!({ "kind": "now", "title": "T", "options": ["a", "b", "c"] }), "from 0 to 2"),
        ("glance.card", json!({ "kind": "now", "title": "T", "ttl_minutes": 0 }), "from 1 to 1440"),
    ] {
        let refusal = call(&log, 0, tool, arguments).unwrap_err().to_string();
        assert!(refusal.contains(complaint), "{refusal}");
    }
    assert_eq!(views(&log), Views::default());
}

/// They are in every prompt.
#[test]
fn the_tools_stay_small() {
    let size = |tool: cos_engine::ports::tool::Tool| {
        tool.name.as_str().len() + tool.description.len() + tool.parameters.len()
    };
    let bytes: usize = view::tools::tools().map(size).sum();
    assert!(bytes <= 1500, "{bytes}");
}

#[test]
fn only_words_that_say_nothing_else_are_a_choice_or_a_yes() {
    let two = Some(Choice::Words("2".into()));
    for text in ["2", "Two.", "the second one", "I'll take number 2, please"] {
        assert_eq!(Choice::spoken(text), two, "{text}");
    }
    for text in ["", "not the second", "wait two minutes", "2 3", "seven", "skip lunch"] {
        assert_eq!(Choice::spoken(text), None, "{text}");
    }
    assert_eq!(
        BareAnswer::parse("No, 3F9A1C!"),
        Some(BareAnswer { is_yes: false, code: Some("3f9a1c".into()) })
    );
    for text in ["", "3f9a1c", "yes?", "yes but later", "yes bad", "yesterday", "no problem"] {
        assert_eq!(BareAnswer::parse(text), None, "{text}");
    }
}
