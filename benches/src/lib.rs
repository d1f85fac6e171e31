//! What the benchmarks share.

pub mod clips;
pub mod figures;
pub mod instant_server;
pub mod process;
