//! The approval matrix.

use std::time::Duration;

use crate::{limits, ports::tool::Class};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Policy {
    pub gate_lifetime: Duration,
}

impl Default for Policy {
    fn default() -> Self {
        Self { gate_lifetime: limits::GATE_LIFETIME }
    }
}

impl Policy {
    pub fn allows_unasked(&self, class: Class) -> bool {
        match class {
            Class::Read | Class::Draft => true,
            Class::Send | Class::Delete | Class::Spend | Class::Book | Class::Execute | Class::Credential => {
                false
            }
        }
    }
}
