//! An OpenAI-compatible server that answers at once, and remembers nothing.

use anyhow::Result;
use axum::{Router, body::Bytes};
use serde_json::json;
use tokio::net::TcpListener;

pub const WORDS: usize = 20;

/// Gives its URL. It runs as long as the runtime does.
pub async fn start() -> Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/v1", listener.local_addr()?);
    let words = (0..WORDS).map(|nth| json!({ "delta": { "content": format!("word{nth} ") } }));
    let choices = words.chain([json!({ "delta": {}, "finish_reason": "stop" })]);
    let events = choices.map(|choice| format!("data: {}\n\n", json!({ "choices": [choice] })));
    let reply = Bytes::from(String::from_iter(events) + "data: [DONE]\n\n");
    let answer = move |_: Bytes| std::future::ready(([("content-type", "text/event-stream")], reply.clone()));
    tokio::spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());
    Ok(url)
}
