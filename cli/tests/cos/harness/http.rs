//! Plain HTTP/1.1, with exactly the headers that a test names.

use std::{
    io::{BufRead, BufReader, Write},
    net::{SocketAddr, TcpStream},
};

/// `Host` is `localhost` unless it is among `headers`.
pub fn http_status(address: SocketAddr, path: &str, headers: &[&str]) -> u16 {
    let host = (!headers.iter().any(|header| header.starts_with("Host:"))).then_some(&"Host: localhost");
    let headers: String = headers.iter().chain(host).map(|header| format!("{header}\r\n")).collect();
    let mut connection = TcpStream::connect(address).unwrap();
    connection.write_all(format!("GET {path} HTTP/1.1\r\n{headers}\r\n").as_bytes()).unwrap();
    let status_line = BufReader::new(connection).lines().next().unwrap().unwrap();
    status_line.split(' ').nth(1).unwrap().parse().unwrap()
}
