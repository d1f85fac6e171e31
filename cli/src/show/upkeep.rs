//! What `verify`, `repair` and `restore` say alike.

use cos_proto::v1;
use serde_json::{Value, json};

pub const REVIEW: &str = "Actions are halted, and only the host's token works. Review `cos turns` and `cos audit`. \
                          A rule or a token that you revoked may be back, so also look at `cos rule list` and \
                          `cos endpoint list`. Then run `cos resume`.";

pub fn head(head: &v1::Head) -> String {
    format!("event {}, with hash {}", head.seq, head.hash)
}

pub fn findings(problems: &[v1::Problem]) -> impl Iterator<Item = String> {
    problems.iter().map(|problem| format!("Found: {}.", problem.text))
}

pub fn problems_json(problems: &[v1::Problem]) -> Value {
    problems.iter().map(|it| json!({ "seq": (it.seq > 0).then_some(it.seq), "text": it.text })).collect()
}
