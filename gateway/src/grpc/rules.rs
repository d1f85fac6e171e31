use cos_actors::NewRule;
use cos_engine::{
    broker::{Condition, Offer, Rule},
    ids::{ToolName, parse_duration},
    policy::Rate,
};
use cos_proto::v1::{self, rules_server::Rules};
use tonic::{Request, Response};

use super::{Grpc, Reply, open, parse};
use crate::wire;

#[tonic::async_trait]
impl Rules for Grpc {
    async fn add(&self, request: Request<v1::AddRuleRequest>) -> Reply<v1::Rule> {
        let (caller, request) = open(request)?;
        let terms = request.terms.unwrap_or_default();
        let rule = NewRule {
            tool: parse(&terms.tool)?,
            conditions: terms
                .conditions
                .iter()
                .map(|condition| parse(condition))
                .collect::<Result<_, _>>()?,
            rate: parse(&terms.rate)?,
            lifetime: parse_duration(&request.lifetime)
                .ok_or_else(|| wire::invalid("a rule's lifetime is a length of time, such as 30d or 12h"))?,
        };
        Ok(Response::new(self.rule(&self.runtime.add_rule(&caller, rule).await.map_err(wire::status)?)))
    }

    async fn list(&self, request: Request<v1::ListRulesRequest>) -> Reply<v1::ListRulesResponse> {
        let (rules, offers) = self.runtime.rules(&open(request)?.0).await.map_err(wire::status)?;
        let offer = |it: &Offer| v1::RuleOffer {
            terms: Some(terms(&it.tool, &it.conditions, it.rate)),
            approvals: it.approvals as u32,
        };
        Ok(Response::new(v1::ListRulesResponse {
            rules: rules.iter().map(|rule| self.rule(rule)).collect(),
            offers: offers.iter().map(offer).collect(),
        }))
    }

    async fn revoke(&self, request: Request<v1::RevokeRuleRequest>) -> Reply<v1::RevokeRuleResponse> {
        let (caller, request) = open(request)?;
        self.runtime.revoke_rule(&caller, parse(&request.rule_id)?).await.map_err(wire::status)?;
        Ok(Response::new(v1::RevokeRuleResponse {}))
    }
}

impl Grpc {
    fn rule(&self, rule: &Rule) -> v1::Rule {
        v1::Rule {
            rule_id: rule.id.to_string(),
            terms: Some(terms(&rule.tool, rule.conditions.as_deref().map_or(&[], Vec::as_slice), rule.rate)),
            expires_at: Some(wire::timestamp(rule.expires)),
            added_by: rule.by.to_string(),
            used: rule.rate.used(&rule.uses, self.runtime.now()),
        }
    }
}

fn terms(tool: &ToolName, conditions: &[Condition], rate: Rate) -> v1::Terms {
    v1::Terms {
        tool: tool.to_string(),
        conditions: conditions.iter().flat_map(Condition::spellings).collect(),
        rate: rate.to_string(),
    }
}
