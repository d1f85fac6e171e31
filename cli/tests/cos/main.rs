//! Tests of the real binary, one module a topic. They are one program, which keeps linking short.

#![allow(clippy::unwrap_used, clippy::panic, reason = "helpers fail as the tests that call them do")]

mod harness;

mod access;
mod agents;
mod api;
mod attachments;
mod audit;
mod board;
mod broker;
mod builtin;
mod bundles;
mod configuration;
mod context;
mod crashes;
mod days;
mod disks;
mod errors;
mod faces;
mod format_1;
mod gates;
mod gists;
mod glasses;
mod keeping;
mod lanes;
mod layout;
mod mcp;
mod meetings;
mod memory;
mod no_server;
mod privacy;
mod providers;
mod reach;
mod replay;
mod routing;
mod sample;
mod shutdown;
mod storage;
mod taint;
mod terminal;
mod transcribe;
mod turns;
