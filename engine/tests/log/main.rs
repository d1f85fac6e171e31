//! The log on real files.

#![allow(clippy::unwrap_used, clippy::panic, reason = "helpers fail as the tests that call them do")]

mod archive;
mod commits;
mod decoders;
mod index;
mod keys;
mod scratch;
mod sled;
