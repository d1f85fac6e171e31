//! Replay: the engine's own fold, with no effect run.

mod check;
pub mod policy;
mod steps;
mod world;

pub use self::{
    check::{Difference, Report, check, check_served},
    steps::{Step, steps},
    world::{Moment, World},
};
