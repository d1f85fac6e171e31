use cos_proto::v1::Hit;
use serde_json::{Value, json};

use super::given;

pub fn json(hit: &Hit) -> Value {
    json!({
        "source": hit.source,
        "snippet": hit.snippet,
        "title": given(&hit.title),
        "type": hit.r#type,
        "date": hit.date,
        "category": given(&hit.category),
        "status": given(&hit.status),
        "tags": hit.tags,
        "keyword_score": hit.keyword_score,
        "semantic_score": hit.semantic_score,
        "tainted": hit.tainted,
    })
}

pub fn outside_text(is_tainted: bool) -> &'static str {
    if is_tainted { ", outside text" } else { "" }
}

pub fn heading(hit: &Hit) -> String {
    let parts =
        [&hit.source, &hit.title, &format!("({}, {}{})", hit.r#type, hit.date, outside_text(hit.tainted))];
    Vec::from_iter(parts.into_iter().filter_map(|part| given(part))).join("  ")
}
