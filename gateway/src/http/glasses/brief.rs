//! The morning brief's settings and runs, and the welcome card. The brief itself is read as a numbered message.

use axum::{extract::State, http::StatusCode};
use cos_actors::{Briefing, Caller, Runtime};
use cos_engine::{
    ids::{ScheduleId, TurnId},
    refusal::{Error, Refusal},
    schedule::{Brief, Run, brief::Source},
    turn::Turn,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{archive, cut, hint, merged, numbers, uuid};
use crate::{
    http::{Access, Json, Query, Reply, Route, Shape, Who},
    wire,
};

const PREVIEW_LETTERS: usize = 240;
/// The app's name for each source, and what it shows for it.
const SOURCES: [(Source, &str, &str); 7] = [
    (Source::Calendar, "calendar", "Calendar"),
    (Source::Decisions, "meetings", "Recent decisions"),
    (Source::Tasks, "tasks", "Tasks due"),
    (Source::Waiting, "waiting", "Waiting on you"),
    (Source::Done, "done", "Done on your behalf"),
    (Source::Skill, "skill", "A skill"),
    (Source::Custom, "custom", "Custom section"),
];

pub fn routes() -> Vec<Route> {
    let brief = [
        Route::get("/api/morning-brief", Access::Reader, get),
        Route::put("/api/morning-brief", Access::Owner, put),
        Route::post("/api/morning-brief/run", Access::Owner, run_now),
        Route::get("/api/morning-brief/runs", Access::Reader, list_runs),
        Route::get("/api/morning-brief/coverage", Access::Reader, get_coverage),
        Route::get("/api/morning-brief/preview", Access::Reader, preview),
    ];
    let welcome = Route::get("/api/welcome-context", Access::Reader, welcome);
    brief.map(|route| route.shaped(Shape::Nested)).into_iter().chain([welcome]).collect()
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Change {
    enabled: Option<bool>,
    time: Option<String>,
    timezone: Option<String>,
    days: Option<Vec<u8>>,
    catch_up_minutes: Option<u32>,
    model: Option<String>,
    sources: Option<Vec<Choice>>,
    closing_instruction: Option<String>,
}

#[derive(Deserialize)]
struct Choice {
    id: String,
    enabled: Option<bool>,
    #[serde(default)]
    options: Value,
}

impl Change {
    fn apply(self, brief: &mut Brief, owners_zone: Option<&str>) -> Result<(), Refusal> {
        self.time.map_or(Ok(()), |time| brief.set_time(&time))?;
        brief.enabled = self.enabled.unwrap_or(brief.enabled);
        brief.catch_up_minutes = self.catch_up_minutes.unwrap_or(brief.catch_up_minutes);
        self.days.into_iter().for_each(|days| brief.days = days);
        self.model.into_iter().for_each(|model| brief.model = model);
        self.closing_instruction.into_iter().for_each(|closing| brief.closing = closing);
        // The app sends back the zone that it was given, which must not pin the brief to it.
        if let Some(zone) = self.timezone {
            brief.zone = Some(zone).filter(|it| !it.is_empty() && Some(it.as_str()) != owners_zone);
        }
        let Some(choices) = self.sources else { return Ok(()) };
        brief.sources.clear();
        for Choice { id, enabled, options } in choices {
            let source =
                SOURCES.iter().find(|(_, name, _)| *name == id).map_or(Source::parse(&id), |it| Ok(it.0));
            match (&source, options["name"].as_str(), options["instruction"].as_str()) {
                (Ok(Source::Skill), Some(name), _) => brief.skill = name.trim_start_matches('/').into(),
                (Ok(Source::Custom), _, Some(instruction)) => brief.custom = instruction.into(),
                _ => {}
            }
            brief.sources.extend(enabled.unwrap_or(true).then_some(source).transpose()?);
        }
        Ok(())
    }
}

async fn get(State(runtime): State<Runtime>, Who(caller): Who) -> Reply {
    let briefing = runtime.briefing(&caller).await?;
    let (schedule, runs) = (&briefing.schedule, runs(&runtime, &caller, &briefing).await?);
    let (brief, owners) = (schedule.brief(), runtime.time_zone());
    let shared = json!({
        "enabled": brief.enabled, "time": brief.time(), "days": brief.days,
        "timezone": schedule.zone(owners).iana_name().unwrap_or("UTC"),
    });
    let off = SOURCES.iter().map(|it| it.0).filter(|it| !brief.sources.contains(it));
    let sources = brief.sources.iter().copied().chain(off).map(|source| {
        let options = match source {
            Source::Skill => json!({ "name": brief.skill }),
            Source::Custom => json!({ "instruction": brief.custom }),
            _ => json!({}),
        };
        json!({ "id": name(source), "enabled": brief.sources.contains(&source), "options": options })
    });
    let config = json!({
        "v": 1, "catchUpMinutes": brief.catch_up_minutes, "model": Some(&brief.model).filter(|it| !it.is_empty()),
        "sources": sources.collect::<Value>(), "closingInstruction": brief.closing,
        "updatedAt": schedule.setting.as_ref().map_or(runtime.boot().time, |it| it.time).to_string(),
    });
    let gate = match (runtime.is_serving(), brief.enabled) {
        (false, _) => "admissions_closed",
        (true, false) => "disabled",
        (true, true) => "ready",
    };
    let mut status = merged([shared.clone(), json!({ "protocolVersion": 1, "gate": gate })]);
    status["serverTimezone"] = owners.iana_name().unwrap_or("UTC").into();
    status["nextRunAt"] = schedule.next(owners).map(|due| due.time.to_string()).into();
    status["lastRun"] = runs.first().cloned().into();
    Ok(Json(json!({
        "config": merged([shared, config]), "status": status, "runs": runs, "coverage": coverage(&briefing),
        "sources": SOURCES.map(|(_, id, label)| json!({ "id": id, "label": label })),
    })))
}

async fn put(State(runtime): State<Runtime>, Who(caller): Who, Json(change): Json<Change>) -> Reply {
    runtime.change_brief(&caller, |brief| change.apply(brief, runtime.time_zone().iana_name())).await?;
    get(State(runtime), Who(caller)).await
}

async fn run_now(State(runtime): State<Runtime>, Who(caller): Who) -> Reply<(StatusCode, Json<Value>)> {
    let id = uuid(runtime.run_now(&caller, ScheduleId::BRIEF, String::new()).await?.id.0);
    let runs = runs(&runtime, &caller, &runtime.briefing(&caller).await?).await?;
    Ok((StatusCode::ACCEPTED, Json(json!({ "run": runs.iter().find(|run| run["id"] == id) }))))
}

async fn list_runs(State(runtime): State<Runtime>, Who(caller): Who) -> Reply {
    Ok(Json(json!({ "runs": runs(&runtime, &caller, &runtime.briefing(&caller).await?).await? })))
}

async fn get_coverage(State(runtime): State<Runtime>, Who(caller): Who) -> Reply {
    Ok(Json(coverage(&runtime.briefing(&caller).await?)))
}

/// What the model would be asked.
async fn preview(State(runtime): State<Runtime>, Who(caller): Who) -> Reply<String> {
    let schedule = runtime.briefing(&caller).await?.schedule;
    Ok(schedule
        .brief()
        .request(schedule.zone(runtime.time_zone()).to_datetime(runtime.now().timestamp()).date()))
}

/// Newest first.
async fn runs(runtime: &Runtime, caller: &Caller, briefing: &Briefing) -> Result<Vec<Value>, Error> {
    let (eras, mut runs) = (runtime.eras(caller).await?, Vec::new());
    for run in briefing.schedule.runs.iter().rev() {
        let (id, due, time) = match *run {
            Run::Fired { turn, due, time, .. } => (turn, due, time),
            Run::Skipped { last, .. } => {
                (TurnId(u128::from(last.slot.0).to_be_bytes()), Some(last), last.time)
            }
        };
        let today = || runtime.time_zone().to_datetime(time.timestamp()).date().to_string();
        let common = json!({
            "id": uuid(id.0), "clientJobId": uuid(id.0), "generation": 1, "attempt": 1,
            "day": due.map_or_else(today, |due| archive::date(due.slot.day())),
            "trigger": if due.is_some() { "scheduled" } else { "manual" },
            "firedAt": time.to_string(), "status": wire::days::outcome(run),
        });
        runs.push(match briefing.turns.iter().find(|turn| turn.id == id) {
            Some(turn) => merged([common, message(turn), numbers::of(runtime, caller, &eras, turn)?]),
            None => common,
        });
    }
    Ok(runs)
}

fn message(turn: &Turn) -> Value {
    let request = turn.accepted.as_ref().and_then(|it| it.request.as_ref());
    json!({
        "jobId": uuid(turn.id.0), "sessionId": request.map(|it| &it.conversation),
        "status": turn.ended.is_some().then(|| turn.state().to_string()),
        "preview": turn.reply().map(|reply| cut(reply, PREVIEW_LETTERS).0),
        "error": turn.ended.as_ref().and_then(|it| it.error.as_ref()),
    })
}

/// Of the latest brief.
fn coverage(briefing: &Briefing) -> Value {
    let latest = briefing.turns.first();
    let sources = latest.into_iter().flat_map(|turn| turn.coverage()).map(|it| {
        let (id, it) = (name(it.section.source), wire::days::coverage(it));
        json!({ "id": id, "label": it.heading, "state": it.sight, "summary": it.reason })
    });
    let checked = latest.and_then(|turn| turn.accepted.as_ref()).map(|it| it.time.to_string());
    json!({ "checkedAt": checked, "sources": sources.collect::<Value>() })
}

fn name(source: Source) -> Option<&'static str> {
    SOURCES.iter().find(|it| it.0 == source).map(|it| it.1)
}

#[derive(Deserialize)]
struct Position {
    #[serde(default, deserialize_with = "hint")]
    lat: Option<f64>,
    #[serde(default, deserialize_with = "hint")]
    lon: Option<f64>,
}

async fn welcome(State(runtime): State<Runtime>, Who(caller): Who, Query(at): Query<Position>) -> Reply {
    let (welcome, zone) = (runtime.welcome(&caller, at.lat.zip(at.lon)).await?, runtime.time_zone());
    let next_event = welcome.next_event.map(|(event, wait)| {
        let start = zone.to_datetime(event.time.start);
        let is_today = start.date() == zone.to_datetime(runtime.now().timestamp()).date();
        let time = start.strftime(if is_today { "%H:%M" } else { "%a %H:%M" }).to_string();
        json!({ "title": event.title, "time": time, "inMinutes": wait.as_secs().div_ceil(60) })
    });
    let weather = welcome
        .weather
        .map(|it| json!({ "temp": it.temperature, "desc": it.description, "location": it.place }));
    let problems = Some(welcome.problems).filter(|it| !it.is_empty());
    Ok(Json(merged([json!({ "nextEvent": next_event, "weather": weather, "calendarProblems": problems })])))
}
