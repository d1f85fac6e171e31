//! Each endpoint's presence and hardware, and the three that existing clients ask about by name.

use std::fmt::Display;

use axum::extract::State;
use cos_actors::{Device, Runtime};
use cos_engine::{device::Report, ids::Time};
use serde_json::{Value, json};

use crate::http::{Json, Reply, Who};

pub async fn devices(State(runtime): State<Runtime>, Who(caller): Who) -> Reply {
    let devices = runtime.devices(&caller).await?;
    let named = |names: &[&str]| {
        let is_one =
            |device: &&Device| device.endpoint.as_str().split(['-', '_']).any(|it| names.contains(&it));
        devices.iter().filter(is_one).max_by_key(|device| (device.is_present, device.last_seen))
    };
    let glasses = named(&["glasses", "mentra"]);
    let mut report = presence(glasses, "glasses", ["connected", "not_connected"]);
    report["mic"] = part(glasses, "microphone", glasses.and_then(|it| it.hardware.microphone));
    report["speaker"] = part(glasses, "speaker", glasses.and_then(|it| it.hardware.speaker));
    report["control"] = json!({ "present": false, "note": "cos has no control file for glasses." });
    Ok(Json(json!({
        "glasses": report,
        "pad": presence(named(&["pad"]), "pad", ["connected", "not_connected"]),
        "eink": presence(named(&["eink"]), "eink", ["running", "not_running"]),
        "endpoints": devices.iter().map(Device::describe).collect::<Value>(),
    })))
}

pub async fn report(State(runtime): State<Runtime>, Who(caller): Who, Json(report): Json<Report>) -> Reply {
    runtime.report(&caller, report).await?;
    Ok(Json(json!({ "ok": true })))
}

fn presence(device: Option<&Device>, name: &str, [present, absent]: [&str; 2]) -> Value {
    let (state, verdict) = match device.map(|it| (&it.endpoint, it.is_present, it.last_seen)) {
        None => ("unknown", format!("No endpoint is named {name}.")),
        Some((name, true, _)) => (present, format!("{name} is connected.")),
        Some((name, _, Some(time))) => (absent, format!("{name} was last seen at {time}.")),
        Some((name, ..)) => (absent, format!("{name} has not connected since the server started.")),
    };
    json!({ "state": state, "verdict": verdict })
}

fn part(device: Option<&Device>, name: &str, said: Option<(impl Display, Time)>) -> Value {
    let (state, verdict) = match device.zip(said) {
        None => ("unknown".into(), format!("Nothing has been said about the {name}.")),
        Some((device, (state, since))) if device.is_present => {
            (state.to_string(), format!("The {name} has been {state} since {since}."))
        }
        Some((device, (state, _))) => {
            ("stale".into(), format!("The {name} was {state} when {} was last there.", device.endpoint))
        }
    };
    json!({ "state": state, "verdict": verdict })
}
