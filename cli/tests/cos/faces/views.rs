//! Views, over HTTP and gRPC.

use cos_fixtures::home::Server;
use cos_proto::v1::{
    self,
    answer_view_request::{Gesture, Tick},
    event::Change,
    subscribe_request::Start,
    view::Body,
    views_client::ViewsClient,
};
use serde_json::{Value, json};
use tonic::Code;

use super::{assert_says, call};
use crate::harness::*;

fn trip() -> String {
    call("ui_checklist", json!({ "title": "Trip", "items": ["Passport", "Charger"] }))
}

fn question(index: u32) -> String {
    call(
        "ui_ask",
        json!({ "question": format!("Leg {index}?"), "choices": ["Rail", "Ferry"], "index": index, "total": 2 }),
    )
}

fn card(title: &str) -> String {
    call(
        "glance_card",
        json!({ "kind": "needs_you", "title": title, "options": ["rail", "ferry"], "reason": "r" }),
    )
}

/// The view that changed last.
fn latest(web: &Web) -> Value {
    web.read("views")["events"].as_array().unwrap().last().unwrap().clone()
}

fn show(web: &Web, call: &str) -> Value {
    assert_eq!(statuses(&web.say(call)), ["reported"]);
    latest(web)
}

fn prompt(home: &Home) -> String {
    home.model.requests().pop().unwrap().last_user_text().into()
}

/// Gives every kind of event that only views, labels, bare answers and reports do.
fn live_through_views(home: &Home, server: &Server) {
    let (web, local) = (Web::of(home, server, "host"), Web::local(server));
    web.answer("toggle", &show(&web, &trip())["id"], json!("i1")).json(202);
    let asked = show(&web, &question(1));
    web.answer("back", &asked["id"], Value::Null).json(202);
    web.wait(&web.answer("answer", &asked["id"], json!(1)).json(202));
    show(&web, &call("ui_steps", json!({ "title": "Tea", "steps": ["Boil"] })));
    show(&web, &call("ui_page", json!({ "markdown": "# Pears" })));
    show(&web, &card("Travel"));
    show(&web, &call("glance_card", json!({ "kind": "clear", "reason": "booked" })));
    let held = web.say(&text_sam("never"));
    web.say("no");
    web.wait(&held);
    let labelled =
        json!({ "text": format!("no {}", gate_id(&held)), "source": "voice", "endpoint": "mentra" });
    local.post("/v1/cos/utterance", &labelled).json(202);
    let report = json!({ "microphone": "off", "speaker": "down", "battery": { "percent": 7 } });
    local.post("/v1/cos/devices", &report).json(200);
}

#[test]
fn ticks_and_steps_survive_a_kill_and_the_next_turn_hears_of_them_once() {
    let home = home();
    let server = home.serve();
    let pad = Web::add(&home, &server, &["pad"]);
    let list = show(&pad, &trip());
    let items = json!([{ "id": "i1", "text": "Passport", "done": false }, { "id": "i2", "text": "Charger", "done": false }]);
    assert_eq!(list, json!({ "kind": "checklist", "id": list["id"], "title": "Trip", "items": items }));
    let steps = show(
        &pad,
        &call("ui_steps", json!({ "title": "Tea", "steps": ["Fill", "Boil", "Pour"], "current": 2 })),
    );
    assert_eq!(steps["current"], 1);

    let (mut events, asked) = (pad.events(), home.model.requests().len());
    for (value, current) in
        [(json!("next"), 2), (json!("next"), 2), (json!(-4), 0), (json!("back"), 0), (json!(2), 1)]
    {
        pad.answer("step", &steps["id"], value).json(202);
        assert_eq!(events.find("steps")["current"], current);
    }
    for (value, done) in
        [(json!("i1"), true), (json!({ "item_id": "i1", "done": true }), true), (json!("i1"), false)]
    {
        pad.answer("toggle", &list["id"], value).json(202);
        assert_eq!(events.find("checklist")["items"][0]["done"], done);
    }
    pad.answer("toggle", &list["id"], json!("i3")).refused(400, "i1 to i2");
    pad.answer("step", &list["id"], json!("next")).refused(400, "checklist");
    let flip = pad.keyed("flip").answer("toggle", &list["id"], json!("i2")).json(202);
    let screen = pad.read("views");
    assert_eq!((home.model.requests().len(), &screen["events"][0]["layout"]), (asked, &json!("guide")));
    server.kill();

    let server = home.serve();
    let pad = Web::of(&home, &server, "pad");
    assert_eq!(pad.keyed("flip").answer("toggle", &list["id"], json!("i2")).json(202), flip);
    pad.keyed("flip").answer("toggle", &list["id"], json!("i1")).refused(409, "already used");
    assert_eq!(pad.read("views"), screen);
    home.json(&["ask", "what is left?", "--conversation", "another day"]);
    for news in ["ticked i2 on", "i1 Passport (to do); i2 Charger (done)", "at step 2 of", "2. Boil"] {
        assert_says(&prompt(&home).into(), news);
    }
    pad.say(&call("ui_check", json!({ "id": list["id"], "item_id": "i1" })));
    assert!(!prompt(&home).contains("The owner"));
    assert_eq!(latest(&pad)["items"][0]["done"], true);
}

