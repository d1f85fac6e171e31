//! A client of the HTTP faces. It speaks HTTP/1.0, where a body simply runs to the connection's end.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpStream},
    time::Duration,
};

use cos_fixtures::home::{Home, Server};
use serde_json::{Value, json};

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Web {
    address: SocketAddr,
    headers: String,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    /// In lower case.
    pub headers: String,
    body: BufReader<TcpStream>,
}

/// One event of a stream.
#[derive(Debug, Clone, PartialEq)]
pub struct Frame {
    pub id: Option<String>,
    /// Empty if it has no `event:` line.
    pub event: String,
    /// A string, if it is not JSON.
    pub data: Value,
}

impl Web {
    /// With no token.
    pub fn local(server: &Server) -> Self {
        Self { address: server.address, headers: "Host: localhost\r\n".into() }
    }

    pub fn of(home: &Home, server: &Server, endpoint: &str) -> Self {
        Self::local(server).with("Authorization", &format!("Bearer {}", home.token(endpoint)))
    }

    /// A new endpoint: its name, and any options of `cos endpoint add`.
    pub fn add(home: &Home, server: &Server, endpoint: &[&str]) -> Self {
        home.json(&[&["endpoint", "add"], endpoint].concat());
        Self::of(home, server, endpoint[0])
    }

    pub fn with(&self, name: &str, value: &str) -> Self {
        Self { headers: format!("{}{name}: {value}\r\n", self.headers), ..*self }
    }

    pub fn keyed(&self, key: &str) -> Self {
        self.with("Idempotency-Key", key)
    }

    pub fn get(&self, path: &str) -> Answer {
        self.send("GET", path, "")
    }

    pub fn post(&self, path: &str, body: &Value) -> Answer {
        self.with("Content-Type", "application/json").send("POST", path, body.to_string())
    }

    pub fn send(&self, method: &str, path: &str, body: impl AsRef<[u8]>) -> Answer {
        let head = format!(
            "{method} {path} HTTP/1.0\r\n{}Content-Length: {}\r\n\r\n",
            self.headers,
            body.as_ref().len()
        );
        Answer::from(self.start([head.as_bytes(), body.as_ref()].concat()))
    }

    /// A connection on which exactly these bytes have been sent.
    pub fn start(&self, bytes: impl AsRef<[u8]>) -> TcpStream {
        let mut connection = TcpStream::connect(self.address).unwrap();
        connection.set_read_timeout(Some(PATIENCE)).unwrap();
        connection.write_all(bytes.as_ref()).unwrap();
        connection
    }

    /// In place of `localhost`.
    pub fn at_host(&self, host: &str) -> Self {
        Self { headers: self.headers.replacen("localhost", host, 1), ..*self }
    }

    /// The body of a route of cos.v1.
    #[track_caller]
    pub fn read(&self, route: &str) -> Value {
        self.get(&format!("/v1/cos/{route}")).json(200)
    }

    pub fn events(&self) -> Answer {
        let stream = self.get("/v1/cos/events");
        assert!(stream.status == 200 && stream.headers.contains("text/event-stream"), "{stream:?}");
        stream
    }

    pub fn utter(&self, text: &str) -> Answer {
        self.post("/v1/cos/utterance", &json!({ "text": text, "source": "typed" }))
    }

    /// What came of the words, once their turn has ended or waits for the owner.
    #[track_caller]
    pub fn say(&self, text: &str) -> Value {
        self.wait(&self.utter(text).json(202))
    }

    #[track_caller]
    pub fn wait(&self, turn: &Value) -> Value {
        self.read(&format!("turns/{}?wait=true", super::turn_id(turn)))
    }

    pub fn answer(&self, kind: &str, id: &Value, value: Value) -> Answer {
        self.post("/v1/cos/answer", &json!({ "kind": kind, "id": id, "value": value }))
    }
}

impl From<TcpStream> for Answer {
    fn from(connection: TcpStream) -> Self {
        let mut body = BufReader::new(connection);
        let head: Vec<_> =
            (&mut body).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        let status = head[0].split(' ').nth(1).unwrap().parse().unwrap();
        Self { status, headers: head.join("\n").to_lowercase(), body }
    }
}

impl Answer {
    /// Its next line, which may be a comment. Nothing at its end.
    pub fn line(&mut self) -> Option<String> {
        (&mut self.body).lines().next().map(Result::unwrap)
    }

    #[track_caller]
    pub fn json(mut self, status: u16) -> Value {
        let mut text = String::new();
        self.body.read_to_string(&mut text).unwrap();
        assert_eq!(self.status, status, "{text}");
        serde_json::from_str(&text).unwrap()
    }

    #[track_caller]
    pub fn bytes(mut self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.body.read_to_end(&mut bytes).unwrap();
        assert_eq!(self.status, 200, "{}", String::from_utf8_lossy(&bytes));
        bytes
    }

    /// It is refused in the shape of cos.v1, and the error says `complaint`.
    #[track_caller]
    pub fn refused(self, status: u16, complaint: &str) {
        let body = self.json(status);
        assert!(body["error"].as_str().unwrap().contains(complaint), "{body}");
    }

    /// The events up to the first that `is_last`.
    #[track_caller]
    pub fn until(&mut self, is_last: impl Fn(&Value) -> bool) -> Vec<Frame> {
        let mut frames: Vec<Frame> = Vec::new();
        while !frames.last().is_some_and(|frame| is_last(&frame.data)) {
            frames.push(self.next().unwrap_or_else(|| panic!("the stream ended after {frames:#?}")));
        }
        frames
    }

    /// The next event of that kind.
    #[track_caller]
    pub fn find(&mut self, kind: &str) -> Value {
        self.until(|event| event["kind"] == kind).pop().unwrap().data
    }

    /// The events up to the state that closes a turn.
    #[track_caller]
    pub fn turn(&mut self) -> Vec<Frame> {
        self.until(|event| event["state"] == "idle" || event["state"] == "blocked")
    }
}

impl Iterator for Answer {
    type Item = Frame;

    fn next(&mut self) -> Option<Frame> {
        let (mut id, mut event) = (None, String::new());
        for line in (&mut self.body).lines().map(Result::unwrap) {
            match line.split_once(": ") {
                Some(("id", value)) => id = Some(value.into()),
                Some(("event", name)) => event = name.into(),
                Some(("data", data)) => {
                    return Some(Frame {
                        id,
                        event,
                        data: serde_json::from_str(data).unwrap_or(data.into()),
                    });
                }
                Some(("" | "retry", _)) => {}
                _ => assert_eq!(line, ""),
            }
        }
        None
    }
}
