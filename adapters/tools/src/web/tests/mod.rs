//! Whether or not the guard holds, every request here can reach only the test's own site.

mod address;
mod fetch;
mod html;
mod search;
