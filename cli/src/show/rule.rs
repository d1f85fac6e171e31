use anyhow::Result;
use cos_engine::broker::Condition;
use cos_proto::v1::{self, GateState};
use jiff::tz::TimeZone;
use serde_json::{Value, json};

use super::{json_time, local_time, safe};
use crate::client::Client;

pub fn json(rule: &v1::Rule) -> Value {
    let terms = rule.terms.clone().unwrap_or_default();
    json!({
        "rule_id": rule.rule_id,
        "tool": terms.tool,
        "conditions": terms.conditions,
        "rate": terms.rate,
        "used": rule.used,
        "expires_at": json_time(rule.expires_at),
        "added_by": rule.added_by,
    })
}

pub fn line(rule: &v1::Rule, zone: &TimeZone) -> String {
    let v1::Terms { tool, conditions, rate } = rule.terms.clone().unwrap_or_default();
    let when =
        if conditions.is_empty() { "with any arguments".into() } else { format!("when {conditions:?}") };
    format!(
        "{}  {tool} {when}, {rate} ({} used), until {}",
        rule.rule_id,
        rule.used,
        local_time(rule.expires_at, zone, "%Y-%m-%d %H:%M")
    )
}

/// With the command that accepts it. A model wrote the values, so each is one quoted word of that command.
pub fn offer(offer: &v1::RuleOffer) -> String {
    let v1::Terms { tool, conditions, rate } = offer.terms.clone().unwrap_or_default();
    let when: String = conditions.iter().map(|condition| format!(" --when={}", quoted(condition))).collect();
    let command = format!("cos rule add{when} --rate {} -- {}", quoted(&rate), quoted(&tool));
    format!(
        "You have approved {} calls like this. To stop being asked for 30 days:\n  {}",
        offer.approvals,
        safe::json(&command)
    )
}

/// Says so if these approvals have made a rule worth offering.
pub async fn offer_after(client: &Client, answered: &[v1::Gate]) -> Result<()> {
    let approved: Vec<_> = answered.iter().filter(|gate| gate.state() == GateState::Approved).collect();
    if approved.is_empty() {
        return Ok(());
    }
    let is_about = |terms: &v1::Terms, gate: &v1::Gate| {
        let arguments = super::json_value(&gate.arguments_json);
        let conditions =
            Condition::gather(terms.conditions.iter().filter_map(|condition| condition.parse().ok()));
        terms.tool == gate.tool && conditions.iter().all(|condition| condition.holds(&arguments))
    };
    for made in client.rules().list(v1::ListRulesRequest {}).await?.into_inner().offers {
        if made.terms.as_ref().is_some_and(|terms| approved.iter().any(|gate| is_about(terms, gate))) {
            aside!("{}", offer(&made));
        }
    }
    Ok(())
}

fn quoted(word: &str) -> String {
    let is_plain = word.chars().all(|letter| letter.is_ascii_alphanumeric() || "+,-./:=@_".contains(letter));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
