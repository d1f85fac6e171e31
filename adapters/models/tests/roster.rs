//! Routing and breakers, over providers that only have names.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use async_trait::async_trait;
use cos_engine::{
    ids::{ModelName, Time},
    ports::{Clock, model::*},
};
use cos_models::{Member, Provider, Roster, Routes, limits};

struct Named(ModelName);

#[async_trait]
impl Model for Named {
    fn name(&self) -> &ModelName {
        &self.0
    }

    fn context_tokens(&self) -> u32 {
        4096
    }

    async fn complete(&self, _: &Prompt, _: &mut TextSink<'_>) -> Result<Completion, ModelError> {
        Ok(Completion::default())
    }
}

#[derive(Default)]
struct World {
    now: AtomicU64,
    are_lists_down: AtomicBool,
}

impl Clock for World {
    fn now(&self) -> Time {
        Time(self.now.load(Relaxed))
    }
}

struct Listing(&'static str, Arc<World>);

#[async_trait]
impl Provider for Listing {
    async fn list(&self) -> Result<Vec<String>, ModelError> {
        match self.1.are_lists_down.load(Relaxed) {
            true => Err(ModelError::new(ModelFault::Unreachable, "Down.")),
            false => Ok(vec!["first".into(), "second".into()]),
        }
    }

    async fn model(&self, name: &str) -> Result<Arc<dyn Model>, ModelError> {
        Ok(Arc::new(Named(ModelName::new(self.0, name))))
    }
}

struct Rig {
    roster: Roster,
    world: Arc<World>,
}

impl Rig {
    fn new(quick: Option<&str>, plan: Option<&str>, fallback: Option<&[&str]>) -> Self {
        let world = Arc::new(World::default());
        let members =
            ["a", "b", "c"].map(|name| Member::new(name, Ok(Arc::new(Listing(name, world.clone())))));
        let routes = Routes {
            quick: quick.map(Into::into),
            plan: plan.map(Into::into),
            fallback: fallback.map(|names| names.iter().map(|name| name.to_string()).collect()),
            aliases: [("big".into(), "c/huge".into())].into(),
        };
        Self { roster: Roster::new(members.into(), &routes, world.clone()), world }
    }

    async fn choose(&self, wanted: &str) -> Result<String, ModelError> {
        let wish = Wish { wanted: wanted.into(), ..Wish::default() };
        self.roster.choose(&wish).await.map(|model| model.name().to_string())
    }

    /// Every model that one turn would go through.
    async fn line(&self, tier: Tier) -> Vec<String> {
        let mut wish = Wish { wanted: Wanted::Tier(tier), ..Wish::default() };
        while let Ok(model) = self.roster.choose(&wish).await {
            wish.passed_over.push(model.name().clone());
        }
        wish.passed_over.iter().map(ToString::to_string).collect()
    }

    fn fails(&self, model: &str, fault: ModelFault, retry_after: Option<u64>) {
        let error =
            ModelError { retry_after: retry_after.map(Duration::from_secs), ..ModelError::new(fault, "No.") };
        self.roster.note(&model.into(), Some(&error));
    }

    fn pass(&self, time: Duration) {
        self.world.now.fetch_add(time.as_millis() as u64, Relaxed);
    }
}

#[tokio::test]
async fn by_default_a_turn_falls_back_through_the_tiers_and_then_every_other_provider() {
    assert_eq!(Rig::new(None, None, None).line(Tier::Plan).await, ["a/first", "b/first", "c/first"]);
    let rig = Rig::new(Some("b/small"), Some("b/large"), None);
    assert_eq!(rig.line(Tier::Quick).await, ["b/small", "b/large", "a/first", "c/first"]);
    assert_eq!(rig.line(Tier::Plan).await, ["b/large", "b/small", "a/first", "c/first"]);
}

#[tokio::test]
async fn a_list_of_fallbacks_is_kept_to_and_an_empty_one_allows_none() {
    let rig = Rig::new(Some("a/small"), Some("b/large"), Some(&["c/spare"]));
    assert_eq!(rig.line(Tier::Quick).await, ["a/small", "c/spare"]);
    assert_eq!(rig.line(Tier::Plan).await, ["b/large", "a/small", "c/spare"]);
    assert_eq!(Rig::new(Some("a/small"), Some("b/large"), Some(&[])).line(Tier::Plan).await, ["b/large"]);
}

#[tokio::test]
async fn a_named_model_has_no_stand_in() {
    let rig = Rig::new(None, None, None);
    assert_eq!(rig.choose("big").await.unwrap(), "c/huge");
    rig.fails("c/huge", ModelFault::OutOfCredit, None);

    let wish = Wish { wanted: "big".into(), ..Wish::default() };
    assert_eq!(rig.roster.stand_in(&wish, &"c/huge".into()), StandIn::Nobody);
    assert_eq!(rig.choose("c/huge").await.unwrap(), "c/huge");
    assert!(rig.choose("d/any").await.unwrap_err().message.contains("no provider or alias"));
}

#[tokio::test]
async fn an_outage_takes_two_failures_and_each_further_one_doubles_the_rest() {
    let rig = Rig::new(Some("a/m"), None, None);
    rig.fails("a/m", ModelFault::Unreachable, None);
    assert_eq!(rig.choose("quick").await.unwrap(), "a/m");
    for rest in [limits::FIRST_REST, 2 * limits::FIRST_REST] {
        (0..50).for_each(|_| rig.fails("a/m", ModelFault::Unreachable, None));
        rig.pass(rest - Duration::from_millis(1));
        assert_eq!(rig.choose("quick").await.unwrap(), "b/first");
        assert_eq!(rig.roster.status().name.unwrap().as_str(), "b/first");
        rig.pass(Duration::from_millis(1));
        assert_eq!(rig.choose("quick").await.unwrap(), "a/m");
    }
    rig.roster.note(&"a/m".into(), None);
    rig.fails("a/m", ModelFault::Unreachable, None);
    assert_eq!(rig.choose("quick").await.unwrap(), "a/m");
}

#[tokio::test]
async fn a_rate_limit_is_one_models_and_an_empty_account_is_the_providers() {
    let rig = Rig::new(Some("a/small"), Some("a/large"), None);
    rig.fails("a/small", ModelFault::RateLimited, Some(1800));
    assert_eq!(rig.choose("quick").await.unwrap(), "a/large");
    assert_eq!(rig.choose("a/small").await.unwrap_err().retry_after, Some(Duration::from_secs(1800)));
    rig.fails("a/large", ModelFault::OutOfCredit, None);
    assert_eq!(rig.choose("plan").await.unwrap(), "b/first");
    assert_eq!(rig.roster.status().problems.len(), 2);

    rig.pass(Duration::from_secs(1800));
    assert_eq!(rig.choose("quick").await.unwrap(), "a/small");
}

#[tokio::test]
async fn a_provider_that_is_resting_is_still_tried_when_there_is_no_other() {
    let rig = Rig::new(Some("a/m"), None, Some(&[]));
    rig.fails("a/m", ModelFault::OutOfCredit, Some(3600));
    assert_eq!(rig.choose("quick").await.unwrap(), "a/m");
}

#[tokio::test]
async fn a_turn_keeps_its_model_when_the_first_comes_back() {
    let rig = Rig::new(Some("a/m"), Some("b/m"), None);
    let wish = Wish { current: Some("b/m".into()), ..Wish::default() };
    assert_eq!(rig.roster.choose(&wish).await.unwrap().name().as_str(), "b/m");
}

#[tokio::test]
async fn the_last_good_list_outlasts_an_outage_and_a_restart() {
    let (folder, world) = (tempfile::tempdir().unwrap(), Arc::new(World::default()));
    let start = || {
        let member = Member::new("a", Ok(Arc::new(Listing("a", world.clone()))));
        Roster::new(
            vec![member.keeping_list_in(folder.path().join("models/a"))],
            &Routes::default(),
            world.clone(),
        )
    };
    let before = start().survey().await.remove(0);
    world.are_lists_down.store(true, Relaxed);

    let roster = start();
    assert_eq!(roster.survey().await, [Survey { problem: Some("Down.".into()), ..before }]);
    assert_eq!(roster.choose(&Wish::default()).await.unwrap().name().as_str(), "a/first");
}
