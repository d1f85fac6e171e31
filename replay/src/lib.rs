//! Reads a log for review. Nothing here runs an effect.

pub mod audit;
mod copy;
mod error;

pub use self::{copy::LogCopy, error::ReplayError};
