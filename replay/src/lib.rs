//! Reads a log for review. Nothing here runs an effect.

pub mod audit;
pub mod bundle;
pub mod case;
mod error;
pub mod fold;
pub mod keep;
mod limits;
pub mod rerun;
pub mod source;
pub mod story;
pub mod when;

pub use self::error::ReplayError;
