//! The same scenarios through every face. A new face needs a [`Face`], and a line at the end.

use std::thread;

use cos_fixtures::home::Server;
use cos_proto::v1::{self, event::Change};
use serde_json::{Value, json};

use super::{fallible, mcp_server::Mcp, openai};
use crate::{glasses::App, harness::*};

/// How a turn came to rest.
#[derive(Debug, Clone, PartialEq)]
enum Rest {
    Replied(String),
    /// At this gate.
    Waiting(String),
    Failed,
    /// The request was not taken.
    Refused,
}

trait Face {
    /// The same `key` is to give the same turn.
    fn say(&mut self, text: &str, key: &str) -> Rest;

    /// Answers a gate as this face's clients do.
    fn settle(&mut self, gate: &str, is_yes: bool);
}

/// Connects as an endpoint that has a token.
type Connect = fn(&Home, &Server, &str) -> Box<dyn Face>;

fn word(is_yes: bool) -> &'static str {
    if is_yes { "yes" } else { "no" }
}

/// From an object with the turn's `state` and `gates`.
fn rest(turn: &Value, words: &Value) -> Rest {
    match turn["state"].as_str().or(turn["status"].as_str()) {
        Some("completed" | "ok") => Rest::Replied(words.as_str().unwrap().into()),
        Some("waiting" | "held") => Rest::Waiting(gate_id(turn).into()),
        Some("failed") => Rest::Failed,
        _ => Rest::Refused,
    }
}

struct Grpc(Api, tokio::runtime::Runtime);

fn grpc(home: &Home, server: &Server, endpoint: &str) -> Grpc {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    Grpc(runtime.block_on(async { Api::with_token(server, &home.token(endpoint)) }), runtime)
}

impl Face for Grpc {
    fn say(&mut self, text: &str, key: &str) -> Rest {
        let request = v1::SubmitRequest {
            text: text.into(),
            idempotency_key: key.into(),
            wait: true,
            ..Default::default()
        };
        match self.1.block_on(self.0.turns().submit(request)).map(|turn| turn.into_inner()) {
            Err(_) => Rest::Refused,
            Ok(turn) if turn.state() == v1::TurnState::Completed => Rest::Replied(turn.reply),
            Ok(turn) if turn.state() == v1::TurnState::Waiting => {
                Rest::Waiting(turn.receipts[0].gate_id.clone())
            }
            Ok(_) => Rest::Failed,
        }
    }

    fn settle(&mut self, gate: &str, is_yes: bool) {
        let answer = if is_yes { v1::Answer::Approve } else { v1::Answer::Deny }.into();
        let request = v1::AnswerGateRequest { gate_id: gate.into(), answer, ..Default::default() };
        self.1.block_on(self.0.gates().answer(request)).unwrap();
    }
}

struct CosV1(Web);

impl Face for CosV1 {
    fn say(&mut self, text: &str, key: &str) -> Rest {
        let answer = self.0.keyed(key).utter(text);
        let turn = if answer.status == 202 { self.0.wait(&answer.json(202)) } else { Value::Null };
        rest(&turn, &turn["message"])
    }

    fn settle(&mut self, gate: &str, is_yes: bool) {
        self.0.answer("gate", &json!(gate), json!(word(is_yes))).json(202);
    }
}

struct OpenAi {
    web: Web,
    stream: bool,
}

impl Face for OpenAi {
    fn say(&mut self, text: &str, key: &str) -> Rest {
        let answer = openai::chat(&self.web.keyed(key), text, self.stream);
        let (body, words) = match answer.status {
            200 if self.stream => {
                let mut chunks = openai::chunks(answer);
                let words = openai::text_of(&chunks).into();
                chunks.pop_if(|last| last == "[DONE]");
                (chunks.pop().unwrap(), words)
            }
            status => {
                let body = answer.json(status);
                let words = body["choices"][0]["message"]["content"].clone();
                (body, words)
            }
        };
        rest(body.get("cos").unwrap_or(&body["error"]["cos"]), &words)
    }

    fn settle(&mut self, gate: &str, is_yes: bool) {
        assert!(matches!(self.say(&format!("{} {gate}", word(is_yes)), ""), Rest::Replied(_)));
    }
}

