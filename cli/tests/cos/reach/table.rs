//! Walks every HTTP route and every gRPC method, as each kind of caller. A route or method that is
//! added is walked too, and fails here unless it keeps to the design.

use std::time::Duration;

use cos_fixtures::home::Server;
use cos_gateway::http::{self, Access, Route};
use cos_proto::v1;
use prost::encoding;
use prost_types::field_descriptor_proto::Type;
use serde_json::{Value, json};
use tonic::{Code, Status};

use super::methods::{Method, Raw, methods};
use crate::harness::{web::Answer, *};

/// It is in the owner's turn, its gate, its conversation's name and a meeting's title.
const SECRET: &str = "marzipan";

/// The least that a caller must be. Every other route is for every endpoint.
const PATHS: [(Access, &[&str]); 4] = [
    (
        Access::Public,
        &[
            "/healthz",
            "/v1/cos/pair",
            "/cos-authority.crt",
            "/api/pairing/claim",
            "/api/pairing/claim/{nonce}",
        ],
    ),
    (Access::Optional, &["/api/health", "/api/display-stream", "/api/display-stream/{ticket}"]),
    (
        Access::Reader,
        &[
            "/api/archive*",
            "/api/sessions/*",
            "/api/message-counter",
            "/api/morning-brief*",
            "/api/welcome-context",
        ],
    ),
    (
        Access::Owner,
        &[
            "PUT /api/morning-brief",
            "POST /api/morning-brief/run",
            "/api/meeting*",
            "/api/memory*",
            "/api/threads*",
            "/api/context/status",
            "/api/transcribe-stream",
            "/api/prompt-drafts/*",
            "/api/dictation/*",
            "/api/message-era/*",
        ],
    ),
];
/// Every method has to be here. The first match counts.
const METHODS: [(Access, &[&str]); 5] = [
    (Access::Reader, &["Days/Get*"]),
    (Access::Public, &["Health/*", "Endpoints/Claim"]),
    (
        Access::Host,
        &[
            "Endpoints/Add",
            "Endpoints/Revoke",
            "Endpoints/Rotate",
            "Endpoints/Pair",
            "Audit/Replay",
            "Upkeep/*",
        ],
    ),
    (
        Access::Owner,
        &[
            "Endpoints/List",
            "Control/Halt",
            "Control/Resume",
            "Control/ListTools",
            "Control/ListModels",
            "Gates/Answer",
            "Gates/AnswerCard",
            "Lanes/List",
            "Rules/*",
            "Days/*",
            "Schedules/SetJob",
            "Schedules/Pause",
            "Schedules/Resume",
            "Schedules/Run",
            "Board/*",
            "Audit/*",
            "Meetings/*",
            "Memory/*",
        ],
    ),
    (
        Access::Endpoint,
        &[
            "Turns/Submit",
            "Turns/Get",
            "Turns/List",
            "Turns/Cancel",
            "Feed/Subscribe",
            "Feed/Acknowledge",
            "Gates/List",
            "Control/GetStatus",
            "Attachments/*",
            "Gists/Get",
            "Schedules/*",
            "Views/Get",
            "Views/Answer",
            "Devices/List",
            "Devices/Report",
            "ServerReflection/*",
        ],
    ),
];

fn listed(list: &[(Access, &[&str])], name: &str) -> Option<Access> {
    let fits =
        |pattern: &&str| pattern.strip_suffix('*').map_or(name == *pattern, |start| name.starts_with(start));
    list.iter().find(|(_, patterns)| patterns.iter().any(fits)).map(|(access, _)| *access)
}

fn access_to(Method { name, .. }: &Method) -> Access {
    listed(&METHODS, name).unwrap_or_else(|| panic!("say in METHODS who may call {name}"))
}

/// One kind of caller, by its headers, with the most that it may reach.
struct Visitor {
    name: &'static str,
    headers: Vec<(&'static str, String)>,
    reaches: Access,
}

impl Visitor {
    fn may(&self, access: Access) -> bool {
        access as u8 <= self.reaches as u8
    }

