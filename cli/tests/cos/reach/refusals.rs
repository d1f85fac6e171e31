//! Malformed, oversized and slow requests, and too many connections.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use cos_gateway::http::{self, Shape};
use serde_json::{Value, json};

use crate::harness::{web::Answer, *};

/// One route of each shape that takes a JSON body.
const POSTS: [(&str, Shape); 5] = [
    ("/v1/cos/utterance", Shape::Plain),
    ("/v1/chat/completions", Shape::OpenAi),
    ("/api/query", Shape::Coded),
    ("/api/query-jobs", Shape::Nested),
    ("/api/meeting/save", Shape::Reasoned),
];

/// Its code and its message are where the clients of that face look for them.
#[track_caller]
fn assert_refused(answer: Answer, shape: Shape, status: u16, code: &str, complaint: &str) {
    assert!(answer.headers.contains("application/json"), "{answer:?}");
    let body = answer.json(status);
    let (its_code, message) = match shape {
        Shape::Plain => (&body["code"], &body["error"]),
        Shape::OpenAi | Shape::Nested => (&body["error"]["code"], &body["error"]["message"]),
        Shape::Coded => (&body["error"], &body["message"]),
        Shape::Reasoned => (&body["reason"], &body["error"]),
    };
    assert!(
        its_code == code && message.as_str().is_some_and(|it| it.contains(complaint)),
        "{shape:?}: {body}"
    );
    assert_eq!(shape == Shape::OpenAi, body["error"]["type"].is_string(), "{body}");
}

fn head(home: &Home, path: &str, more: &str) -> String {
    let token = home.token("host");
    format!(
        "POST {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nX-Cos-Token: {token}\r\n{more}\r\n"
    )
}

