//! A yes or a no that names no gate.

use serde_json::{Value, json};

use super::{assert_says, call, one_then_another, openai::chat};
use crate::harness::*;

fn sent(home: &Home) -> Vec<String> {
    home.phone.sent().into_iter().map(|sms| sms.text).collect()
}

fn code(turn: &Value) -> &str {
    &gate_id(turn)[..6]
}

#[test]
fn it_settles_the_one_gate_that_was_put_to_its_endpoint() {
    let home = home();
    let server = home.serve();
    let [pad, phone] = ["pad", "phone"].map(|name| Web::add(&home, &server, &[name]));
    assert_eq!(pad.say("yes, and then?")["message"], "You said: yes, and then?");
    let (ours, theirs) = (pad.say(&text_sam("ours")), phone.say(&text_sam("theirs")));
    let asked = home.model.requests().len();

    assert_eq!(pad.say(" Yes, please! ")["resumed"], ours["turn_id"]);
    pad.wait(&ours);
    assert_eq!((sent(&home), home.model.requests().len()), (vec!["ours".into()], asked + 1));
    assert_eq!(pad.say("yes")["message"], "You said: yes");
    assert_eq!(pad.wait(&theirs)["state"], "waiting");
    assert_eq!(phone.say("Don’t.")["message"], "Heard your no to phone.send_sms.");
    assert_eq!(statuses(&phone.wait(&theirs)), ["denied"]);
}

#[test]
fn with_several_it_asks_which_and_a_code_says() {
    let home = home();
    let server = home.serve();
    let pad = Web::add(&home, &server, &["pad"]);
    let [first, second] = ["first", "second"].map(|text| pad.say(&text_sam(text)));
    assert_says(&second["message"], code(&second));
    let which = pad.keyed("which").say("yes");
    ["Which one?", code(&first), code(&second)].iter().for_each(|part| assert_says(&which["message"], part));
    for text in ["cancel 482913", "Confirm 20270105"] {
        assert_eq!(pad.say(text)["message"], format!("You said: {text}"));
    }
    assert_eq!(home.list(&["gates"]).len(), 2);

    Web::add(&home, &server, &["phone"]).say(&format!("yes {}", code(&second).to_uppercase()));
    pad.wait(&second);
    assert_eq!(pad.keyed("which").say("yes"), which);
    assert_says(&pad.say(&format!("yes {}", code(&second)))["message"], "No open gate");
    assert_eq!((sent(&home), pad.wait(&first)), (vec!["second".into()], first));
}

#[test]
fn a_repeat_under_its_key_never_settles_a_second_gate() {
    let home = home();
    let server = home.serve();
    let pad = Web::add(&home, &server, &["pad"]);
    let early = pad.keyed("early").say("yes");
    let first = pad.say(&text_sam("first"));
    assert_eq!(pad.keyed("early").say("yes"), early);
    let yes = pad.keyed("yes").say("yes");
    pad.wait(&first);
    let second = pad.say(&text_sam("second"));
    server.kill();

    let server = home.serve();
    let pad = Web::of(&home, &server, "pad");
    assert_eq!(pad.keyed("yes").say("yes"), yes);
    pad.keyed("yes").utter("no").refused(409, "already used");
    assert_eq!((sent(&home), pad.wait(&second)), (vec!["first".into()], second));
    home.run(&["replay"]).succeeded();
}

#[test]
fn it_takes_a_role_that_may_answer() {
    let home = home();
    let server = home.serve();
    let script = Web::add(&home, &server, &["script", "--role", "program"]);
    for web in [&script, &Web::local(&server)] {
        let held = web.say(&text_sam("no"));
        assert_says(&web.say("yes")["message"], "may not answer");
        web.answer("gate", &json!(gate_id(&held)), json!("yes")).refused(403, "answer gates");
    }
    let trusted = Web::add(&home, &server, &["trusted", "--role", "program", "--may-answer"]);
    let owners = home.ask(&text_sam("the owner's"));
    assert_says(&trusted.say(&format!("yes {}", gate_id(&owners)))["message"], "You said");
    let own = trusted.say(&text_sam("own"));
    trusted.say("ok");
    trusted.wait(&own);
    assert_eq!(sent(&home), ["own"]);
}

#[test]
fn clients_without_a_token_are_told_apart_by_their_labels() {
    let home = home();
    home.configure(|usual| format!("{usual}[gates]\nlocal_may_answer = true\n"));
    let server = home.serve();
    let local = Web::local(&server);
    let say = |label, text: &str| {
        let body = json!({ "text": text, "source": "typed", "endpoint": label });
        local.wait(&local.post("/v1/cos/utterance", &body).json(202))
    };
    let [_, own] = ["mcp", "mentra"].map(|label| say(label, &text_sam(label)));
    say("mentra", "yes");
    local.wait(&own);
    assert_eq!(sent(&home), ["mentra"]);
}

