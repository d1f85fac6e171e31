//! A request that comes with files.

use super::Intake;
use crate::{attachment::Attachment, limits, refusal::Refusal, turn::Submission};

impl Intake<'_> {
    /// They taint it, and a repeat with other files is no repeat.
    pub fn attach(self, submission: Submission, attachments: Vec<Attachment>) -> Result<Submission, Refusal> {
        if attachments.is_empty() {
            return Ok(submission);
        }
        if attachments.len() > limits::ATTACHMENTS_PER_TURN {
            return Err(Refusal::TooManyAttachments);
        }
        let ids: String = attachments.iter().map(|it| it.filed.id.to_string()).collect();
        let fingerprint = self.keys.digest(&[&submission.fingerprint.to_string(), "attachments", &ids]);
        Ok(Submission { fingerprint, tainted: true, attachments, ..submission })
    }
}
