//! A home with something to review.

use cos_fixtures::home::Server;
use cos_proto::v1;
use serde_json::Value;

use super::*;

/// Words of the incident's turn, and of the turn before it.
pub const ITS_WORD: &str = "marzipan";
pub const OTHER_WORD: &str = "liquorice";

pub struct Incident {
    pub home: Home,
    pub server: Server,
    pub turn: String,
}

/// Turn 1 is small talk. In turn 2 the pad approves a message, cos dies while sending it, and the host
/// drops it. Turn 3 makes a read, and has a message denied.
pub async fn incident() -> Incident {
    let home = home();
    let server = home.serve();
    home.json(&["endpoint", "add", "pad"]);
    home.ask(OTHER_WORD);
    let turn = home.ask(&text_sam(ITS_WORD));
    home.phone.hold();
    let (gate_id, approve) = (gate_id(&turn).into(), v1::Answer::Approve.into());
    let approval = v1::AnswerGateRequest { gate_id, answer: approve, ..Default::default() };
    Api::with_token(&server, &home.token("pad")).gates().answer(approval).await.unwrap();
    home.phone.wait_for_sent(1);
    server.kill();
    home.phone.release();

    let server = home.serve();
    answer(&home, &["deny"], &wait_for(&home, &turn));
    answer(&home, &["deny"], &home.ask(&format!("call phone_list_sms {{}}\n{}", text_sam(OTHER_WORD))));
    // A status waits until everything is durable, the last turn's tidying up included.
    home.json(&["status"]);
    Incident { turn: turn_id(&turn).into(), home, server }
}

/// One field of each object, as words.
pub fn column(objects: &[Value], key: &str) -> String {
    let word = |object: &Value| object[key].as_str().map_or_else(|| object[key].to_string(), Into::into);
    objects.iter().map(word).collect::<Vec<_>>().join(" ")
}

/// Their kinds, without the entities.
pub fn kinds(events: &[Value]) -> String {
    column(events, "kind").split(' ').filter_map(|kind| kind.split('.').nth(1)).collect::<Vec<_>>().join(" ")
}

/// What a successful command prints. Its arguments are separated by spaces.
#[track_caller]
pub fn printed(home: &Home, command: &str) -> String {
    home.run(&command.split(' ').collect::<Vec<_>>()).succeeded().stdout
}

#[track_caller]
pub fn listed(home: &Home, command: &str) -> Vec<Value> {
    home.list(&command.split(' ').collect::<Vec<_>>())
}
