use std::sync::Arc;

use cos_engine::{ports::board::Board, refusal::Refusal};

use super::Runtime;
use crate::directory::Caller;

impl Runtime {
    /// The owner's own look at the board. No model takes part, so it is no call and is not recorded.
    pub fn board(&self, caller: &Caller) -> Result<Arc<dyn Board>, Refusal> {
        caller.require(caller.rights.is_the_owner(), "read the board")?;
        let advice = "no dashboard is set; under [dashboard] in config.toml, give its url and token_file";
        self.core.ports.tools.board().ok_or_else(|| Refusal::BoardUnavailable(advice.into()))
    }
}
