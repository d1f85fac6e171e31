//! A stand-in for the Hugging Face hub. Like the real one, it sends weights on to another origin.

use std::{
    collections::{HashMap, VecDeque},
    io::{BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, mpsc::Receiver},
    thread,
};

use parking_lot::Mutex;
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};

pub const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

/// What goes wrong with one transfer.
pub enum Mishap {
    CutHalfway,
    PauseHalfway(Receiver<()>),
    FlipBit,
    IgnoreRange,
}

#[derive(Default)]
pub struct State {
    /// By `owner/repository/file`.
    pub files: HashMap<String, Vec<u8>>,
    /// The answer for any other file, if not 404.
    pub status_if_missing: Option<u16>,
    pub mishaps: VecDeque<Mishap>,
    pub requests: usize,
    /// The offset at which each transfer was asked to start.
    pub transfers: Vec<usize>,
}

pub struct Hub {
    pub url: String,
    pub state: Arc<Mutex<State>>,
}

impl Hub {
    pub fn start() -> Self {
        let state = Arc::default();
        Self { url: listen(&state, Some(listen(&state, None))), state }
    }

    pub fn add(&self, path: &str, content: Vec<u8>) {
        self.state.lock().files.insert(path.into(), content);
    }
}

pub fn sha256(content: &[u8]) -> String {
    hex::encode(digest(&SHA256, content))
}

fn listen(state: &Arc<Mutex<State>>, storage: Option<String>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let state = state.clone();
    thread::spawn(move || {
        for stream in listener.incoming() {
            let (state, storage) = (state.clone(), storage.clone());
            thread::spawn(move || answer(&stream.unwrap(), &state, storage));
        }
    });
    url
}

fn answer(mut stream: &TcpStream, state: &Mutex<State>, storage: Option<String>) {
    let lines: Vec<_> =
        BufReader::new(stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let target = lines[0].split(' ').nth(1).unwrap();
    let mut reply = |status: u16, headers: &str, length: usize| {
        write!(
            stream,
            "HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-length: {length}\r\n{headers}\r\n"
        )
        .unwrap();
    };

    let mut state = state.lock();
    state.requests += 1;
    let path = target[1..].replace("/resolve/main", "").replace(&format!("/resolve/{COMMIT}"), "");
    let Some(mut content) = state.files.get(&path).cloned() else {
        return reply(state.status_if_missing.unwrap_or(404), "", 0);
    };
    let commit = format!("x-repo-commit: {COMMIT}\r\n");
    if let Some(storage) = storage.filter(|_| !path.ends_with(".json")) {
        let linked =
            format!("x-linked-etag: \"{}\"\r\nx-linked-size: {}\r\n", sha256(&content), content.len());
        return reply(302, &format!("{commit}{linked}location: {storage}{target}\r\n"), 0);
    }
    if lines[0].starts_with("HEAD") {
        let object = [format!("blob {}\0", content.len()).as_bytes(), &content].concat();
        let id = hex::encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, &object));
        return reply(200, &format!("{commit}etag: \"{id}\"\r\n"), content.len());
    }

    let start =
        lines.iter().find_map(|line| line.strip_prefix("range: bytes=")?.strip_suffix('-')?.parse().ok());
    state.transfers.push(start.unwrap_or(0));
    let mishap = state.mishaps.pop_front();
    drop(state);
    let start = start.filter(|_| !matches!(mishap, Some(Mishap::IgnoreRange)));
    content.drain(..start.unwrap_or(0));
    reply(if start.is_some() { 206 } else { 200 }, "", content.len());
    let mut second_half = content.split_off(content.len() / 2);
    stream.write_all(&content).unwrap();
    match mishap {
        Some(Mishap::CutHalfway) => return,
        Some(Mishap::PauseHalfway(resume)) => resume.recv().unwrap(),
        Some(Mishap::FlipBit) => second_half[0] ^= 1,
        Some(Mishap::IgnoreRange) | None => {}
    }
    stream.write_all(&second_half).unwrap();
}
