//! All the owner's providers: which model answers a wish, and who stands in when it fails.

mod breaker;
mod member;
mod report;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use cos_engine::{
    ids::ModelName,
    ports::{
        Clock,
        model::{Model, ModelError, ModelFault, ModelStatus, Models, StandIn, Survey, Tier, Wanted, Wish},
    },
};

use self::breaker::Health;
pub use self::member::Member;

/// Each model is a provider's name, then perhaps a slash and the model's own.
#[derive(Debug, Clone, Default)]
pub struct Routes {
    pub quick: Option<String>,
    pub plan: Option<String>,
    /// Absent for the two tiers and then every provider.
    pub fallback: Option<Vec<String>>,
    pub aliases: BTreeMap<String, String>,
}

impl Routes {
    /// The own names of those that are this provider's.
    pub fn models_of(&self, provider: &str) -> impl Iterator<Item = &str> {
        let all = self
            .quick
            .iter()
            .chain(&self.plan)
            .chain(self.fallback.iter().flatten())
            .chain(self.aliases.values());
        all.filter_map(move |model| model.strip_prefix(provider)?.strip_prefix('/'))
    }
}

pub struct Roster {
    members: Vec<Member>,
    /// For each tier, its model and then those that stand in for it.
    quick: Vec<Slot>,
    plan: Vec<Slot>,
    aliases: BTreeMap<String, Slot>,
    clock: Arc<dyn Clock>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct Slot {
    member: usize,
    /// Absent leaves it to the provider.
    model: Option<String>,
}

impl Roster {
    /// With no tier set, the first member answers.
    pub fn new(members: Vec<Member>, routes: &Routes, clock: Arc<dyn Clock>) -> Self {
        let mut roster =
            Self { members, quick: Vec::new(), plan: Vec::new(), aliases: BTreeMap::new(), clock };
        let tiers: Vec<_> =
            routes.quick.iter().chain(&routes.plan).filter_map(|name| roster.slot(name)).collect();
        for (place, member) in roster.members.iter_mut().enumerate() {
            let of_a_tier = || tiers.iter().find(|tier| tier.member == place)?.model.clone();
            member.default_model = member.default_model.take().or_else(of_a_tier);
        }
        let slot = |name: &String| roster.slot(name);
        let defaults: Vec<_> = roster.members.iter().filter_map(|member| slot(&member.name)).collect();
        let fallback: Vec<_> = match &routes.fallback {
            Some(named) if named.is_empty() => Vec::new(),
            Some(named) => tiers.first().cloned().into_iter().chain(named.iter().filter_map(slot)).collect(),
            None => [tiers.as_slice(), &defaults].concat(),
        };
        let line = |first: Option<&Slot>| {
            let mut line = Vec::new();
            for slot in first.or(defaults.first()).into_iter().chain(&fallback) {
                line.extend((!line.contains(slot)).then(|| slot.clone()));
            }
            line
        };
        let aliases =
            routes.aliases.iter().filter_map(|(alias, name)| Some((alias.clone(), slot(name)?))).collect();
        (roster.quick, roster.plan, roster.aliases) = (line(tiers.first()), line(tiers.last()), aliases);
        roster
    }

    fn slot(&self, name: &str) -> Option<Slot> {
        let (provider, model) = name.trim().split_once('/').unwrap_or((name.trim(), ""));
        let member = self.members.iter().position(|member| member.name == provider)?;
        let model = Some(model).filter(|it| !it.is_empty()).or(self.members[member].default_model.as_deref());
        Some(Slot { member, model: model.map(Into::into) })
    }

    /// A model that was found, and not named, may go by a name that no configuration could give.
    fn named(&self, name: &str) -> Option<Slot> {
        let in_use = || {
            let mut members = self.members.iter().enumerate();
            members.find_map(|(member, it)| Some(Slot { member, model: it.asked_for_as(name)? }))
        };
        self.aliases.get(name).cloned().or_else(in_use).or_else(|| self.slot(name))
    }

    fn line(&self, tier: Tier) -> &[Slot] {
        match tier {
            Tier::Quick => &self.quick,
            Tier::Plan => &self.plan,
        }
    }

    /// Its provider's name alone, until its model is known.
    fn name(&self, slot: &Slot) -> ModelName {
        self.members[slot.member].name_of(slot.model.as_deref())
    }

    fn is(&self, slot: &Slot, model: &ModelName) -> bool {
        let name = self.name(slot);
        name == *model
            || model.as_str().split_once('/').is_some_and(|(provider, _)| provider == name.as_str())
    }

    fn health(&self, slot: &Slot) -> Health {
        self.members[slot.member].health(&self.name(slot), self.clock.now())
    }