impl Face for Mcp {
    fn say(&mut self, text: &str, key: &str) -> Rest {
        let turn = self.call("cos.say", json!({ "text": text, "key": key }));
        rest(&turn, &turn["message"])
    }

    fn settle(&mut self, _: &str, is_yes: bool) {
        let turn = self.call("cos.status", json!({}))["pending"]["turn_id"].take();
        assert_eq!(
            self.call("cos.confirm", json!({ "turn_id": turn, "decision": word(is_yes) }))["status"],
            "ok"
        );
    }
}

impl Face for App {
    /// As the app does, it follows the job, and looks among the questions when told that it waits.
    fn say(&mut self, text: &str, key: &str) -> Rest {
        let id = uuid::Uuid::from_slice(&blake3::hash(key.as_bytes()).as_bytes()[..16]).unwrap().to_string();
        let request = json!({ "clientJobId": id, "generation": 1, "query": text, "sessionId": "kept" });
        let answer = self.post("/api/query-jobs", &request);
        if answer.status != 202 {
            return Rest::Refused;
        }
        let job = answer.json(202)["job"].take();
        for frame in self.follow(&job, &json!(0)).filter(|frame| frame.event == "tool_status") {
            let questions = self.see("session-questions");
            let open =
                questions["items"].as_array().unwrap().iter().find(|it| it["turnId"] == frame.data["turnId"]);
            if let Some(question) = open {
                return Rest::Waiting(question["id"].as_str().unwrap().replacen(QUESTION, "", 1));
            }
        }
        self.job(&job)["response"].as_str().map_or(Rest::Failed, |reply| Rest::Replied(reply.into()))
    }

    fn settle(&mut self, gate: &str, is_yes: bool) {
        let decision = json!({ "clientAnswerId": "once", "decision": if is_yes { "allow" } else { "deny" } });
        self.post(&format!("/api/session-questions/{QUESTION}{gate}/answer"), &decision).json(200);
    }
}

/// What the glasses' id of a gate starts with.
const QUESTION: &str = "pq_00000000";

const GLASSES: Connect = |home, server, endpoint| Box::new(App(Web::of(home, server, endpoint)));
const GRPC: Connect = |home, server, endpoint| Box::new(grpc(home, server, endpoint));
const COS_V1: Connect = |home, server, endpoint| Box::new(CosV1(Web::of(home, server, endpoint)));
const OPENAI: Connect =
    |home, server, endpoint| Box::new(OpenAi { web: Web::of(home, server, endpoint), stream: false });
const OPENAI_STREAMED: Connect =
    |home, server, endpoint| Box::new(OpenAi { web: Web::of(home, server, endpoint), stream: true });
const MCP: Connect = |home, _, endpoint| Box::new(Mcp::start(home, &["--endpoint", endpoint]));

/// Those that the owner's devices use, and that can therefore answer any gate.
const FOR_DEVICES: &[Connect] = &[GRPC, COS_V1, OPENAI, OPENAI_STREAMED, GLASSES];

/// One face, as the endpoint `client`.
struct Stage {
    face: Box<dyn Face>,
    server: Server,
    home: Home,
    connect: Connect,
}

impl Stage {
    fn new(connect: Connect, role: &str) -> Self {
        let home = home_with(fallible);
        let server = home.serve();
        home.json(&["endpoint", "add", "client", "--role", role, "--may-answer"]);
        Self { face: connect(&home, &server, "client"), server, home, connect }
    }

    fn after_a_kill(self) -> Self {
        let Self { server, home, connect, .. } = self;
        server.kill();
        let server = home.serve();
        Self { face: connect(&home, &server, "client"), server, home, connect }
    }

    /// The gate of a new turn that would send `text`.
    fn hold(&mut self, text: &str) -> String {
        match self.face.say(&text_sam(text), text) {
            Rest::Waiting(gate) => gate,
            other => panic!("{other:?}"),
        }
    }

    fn sent(&self) -> Vec<String> {
        self.home.phone.sent().into_iter().map(|sms| sms.text).collect()
    }
}

