//! A query, and the plain stream that answers one without a job.

use axum::{extract::State, http::StatusCode, response::Response};
use cos_actors::{Caller, Runtime, Submit};
use cos_engine::{
    alias::{self, Preferences, Tag},
    ids::{EndpointId, JobId},
    intake,
    journal::Journal,
    refusal::{Error, Refusal},
    turn::Turn,
    workspace::is_conversation,
};
use futures::StreamExt;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    bad_request, cut,
    follow::follow,
    hint,
    job::{Job, Step, session},
    limits::{QUERY_LETTERS, REFERENCE_LETTERS},
    media, merged, numbers, slots, workspaces,
};
use crate::{
    http::{
        Access, Fault, Json, Reply, Route, Who,
        sse::{self, Frame},
    },
    safe,
};

pub fn routes() -> Vec<Route> {
    vec![Route::post("/api/query", Access::Endpoint, query)]
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Asking {
    query: Option<String>,
    session_id: Option<String>,
    #[serde(default, deserialize_with = "hint")]
    model: Option<String>,
    #[serde(default, deserialize_with = "hint")]
    effort: Option<String>,
    #[serde(default, deserialize_with = "hint")]
    activity_tool_mode: Option<String>,
    #[serde(default, deserialize_with = "hint")]
    global_msg_num: Option<u32>,
    message_era: Option<String>,
    workspace: Option<String>,
    #[serde(default, deserialize_with = "hint")]
    cursor_execution_mode: Option<String>,
    #[serde(default, deserialize_with = "hint")]
    reference: Option<Reference>,
    attachment_ids: Option<Vec<String>>,
    attachment_refs: Option<Vec<AttachmentRef>>,
}

#[derive(Deserialize)]
struct AttachmentRef {
    id: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Reference {
    #[serde(deserialize_with = "hint")]
    query: Option<String>,
    #[serde(deserialize_with = "hint")]
    response: Option<String>,
}

impl Asking {
    pub async fn submit(self, runtime: &Runtime, caller: &Caller, job: Option<alias::Job>) -> Reply<Turn> {
        let refs = self.attachment_refs.iter().flatten().map(|it| &it.id);
        let names = self.attachment_ids.iter().flatten().chain(refs);
        let attachments = names.map(|name| media::id(name)).collect::<Reply<Vec<_>>>()?;
        let text = self.text(!attachments.is_empty())?;
        let known = runtime.workspaces(caller).unwrap_or_default();
        let wish = workspaces::Wish {
            words: &text,
            workspace: self.workspace,
            slot: self.model.as_deref(),
            execution_mode: self.cursor_execution_mode.as_deref(),
        };
        let (workspace, mode) = wish.destination(known);
        // The app has one session for all its queries. A workspace's agent is not to hear the others.
        let is_ordinary = |session: &String| {
            !session.trim().is_empty() && !known.iter().any(|it| is_conversation(session, &it.name))
        };
        let conversation = match self.session_id.filter(is_ordinary) {
            _ if !workspace.is_empty() => String::new(),
            session => session.unwrap_or_else(|| new_session(runtime, caller, job)),
        };
        let names_model = |slot: &String| workspace.is_empty() && runtime.knows_model(slot);
        let model = self.model.clone().filter(names_model).unwrap_or_default();
        let submit = Submit { text, conversation, model, workspace, mode, attachments, ..Submit::default() };
        let number = self.global_msg_num.filter(|number| *number > 0).map(u64::from);
        let tag = Tag { job, era: numbers::era_named(self.message_era.as_deref()), number };
        let preferences =
            Preferences { model: self.model, effort: self.effort, activity: self.activity_tool_mode };
        match runtime.submit_tagged(caller, submit, tag, preferences).await {
            Err(Error::Refused(Refusal::KeyReused(_))) => {
                let message = "this job was submitted with another request; raise its generation";
                Err(Fault::new(StatusCode::CONFLICT, "job_identity_conflict", message))
            }
            Err(Error::Refused(stale @ Refusal::MessageEraMismatch)) => {
                let era = numbers::era_name(runtime.eras(caller).await?.current());
                Err(Fault::from(stale.clone()).with("era", era).with("detail", stale.to_string()))
            }
            turn => {
                let turn = turn?;
                runtime.link_drafts(caller, &turn).await?;
                Ok(turn)
            }
        }
    }

    fn text(&self, has_attachments: bool) -> Reply<String> {
        let query = self.query.as_deref().unwrap_or_default();
        if query.trim().is_empty() && !has_attachments {
            return Err(bad_request("query_or_attachment_required", "the query is empty"));
        }
        if cut(query, QUERY_LETTERS).1 {
            return Err(bad_request(
                "query_too_large",
                format!("the query is over {QUERY_LETTERS} characters; shorten it"),
            ));
        }
        let Some(Reference { query: question, response }) = &self.reference else { return Ok(query.into()) };
        Ok(
            match [question, response]
                .map(|half| cut(half.as_deref().unwrap_or_default(), REFERENCE_LETTERS).0)
            {
                ["", ""] => query.into(),
                [question, answer] => intake::quoting(query, question, answer),
            },
        )
    }
}

/// A job that is sent again, by any of the owner's devices, has to name the same conversation.
fn new_session(runtime: &Runtime, caller: &Caller, job: Option<alias::Job>) -> String {
    let (keys, entropy) = runtime.log().sealing();
    let job = job.map_or_else(|| JobId(entropy.bytes()), |job| job.id);
    let owner = if caller.rights.is_the_owner() { EndpointId::HOST } else { caller.endpoint.clone() };
    format!("glasses-{}", &keys.digest(&["session", owner.as_str(), &job.to_string()]).to_string()[..12])
}

async fn query(
    State(runtime): State<Runtime>,
    Who(caller): Who,
    Json(asking): Json<Asking>,
) -> Reply<Response> {
    let turn = asking.submit(&runtime, &caller, None).await?;
    let frame = |(kind, data): (&str, Value)| Frame::new(None, Some(kind), &data);
    let frames = follow(&runtime, &caller, turn.id, move |job, step| describe(job, step).map(frame)).await?;
    let lost =
        move |cause: Error| frame(("error", json!({ "error": format!("{cause}; the query is kept") })));
    Ok(sse::respond(frames.map(move |frame| frame.unwrap_or_else(lost))))
}

/// A step's event and data, here and on the display stream.
pub fn describe(job: &Job, step: Step) -> Option<(&'static str, Value)> {
    let turn = &job.turn;
    let about = || json!({ "model": slots::of(turn), "sessionId": session(turn), "turnId": turn.id });
    Some(match (&step, job.error()) {
        (Step::Starting, _) => ("start", about()),
        (Step::Status(message), _) => ("tool_status", json!({ "message": safe::line(message) })),
        (Step::Line(..), _) => ("activity_line", step.activity()?),
        (Step::Chunk(text), _) => ("chunk", json!({ "text": text, "turnId": turn.id })),
        (Step::Ended, Some((_, error))) => ("error", merged([about(), json!({ "error": error })])),
        (Step::Ended, None) => {
            let mut outcome = job.outcome();
            let text = json!({ "text": outcome["response"].take() });
            ("done", merged([about(), slots::answerer(turn), outcome, text]))
        }
        (Step::Accepted | Step::Running | Step::AnswerReady, _) => return None,
    })
}
