//! Changes of the clocks, sleeps, kills and restores.

use std::{collections::BTreeSet, time::Duration};

use cos_actors::Scope;
use cos_engine::{
    event::Event,
    ids::{ScheduleId, Seq, Time},
    record::Entity,
    schedule::{self, Brief},
};
use jiff::tz::TimeZone;

use crate::rig::{Rig, at};

const HOUR: Duration = Duration::from_secs(3600);

#[test]
fn jobs_run_once_a_date_over_both_changes_of_the_clocks() {
    let nights = [("2027-03-14", ["06:30Z", "07:30Z"]), ("2027-11-07", ["05:30Z", "07:30Z"])];
    for (date, expected) in nights {
        Rig::at(&format!("{date}T00:00")).life(async |cos| {
            let jobs = [cos.job("30 1 * * *", "early").await, cos.job("30 2 * * *", "late").await];
            for half_hours in 1..=12 {
                cos.wake_at(at(&format!("{date}T00:00")).after(HOUR / 2 * half_hours)).await;
                cos.settle().await;
            }
            let began: Vec<_> =
                cos.turns().await.iter().map(|it| it.accepted.as_ref().unwrap().time).collect();
            assert_eq!(began, expected.map(|time| at(&format!("{date}T{time}"))));
            assert_eq!(
                jobs.map(|it| cos.runs(it)),
                ["01:30", "02:30"].map(|time| [format!("ran Sun {date} {time}")])
            );
        });
    }
}

#[test]
fn after_three_days_asleep_a_job_runs_once_and_the_missed_dates_are_recorded() {
    Rig::at("2027-01-04T06:00").life(async |cos| {
        let job = cos.job("0 7 * * *", "report").await;
        cos.reach("2027-01-07T08:30").await;
        assert_eq!(
            cos.runs(job),
            ["skipped 3: Mon 2027-01-04 07:00 to Wed 2027-01-06 07:00", "ran Thu 2027-01-07 07:00"]
        );
        assert_eq!(cos.replies().await, ["Done.\n\nThis is late: it was due Thu 2027-01-07 07:00."]);
        let turn = cos.turns().await.remove(0);
        let times = (turn.occurrence().unwrap().due.unwrap().time, turn.accepted.unwrap().time);
        assert_eq!(times, (at("2027-01-07T07:00"), at("2027-01-07T08:30")));
    });
}

#[test]
fn past_its_grace_a_job_is_skipped_and_a_reminder_says_that_it_is_late() {
    let rig = Rig::at("2027-01-04T12:00");
    let job = rig.life(async |cos| {
        cos.remind("friday", "chase the quote").await;
        cos.job("0 17 * * fri", "report").await
    });
    rig.set_clock(at("2027-01-10T11:00"));
    for _ in 0..2 {
        rig.life(async |cos| {
            cos.settle().await;
            assert_eq!(cos.runs(job), ["skipped 1: Fri 2027-01-08 17:00 to Fri 2027-01-08 17:00"]);
            assert_eq!(
                cos.replies().await,
                ["Reminder: chase the quote\n\nThis is late: it was due Fri 2027-01-08 09:00."]
            );
        });
    }
    assert!(rig.world.prompts.lock().is_empty());
}

#[test]
fn an_idle_day_appends_nothing_and_asks_no_model() {
    let rig = Rig::at("2027-01-04T00:00");
    rig.life(async |cos| {
        cos.job("0 9 * * fri", "report").await;
        let last = cos.runtime.log().last();
        for hour in 1..24 {
            cos.reach(&format!("2027-01-04T{hour:02}:00")).await;
        }
        assert_eq!(cos.runtime.log().last(), last);
    });
    assert!(rig.world.prompts.lock().is_empty());
}

#[test]
fn a_move_to_another_zone_repeats_no_date() {
    let mut rig = Rig::at("2027-01-04T06:00");
    let job = rig.life(async |cos| {
        let job = cos.job("0 7 * * *", "report").await;
        cos.reach("2027-01-04T07:00").await;
        job
    });
    rig.zone = TimeZone::get("America/Los_Angeles").unwrap();
    rig.life(async |cos| {
        cos.reach("2027-01-04T07:00-08:00").await;
        cos.reach("2027-01-05T07:00-08:00").await;
        assert_eq!(cos.runs(job), ["ran Mon 2027-01-04 07:00", "ran Tue 2027-01-05 07:00"]);
    });
}