fn replies_remembers_and_refuses(mut stage: Stage) {
    let reply = Rest::Replied("You said: olá \"x\"\ndata: [DONE]".into());
    assert_eq!(stage.face.say("\u{feff}olá \"x\"\ndata: [DONE]\r\n", "first"), reply);
    assert_eq!(stage.face.say("other words", "first"), Rest::Refused);
    assert_eq!(stage.face.say(" ", "blank"), Rest::Refused);
    assert_eq!(stage.face.say("fail", "failing"), Rest::Failed);

    let mut stage = stage.after_a_kill();
    assert_eq!(stage.face.say("olá \"x\"\ndata: [DONE]", "first"), reply);
    assert_eq!(stage.home.model.requests().len(), 2);
    let secret = format!("sk-{}", "a1B2".repeat(12));
    assert_eq!(stage.face.say(&secret, "secret"), Rest::Replied("You said: [credential removed]".into()));
    assert!(stage.home.model.requests()[2].body.to_string().contains("You said: olá"));

    stage.home.json(&["endpoint", "revoke", "client"]);
    assert_eq!(stage.face.say("hello", "revoked"), Rest::Refused);
}

fn a_gate_survives_a_kill_and_its_call_runs_once_or_never(mut stage: Stage) {
    let gate = stage.hold("approved");
    let mut stage = stage.after_a_kill();
    assert_eq!((stage.hold("approved"), stage.sent().len()), (gate.clone(), 0));
    stage.face.settle(&gate, true);
    assert!(matches!(stage.face.say(&text_sam("approved"), "approved"), Rest::Replied(_)));

    let gate = stage.hold("denied");
    stage.face.settle(&gate, false);
    let denied = stage.face.say(&text_sam("denied"), "denied");
    assert!(matches!(&denied, Rest::Replied(reply) if reply.contains("denied it")), "{denied:?}");
    assert_eq!(stage.sent(), ["approved"]);
}

fn its_turn_is_followed_and_approved_on_every_other(mut stage: Stage) {
    stage.home.json(&["endpoint", "add", "pad"]);
    for (nth, connect) in FOR_DEVICES.iter().enumerate() {
        let (text, mut events) =
            (format!("message {nth}"), Web::of(&stage.home, &stage.server, "pad").events());
        let gate = stage.hold(&text);
        let asked = events.find("tool");
        assert_eq!([&asked["status"], &asked["gate_id"]], ["awaiting_confirmation", &gate]);
        let Grpc(api, runtime) = grpc(&stage.home, &stage.server, "pad");
        let followed = thread::scope(|scope| {
            let follower = scope.spawn(|| {
                runtime.block_on(async {
                    api.follow(turn_id(&asked))
                        .await
                        .unwrap()
                        .events_until(|it| it.kind == "turn.ended")
                        .await
                })
            });
            connect(&stage.home, &stage.server, "pad").settle(&gate, true);
            follower.join().unwrap()
        });
        assert!(
            followed
                .iter()
                .any(|it| matches!(&it.change, Some(Change::GateSettled(gate)) if gate.answered_by == "pad"))
        );
        events.until(|event| event["state"] == "speaking");
        let reply = Rest::Replied(events.find("message")["text"].as_str().unwrap().into());
        assert_eq!(stage.face.say(&text_sam(&text), &text), reply);
        assert_eq!(stage.sent()[nth..], [text]);
    }
}

macro_rules! conforms {
    ($face:ident: $connect:ident as $role:literal) => {
        mod $face {
            conforms!($connect, $role, replies_remembers_and_refuses);
            conforms!($connect, $role, a_gate_survives_a_kill_and_its_call_runs_once_or_never);
            conforms!($connect, $role, its_turn_is_followed_and_approved_on_every_other);
        }
    };
    ($connect:ident, $role:literal, $scenario:ident) => {
        #[test]
        fn $scenario() {
            super::$scenario(super::Stage::new(super::$connect, $role));
        }
    };
}

conforms!(over_grpc: GRPC as "device");
conforms!(over_cos_v1: COS_V1 as "device");
conforms!(over_openai: OPENAI as "device");
conforms!(over_openai_streamed: OPENAI_STREAMED as "device");
conforms!(over_glasses: GLASSES as "device");
conforms!(over_mcp: MCP as "program");