    fn is_stranger(&self) -> bool {
        self.reaches == Access::Optional
    }
}

/// A server with a turn of the owner's that waits at a gate.
struct Scene {
    server: Server,
    home: Home,
    turn: Value,
    meeting: String,
    visitors: Vec<Visitor>,
}

impl Scene {
    async fn new() -> Self {
        let home = home();
        home.configure(|usual| usual + "[speech]\nmodel = \"missing.bin\"\n");
        let server = home.serve();
        let turn = home.json(&["ask", "--conversation", SECRET, &text_sam(SECRET)]);
        let begin = v1::BeginMeetingRequest { key: "key".into(), title: SECRET.into(), ..Default::default() };
        let mut meetings = v1::meetings_client::MeetingsClient::new(Api::host(&home, &server).link());
        let meeting = meetings.begin(begin).await.unwrap().into_inner().meeting_id;
        for endpoint in [&["lost"][..], &["pad"], &["bot", "--role", "program"]] {
            home.json(&[&["endpoint", "add"], endpoint].concat());
        }
        let token = |name| ("authorization", format!("Bearer {}", home.token(name)));
        let visitors = [
            ("a revoked token", vec![token("lost")], Access::Optional),
            ("a revoked token of the glasses", vec![("x-cos-token", home.token("lost"))], Access::Optional),
            ("a foreign origin", vec![("origin", "https://example.org".into())], Access::Optional),
            ("a page from a file", vec![("origin", "null".into())], Access::Optional),
            ("a rebound host", vec![(":authority", "rebound.example".into())], Access::Optional),
            ("a proxy", vec![("x-forwarded-for", "192.0.2.1".into())], Access::Optional),
            ("a program", vec![token("bot")], Access::Endpoint),
            ("a local caller", vec![], Access::Reader),
            ("a device", vec![token("pad"), ("origin", "null".into())], Access::Owner),
            ("the host", vec![token("host")], Access::Host),
        ];
        home.json(&["endpoint", "revoke", "lost"]);
        let visitors = visitors.map(|(name, headers, reaches)| Visitor { name, headers, reaches }).into();
        Self { home, server, turn, meeting, visitors }
    }

    /// With the owner's own ids, so that a route which would leak or act has the chance to.
    fn path(&self, route: &Route) -> String {
        let date = jiff::Timestamp::now().strftime("%F").to_string();
        let id = match route.path {
            path if path.contains("session-questions") => format!("pq_00000000{}", gate_id(&self.turn)),
            path if path.contains("meeting") => self.meeting.clone(),
            _ => turn_id(&self.turn).into(),
        };
        let part = |part: &str| match part {
            "{date}" => date.clone(),
            "{number}" => "1".into(),
            "{index}" => "0".into(),
            _ if part.starts_with('{') => id.clone(),
            _ => part.into(),
        };
        Vec::from_iter(route.path.split('/').map(part)).join("/") + "?generation=1"
    }

    fn call_route(&self, visitor: &Visitor, route: &Route) -> Answer {
        let web = visitor.headers.iter().fold(Web::local(&self.server), |web, (name, value)| match *name {
            ":authority" => web.at_host(value),
            _ => web.with(name, value),
        });
        let body = json!({ "generation": 1, "decision": "allow", "kind": "gate", "id": gate_id(&self.turn), "value": "yes" });
        web.with("Content-Type", "application/json").send(
            route.method.as_str(),
            &self.path(route),
            body.to_string(),
        )
    }

    /// Each text field that it knows has a value that is well formed.
    fn message(&self, method: &Method) -> Vec<u8> {
        let mut message = Vec::new();
        for field in &method.fields {
            let (tag, name) = (field.number() as u32, field.name());
            let text = match name {
                "turn_id" | "turn" => turn_id(&self.turn),
                "gate_id" => gate_id(&self.turn),
                "meeting_id" if method.name.starts_with("Meetings/") => &self.meeting,
                "rule_id" => "000000000000",
                "schedule_id" => "000000000001",
                "name" => "nobody",
                "lifetime" => "1d",
                _ => "",
            };
            match (name, field.r#type()) {
                ("answer", Type::Enum) => {
                    encoding::int32::encode(tag, &(v1::Answer::Approve as i32), &mut message)
                }
                ("from_beginning", _) => encoding::bool::encode(tag, &true, &mut message),
                ("terms", _) => {
                    let terms =
                        v1::Terms { tool: "phone.fail".into(), conditions: Vec::new(), rate: "1/day".into() };
                    encoding::message::encode(tag, &terms, &mut message);
                }
                (_, Type::String) if !text.is_empty() => {
                    encoding::string::encode(tag, &text.into(), &mut message)
                }
                _ => {}
            }
        }
        message
    }

    /// Its first reply.
    async fn call_method(&self, visitor: &Visitor, method: &Method) -> Result<Option<Vec<u8>>, Status> {
        let headers = Vec::from_iter(visitor.headers.iter().map(|(name, value)| (*name, value.as_str())));
        let mut client = tonic::client::Grpc::new(Api::with_headers(&self.server, &headers).link());
        client.ready().await.unwrap();
        let request = tonic::Request::new(self.message(method));
        let mut replies =
            client.server_streaming(request, method.path.parse().unwrap(), Raw).await?.into_inner();
        tokio::time::timeout(Duration::from_secs(60), replies.message()).await.unwrap()
    }

