//! Reads the head of a connection's first request. hyper would refuse a bad one with no reason given,
//! and a slow one with no answer at all.

use std::io;

use axum::http::StatusCode;
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    time::{Instant, timeout_at},
};

use crate::{
    http::{Fault, Shape},
    limits::{FIRST_HEAD, HEAD_BYTES, HEADERS},
};

const HTTP2_PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

/// Gives what has been read, or a whole response that refuses it.
pub async fn read(
    stream: &mut (impl AsyncRead + Unpin),
    deadline: Instant,
) -> io::Result<Result<Vec<u8>, String>> {
    let mut bytes = Vec::with_capacity(1024);
    let fault = loop {
        let Ok(read) = timeout_at(deadline, stream.read_buf(&mut bytes)).await else { break too_slow() };
        let new = match read? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            read => &bytes[bytes.len() - read..],
        };
        if is_http2(&bytes) {
            return Ok(Ok(bytes));
        }
        if HTTP2_PREFACE.starts_with(&bytes) {
            continue;
        }
        // Parsing again at each byte of a long line would take the square of its length.
        if new.len() < bytes.len() && !new.contains(&b'\n') && bytes.len() <= HEAD_BYTES {
            continue;
        }
        match httparse::Request::new(&mut [httparse::EMPTY_HEADER; HEADERS]).parse(&bytes) {
            Ok(httparse::Status::Complete(length)) if length <= HEAD_BYTES => return Ok(Ok(bytes)),
            Ok(httparse::Status::Partial) if bytes.len() <= HEAD_BYTES => {}
            Ok(_) | Err(httparse::Error::TooManyHeaders) => break too_large(),
            Err(problem) => break Fault::malformed(format!("this is not an HTTP request: {problem}")),
        }
    };
    Ok(Err(response(&fault, &bytes)))
}

pub fn is_http2(head: &[u8]) -> bool {
    head.starts_with(HTTP2_PREFACE)
}

fn response(fault: &Fault, head: &[u8]) -> String {
    let path = head.split(|byte| *byte == b' ').nth(1).unwrap_or_default();
    let body = fault.body(Shape::at(&String::from_utf8_lossy(path))).to_string();
    let headers = "content-type: application/json\r\naccess-control-allow-origin: *\r\nconnection: close";
    format!("HTTP/1.1 {}\r\n{headers}\r\ncontent-length: {}\r\n\r\n{body}", fault.status, body.len())
}

fn too_slow() -> Fault {
    let message = format!("the request's headers took over {} s; send it again", FIRST_HEAD.as_secs());
    Fault::new(StatusCode::REQUEST_TIMEOUT, "headers_too_slow", message)
}

fn too_large() -> Fault {
    let message = format!("a request has at most {HEADERS} headers, in {} KiB; send fewer", HEAD_BYTES >> 10);
    Fault::new(StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE, "headers_too_large", message)
}