    /// Those that may still answer this wish. A rate limit that names its end is no reason to give one up for good.
    fn candidates<'a>(&'a self, tier: Tier, wish: &'a Wish) -> impl Iterator<Item = (&'a Slot, Health)> {
        self.line(tier).iter().map(|slot| (slot, self.health(slot))).filter_map(|(slot, health)| {
            let is_current = wish.current.as_ref().is_some_and(|current| self.is(slot, current));
            match health {
                Health::Barred { .. } | Health::Unbarred => Some((slot, health)),
                Health::Fine | Health::Resting { .. } if is_current => Some((slot, Health::Kept)),
                _ if wish.passed_over.iter().any(|model| self.is(slot, model)) => None,
                _ => Some((slot, health)),
            }
        })
    }

    async fn open(&self, slot: &Slot, is_unattended: bool) -> Result<Arc<dyn Model>, ModelError> {
        if let Health::Barred { wait, fault } = self.health(slot) {
            let message = format!(
                "{} {}, and is not to be tried again for {}.",
                self.name(slot),
                fault.predicate(),
                report::span(wait)
            );
            return Err(ModelError { retry_after: Some(wait), ..ModelError::new(fault, message) });
        }
        self.members[slot.member].open(slot.model.as_deref(), is_unattended, &*self.clock).await
    }

    async fn first_working(&self, tier: Tier, wish: &Wish) -> Result<Arc<dyn Model>, ModelError> {
        let mut candidates: Vec<_> = self.candidates(tier, wish).collect();
        candidates.sort_by_key(|(_, health)| health.rank());
        let mut errors = Vec::new();
        for (slot, _) in candidates {
            // Nobody expects a fallback to begin a download.
            let is_unattended = wish.is_unattended || self.line(tier).first() != Some(slot);
            match self.open(slot, is_unattended).await {
                Ok(model) => return Ok(model),
                Err(error) => errors.push(error),
            }
        }
        let message = Vec::from_iter(errors.iter().map(|error| error.message.as_str())).join(" ");
        let soonest = errors.into_iter().min_by_key(|error| (!error.fault.may_pass(), error.retry_after));
        let none_left =
            || ModelError::new(ModelFault::Unavailable, "No model is left to try; `cos models` says why.");
        Err(soonest.map_or_else(none_left, |error| ModelError { message, ..error }))
    }
}

#[async_trait]
impl Models for Roster {
    async fn choose(&self, wish: &Wish) -> Result<Arc<dyn Model>, ModelError> {
        let name = match &wish.wanted {
            Wanted::Tier(tier) => return self.first_working(*tier, wish).await,
            Wanted::Named(name) => name,
        };
        let unknown = || {
            let advice = "Write it as provider/model; `cos models` lists them.";
            ModelError::new(
                ModelFault::Unavailable,
                format!("There is no provider or alias for \"{name}\". {advice}"),
            )
        };
        let nameless = || Some(Slot { model: Some(name.to_string()), ..self.slot("")? });
        self.open(&self.named(name.as_str()).or_else(nameless).ok_or_else(unknown)?, wish.is_unattended).await
    }

    fn note(&self, model: &ModelName, error: Option<&ModelError>) {
        if let Some(slot) = self.named(model.as_str()) {
            self.members[slot.member].note(model, error, self.clock.now());
        }
    }

    fn stand_in(&self, wish: &Wish, failed: &ModelName) -> StandIn {
        let Wanted::Tier(tier) = wish.wanted else { return StandIn::Nobody };
        let others = self.candidates(tier, wish).filter(|(slot, _)| !self.is(slot, failed));
        let readiness = |(_, health)| match health {
            Health::Kept | Health::Fine | Health::Unbarred => StandIn::Ready,
            Health::Barred { wait, .. } if wait > LONGEST_WAIT => StandIn::Nobody,
            Health::Resting { .. } | Health::Barred { .. } => StandIn::Doubtful,
            Health::Unusable => StandIn::Nobody,
        };
        others.map(readiness).max().unwrap_or_default()
    }

    fn skipped(&self, wish: &Wish, chosen: &ModelName) -> Vec<(ModelName, ModelFault)> {
        let Wanted::Tier(tier) = wish.wanted else { return Vec::new() };
        let before = self.line(tier).iter().take_while(|slot| !self.is(slot, chosen));
        let trouble = |slot| match self.health(slot) {
            Health::Resting { fault, .. } | Health::Barred { fault, .. } => Some((self.name(slot), fault)),
            Health::Unusable => Some((self.name(slot), ModelFault::Unavailable)),
            Health::Kept | Health::Fine | Health::Unbarred => None,
        };
        before.filter_map(trouble).collect()
    }

    fn knows(&self, name: &str) -> bool {
        name.parse::<Tier>().is_ok() || self.named(name).is_some()
    }

    async fn survey(&self) -> Vec<Survey> {
        futures::future::join_all((0..self.members.len()).map(|member| self.survey_of(member))).await
    }

    fn status(&self) -> ModelStatus {
        self.report()
    }
}

const LONGEST_WAIT: Duration = cos_engine::limits::RETRY_DELAY;
