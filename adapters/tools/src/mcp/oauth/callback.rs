//! The loopback address that the browser comes back to.

use std::{collections::HashMap, io, net::Ipv4Addr};

use futures::{StreamExt, stream::FuturesUnordered};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    time::timeout,
};
use url::form_urlencoded;

use crate::limits::{BROWSER_CONNECTIONS, BROWSER_REQUEST_BYTES, OAUTH_TIMEOUT};

type Reply = HashMap<String, String>;

pub struct Callback {
    pub uri: String,
    pub state: String,
    listener: TcpListener,
}

impl Callback {
    pub async fn listen(port: u16, state: String) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        Ok(Self { uri: format!("http://{}/callback", listener.local_addr()?), state, listener })
    }

    /// The query of the first request with our `state`. No other request ends the wait, and neither does
    /// a connection that a browser opens in advance and leaves idle.
    pub async fn reply(&self) -> io::Result<Reply> {
        let mut visits = FuturesUnordered::new();
        loop {
            tokio::select! {
                accepted = self.listener.accept(), if visits.len() < BROWSER_CONNECTIONS => {
                    visits.push(timeout(OAUTH_TIMEOUT, self.visit(accepted?.0)));
                }
                Some(visit) = visits.next() => {
                    if let Ok(Ok(Some(reply))) = visit {
                        return Ok(reply);
                    }
                }
            }
        }
    }

    async fn visit(&self, mut stream: TcpStream) -> io::Result<Option<Reply>> {
        let mut lines = BufReader::new((&mut stream).take(BROWSER_REQUEST_BYTES)).lines();
        let first = lines.next_line().await?.unwrap_or_default();
        // Closing with headers unread would reset the connection.
        while lines.next_line().await?.is_some_and(|line| !line.is_empty()) {}
        let query = first.strip_prefix("GET /callback?").and_then(|rest| rest.split(' ').next());
        let reply: Reply =
            form_urlencoded::parse(query.unwrap_or_default().as_bytes()).into_owned().collect();
        let is_ours = reply.get("state") == Some(&self.state);
        let (status, text) = match is_ours {
            true => ("200 OK", "You can close this page. The terminal says how the login went."),
            false => ("400 Bad Request", "This is not the login that cos is waiting for."),
        };
        let head = format!("HTTP/1.1 {status}\r\ncontent-type: text/plain\r\ncontent-length: {}", text.len());
        stream.write_all(format!("{head}\r\nconnection: close\r\n\r\n{text}").as_bytes()).await?;
        Ok(is_ours.then_some(reply))
    }
}