    #[track_caller]
    fn assert_untouched(&self, by: &Visitor) {
        assert_eq!(
            wait_for(&self.home, &self.turn)["state"],
            "waiting",
            "{} got to the owner's turn",
            by.name
        );
        assert_eq!(self.home.json(&["status"])["halted"], false);
    }
}

#[tokio::test]
async fn every_http_route_answers_only_those_that_the_design_allows() {
    let scene = Scene::new().await;
    for visitor in &scene.visitors {
        for route in http::table() {
            let by_method = listed(&PATHS, &format!("{} {}", route.method, route.path));
            let access = by_method.or(listed(&PATHS, route.path)).unwrap_or(Access::Endpoint);
            assert_eq!(route.access, access, "{} is not as the design has it", route.path);
            let mut answer = scene.call_route(visitor, &route);
            let place = format!("{} {} for {}: {answer:?}", route.method, route.path, visitor.name);
            match (visitor.may(access), visitor.is_stranger()) {
                (false, true) => assert_eq!(answer.status, 401, "{place}"),
                (false, false) => assert_eq!(answer.status, 403, "{place}"),
                (true, _) => assert!(answer.status != 401 && answer.status != 500, "{place}"),
            }
            // The streams that a stranger gets have to end.
            if !visitor.may(Access::Reader)
                && (visitor.is_stranger() || !answer.headers.contains("event-stream"))
            {
                let body = String::from_iter(std::iter::from_fn(|| answer.line()));
                assert!(!body.contains(SECRET), "{place} {body}");
            }
        }
        if !visitor.may(Access::Owner) {
            scene.assert_untouched(visitor);
        }
    }
}

#[tokio::test]
async fn every_grpc_method_answers_only_those_that_the_design_allows() {
    let scene = Scene::new().await;
    for visitor in &scene.visitors {
        for method in methods() {
            let outcome = scene.call_method(visitor, &method).await;
            let place = format!("{} for {}: {outcome:?}", method.path, visitor.name);
            let code = outcome.as_ref().map_or_else(Status::code, |_| Code::Ok);
            match (visitor.may(access_to(&method)), visitor.is_stranger()) {
                (false, true) => assert_eq!(code, Code::Unauthenticated, "{place}"),
                (false, false) => assert_eq!(code, Code::PermissionDenied, "{place}"),
                (true, _) => assert!(
                    ![Code::Unauthenticated, Code::Unimplemented, Code::Internal].contains(&code),
                    "{place}"
                ),
            }
            if visitor.may(Access::Owner) && access_to(&method) != Access::Public {
                assert_eq!(code == Code::PermissionDenied, !visitor.may(access_to(&method)), "{place}");
            }
            if !visitor.may(Access::Reader) {
                let said = outcome.map_or_else(|it| it.message().into(), Option::unwrap_or_default);
                assert!(!String::from_utf8_lossy(&said).contains(SECRET), "{place}");
            }
        }
        if !visitor.may(Access::Owner) {
            scene.assert_untouched(visitor);
        }
    }
}

#[tokio::test]
#[cfg(target_os = "linux")]
#[ignore = "needs root"]
async fn another_user_of_the_machine_gets_no_data_from_any_route_or_method() {
    const AS_NOBODY: [&str; 4] = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"];
    let scene = Scene::new().await;
    let url = |path: &str| format!("http://{}{path}", scene.server.address);
    for route in http::table() {
        let fetched =
            super::curl(&AS_NOBODY, &["--request", route.method.as_str(), &url(&scene.path(&route))]);
        let is_open = matches!(route.access, Access::Public | Access::Optional);
        assert!(fetched.status > 0 && !fetched.text.contains(SECRET), "{}: {fetched:?}", route.path);
        assert_eq!(fetched.status == 401, !is_open, "{}: {fetched:?}", route.path);
    }
    for method in methods().into_iter().filter(|method| access_to(method) != Access::Public) {
        let grpc = [
            "--http2-prior-knowledge",
            "--request",
            "POST",
            "--header",
            "Content-Type: application/grpc",
            &url(&method.path),
        ];
        super::curl(&AS_NOBODY, &grpc).says(200, "grpc-status: 16");
    }
    let message = url("/api/message/1");
    super::curl(&[], &[&message]).says(200, SECRET);
    super::curl(&AS_NOBODY, &["--header", &super::bearer(&scene.home, "pad"), &message]).says(200, SECRET);
}

#[tokio::test]
async fn revoking_a_token_ends_every_stream_of_the_table() {
    let scene = Scene::new().await;
    let device = scene.visitors.iter().find(|visitor| visitor.reaches == Access::Owner).unwrap();
    let routes = http::table().into_iter().filter(|route| route.method == "GET");
    let mut streams = Vec::from_iter(routes.map(|route| scene.call_route(device, &route)));
    streams.retain(|answer| answer.headers.contains("event-stream"));
    assert!(streams.len() >= 3, "{streams:#?}");

    scene.home.json(&["endpoint", "revoke", "pad"]);
    scene.home.ask("said after the revocation");
    for stream in streams {
        assert!(stream.into_iter().all(|frame| !frame.data.to_string().contains("revocation")));
    }
}
