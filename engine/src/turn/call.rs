//! One tool call, from the model's proposal to its last word.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    Delegation,
    event::{Flag, Flaw, Proposal},
};
use crate::{
    broker::{Action, Authority, Verdict},
    ids::{Digest, GateId, Seq, Time},
    policy::Finding,
    ports::tool::{Class, Outcome},
};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Call {
    pub proposal: Proposal,
    /// Absent once forgotten.
    pub arguments: Option<Arc<str>>,
    pub stage: Stage,
    /// Starts so far, withheld ones included.
    pub attempts: u16,
    /// Attempts that came to an outcome.
    pub runs: u16,
    /// It is a write that may have taken effect, and the owner has not said what to do about that.
    pub in_doubt: bool,
    /// The gate that it was last put to or allowed by.
    pub gate: Option<GateId>,
    /// That gate has approved the present request.
    pub is_approved: bool,
    /// Its arguments are the owner's, not the model's.
    pub is_edited: bool,
    pub authority: Option<Authority>,
    /// The request that its last attempt was allowed under, and when that started.
    pub started: Option<(GateId, Time)>,
    /// What the check of its last run found.
    pub finding: Option<Finding>,
    /// The tool's last result, or the owner's reason for a denial.
    pub text: Option<Arc<String>>,
    pub tainted: bool,
    /// Present if a lane carries it out.
    pub delegation: Option<Box<Delegation>>,
    /// Its newest record.
    pub seq: Seq,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    /// It needs the broker's word.
    Proposed,
    Gated,
    Running {
        boot: Seq,
    },
    Checking,
    Done(Status),
    /// A lane has it, in a turn of its own.
    Delegated,
}

/// What became of a call. Clients show this, whatever the model claims.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    Pending,
    Waiting,
    Running,
    /// The tool said that it worked. Nothing has confirmed that.
    Reported,
    /// The owner said that it had taken effect.
    Happened,
    Failed,
    Unknown,
    Invalid,
    Denied,
    Expired,
    Cancelled,
    /// There is evidence of this very call.
    Confirmed,
    /// The tool said that it worked, and its check found no trace of that.
    Unconfirmed,
    /// A question that the owner answered.
    Answered,
    Forbidden,
}

impl Call {
    pub(super) fn new(proposal: Proposal, arguments: Option<Arc<str>>, seq: Seq) -> Self {
        let stage = match proposal {
            Proposal::Valid(_) | Proposal::Flagged(..) => Stage::Proposed,
            Proposal::Invalid(_) => Stage::Done(Status::Invalid),
        };
        Self {
            proposal,
            arguments,
            stage,
            attempts: 0,
            runs: 0,
            in_doubt: false,
            gate: None,
            is_approved: false,
            is_edited: false,
            authority: None,
            started: None,
            finding: None,
            text: None,
            tainted: false,
            delegation: None,
            seq,
        }
    }

    pub fn action(&self) -> Option<&Action> {
        self.proposal.action()
    }

    pub fn flaw(&self) -> Option<Flaw> {
        match self.proposal {
            Proposal::Valid(_) | Proposal::Flagged(..) => None,
            Proposal::Invalid(flaw) => Some(flaw),
        }
    }

    pub fn is_flagged(&self, flag: Flag) -> bool {
        matches!(self.proposal, Proposal::Flagged(_, it) if it == flag)
    }

    pub fn is_write(&self) -> bool {
        self.action().is_some_and(|action| action.traits.class != Class::Read)
    }

    pub fn is_done(&self) -> bool {
        matches!(self.stage, Stage::Done(_))
    }

    pub fn has_waiting_lane(&self) -> bool {
        self.delegation.as_ref().is_some_and(|it| it.waits_for_the_owner())
    }

    pub fn needs_ruling(&self) -> bool {
        matches!(self.stage, Stage::Proposed | Stage::Gated)
    }