#[test]
fn a_body_that_does_not_fit_is_refused_in_its_faces_shape() {
    let home = home();
    let server = home.serve();
    let web = Web::of(&home, &server, "host");
    let deep = format!(r#"{{"code": {0}, "generation": {0}, "query": {0}, "title": {0}}}"#, "[".repeat(500));
    for (path, shape) in POSTS {
        for body in [&b"{\"query\": "[..], b"", b"\xff\xfe{}", b"7", deep.as_bytes()] {
            let answer = web.with("Content-Type", "application/json").send("POST", path, body);
            assert_refused(answer, shape, 400, "malformed", "JSON body does not fit");
        }
        assert_refused(web.send("POST", path, "{}"), shape, 400, "malformed", "Content-Type");
        let cut_short = head(&home, path, "Transfer-Encoding: chunked\r\n") + "zz\r\n";
        assert_refused(web.start(cut_short).into(), shape, 400, "malformed", "badly framed");
    }
    assert_refused(web.get("/api/meetings?day=1&day=2"), Shape::Reasoned, 400, "malformed", "`day`");
    assert_refused(web.get("/api/message/%ff"), Shape::Coded, 400, "malformed", "UTF-8");
    assert_refused(web.get("/api/query"), Shape::Coded, 405, "wrong_method", "try POST");
    for (path, shape) in
        [("/nothing", Shape::Plain), ("/v1/embeddings", Shape::OpenAi), ("/api/nothing", Shape::Coded)]
    {
        assert_refused(web.get(path), shape, 404, "no_such_route", "no such route");
    }
    assert!(home.list(&["turns"]).is_empty());
}

#[test]
fn json_that_was_saved_on_windows_is_read_like_any_other() {
    let home = home();
    let server = home.serve();
    let web = Web::local(&server).with("Content-Type", "Application/JSON; charset=utf-8");
    let done = web.send("POST", "/api/query", "\u{feff}{\r\n\"query\": \"Olá\"\r\n}\r\n").last().unwrap();
    assert_eq!(done.data["text"], "You said: Olá");
}

#[test]
fn every_route_refuses_an_oversized_body_before_it_arrives_or_as_it_does() {
    let home = home();
    let server = home.serve();
    let web = Web::of(&home, &server, "host");
    for route in http::table().into_iter().filter(|route| route.method == "POST") {
        let (path, length) = (route.path.replace(['{', '}'], ""), route.body_bytes + 1);
        let announced = web.start(head(&home, &path, &format!("Content-Length: {length}\r\n")));
        assert_refused(
            announced.into(),
            route.shape,
            413,
            "body_too_large",
            &format!("{} KiB", length >> 10),
        );
    }
    // A client that reads nothing until it has sent everything still gets to see why.
    let body = vec![b' '; 16 << 20];
    assert_refused(
        web.send("POST", "/api/query-jobs", &body),
        Shape::Nested,
        413,
        "body_too_large",
        "2048 KiB",
    );
    let unannounced =
        head(&home, "/api/query", "Transfer-Encoding: chunked\r\n") + &format!("{:x}\r\n", body.len());
    let answer = web.start([unannounced.as_bytes(), &body].concat());
    assert_refused(answer.into(), Shape::Coded, 413, "body_too_large", "2048 KiB");
}

#[test]
fn a_stranger_is_refused_before_its_body_is_read() {
    let home = home();
    let server = home.serve();
    let head =
        "POST /api/query-jobs HTTP/1.1\r\nHost: localhost\r\nOrigin: null\r\nContent-Length: 100\r\n\r\n";
    let answer = Answer::from(Web::local(&server).start(head));
    assert!(answer.headers.contains("www-authenticate: bearer"), "{answer:?}");
    let body = answer.json(401);
    assert_eq!([&body["error"], &body["reason"]], ["unauthorized", "pairing_token_rejected"]);
}

#[test]
fn a_page_from_a_file_gets_its_preflight_and_may_read_only_what_a_token_got() {
    let home = home();
    let server = home.serve();
    let page = Web::local(&server).with("Origin", "null");
    let asking = page
        .with("Access-Control-Request-Method", "POST")
        .with("Access-Control-Request-Headers", "x-cos-token");
    let preflight = asking.send("OPTIONS", "/api/query-jobs", "");
    assert_eq!(preflight.status, 204);
    for header in [
        "allow-origin: *",
        "allow-methods: post",
        "allow-headers: x-cos-token",
        "allow-private-network: true",
    ] {
        assert!(preflight.headers.contains(header), "{preflight:?}");
    }

    let with_token = page.with("X-Cos-Token", &home.token("host")).get("/api/models");
    assert!(with_token.status == 200 && with_token.headers.contains("allow-origin: *"), "{with_token:?}");
    let without = Web::local(&server).get("/api/models");
    assert!(without.status == 200 && !without.headers.contains("allow-origin"), "{without:?}");
    assert!(without.headers.contains("cache-control: no-store"));
}

#[test]
fn a_head_that_is_no_http_or_too_large_is_refused_in_its_faces_shape() {
    let home = home();
    let server = home.serve();
    let web = Web::local(&server);
    for (path, shape) in
        [("/healthz", Shape::Plain), ("/v1/models", Shape::OpenAi), ("/api/models", Shape::Coded)]
    {
        let get = |headers: &str| Answer::from(web.start(format!("GET {path} HTTP/1.1\r\n{headers}\r\n")));
        assert_refused(get("no colon here\r\n"), shape, 400, "malformed", "not an HTTP request");
        assert_refused(get(&"a: b\r\n".repeat(101)), shape, 431, "headers_too_large", "100 headers");
        assert_refused(
            get(&format!("a: {}\r\n", "b".repeat(1 << 20))),
            shape,
            431,
            "headers_too_large",
            "64 KiB",
        );
    }
    assert_refused(web.start([0, 1, 2, 3]).into(), Shape::Plain, 400, "malformed", "not an HTTP request");
}

/// They all wait out the same ten seconds.
#[test]
fn slow_requests_are_refused_and_an_idle_stream_is_kept_alive() {
    let home = home();
    let server = home.serve();
    let web = Web::of(&home, &server, "host");
    let mut idle = web.get("/api/display-stream");
    let (mut silent, mut handshake) = (web.start(""), web.start([0x16]));
    let preface = web.start("PRI * HT");
    let heads = [("/healthz", Shape::Plain), ("/v1/models", Shape::OpenAi), ("/api/models", Shape::Coded)]
        .map(|(path, shape)| (web.start(format!("GET {path} HTTP/1.1\r\nHost: local")), shape));
    let bodies =
        POSTS.map(|(path, shape)| (web.start(head(&home, path, "Content-Length: 9\r\n") + "{"), shape));
    let grpc = web.start(head(
        &home,
        "/cos.v1.Turns/Submit",
        "Content-Type: application/grpc\r\nContent-Length: 9\r\n",
    ));
    let trickling = web.start(head(&home, "/api/query", "Content-Length: 100000\r\n"));
    let mut tap = trickling.try_clone().unwrap();
    std::thread::spawn(move || {
        while tap.write_all(b" ").is_ok() {
            std::thread::sleep(std::time::Duration::from_millis(500));
        }
    });

    assert_eq!(home.ask("meanwhile")["state"], "completed");
    for (connection, shape) in heads.into_iter().chain([(preface, Shape::Plain)]) {
        assert_refused(connection.into(), shape, 408, "headers_too_slow", "10 s");
    }
    for (connection, shape) in bodies.into_iter().chain([(trickling, Shape::Coded)]) {
        assert_refused(connection.into(), shape, 408, "body_too_slow", "10 s");
    }
    assert!(Answer::from(grpc).headers.contains("cos-error: body_too_slow"));
    assert!(is_closed(&mut silent) && is_closed(&mut handshake));
    assert!(std::iter::from_fn(|| idle.line()).any(|line| line == ": keepalive"));
}

fn is_closed(connection: &mut TcpStream) -> bool {
    connection
        .read(&mut [0])
        .map_or_else(|cause| cause.kind() == std::io::ErrorKind::ConnectionReset, |read| read == 0)
}

#[test]
fn strangers_make_way_for_the_owner_and_a_full_server_says_so() {
    const SEATS: usize = 64;
    let home = home();
    let launcher = ["sh", "-c", &format!(r#"ulimit -n {} && exec "$@""#, 2 * SEATS), "sh"];
    let server = home.serve_with(&launcher);
    let web = Web::of(&home, &server, "host");
    let mut streams = vec![web.get("/api/display-stream")];

    let mut strangers = Vec::from_iter((0..2 * SEATS).map(|_| web.start("GET")));
    assert!(is_closed(&mut strangers[0]));
    assert_eq!(web.post("/api/query", &json!({ "query": "still here" })).last().unwrap().event, "done");
    streams[0].until(|data| data["text"] == "You said: still here");

    let refusal = loop {
        match web.get("/api/display-stream") {
            stream if stream.status == 200 => streams.push(stream),
            refusal => break refusal,
        }
        assert!(streams.len() <= SEATS);
    };
    assert!(refusal.headers.contains("retry-after"), "{refusal:?}");
    let refusal: Value = refusal.json(503);
    assert_eq!([&refusal["error"], &refusal["retryable"]], [&json!("too_many_connections"), &json!(true)]);
    streams.clear();
    wait_until("a seat to come free", || web.get("/healthz").status == 200);
}
