//! A request that names a workspace.

use super::Intake;
use crate::{
    ports::{agent::Workspace, model::Wanted},
    turn::Submission,
    workspace::{Mode, Visit},
};

impl Intake<'_> {
    /// Its model is then one by name, so that no other takes its place. What it reads is outside text.
    pub fn visiting(self, submission: Submission, workspace: &Workspace, mode: Mode) -> Submission {
        let parts = [&submission.fingerprint.to_string(), "workspace", &workspace.name, &mode.to_string()];
        let named = submission.wanted.clone().filter(|wanted| matches!(wanted, Wanted::Named(_)));
        Submission {
            fingerprint: self.keys.digest(&parts),
            wanted: named.or_else(|| Some(Wanted::Named(workspace.model.clone()))),
            visit: Some(Visit { workspace: workspace.name.clone(), mode }),
            tainted: true,
            ..submission
        }
    }
}
