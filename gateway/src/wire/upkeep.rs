use cos_proto::v1;
use cos_replay::keep::{Link, Problem, Repair, Verdict};

use super::text;

pub fn verdict(verdict: Verdict) -> v1::Verdict {
    v1::Verdict {
        head: Some(head(verdict.head)),
        problems: verdict.problems.iter().map(problem).collect(),
        expected_seq: verdict.expected_at.unwrap_or_default().0,
        archived_seq: verdict.archived.0,
        attachment_problems: verdict.attachment_problems.iter().map(problem).collect(),
        erasure_pending: verdict.has_unerased,
    }
}

pub fn repair_report(repair: Repair) -> v1::RepairReport {
    v1::RepairReport {
        problems: repair.problems.iter().map(problem).collect(),
        head: Some(head(repair.head)),
        kept_in: text(repair.kept_in.as_ref().map(|path| path.display())),
        losses: repair.losses,
        remarks: repair.remarks,
    }
}

fn head(link: Link) -> v1::Head {
    v1::Head { seq: link.seq.0, hash: link.hash.to_string() }
}

fn problem(problem: &Problem) -> v1::Problem {
    v1::Problem { seq: problem.seq.unwrap_or_default().0, text: problem.to_string() }
}
