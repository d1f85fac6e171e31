//! Tools behind the tool port.
