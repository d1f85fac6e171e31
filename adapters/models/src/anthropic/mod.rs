//! Anthropic's Messages API.

mod event;
mod layout;
mod listing;
mod reply;
mod request;

pub(crate) use self::{
    listing::{assumed, binds_thinking, list},
    reply::Reply,
    request::request,
};

pub(crate) const HOST: &str = "api.anthropic.com";
pub(crate) const VERSION: &str = "2023-06-01";
