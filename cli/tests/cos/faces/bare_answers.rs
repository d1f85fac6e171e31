//! A yes or a no that names no gate.

use serde_json::{Value, json};

use super::{assert_says, call};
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
    let (ours, theirs) = (pad.say(&text_sam("ours")), phone.say(&text_sam("theirs")));
    assert_eq!(pad.say("yes, and then?")["message"], "You said: yes, and then?");
    let asked = home.model.requests().len();

    assert_eq!(pad.say(" Yes, please! ")["resumed"], ours["turn_id"]);
    pad.wait(&ours);
    assert_eq!((sent(&home), home.model.requests().len()), (vec!["ours".into()], asked + 1));
    assert_eq!(pad.say("yes")["message"], "You said: yes");
    assert_eq!(pad.wait(&theirs)["state"], "waiting");
    assert_eq!(phone.say("Don’t.")["message"], "Denied phone.send_sms.");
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
    assert_says(&pad.say("yes abcdef0123456789")["message"], "No open gate");
    assert_eq!(home.list(&["gates"]).len(), 2);

    Web::add(&home, &server, &["phone"]).say(&format!("yes {}", code(&second).to_uppercase()));
    pad.wait(&second);
    assert_eq!(pad.keyed("which").say("yes"), which);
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
    assert_says(&trusted.say(&format!("yes {}", gate_id(&owners)))["message"], "No open gate");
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
fn the_next_words_answer_a_question_that_a_turn_waits_on() {
    let home = home();
    let server = home.serve();
    let pad = Web::add(&home, &server, &["pad"]);
    let ask = || pad.say(&call("owner_ask", json!({ "question": "Which day?" })));
    let asking = ask();
    assert_eq!(asking["message"], "Which day?");
    pad.say("Tuesday");
    assert_says(&pad.wait(&asking)["message"], "The owner answers:\nTuesday");

    let asking = ask();
    pad.answer("gate", &json!(gate_id(&asking)), json!({ "text": "Friday" })).json(202);
    assert_says(&pad.wait(&asking)["message"], "Friday");
}
