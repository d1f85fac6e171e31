//! Reminders, jobs and the brief on the real actors and the real log, with a clock that the tests set.

#![allow(clippy::unwrap_used, clippy::panic, reason = "helpers fail as the tests that call them do")]

mod brief;
mod clocks;
mod jobs;
mod rig;
