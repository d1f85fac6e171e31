//! Chat completions from OpenAI and from the many servers that speak its API, each a little differently.

mod calls;
mod chunk;
mod listing;
mod llama_server;
mod reasoning;
mod reply;
mod request;

pub(crate) use self::{
    listing::{assumed, list, list_llama_server},
    reply::Reply,
    request::request,
};
