//! Durable query jobs.

use std::future::ready;

use axum::{extract::State, http::StatusCode, response::Response};
use cos_actors::{Caller, Runtime};
use cos_engine::{
    alias::{self, Shown},
    ids::{JobId, TurnId},
    refusal::{Error, Refusal},
    turn::Turn,
};
use futures::{StreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::{
    bad_request, cut,
    follow::follow,
    hint,
    job::{Job, STRIDE, Step, client_job},
    limits, merged, numbers,
    query::Asking,
    slots,
};
use crate::http::{
    Access::Endpoint,
    Fault, Json, Path, Query, Reply, Route, Shape, Who,
    sse::{self, Frame},
};

pub fn routes() -> Vec<Route> {
    let routes = [
        Route::post("/api/query-jobs", Endpoint, submit),
        Route::get("/api/query-jobs/by-client/{id}", Endpoint, by_client),
        Route::get("/api/query-jobs/{id}", Endpoint, get),
        Route::get("/api/query-jobs/{id}/events", Endpoint, events),
        Route::post("/api/query-jobs/{id}/cancel", Endpoint, cancel),
        Route::post("/api/query-jobs/{id}/ack", Endpoint, acknowledge),
    ];
    routes.map(|route| route.shaped(Shape::Nested)).into()
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Submission {
    #[serde(default)]
    client_job_id: Value,
    #[serde(flatten)]
    which: Which,
}

/// From a query string or a body, so its numbers may be text.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Which {
    generation: Value,
    #[serde(deserialize_with = "hint")]
    after: Option<Value>,
}

async fn submit(
    State(runtime): State<Runtime>,
    Who(caller): Who,
    Json(body): Json<Value>,
) -> Reply<(StatusCode, Json<Value>)> {
    let (Submission { client_job_id, which }, asking) =
        (Json::part_of(&body)?, Json::<Asking>::part_of(&body)?);
    let job = which.job(client_job_id.as_str().unwrap_or_default())?;
    let turn = asking.submit(&runtime, &caller, Some(job)).await?;
    Ok((StatusCode::ACCEPTED, show(&runtime, &caller, &turn).await?))
}

async fn by_client(
    State(runtime): State<Runtime>,
    Who(caller): Who,
    Path(id): Path<String>,
    Query(which): Query<Which>,
) -> Reply {
    let turn = runtime.job(&caller, which.job(&id)?)?.ok_or_else(not_found)?;
    let turn = runtime.turn(&caller, turn, false).await?;
    // The app asks this when its submission got no answer, so a crash may have come before the link.
    runtime.link_drafts(&caller, &turn).await?;
    show(&runtime, &caller, &turn).await
}

async fn get(
    State(runtime): State<Runtime>,
    Who(caller): Who,
    Path(id): Path<String>,
    Query(which): Query<Which>,
) -> Reply {
    show(&runtime, &caller, &which.turn(&runtime, &caller, &id).await?).await
}

async fn cancel(
    State(runtime): State<Runtime>,
    Who(caller): Who,
    Path(id): Path<String>,
    Json(which): Json<Which>,
) -> Reply {
    let turn = which.turn(&runtime, &caller, &id).await?;
    show(&runtime, &caller, &runtime.cancel(&caller, turn.id).await?).await
}

async fn acknowledge(
    State(runtime): State<Runtime>,
    Who(caller): Who,
    Path(id): Path<String>,
    Json(which): Json<Which>,
) -> Reply {
    let turn = which.turn(&runtime, &caller, &id).await?;
    if turn.ended.is_none() {
        let message = "this job has not ended; acknowledge it once it has";
        return Err(Fault::new(StatusCode::CONFLICT, "query_job_not_terminal", message));
    }
    runtime.dismiss(&caller, Shown::Reply(turn.id)).await?;
    show(&runtime, &caller, &turn).await
}

async fn events(
    State(runtime): State<Runtime>,
    Who(caller): Who,
    Path(id): Path<String>,
    Query(which): Query<Which>,
) -> Reply<Response> {
    let after = which.after.as_ref().map_or(Some(0), number);
    let mut after =
        after.ok_or_else(|| bad_request("invalid_event_cursor", "`after` is an eventSeq, or 0"))?;
    let turn = which.turn(&runtime, &caller, &id).await?;
    let (names, mut opening) = (client_job(&turn), None);
    if after > 0 {
        let job = load(&runtime, &turn)?;
        let is_ahead = after / STRIDE > job.version.0;
        if is_ahead || (turn.ended.is_some() && after >= job.place) {
            let reason = if is_ahead { "cursor_ahead" } else { "terminal_snapshot" };
            let data = json!({ "reason": reason, "job": snapshot(&runtime, &caller, &job).await? });
            (after, opening) = (job.place, Some(frame(&job, names, "snapshot", data)));
        }
    }
    let steps = follow(&runtime, &caller, turn.id, move |job, step| {
        (job.place > after)
            .then(|| describe(job, step, after))
            .map(|(kind, data)| frame(job, names, kind, data))
    });
    // The job goes on whatever ended its stream, and the app connects again.
    let steps = steps.await?.filter_map(|frame| ready(frame.ok()));
    Ok(sse::respond(stream::iter(opening).chain(steps)))
}

/// A step's type and data, for a client that has everything up to `after`.
fn describe(job: &Job, step: Step, after: u64) -> (&'static str, Value) {
    let answerer = slots::answerer(&job.turn);
    match &step {
        Step::Accepted => ("accepted", json!({ "requestFingerprint": job.fingerprint() })),
        Step::Starting => ("starting", json!({})),
        Step::Running => ("running", answerer),
        Step::Status(_) => ("tool_status", step.activity().into()),
        Step::Line(..) => ("activity_line", step.activity().into()),
        Step::Chunk(text) => {
            let known = text.len().saturating_sub((job.place - after) as usize);
            let (text, is_cut) = cut(&text[text.floor_char_boundary(known)..], limits::ANSWER_LETTERS);
            ("chunk", merged([json!({ "text": text, "deltaTruncated": is_cut }), job.partial()]))
        }
        Step::AnswerReady => ("answer_ready", merged([answerer, job.partial()])),
        Step::Ended => (job.status(), merged([answerer, job.outcome()])),
    }
}

/// Only a stored event has an SSE id.
fn frame(job: &Job, names: alias::Job, kind: &str, data: Value) -> Frame {
    let head = json!({
        "type": kind, "eventSeq": job.place, "status": job.status(), "at": job.updated.to_string(), "data": data,
    });
    let id = (!matches!(kind, "chunk" | "snapshot")).then_some(&job.place as _);
    Frame::new(id, Some(kind), &merged([head, job.names(names)]))
}

async fn show(runtime: &Runtime, caller: &Caller, turn: &Turn) -> Reply {
    Ok(Json(json!({ "job": snapshot(runtime, caller, &load(runtime, turn)?).await? })))
}

/// With the text that its model has written so far.
fn load(runtime: &Runtime, turn: &Turn) -> Result<Job, Error> {
    let mut job = Job::load(runtime, turn.id, turn.seq)?;
    job.write(0, &runtime.draft(turn).unwrap_or_default());
    job.flush(&mut |_, _| {});
    Ok(job)
}

async fn snapshot(runtime: &Runtime, caller: &Caller, job: &Job) -> Result<Value, Error> {
    let acknowledged = match job.turn.ended {
        Some(_) => runtime.dismissed_at(caller, Shown::Reply(job.turn.id)).await?,
        None => None,
    };
    let number = numbers::of(runtime, caller, &runtime.eras(caller).await?, &job.turn)?;
    Ok(merged([job.snapshot(), number, json!({ "acknowledgedAt": acknowledged.map(|at| at.to_string()) })]))
}

impl Which {
    fn generation(&self) -> Reply<u32> {
        let generation = number(&self.generation).and_then(|it| u32::try_from(it).ok()).filter(|it| *it > 0);
        generation
            .ok_or_else(|| bad_request("invalid_generation", "give `generation`, a whole number from 1"))
    }

    fn job(&self, id: &str) -> Reply<alias::Job> {
        let id = Uuid::try_parse(id)
            .map_err(|_| bad_request("invalid_client_job_id", "`clientJobId` is a UUID"))?;
        Ok(alias::Job { id: JobId(id.into_bytes()), generation: self.generation()? })
    }

    async fn turn(&self, runtime: &Runtime, caller: &Caller, id: &str) -> Reply<Turn> {
        let id =
            Uuid::try_parse(id).map_err(|_| bad_request("invalid_job_id", "that is not a job's `jobId`"))?;
        let generation = self.generation()?;
        let turn = match runtime.turn(caller, TurnId(id.into_bytes()), false).await {
            Err(Error::Refused(Refusal::UnknownTurn(_))) => return Err(not_found()),
            turn => turn?,
        };
        match client_job(&turn).generation {
            its if its == generation => Ok(turn),
            its => {
                let message = format!("this job is generation {its}, not {generation}");
                Err(Fault::new(StatusCode::CONFLICT, "query_job_generation_mismatch", message))
            }
        }
    }
}

fn number(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| value.as_str()?.parse().ok())
}

fn not_found() -> Fault {
    Fault::new(StatusCode::NOT_FOUND, "query_job_not_found", "there is no such job; submit it again")
}
