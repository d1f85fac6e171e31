//! What the roster tells the owner: who answers, and why the others do not.

use std::time::Duration;

use cos_engine::{
    ids::ModelName,
    ports::model::{ModelStatus, Survey, Surveyed},
};

use super::{Roster, Slot, breaker::Health};

impl Roster {
    pub(super) fn report(&self) -> ModelStatus {
        let [quick, plan] =
            [&self.quick, &self.plan].map(|line| line.iter().min_by_key(|slot| self.health(slot).rank()));
        let name = |slot: &Slot| Some(self.name(slot)).filter(|name| !name.as_str().is_empty());
        let providers = self.members.iter().filter_map(|member| member.provider.as_ref().ok());
        let mut problems = Vec::new();
        for problem in self.quick.iter().chain(&self.plan).filter_map(|slot| self.problem(slot)) {
            problems.extend((!problems.contains(&problem)).then_some(problem));
        }
        let notice = quick.and_then(|slot| self.members[slot.member].in_use(slot.model.as_deref())?.notice());
        ModelStatus {
            name: quick.and_then(name),
            plan: plan.filter(|_| plan != quick).and_then(name),
            notice,
            download: providers.filter_map(|provider| provider.download()).next(),
            aliases: self.aliases.iter().map(|(alias, slot)| (alias.clone(), self.name(slot))).collect(),
            problems,
        }
    }

    pub(super) async fn survey_of(&self, place: usize) -> Survey {
        let member = &self.members[place];
        let listed = member.list().await;
        let problem = match &listed {
            Ok(list) if list.is_empty() => Some("It lists no chat model.".into()),
            Ok(_) => None,
            Err(error) => Some(error.message.clone()),
        };
        let list = listed.ok().or_else(|| member.last_good_list()).unwrap_or_default();
        let listed_name = |model: &String| member.full_name(model);

        let mut models: Vec<Surveyed> = Vec::new();
        let routed = self.roles().filter(|(_, slot)| slot.member == place).map(|(role, slot)| {
            let is_unopened = slot.model.is_none() && member.in_use(None).is_none();
            let name = list.first().filter(|_| is_unopened).map_or_else(|| self.name(slot), listed_name);
            (name, Some(role), slot.clone())
        });
        let others =
            list.iter().map(|it| (listed_name(it), None, Slot { member: place, model: Some(it.clone()) }));
        for (name, role, slot) in routed.chain(others) {
            match models.iter_mut().find(|model| model.name == name) {
                Some(model) => model.roles.extend(role.filter(|role| !model.roles.contains(role))),
                None => models.push(Surveyed {
                    is_listed: list.is_empty() || list.iter().any(|it| listed_name(it) == name),
                    name,
                    roles: Vec::from_iter(role),
                    problem: self.problem(&slot),
                }),
            }
        }
        let caveat = member.provider.as_ref().ok().and_then(|provider| provider.caveat());
        Survey { provider: member.name.clone(), problem, caveat, models }
    }

    fn roles(&self) -> impl Iterator<Item = (String, &Slot)> {
        let tiers = [("quick", self.quick.first()), ("plan", self.plan.first())];
        let tiers = tiers.into_iter().filter_map(|(role, slot)| Some((role, slot?)));
        let fallbacks = self.quick.iter().skip(1).map(|slot| ("fallback", slot));
        let aliases = self.aliases.iter().map(|(alias, slot)| (alias.as_str(), slot));
        tiers.chain(fallbacks).chain(aliases).map(|(role, slot)| (role.into(), slot))
    }

    /// It gives the kind of fault and not the provider's words, which may quote a turn.
    fn problem(&self, slot: &Slot) -> Option<String> {
        let name: ModelName = self.name(slot);
        match (self.health(slot), &self.members[slot.member].provider) {
            (_, Err(problem)) => Some(format!("{problem}.")),
            (Health::Resting { wait, fault }, _) => {
                Some(format!("{name} {}, so for {} it is only a last resort.", fault.predicate(), span(wait)))
            }
            (Health::Barred { wait, fault }, _) => {
                Some(format!("{name} {}, and is left alone for {}.", fault.predicate(), span(wait)))
            }
            _ => None,
        }
    }
}

pub(super) fn span(wait: Duration) -> String {
    match wait.as_millis().div_ceil(1000) {
        seconds @ ..120 => format!("{seconds} s"),
        seconds => format!("{} min", seconds.div_ceil(60)),
    }
}
