//! The faces of cos, all on one port. A face translates; the runtime decides.

mod access;
mod faces;
mod grpc;
pub mod http;
mod limits;
mod listen;
mod reach;
pub mod safe;
mod server;
mod upkeep;
pub mod wire;

pub use self::{
    reach::{Certificate, Listening, Reach, Tls, TlsError},
    server::{Server, ServerError},
    upkeep::Upkeep,
};
