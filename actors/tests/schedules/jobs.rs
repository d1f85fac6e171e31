//! What a scheduled turn may do and spend, and who may make one.

use cos_actors::{Caller, GateAnswer, NewRule, Plan, Steering, Submit};
use cos_engine::{
    broker::Answer,
    endpoint::{Rights, Role},
    ids::parse_duration,
    policy::Stance,
    ports::{model::ModelFault, tool::Class},
    refusal::{Error, Refusal},
    schedule::{Pause, tools},
    turn::{State, Turn},
};

use crate::rig::{Life, Rig};

const SEND: &str = r#"call phone_send {"to":"Sam"}"#;
const SET_JOB: &str = r#"call jobs_set {"request":"call phone_send {}","cron":"0 9 * * *"}"#;

async fn ask(cos: &Life, caller: &Caller, text: &str) -> Turn {
    cos.runtime.submit(caller, Submit { text: text.into(), wait: true, ..Submit::default() }).await.unwrap()
}

fn result(turn: &Turn) -> &str {
    turn.calls.last().unwrap().text.as_deref().unwrap()
}

async fn approve(cos: &Life) {
    let gate = cos.runtime.gates(&cos.host).await.unwrap().remove(0).id;
    let answer = GateAnswer { gate, answer: Answer::Approve, text: String::new(), arguments: None };
    cos.runtime.answer(&cos.host, &[answer]).await.unwrap();
    cos.settle().await;
}

