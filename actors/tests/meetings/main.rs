//! Meetings on the real actors and the real log, with toy speech and a clock that can jump.

#![cfg(test)]

mod chunks;
mod dictation;
mod live;
mod notes;
mod retention;
mod rig;
mod speakers;
