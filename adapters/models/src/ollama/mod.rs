//! Ollama's own API, which unlike its OpenAI route can set the window and refuse what does not fit.

mod listing;
mod reply;
mod request;

pub(crate) use self::{
    listing::{OWNER, describe, list},
    reply::Reply,
    request::request,
};

pub(crate) const PORT: u16 = 11434;
