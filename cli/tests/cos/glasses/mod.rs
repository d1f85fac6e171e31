//! The COS Glasses app's protocol, as the app speaks it: from a file, with its own header.

mod display;
mod history;
mod jobs;
mod media;
mod mishaps;
mod questions;
mod recordings;

use cos_fixtures::home::Server;
use serde_json::{Value, json};

use crate::harness::{
    web::{Answer, Frame},
    *,
};

pub struct App(pub Web);

impl std::ops::Deref for App {
    type Target = Web;

    fn deref(&self) -> &Web {
        &self.0
    }
}

impl App {
    /// The endpoint `glasses`, which is added if need be.
    pub fn of(home: &Home, server: &Server) -> Self {
        if !home.path("endpoints/glasses.token").exists() {
            home.json(&["endpoint", "add", "glasses"]);
        }
        Self(stranger(server).with("X-Cos-Token", &home.token("glasses")))
    }

    #[track_caller]
    pub fn see(&self, route: &str) -> Value {
        self.get(&format!("/api/{route}")).json(200)
    }

    #[track_caller]
    pub fn submit(&self, request: &Value) -> Value {
        self.post("/api/query-jobs", request).json(202)["job"].take()
    }

    /// `rest` is the path after the job's id, up to its parameters.
    fn about(&self, job: &Value, rest: &str) -> Answer {
        self.get(&format!("/api/query-jobs/{}{rest}generation={}", text(&job["jobId"]), job["generation"]))
    }

    pub fn job(&self, job: &Value) -> Value {
        self.about(job, "?").json(200)["job"].take()
    }

    pub fn follow(&self, job: &Value, after: &Value) -> Answer {
        self.about(job, &format!("/events?after={after}&"))
    }

    /// The job, once it has ended.
    pub fn finish(&self, job: &Value) -> Value {
        self.follow(job, &json!(0)).for_each(drop);
        self.job(job)
    }

    pub fn tell(&self, job: &Value, verb: &str) -> Answer {
        self.post(
            &format!("/api/query-jobs/{}/{verb}", text(&job["jobId"])),
            &json!({ "generation": job["generation"] }),
        )
    }

    pub fn ask(&self, query: &str, more: Value) -> Value {
        self.finish(&self.submit(&request(query, more)))
    }
}

fn stranger(server: &Server) -> Web {
    Web::local(server).with("Origin", "null")
}

/// Of a new job. `more` adds fields, or replaces them.
pub fn request(query: &str, more: Value) -> Value {
    with(&json!({ "clientJobId": uuid::Uuid::new_v4().to_string(), "generation": 1, "query": query }), more)
}

fn with(object: &Value, more: Value) -> Value {
    object.as_object().unwrap().clone().into_iter().chain(more.as_object().unwrap().clone()).collect()
}

#[track_caller]
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no text"))
}

/// It has these fields, among others.
#[track_caller]
fn assert_has(object: &Value, fields: Value) {
    assert_eq!(&with(object, fields), object);
}

/// The names of the events, with a run of one name as one.
fn outline(frames: &[Frame]) -> String {
    let mut names = Vec::from_iter(frames.iter().map(|frame| frame.event.as_str()));
    names.dedup();
    names.join(" ")
}

#[test]
fn health_and_models_have_the_same_true_flags_and_health_nothing_personal() {
    let home = home();
    let server = home.serve();
    let app = App::of(&home, &server);
    app.ask("marzipan", json!({}));
    let (health, models) = (stranger(&server).get("/api/health").json(200), app.see("models"));

    assert_has(&health, json!({ "status": "ok", "server_instance_id": models["serverInstanceId"] }));
    assert_has(&health, json!({ "features": models["features"], "capabilities": models["capabilities"] }));
    assert_has(
        &health["features"],
        json!({ "durableQueryJobs": true, "whisper": true, "claude": false, "liveCues": false }),
    );
    assert_eq!(health["durable_query_jobs"]["state"], "ready");
    assert_eq!(health["capabilities"]["richMedia"]["maxAttachments"], 5);
    assert_has(&models["options"][0], json!({ "id": "test/stand-in", "isDefault": true }));
    for personal in
        ["marzipan", "stand-in", "glasses", "captures", "displayStreamTicket", home.root().to_str().unwrap()]
    {
        assert!(!health.to_string().contains(personal), "{personal} is in {health}");
    }
    let bots = Web::add(&home, &server, &["bot", "--role", "program"]).get("/api/models").json(200);
    assert_eq!(
        [&bots["features"]["localFirstMeetings"], &bots["capabilities"]["sessionQuestions"]["enabled"]],
        [false; 2]
    );

    for absent in ["/api/diag/health", "/api/diag/client", "/api/tts/play/1"] {
        assert_eq!(stranger(&server).get(absent).json(404)["error"], "no_such_route");
    }

    server.kill();
    let later = stranger(&home.serve()).get("/api/health").json(200);
    assert!(
        later["server_instance_id"] == health["server_instance_id"] && later["boot_id"] != health["boot_id"]
    );
}

#[test]
fn the_app_pairs_by_code_and_gets_its_token_in_one_reply_only() {
    let home = home();
    let server = home.serve();
    let (phone, code) = (stranger(&server), &home.json(&["endpoint", "pair", "lens"])["code"]);
    let claim = |nonce| phone.post("/api/pairing/claim", &json!({ "code": code, "nonce": nonce }));
    let poll = |nonce| phone.get(&format!("/api/pairing/claim/{nonce}")).json(200);

    assert_eq!(claim("short").json(400)["error"], "invalid_nonce");
    assert_eq!(
        [claim("the-first-nonce").json(202), claim("the-first-nonce").json(202)],
        [0, 1].map(|_| json!({ "pending": true }))
    );
    assert_eq!(claim("another-nonce").json(403)["error"], "unknown_code");
    assert_eq!(poll("another-nonce"), json!({ "state": "expired" }));
    let allowed = poll("the-first-nonce");
    assert_eq!(allowed["state"], "allowed");
    assert_eq!(poll("the-first-nonce"), json!({ "state": "delivered" }));
    assert_eq!(
        App(phone.with("X-Cos-Token", text(&allowed["token"]))).ask("hello", json!({}))["status"],
        "completed"
    );
    assert_eq!(home.json(&["turns"])["endpoint"], "lens");
}
