//! The core of cos. It knows no actix and no network.

pub mod ids;
pub mod limits;
pub mod permit;
pub mod ports;
pub mod redact;
