//! The COS Glasses app's protocol, under `/api`.

mod archive;
mod brief;
mod captions;
mod capture;
mod discovery;
mod display;
mod drafts;
mod follow;
mod gist;
mod job;
mod jobs;
mod library;
mod limits;
pub(super) mod media;
mod meetings;
mod memory;
mod numbers;
mod pairing;
mod query;
mod questions;
mod slots;
mod workspaces;

use std::fmt::Display;

use axum::http::StatusCode;
use cos_actors::Runtime;
use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use serde_json::Value;
use uuid::Uuid;

use super::{Fault, Route};

pub fn routes() -> Vec<Route> {
    let parts = [
        discovery::routes(),
        pairing::routes(),
        jobs::routes(),
        query::routes(),
        display::routes(),
        numbers::routes(),
        archive::routes(),
        questions::routes(),
        drafts::routes(),
        meetings::routes(),
        library::routes(),
        media::routes(),
        gist::routes(),
        brief::routes(),
        memory::routes(),
    ];
    parts.into_iter().flatten().collect()
}

/// It lasts as long as the log does.
fn server_instance(runtime: &Runtime) -> String {
    uuid::Builder::from_random_bytes(runtime.log().format().log.0).into_uuid().to_string()
}

fn uuid(bytes: [u8; 16]) -> String {
    Uuid::from_bytes(bytes).to_string()
}

fn bad_request(code: &str, message: impl Display) -> Fault {
    Fault::new(StatusCode::BAD_REQUEST, code, message)
}

/// An optional field that is not worth refusing a request over. It is absent if it is empty or does not
/// fit, or is how JavaScript spells a missing value in an address.
fn hint<'de, D: Deserializer<'de>, T: DeserializeOwned>(field: D) -> Result<Option<T>, D::Error> {
    let value = Value::deserialize(field)?;
    Ok(match value.as_str().map(str::trim) {
        Some("" | "null" | "undefined") => None,
        text => T::deserialize(&value).ok().or_else(|| serde_json::from_str(text?).ok()),
    })
}

/// The start of `text`, and whether there is more.
fn cut(text: &str, letters: usize) -> (&str, bool) {
    let end = (text.len() > letters).then(|| text.char_indices().nth(letters)).flatten();
    end.map_or((text, false), |(end, _)| (&text[..end], true))
}

/// The fields of all these objects, but for those that are null: the app expects them to be absent.
fn merged<const N: usize>(objects: [Value; N]) -> Value {
    let fields =
        objects.into_iter().filter_map(|it| if let Value::Object(it) = it { Some(it) } else { None });
    fields.flatten().filter(|(_, value)| !value.is_null()).collect()
}