    pub fn status(&self) -> Status {
        match self.stage {
            Stage::Proposed | Stage::Gated if self.in_doubt => Status::Unknown,
            Stage::Proposed => Status::Pending,
            Stage::Gated => Status::Waiting,
            Stage::Delegated if self.has_waiting_lane() => Status::Waiting,
            Stage::Running { .. } | Stage::Checking | Stage::Delegated => Status::Running,
            Stage::Done(status) => status,
        }
    }

    pub(super) fn approve(&mut self, gate: GateId, edit: Option<Digest>, arguments: Option<Arc<str>>) {
        (self.stage, self.gate, self.is_approved) = (Stage::Proposed, Some(gate), true);
        if let Some((digest, action)) = edit.zip(self.action().cloned()) {
            (self.proposal, self.arguments, self.is_edited) =
                (Proposal::Valid(Action { digest, ..action }), arguments, true);
        }
    }

    pub(super) fn start(&mut self, attempt: u16, boot: Seq, authority: Authority, asked: (GateId, Time)) {
        // A repeat under the same authority is part of the same request, and not the owner's choice.
        if self.authority != Some(authority) {
            self.started = Some(asked);
            self.in_doubt &= !matches!(authority, Authority::Gate(_));
        }
        (self.stage, self.attempts, self.authority) = (Stage::Running { boot }, attempt, Some(authority));
        self.finding = None;
    }

    pub(super) fn check(&mut self, finding: Finding) {
        self.finding = Some(finding);
        self.in_doubt &= matches!(finding, Finding::NotFound | Finding::Unchecked);
        self.stage = match finding {
            _ if self.in_doubt => Stage::Proposed,
            Finding::Confirmed => Stage::Done(Status::Confirmed),
            Finding::Failed => Stage::Done(Status::Failed),
            Finding::NotFound => Stage::Done(Status::Unconfirmed),
            Finding::Unchecked => Stage::Done(Status::Reported),
        };
    }

    /// Any write that had not concluded may have run in the history that was lost.
    pub(super) fn recover(&mut self) {
        // A lane's turn is recovered like any other.
        if self.stage == Stage::Delegated {
            return;
        }
        if self.stage == Stage::Checking && !self.in_doubt {
            return self.check(Finding::Unchecked);
        }
        (self.stage, self.in_doubt) = (Stage::Proposed, self.is_write());
        (self.is_approved, self.authority) = (false, None);
    }

    /// The attempt never ran, so any doubt that its approval had set aside is back.
    pub(super) fn withhold(&mut self, is_recovered: bool) {
        self.in_doubt = self.is_write() && (self.runs > 0 || is_recovered);
        (self.stage, self.authority) = (Stage::Proposed, None);
    }

    pub(super) fn finish(&mut self, outcome: Outcome, concluded: bool) {
        (self.runs, self.is_approved) = (self.runs.saturating_add(1), false);
        self.in_doubt = self.is_write() && self.leaves_doubt(outcome);
        self.stage = match outcome {
            _ if !concluded => Stage::Proposed,
            Outcome::Reported => Stage::Done(Status::Reported),
            Outcome::Confirmed => Stage::Done(Status::Confirmed),
            Outcome::Failed => Stage::Done(Status::Failed),
            Outcome::Unknown => Stage::Done(Status::Unknown),
        };
    }

    /// A repeat that fails says nothing about the attempt before it.
    pub(super) fn leaves_doubt(&self, outcome: Outcome) -> bool {
        outcome == Outcome::Unknown || (outcome == Outcome::Failed && self.in_doubt)
    }

    pub(super) fn conclude(&mut self, verdict: Verdict) {
        self.stage = Stage::Done(match verdict {
            Verdict::Happened => Status::Happened,
            _ if self.in_doubt || self.runs > 0 => Status::Unknown,
            Verdict::Answered => Status::Answered,
            Verdict::Forbidden => Status::Forbidden,
            Verdict::Denied => Status::Denied,
            Verdict::Expired => Status::Expired,
            Verdict::Approved | Verdict::Cancelled => Status::Cancelled,
        });
    }
}
