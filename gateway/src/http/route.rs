//! One row of the route table.

use axum::{
    handler::Handler,
    http::Method,
    routing::{self, MethodRouter},
};
use cos_actors::Runtime;
use cos_engine::endpoint::{Rights, Role};

use super::Shape;
use crate::limits;

/// Who gets as far as the handler. The runtime still checks the rights of each command.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// Anybody, and nobody is asked who they are. It must show no personal data.
    Public,
    /// Anybody. The handler takes an `Option<Who>`, and shows a stranger no personal data.
    Optional,
    /// Every role.
    Endpoint,
    /// Those who may read every conversation: every role but `program`.
    Reader,
    /// The host and the owner's devices.
    Owner,
    Host,
}

impl Access {
    pub fn admits(self, rights: Rights) -> bool {
        match self {
            Self::Public | Self::Optional | Self::Endpoint => true,
            Self::Reader => rights.sees_every_turn(),
            Self::Owner => rights.is_the_owner(),
            Self::Host => rights.role == Role::Host,
        }
    }
}

pub struct Route {
    pub method: Method,
    /// With `{name}` for a parameter.
    pub path: &'static str,
    pub access: Access,
    pub shape: Shape,
    pub body_bytes: usize,
    pub(super) handler: MethodRouter<Runtime>,
}

impl Route {
    pub fn get<T: 'static>(path: &'static str, access: Access, handler: impl Handler<T, Runtime>) -> Self {
        Self::new(Method::GET, path, access, routing::get(handler))
    }

    pub fn post<T: 'static>(path: &'static str, access: Access, handler: impl Handler<T, Runtime>) -> Self {
        Self::new(Method::POST, path, access, routing::post(handler))
    }

    pub fn put<T: 'static>(path: &'static str, access: Access, handler: impl Handler<T, Runtime>) -> Self {
        Self::new(Method::PUT, path, access, routing::put(handler))
    }

    /// For a route whose errors differ from those of its neighbours.
    pub fn shaped(self, shape: Shape) -> Self {
        Self { shape, ..self }
    }

    pub fn with_body_bytes(self, body_bytes: usize) -> Self {
        Self { body_bytes, ..self }
    }

    fn new(method: Method, path: &'static str, access: Access, handler: MethodRouter<Runtime>) -> Self {
        Self { method, path, access, shape: Shape::at(path), body_bytes: limits::BODY_BYTES, handler }
    }
}