#[test]
fn a_scheduled_turn_is_gated_like_any_other_and_the_next_waits_for_it() {
    let rig = Rig::at("2027-01-04T08:59");
    let job = rig.life(async |cos| {
        let job = cos.job("0 * * * *", SEND).await;
        cos.reach("2027-01-04T09:00").await;
        cos.reach("2027-01-04T10:00").await;
        job
    });
    rig.life(async |cos| {
        cos.reach("2027-01-04T11:00").await;
        assert!(cos.turns().await.len() == 1 && rig.world.calls.lock().is_empty());
        let waiting = ask(cos, &cos.host, "call owner_waiting {}").await;
        assert!(result(&waiting).contains(r#"{"to":"Sam"}; from message 1"#), "{}", result(&waiting));
        approve(cos).await;
        assert_eq!(rig.world.calls.lock().len(), 1);
        assert_eq!(cos.runs(job)[1..], ["skipped 1: Mon 2027-01-04 10:00 to Mon 2027-01-04 10:00", "ran Mon 2027-01-04 11:00"]);
        let done = ask(cos, &cos.host, "call owner_receipts {}").await;
        let receipt = r#"- Mon 2027-01-04 11:00 phone.send {"to":"Sam"}: reported done, not confirmed (message 1, approved)"#;
        assert_eq!(result(&done), receipt);
    });
}

#[test]
fn making_a_job_always_asks_and_it_keeps_the_taint_of_its_turn() {
    let mut rig = Rig::at("2027-01-04T08:00");
    rig.policy.classes.extend([(Class::Execute, Stance::Allow), (Class::Send, Stance::Allow)]);
    rig.life(async |cos| {
        let (rate, lifetime) = ("9/day".parse().unwrap(), parse_duration("1d").unwrap());
        let rule = NewRule { tool: tools::SET_JOB, conditions: Vec::new(), rate, lifetime };
        assert!(cos.runtime.add_rule(&cos.host, rule).await.unwrap_err().to_string().contains("always asks"));
        for request in [SET_JOB.into(), format!("call calendar_list {{}}\n{SET_JOB}")] {
            assert_eq!(ask(cos, &cos.host, &request).await.state(), State::Waiting);
            approve(cos).await;
        }
        cos.reach("2027-01-04T09:00").await;
        let mut runs: Vec<_> =
            cos.turns().await[2..].iter().map(|it| (it.tainted, it.state() == State::Waiting)).collect();
        runs.sort();
        assert_eq!(runs, [(false, false), (true, true)]);
    });
}

#[test]
fn the_days_budget_stops_a_job_over_restarts() {
    let mut rig = Rig::at("2027-01-04T08:30");
    rig.policy.budgets.day.tokens = Some(2000);
    rig.life(async |cos| cos.job("0 * * * *", "report").await);
    for time in ["04T09", "04T10", "04T11", "04T12", "05T00"] {
        rig.life(async |cos| cos.reach(&format!("2027-01-{time}:00")).await);
    }
    let stopped: Vec<_> =
        rig.life(async |cos| cos.replies().await).iter().map(|it| it.contains("budget")).collect();
    assert_eq!((stopped, rig.world.prompts.lock().len()), (vec![false, false, true, true, false], 3));
    assert!(
        rig.world.prompts.lock().iter().all(|prompt| prompt.turns.len() == 1),
        "no run pays for a history"
    );
}

#[test]
fn repeated_auth_errors_pause_a_job_until_it_is_resumed() {
    let rig = Rig::at("2027-01-04T08:30");
    *rig.world.fault.lock() = Some(ModelFault::BadKey);
    rig.life(async |cos| {
        let job = cos.job("0 * * * *", "report").await;
        for hour in 9..15 {
            cos.reach(&format!("2027-01-04T{hour:02}:00")).await;
        }
        assert_eq!((cos.schedule(job).pause, cos.turns().await.len()), (Some(Pause::LockedOut), 3));
        assert!(
            cos.runtime.status(&cos.host).await.unwrap().problems[0]
                .contains(&format!("cos jobs resume {job}"))
        );
        *rig.world.fault.lock() = None;
        cos.runtime.steer(&cos.host, job, Steering::Resume).await.unwrap();
        cos.reach("2027-01-04T15:00").await;
        assert_eq!(cos.replies().await[3..], ["Done."]);
    });
}

#[test]
fn a_halt_holds_jobs_and_not_reminders() {
    Rig::at("2027-01-04T08:30").life(async |cos| {
        cos.job("0 9 * * *", "report").await;
        cos.remind("9:00", "stretch").await;
        cos.runtime.halt(&cos.host).await.unwrap();
        cos.reach("2027-01-04T09:00").await;
        assert_eq!(cos.replies().await, ["Reminder: stretch"]);
        cos.runtime.resume(&cos.host).await.unwrap();
        cos.settle().await;
        assert_eq!(cos.replies().await[1..], ["Done."]);
    });
}

#[test]
fn a_programs_schedules_are_its_own_and_stop_with_its_token() {
    Rig::at("2027-01-04T08:00").life(async |cos| {
        let name = "bot".parse().unwrap();
        let (_, token) = cos
            .runtime
            .add_endpoint(&cos.host, name, Rights { role: Role::Program, may_answer: false }, false)
            .await
            .unwrap();
        let bot = cos.runtime.authenticate(&token.0).unwrap();
        let owners = cos.remind("friday", "marzipan").await;
        ask(cos, &cos.host, SEND).await;
        for tool in ["reminders_list", "owner_waiting"] {
            assert!(!result(&ask(cos, &bot, &format!("call {tool} {{}}")).await).contains('-'));
        }
        approve(cos).await;
        assert!(result(&ask(cos, &bot, "call owner_receipts {}").await).starts_with("Nothing"));
        assert!(
            result(&ask(cos, &bot, &format!(r#"call reminders_cancel {{"id":"{owners}"}}"#)).await)
                .contains("no such")
        );
        let plan = Plan::Job { request: "report".into(), cron: "0 9 * * *".into(), catch_up: None, id: None };
        assert!(matches!(
            cos.runtime.plan(&bot, plan, String::new()).await,
            Err(Error::Refused(Refusal::Forbidden { .. }))
        ));

        ask(cos, &bot, SET_JOB).await;
        approve(cos).await;
        let job = cos.runtime.schedules(&bot).await.unwrap().remove(0).id;
        cos.reach("2027-01-04T09:00").await;
        let run = cos.turns().await.pop().unwrap();
        assert_eq!(run.accepted.as_ref().unwrap().endpoint, bot.endpoint);
        approve(cos).await;
        cos.runtime.revoke_endpoint(&cos.host, bot.endpoint.clone()).await.unwrap();
        cos.reach("2027-01-05T09:00").await;
        assert_eq!(
            (cos.schedule(job).pause, cos.turns().await.pop().unwrap().id),
            (Some(Pause::Revoked), run.id)
        );
    });
}

#[test]
fn a_programs_reminder_names_it_and_stops_with_its_token_while_a_devices_goes_on() {
    Rig::at("2027-01-04T08:00").life(async |cos| {
        let mut makers = Vec::new();
        for (name, role) in [("bot", Role::Program), ("phone", Role::Device)] {
            let rights = Rights { role, may_answer: false };
            let added = cos.runtime.add_endpoint(&cos.host, name.parse().unwrap(), rights, false).await;
            makers.push(cos.runtime.authenticate(&added.unwrap().1.0).unwrap());
        }
        for (maker, text, when) in [(0, "early", "9:00"), (0, "late", "10:00"), (1, "own", "10:00")] {
            let plan = Plan::Reminder { text: text.into(), when: when.into() };
            cos.runtime.plan(&makers[maker], plan, String::new()).await.unwrap();
        }
        cos.reach("2027-01-04T09:00").await;
        for maker in makers {
            cos.runtime.revoke_endpoint(&cos.host, maker.endpoint).await.unwrap();
        }
        cos.reach("2027-01-04T10:00").await;
        assert_eq!(cos.replies().await, ["Reminder from bot: early", "Reminder: own"]);
    });
}

#[test]
fn a_repeat_sets_nothing_twice_and_bad_plans_are_refused() {
    Rig::at("2027-01-04T08:00").life(async |cos| {
        let remind = |text: &str, when: &str| Plan::Reminder { text: text.into(), when: when.into() };
        let job =
            |cron: &str| Plan::Job { request: "report".into(), cron: cron.into(), catch_up: None, id: None };
        for time in ["2027-01-04T08:00", "2027-01-04T08:10"] {
            cos.reach(time).await;
            let set = cos.runtime.plan(&cos.host, remind("stretch", "20m"), "key".into()).await.unwrap();
            assert_eq!(set.next(cos.runtime.time_zone()).unwrap().slot.to_string(), "Mon 2027-01-04 08:20");
        }
        for (plan, key, complaint) in [
            (remind("walk", "20m"), "key", "already used"),
            (remind("walk", "yesterday"), "", "has passed"),
            (remind("walk", "soon"), "", "no clear time"),
            (remind(" ", "20m"), "", "empty"),
            (remind(&"a".repeat(9000), "20m"), "", "8 KiB"),
            (job("every day"), "", "give minute, hour"),
            (job("* * * * * *"), "", "give minute, hour"),
            (job("0 9 30 2 *"), "", "no date fits"),
        ] {
            let refusal = cos.runtime.plan(&cos.host, plan, key.into()).await.unwrap_err().to_string();
            assert!(refusal.contains(complaint), "{refusal}");
        }
        let only = cos.runtime.schedules(&cos.host).await.unwrap();
        assert_eq!(only.len(), 1);
        ask(cos, &cos.host, &format!(r#"call reminders_cancel {{"id":"{}"}}"#, only[0].id)).await;
        cos.reach("2027-01-04T09:00").await;
        assert_eq!(cos.turns().await.len(), 1);
    });
}