#[test]
fn a_question_takes_one_answer_by_tap_or_by_word_and_can_be_gone_back_from() {
    let home = home();
    let server = home.serve();
    let [pad, phone] = ["pad", "phone"].map(|name| Web::add(&home, &server, &[name]));
    let first = show(&pad, &question(1));
    assert_eq!(first["choices"], json!([{ "n": 1, "caption": "Rail" }, { "n": 2, "caption": "Ferry" }]));
    pad.answer("answer", &first["id"], json!(3)).refused(400, "from 1 to 2");
    let answer = || pad.keyed("tap").answer("answer", &first["id"], json!("2")).json(202);
    let turn = answer();
    assert_says(&pad.wait(&turn)["message"], r#""Leg 1?": Ferry"#);
    assert_eq!(home.list(&["turns"]).iter().filter(|turn| turn["endpoint"] == "pad").count(), 2);
    phone.answer("answer", &first["id"], json!(1)).refused(400, "answered");

    let second = show(&pad, &question(2));
    pad.answer("back", &second["id"], Value::Null).json(202);
    assert_eq!((answer(), latest(&pad)), (turn, first));
    pad.answer("skip", &second["id"], Value::Null).refused(400, "replaced");
    assert_eq!(phone.say("ring one of them")["message"], "You said: ring one of them");
    let spoken = phone.keyed("spoken").say("The first one, please.");
    assert_says(&spoken["message"], "Rail (choice 1)");

    show(&pad, &question(2));
    assert_eq!(phone.keyed("spoken").say("The first one, please."), spoken);
    assert_says(&pad.say("skip it")["message"], r#"I skipped the question "Leg 2?""#);
    assert_eq!(pad.say("two")["message"], "You said: two");
}

#[test]
fn words_that_outside_text_may_have_steered_never_pass_for_the_owners() {
    let home = home();
    let server = home.serve();
    let web = Web::local(&server);
    web.say("call phone_list_sms {}");
    web.answer("toggle", &show(&web, &trip())["id"], json!("i1")).json(202);
    home.json(&["ask", "hello", "--conversation", "clean"]);
    assert!(prompt(&home).contains("ticked i1") && !prompt(&home).contains("Passport"));
    let turn = web.answer("answer", &show(&web, &question(1))["id"], json!("ferry")).json(202);
    assert_eq!(web.wait(&turn)["message"], "You said: My answer to your question: choice 2");
}

#[test]
fn a_card_shows_at_a_glance_until_it_is_answered_or_cleared() {
    let home = home();
    let server = home.serve();
    let pad = Web::add(&home, &server, &["pad"]);
    let shown = show(&pad, &card("Café “Nº1” 東"));
    let expected = json!({
        "kind": "card", "card": "needs_you", "id": shown["id"], "title": "Café “Nº1” 東",
        "options": ["rail", "ferry"], "ttl_minutes": 240, "reason": "r",
    });
    assert_eq!((&shown, shown["id"].as_str().unwrap().len()), (&expected, 8));
    assert_says(&pad.say(&card("Café “Nº1” 東"))["message"], "unchanged");
    assert_says(&pad.say(&card(&"x".repeat(61)))["message"], "from 1 to 60");
    let glance = pad.read("glance");
    assert_eq!(super::keys(&glance["card"]), "alert detail expires_at id kind options reason title");
    assert_eq!(
        [&glance["fields"]["task"], &glance["fields"]["next"]],
        ["NEEDS YOU: Cafe \"No1\" ?", "A: rail / B: ferry"]
    );

    let mut events = pad.events();
    let turn = pad.answer("answer", &shown["id"], json!("FERRY")).json(202);
    assert_eq!(
        events.find("card"),
        json!({ "kind": "card", "card": "clear", "id": shown["id"], "reason": "answered" })
    );
    assert_says(&pad.wait(&turn)["message"], "ferry (choice 2)");
    pad.answer("answer", &shown["id"], json!(1)).refused(400, "no such view");

    let open = show(&pad, &call("glance_card", json!({ "kind": "now", "title": "Who?" })));
    pad.answer("answer", &open["id"], json!("x".repeat(201))).refused(400, "200");
    pad.say(&call("glance_card", json!({ "kind": "clear", "reason": "found out" })));
    assert_eq!(events.until(|event| event["card"] == "clear").pop().unwrap().data["reason"], "found out");
    show(&pad, &trip());
    let glance = pad.read("glance");
    assert_eq!(
        json!([glance["card"], glance["fields"]["task"], glance["fields"]["next"]]),
        json!([null, "Trip", "Passport"])
    );
}

#[tokio::test]
async fn grpc_gets_answers_and_follows_views_and_a_program_has_only_its_own() {
    let home = home();
    let server = home.serve();
    let script = Web::add(&home, &server, &["script", "--role", "program"]);
    let api = Api::host(&home, &server);
    let [mut owner, mut program] =
        [&api, &Api::with_token(&server, &home.token("script"))].map(|it| ViewsClient::new(it.link()));
    api.ask(&[trip(), card("Mine")].join("\n")).await;
    let screen = owner.get(v1::GetViewsRequest {}).await.unwrap().into_inner();
    assert_eq!((screen.layout(), screen.views.len()), (v1::Layout::Guide, 2));
    let list = screen.views.iter().find(|view| matches!(view.body, Some(Body::Checklist(_)))).unwrap();
    let tick = v1::AnswerViewRequest {
        view_id: list.view_id.clone(),
        gesture: Some(Gesture::Tick(Tick { item_id: "i2".into(), done: None })),
        ..Default::default()
    };
    assert_eq!(program.answer(tick.clone()).await.unwrap_err().code(), Code::NotFound);
    assert_eq!(owner.answer(tick).await.unwrap().into_inner().turn_id, "");
    let mut feed = api.subscribe(Start::FromBeginning(true)).await.unwrap();
    let moved = feed.events_until(|event| event.kind == "views.moved").await.pop().unwrap().change;
    let Some(Change::ViewChanged(v1::View { body: Some(Body::Checklist(ticked)), .. })) = moved else {
        panic!("{moved:?}")
    };
    assert!(!ticked.items[0].done && ticked.items[1].done);

    assert_eq!(program.get(v1::GetViewsRequest {}).await.unwrap().into_inner().views, []);
    assert_eq!(script.read("glance")["card"], Value::Null);
    assert_eq!(
        statuses(&script.say(&call("ui_check", json!({ "id": list.view_id, "item_id": "i1" })))),
        ["failed"]
    );
    assert!(!prompt(&home).contains("The owner"));
    assert_eq!(show(&script, &card("Theirs"))["title"], "Theirs");
    assert_eq!(owner.get(v1::GetViewsRequest {}).await.unwrap().into_inner().views.len(), 2);
}

#[test]
fn a_programs_views_neither_reach_nor_displace_the_owners() {
    let home = home();
    let server = home.serve();
    let (pad, script) =
        (Web::add(&home, &server, &["pad"]), Web::add(&home, &server, &["script", "--role", "program"]));
    pad.say(&[trip(), card("Mine")].join("\n"));
    let (screen, mut events) = (pad.read("views"), pad.events());
    for nth in 0..2 {
        let list = |at| call("ui_checklist", json!({ "title": format!("{nth} {at}"), "items": ["x"] }));
        script.say(&(0..9).map(list).collect::<Vec<_>>().join("\n"));
    }
    pad.answer("toggle", &latest(&script)["id"], json!("i1")).refused(400, "no such view");
    for view in [question(1), card("Theirs")] {
        pad.answer("answer", &show(&script, &view)["id"], json!(1)).refused(400, "no such view");
    }
    script.say(&call("ui_page", json!({ "markdown": "Theirs" })));
    assert_eq!((pad.read("views"), &pad.read("glance")["card"]["title"]), (screen, &json!("Mine")));
    assert_eq!(script.read("views")["events"][0]["layout"], "page");

    pad.say("the end");
    let heard = events.until(|event| event["text"] == "You said: the end");
    let views = ["layout", "page", "checklist", "ask", "card"];
    assert!(!heard.iter().any(|frame| views.iter().any(|kind| frame.data["kind"] == *kind)));
}

#[test]
fn views_are_sealed_replayed_and_audited_and_go_with_their_turn() {
    let home = home();
    let server = home.serve();
    let web = Web::local(&server);
    let turn = home.json(&["ask", &trip(), "--conversation", "regretted"]);
    web.answer("toggle", &latest(&web)["id"], json!("i1")).json(202);
    home.json(&["forget", "--turn", turn_id(&turn), "--yes"]);
    server.stop();

    let server = home.serve();
    let web = Web::local(&server);
    assert_eq!(web.read("views")["events"].as_array().unwrap().len(), 1);
    web.say("hello");
    assert!(!prompt(&home).contains("Passport"));
    assert!(!home.run(&["--json", "audit", "--unseal"]).succeeded().stdout.contains("Passport"));

    live_through_views(&home, &server);
    let audit = home.run(&["audit"]).succeeded().stdout;
    assert!(audit.contains("showed checklist c") && audit.contains("host answered question q"), "{audit}");
    assert!(!audit.contains("Passport") && home.files_holding("Passport").is_empty());
    home.run(&["replay"]).succeeded();
    home.run(&["verify"]).succeeded();
}
