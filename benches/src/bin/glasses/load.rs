//! Clients that each keep one conversation, and loop: submit a job, then read its events to their end.

use std::{cell::Cell, time::Instant};

use anyhow::{Context, Result, ensure};
use axum::{
    body::{Body, Bytes, to_bytes},
    http::Request,
};
use futures::future::try_join_all;
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::TokioExecutor,
};
use serde_json::{Value, json};

use crate::model::WORDS;

pub struct Load {
    http: Client<HttpConnector, Body>,
    url: String,
    token: String,
    last_number: Cell<u64>,
}

/// In milliseconds from just before the job was sent.
pub struct Times {
    pub accepted: f64,
    pub completed: f64,
}

pub struct Phase {
    pub queries: Vec<Times>,
    pub per_second: f64,
}

impl Load {
    pub async fn new(url: String, token: String) -> Result<Self> {
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        let load = Self {
            http: Client::builder(TokioExecutor::new()).build(connector),
            url,
            token,
            last_number: 0.into(),
        };
        let counter: Value = serde_json::from_slice(&load.call("/api/message-counter", None).await?)?;
        load.last_number.set(counter["max"].as_u64().context("there is no counter")?);
        Ok(load)
    }

    pub async fn run(&self, clients: usize, queries: u64) -> Result<Phase> {
        let (started, last) = (Instant::now(), self.last_number.get() + queries);
        let client = async |_| {
            let (mut session, mut times) = (Value::Null, Vec::new());
            while self.last_number.get() < last {
                times.push(self.query(&mut session).await?);
            }
            anyhow::Ok(times)
        };
        let queries = Vec::from_iter(try_join_all((0..clients).map(client)).await?.into_iter().flatten());
        Ok(Phase { per_second: queries.len() as f64 / started.elapsed().as_secs_f64(), queries })
    }

    async fn query(&self, session: &mut Value) -> Result<Times> {
        self.last_number.update(|number| number + 1);
        let (number, started) = (self.last_number.get(), Instant::now());
        let so_far = || started.elapsed().as_secs_f64() * 1000.0;
        let request = json!({
            "clientJobId": uuid::Uuid::new_v4().to_string(), "generation": 1, "sessionId": session,
            "query": format!("question {number}"), "model": "sonnet", "globalMsgNum": number,
        });
        let job =
            serde_json::from_slice::<Value>(&self.call("/api/query-jobs", Some(request)).await?)?["job"]
                .take();
        let (accepted, id) = (so_far(), job["jobId"].as_str().context("the job has no id")?);
        let events = self.call(&format!("/api/query-jobs/{id}/events?generation=1&after=0"), None).await?;
        let completed = so_far();

        let last = str::from_utf8(&events)?.rsplit_once("data: ").context("the job had no events")?.1;
        let last: Value = serde_json::from_str(last)?;
        let words = last["data"]["response"].as_str().unwrap_or_default().split_whitespace().count();
        ensure!(last["status"] == "completed" && words == WORDS, "a job ended with {last}");
        session.clone_from(&job["sessionId"]);
        Ok(Times { accepted, completed })
    }

    async fn call(&self, path: &str, body: Option<Value>) -> Result<Bytes> {
        let request =
            Request::builder().uri(format!("{}{path}", self.url)).header("x-cos-token", &self.token);
        let request = match body {
            Some(body) => request
                .method("POST")
                .header("content-type", "application/json")
                .body(body.to_string().into()),
            None => request.body(Body::empty()),
        };
        let response = self.http.request(request?).await?;
        ensure!(response.status().is_success(), "{path} answered {}", response.status());
        Ok(to_bytes(Body::new(response.into_body()), usize::MAX).await?)
    }
}