#[test]
fn the_next_words_answer_a_question_that_a_turn_waits_on_and_are_forgotten_with_it() {
    let home = home();
    let server = home.serve();
    let pad = Web::add(&home, &server, &["pad"]);
    let ask = || pad.say(&call("owner_ask", json!({ "question": "Which day?" })));
    let asking = ask();
    assert_eq!(asking["message"], "Which day?");
    let answer = pad.say("swordfish");
    assert_says(&pad.wait(&asking)["message"], "The owner answers:\nswordfish");
    assert_eq!(home.json(&["forget", "--turn", turn_id(&answer), "--yes"])["turns"], 2);
    assert!(!home.run(&["--json", "audit", "--unseal"]).succeeded().stdout.contains("swordfish"));
}

#[test]
fn a_question_is_also_answered_by_its_id() {
    let home = home();
    let server = home.serve();
    let pad = Web::add(&home, &server, &["pad"]);
    let asking = pad.say(&call("owner_ask", json!({ "question": "Which day?" })));
    pad.answer("gate", &json!(gate_id(&asking)), json!({ "text": "Friday" })).json(202);
    assert_says(&pad.wait(&asking)["message"], "Friday");
}

#[test]
fn after_other_talk_it_settles_nothing_and_restates_the_gate() {
    let home = home();
    let server = home.serve();
    let pad = Web::add(&home, &server, &["pad"]);
    let held = pad.say(&text_sam("regretted"));
    pad.say("No, don't send that");
    pad.say("what is the weather");
    for word in ["ok", "ok", "no"] {
        let restated = pad.say(word);
        ["settled nothing", code(&held), "regretted"]
            .iter()
            .for_each(|it| assert_says(&restated["message"], it));
    }
    assert_eq!((sent(&home).len(), pad.wait(&held)), (0, held.clone()));
    pad.say(&format!("no {}", code(&held)));
    assert_eq!(statuses(&pad.wait(&held)), ["denied"]);
}

#[test]
fn a_newer_question_or_card_comes_before_the_gate() {
    let home = home();
    let server = home.serve();
    let [pad, phone] = ["pad", "phone"].map(|name| Web::add(&home, &server, &[name]));
    let first = pad.say(&text_sam("first"));
    phone.say(&call("glance_card", json!({ "kind": "now", "title": "How?", "options": ["rail", "ferry"] })));
    assert_says(&pad.say("yes")["message"], code(&first));
    pad.say(&call("ui_ask", json!({ "question": "Tea?", "choices": ["Yes", "No"] })));
    assert_says(&pad.say("Yep.")["message"], r#""Tea?": Yes"#);
    assert_eq!((sent(&home).len(), pad.wait(&first)), (0, first));
}

#[test]
fn a_yes_that_may_be_a_repeat_leaves_the_turns_next_gate_open() {
    let home = home_with(one_then_another);
    let server = home.serve();
    let [pad, app, keyed] = ["pad", "app", "keyed"].map(|name| Web::add(&home, &server, &[name]));
    let held = pad.say("both");
    pad.say("yes");
    let second = pad.wait(&held);
    assert_says(&pad.say("yes")["message"], code(&second));
    assert_eq!(sent(&home), ["A"]);

    let complete = |text| chat(&app, text, false).json(200);
    complete("both");
    let second = complete("yes")["cos"].take();
    for _ in 0..2 {
        let restated = &complete("yes")["choices"][0]["message"]["content"];
        [code(&second), r#""B""#].iter().for_each(|part| assert_says(restated, part));
    }
    assert_eq!(sent(&home), ["A", "A"]);

    let held = keyed.say("both");
    for key in ["one", "two"] {
        keyed.keyed(key).say("yes");
        keyed.wait(&held);
    }
    assert_eq!(sent(&home), ["A", "A", "A", "B"]);
}

#[test]
fn a_yes_that_loses_to_a_no_claims_nothing() {
    let home = home();
    let server = home.serve();
    let [pad, phone] = ["pad", "phone"].map(|name| Web::add(&home, &server, &[name]));
    for nth in 0..2 {
        let held = pad.say(&text_sam(&nth.to_string()));
        std::thread::scope(|scope| {
            scope.spawn(|| pad.utter("yes"));
            phone.answer("gate", &json!(gate_id(&held)), json!("no"));
        });
        let outcome = if statuses(&pad.wait(&held)) == ["denied"] { "cancelled" } else { "confirmed" };
        let traces = pad.read("traces?limit=2")["traces"].take();
        let mut gates = traces.as_array().unwrap().iter().flat_map(|it| it["gates"].as_array().unwrap());
        assert!(gates.all(|it| *it == format!("phone.send_sms:{outcome}")), "{traces}");
    }
    assert!(!pad.read("turns").to_string().contains("Approved"));
}

#[test]
fn a_label_passes_for_no_endpoint_that_has_a_token() {
    let home = home();
    let server = home.serve();
    let pad = Web::add(&home, &server, &["pad"]);
    let claim = |label| {
        let body = json!({ "text": text_sam("hi"), "source": "typed", "endpoint": label });
        Web::local(&server).post("/v1/cos/utterance", &body)
    };
    claim("pad").refused(403, "has a token");
    for (label, listed) in [("host", "local"), ("mentra", "mentra")] {
        pad.wait(&claim(label).json(202));
        assert_eq!(pad.read("status")["pending"]["endpoint"], "local");
        assert_eq!(pad.read("turns?limit=1")["turns"][0]["endpoint"], listed);
    }
}
