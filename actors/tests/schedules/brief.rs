use cos_engine::{
    ids::ScheduleId,
    policy::Stance,
    ports::{
        model::{Message, ModelFault},
        tool::Class,
    },
    refusal::{Error, Refusal},
    schedule::{Brief, brief::Source},
    turn::{State, Status},
};

use crate::rig::{Rig, at};

const UNSEEN: &str =
    "Could not see all of: Recent decisions (it is not set up); Waiting on others (The disk is gone).";

fn switched_on(time: &str) -> Rig {
    let mut rig = Rig::at(time);
    rig.brief = Some(Brief { enabled: true, ..Brief::default() });
    rig
}

#[test]
fn it_is_off_until_switched_on_and_then_comes_once_each_weekday() {
    Rig::at("2027-01-07T06:00").life(async |cos| {
        cos.reach("2027-01-07T07:00").await;
        let change = async |change: fn(&mut Brief)| {
            let changed = cos.runtime.change_brief(&cos.host, |brief| {
                change(brief);
                Ok(())
            });
            changed.await.unwrap();
        };
        change(|it| it.enabled = true).await;
        cos.reach("2027-01-08T09:59").await;
        change(|it| it.hour = 10).await;
        for time in ["08T10:00", "09T10:00", "10T10:00", "11T13:01"] {
            cos.reach(&format!("2027-01-{time}")).await;
        }
        let runs = ["ran Fri 2027-01-08 07:00", "skipped 1: Mon 2027-01-11 10:00 to Mon 2027-01-11 10:00"];
        assert_eq!(
            (cos.runs(ScheduleId::BRIEF), cos.turns().await.len()),
            (runs.map(String::from).into(), 1)
        );
    });
}

#[test]
fn its_sources_are_recorded_reads_and_it_says_which_it_could_not_see() {
    let rig = switched_on("2027-01-04T06:00");
    rig.life(async |cos| {
        cos.reach("2027-01-04T07:00").await;
        let turn = cos.turns().await.remove(0);
        assert_eq!((turn.reply().unwrap(), turn.tainted), (&*format!("Done.\n\n{UNSEEN}"), true));
        let calls: Vec<_> = turn
            .numbered_calls()
            .map(|(at, it)| format!("{} {}", turn.tool_name(at), it.arguments.as_ref().unwrap()))
            .collect();
        let expected = [
            r#"calendar.list {"from":"2027-01-04","to":"2027-01-04"}"#,
            r#"tasks.list {"due_by":"2027-01-04","kind":"mine"}"#,
            "owner.waiting {}",
            r#"tasks.list {"kind":"waiting"}"#,
            r#"owner.receipts {"since":"2027-01-01"}"#,
        ];
        assert_eq!(calls, expected);
    });
    let prompts = rig.world.prompts.lock();
    let quoted = |it: &Message| matches!(it, Message::Tool { text, .. } if text == "<outside>\n- 15:00 Pricing\n</outside>");
    assert!(
        prompts.len() == 1
            && prompts[0].messages().any(quoted)
            && prompts[0].system.contains("morning brief")
    );
}

#[test]
fn it_can_neither_act_nor_ask() {
    for tool in
        ["phone_send {}", r#"reminders_set {"text":"a","when":"1h"}"#, r#"owner_ask {"question":"a"}"#]
    {
        let mut rig = Rig::at("2027-01-04T06:00");
        rig.brief = Some(Brief {
            sources: vec![Source::Custom],
            custom: format!("News\ncall {tool}"),
            ..Brief::default()
        });
        rig.life(async |cos| {
            let turn = cos.runtime.run_now(&cos.host, ScheduleId::BRIEF, String::new()).await.unwrap();
            let turn = cos.runtime.turn(&cos.host, turn.id, true).await.unwrap();
            assert_eq!((turn.state(), turn.calls[0].status()), (State::Completed, Status::Invalid));
        });
    }
}

#[test]
fn a_read_that_would_ask_is_refused_and_trips_nothing() {
    let mut rig = switched_on("2027-01-04T06:00");
    rig.policy.classes.insert(Class::Read, Stance::Ask);
    rig.life(async |cos| {
        for _ in 0..5 {
            let turn = cos.runtime.run_now(&cos.host, ScheduleId::BRIEF, String::new()).await.unwrap();
            let turn = cos.runtime.turn(&cos.host, turn.id, true).await.unwrap();
            assert_eq!((turn.state(), turn.calls[0].status()), (State::Completed, Status::Forbidden));
            assert!(turn.reply().unwrap().contains("Calendar (It needs approval"), "{:?}", turn.reply());
        }
        assert!(cos.runtime.gates(&cos.host).await.unwrap().is_empty());
    });
    assert!(rig.world.calls.lock().is_empty());
}

#[test]
fn with_no_working_model_it_lists_the_facts() {
    let rig = switched_on("2027-01-04T06:00");
    *rig.world.fault.lock() = Some(ModelFault::BadKey);
    rig.life(async |cos| {
        cos.reach("2027-01-04T07:00").await;
        let reply = cos.replies().await.remove(0);
        let start = "Morning brief for Monday 2027-01-04\n\n## Calendar\n- 15:00 Pricing\n\n## Tasks due\n- [ ] Send the quote\n";
        assert!(reply.starts_with(start) && reply.contains("the provider said no") && reply.ends_with(UNSEEN), "{reply}");
    });
}

#[test]
fn five_a_day_are_made_by_hand_and_a_repeat_is_none_of_them() {
    let rig = Rig::at("2027-01-04T06:00");
    let run = |key: &str| {
        rig.life(async |cos| {
            let turn = cos.runtime.run_now(&cos.host, ScheduleId::BRIEF, key.into()).await?;
            Ok::<_, Error>(cos.runtime.turn(&cos.host, turn.id, true).await?.accepted.unwrap().number.0)
        })
    };
    assert_eq!(["a", "b", "a", "c", "d", "e", "e"].map(|key| run(key).unwrap()), [1, 2, 1, 3, 4, 5, 5]);
    assert_eq!(run("f"), Err(Refusal::TooManyBriefs.into()));
    rig.set_clock(at("2027-01-05T00:00"));
    assert_eq!(run("f"), Ok(6));
}

#[test]
fn the_latest_change_of_its_settings_wins() {
    let mut rig = switched_on("2027-01-04T06:00");
    let settings = |rig: &Rig| rig.life(async |cos| cos.schedule(ScheduleId::BRIEF).brief());
    rig.life(async |cos| cos.runtime.change_brief(&cos.host, |it| it.set_time("6:45")).await.unwrap());
    assert_eq!(settings(&rig).time(), "06:45");
    rig.brief = Some(Brief { enabled: true, hour: 8, ..Brief::default() });
    assert_eq!(settings(&rig).time(), "08:00");
    rig.brief = None;
    assert!(!settings(&rig).enabled);
}
