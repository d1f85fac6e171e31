//! An OpenAI-compatible server that notes when each request begins and each token leaves.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::mpsc::{Receiver, Sender, channel},
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;

/// A request that ends in this is answered token by token.
pub const SLOWLY: &str = "slowly";
pub const TOKEN: &str = "word, ";
const TOKENS: usize = 50;
const TOKEN_INTERVAL: Duration = Duration::from_millis(5);

pub struct Answered {
    pub first_byte: Instant,
    pub request_bytes: usize,
    /// Empty unless it was slow.
    pub tokens: Vec<Instant>,
}

/// Gives its URL, and each request but those for summaries.
pub fn start() -> Result<(String, Receiver<Answered>)> {
    let (listener, (report, answered)) = (TcpListener::bind("127.0.0.1:0")?, channel());
    let url = format!("http://{}/v1", listener.local_addr()?);
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let report = report.clone();
            // A connection ends in an error whenever its server is stopped.
            thread::spawn(move || converse(&socket, &report));
        }
    });
    Ok((url, answered))
}

fn converse(mut socket: &TcpStream, report: &Sender<Answered>) -> Result<()> {
    socket.set_nodelay(true)?;
    let mut reader = BufReader::new(socket);
    while !reader.fill_buf()?.is_empty() {
        let (first_byte, mut request_bytes) = (Instant::now(), 0);
        for line in reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()) {
            request_bytes = line.strip_prefix("content-length: ").map_or(Ok(request_bytes), str::parse)?;
        }
        let mut body = String::new();
        reader.by_ref().take(request_bytes as u64).read_to_string(&mut body)?;

        let text = |text: &str| chunk(&format!(r#"{{"choices":[{{"delta":{{"content":"{text}"}}}}]}}"#));
        let mut rest =
            "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
                .to_owned();
        let mut tokens = Vec::new();
        if body.contains(&format!("{SLOWLY}\"}}]")) {
            socket.write_all(std::mem::take(&mut rest).as_bytes())?;
            for _ in 0..TOKENS {
                thread::sleep(TOKEN_INTERVAL);
                tokens.push(Instant::now());
                socket.write_all(text(TOKEN).as_bytes())?;
            }
            thread::sleep(TOKEN_INTERVAL);
        } else {
            rest += &text(&TOKEN.repeat(TOKENS));
        }
        if body.contains("\"tools\"") {
            report.send(Answered { first_byte, request_bytes, tokens })?;
        }
        socket.write_all(format!("{rest}{}0\r\n\r\n", chunk("[DONE]")).as_bytes())?;
    }
    Ok(())
}

fn chunk(data: &str) -> String {
    let event = format!("data: {data}\n\n");
    format!("{:x}\r\n{event}\r\n", event.len())
}
