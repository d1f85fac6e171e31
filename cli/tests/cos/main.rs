//! Tests of the real binary, one module a topic. They are one program, which keeps linking short.

#![allow(clippy::unwrap_used, clippy::panic, reason = "helpers fail as the tests that call them do")]

mod harness;

mod turns;