#[test]
fn a_clock_that_was_years_ahead_does_not_silence_a_job() {
    Rig::at("2027-01-04T06:00").life(async |cos| {
        cos.job("0 7 * * *", "report").await;
        for time in [
            "2027-01-04T07:00",
            "2031-01-04T12:00",
            "2027-01-04T06:50",
            "2027-01-04T07:01",
            "2027-01-05T07:00",
        ] {
            cos.reach(time).await;
        }
        assert_eq!(cos.replies().await, ["Done.", "Done."]);
    });
}

#[test]
fn only_a_server_fires_and_a_restore_holds_everything_until_the_review() {
    let mut rig = Rig::at("2027-01-04T06:00");
    rig.scope = Scope::OwnWork;
    let job = rig.life(async |cos| {
        cos.remind("07:00", "stretch").await;
        let job = cos.job("0 7 * * *", "report").await;
        cos.reach("2027-01-04T07:01").await;
        job
    });
    rig.restore();
    rig.scope = Scope::Everything;
    rig.life(async |cos| {
        cos.reach("2027-01-04T07:02").await;
        assert!(cos.turns().await.is_empty());
        cos.runtime.resume(&cos.host).await.unwrap();
        cos.settle().await;
        assert_eq!(cos.replies().await, ["Reminder: stretch"]);
        assert!(cos.runs(job)[0].starts_with("skipped 1"), "the history that was lost may have run it");
    });
}

#[test]
fn whatever_kills_and_jumps_happen_each_time_is_run_or_skipped_exactly_once() {
    for seed in 0..6 {
        let mut random = fastrand::Rng::with_seed(seed);
        let start = ["2027-03-11T12:00", "2027-11-04T12:00"][seed as usize % 2];
        let (mut rig, mut now) = (Rig::at(start), at(start));
        rig.brief =
            Some(Brief { enabled: true, hour: 2, minute: 30, days: (0..7).collect(), ..Brief::default() });
        let job = rig.life(async |cos| {
            for hours in [3, 40, 41] {
                cos.remind(&format!("{hours}h"), "stretch").await;
            }
            cos.job("30 1,2,14 * * *", "call tasks_list {}").await
        });
        let mut latest = now;
        for _ in 0..6 {
            rig.life(async |cos| {
                for _ in 0..5 {
                    now = Time(now.0 + random.u64(0..12 * 3_600_000) - 2 * 3_600_000);
                    latest = latest.max(now);
                    cos.wake_at(now).await;
                    for _ in 0..random.u32(0..30) {
                        tokio::task::yield_now().await;
                    }
                    if random.bool() {
                        cos.settle().await;
                    }
                }
            });
        }
        rig.life(async |cos| {
            cos.wake_at(latest).await;
            cos.settle().await;
            let (log, mut fired, mut counts) = (cos.runtime.log(), BTreeSet::new(), [0, 0]);
            for record in log.records(Seq::ZERO, log.last()).map(Result::unwrap) {
                let times = match Event::read(&record, None).unwrap() {
                    Event::Schedule(schedule::Event::Skipped { count, .. }) => count,
                    Event::Schedule(schedule::Event::Fired { turn, due }) => {
                        let is_counted =
                            [job, ScheduleId::BRIEF].map(Entity::Schedule).contains(&record.header.entity);
                        let is_in_time = !is_counted || record.header.time.since(due.time) <= 3 * HOUR;
                        assert!(
                            fired.insert(turn) && due.time <= record.header.time && is_in_time,
                            "seed {seed}"
                        );
                        1
                    }
                    _ => 0,
                };
                for (count, id) in counts.iter_mut().zip([job, ScheduleId::BRIEF]) {
                    *count += times * u32::from(record.header.entity == Entity::Schedule(id));
                }
            }
            let due = |clock: &[&str]| {
                let dates =
                    start.parse::<jiff::civil::Date>().unwrap().series(jiff::Span::new().days(1)).take(20);
                let times =
                    dates.flat_map(|date| clock.iter().map(move |time| at(&format!("{date}T{time}"))));
                times.filter(|time| (at(start)..=latest).contains(time)).count() as u32
            };
            assert_eq!(counts, [due(&["01:30", "02:30", "14:30"]), due(&["02:30"])], "seed {seed}");
            let turns = cos.turns().await;
            assert_eq!(turns.iter().map(|it| it.id).collect::<BTreeSet<_>>(), fired, "seed {seed}");
            assert_eq!(
                cos.replies().await.iter().filter(|it| it.starts_with("Reminder")).count(),
                3,
                "seed {seed}"
            );
        });
    }
}
