//! The one thing that lets a tool run.

use std::sync::Arc;

use crate::ids::{CallId, ToolName};

/// Leave to run one call once. Only the broker makes one, and it can be neither copied nor stored.
#[derive(Debug)]
pub struct Permit {
    pub(crate) call: CallId,
    pub(crate) tool: ToolName,
    pub(crate) arguments: Arc<str>,
}

impl Permit {
    pub fn call(&self) -> CallId {
        self.call
    }

    pub fn tool(&self) -> &ToolName {
        &self.tool
    }

    /// A JSON object, exactly as its gate showed it.
    pub fn arguments(&self) -> &str {
        &self.arguments
    }
}
