//! Recording through ALSA itself. It reads its devices from the environment, so each test runs in a child.

#![cfg(test)]
#![cfg(target_os = "linux")]

use std::{
    env,
    f32::consts::TAU,
    process::Command,
    thread,
    time::{Duration, Instant},
};

use cos_engine::ports::speech::SAMPLES_PER_SECOND;
use cos_fixtures::microphone::Microphones;
use cos_speech::microphone::{Microphone, inputs};

const LOUD: f32 = 30_000.0;

/// Runs the calling test again with these microphones, where it does `check`. Nothing may reach the terminal.
fn with(microphones: impl FnOnce() -> Microphones, check: impl FnOnce()) {
    if env::var_os("COS_TEST_CHILD").is_some() {
        return check();
    }
    let (microphones, mut child) = (microphones(), Command::new(env::current_exe().unwrap()));
    child.env_clear().env("COS_TEST_CHILD", "1").envs([microphones.variable()]);
    let output = child.args(["--exact", thread::current().name().unwrap(), "--nocapture"]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    assert!(String::from_utf8_lossy(&output.stdout).contains("ok. 1 passed"));
}

fn phase(hz: f32, index: usize) -> f32 {
    TAU * (hz * index as f32 / SAMPLES_PER_SECOND as f32).fract()
}

fn tone(hz: f32, seconds: usize) -> Vec<i16> {
    (0..seconds * SAMPLES_PER_SECOND).map(|index| (LOUD * phase(hz, index).sin()) as i16).collect()
}

/// The tone's share of [`LOUD`]. A lost or doubled stretch breaks its phase, and lowers this.
fn level(samples: &[i16], hz: f32) -> f32 {
    let sum = |wave: fn(f32) -> f32| -> f32 {
        samples.iter().enumerate().map(|(index, sample)| f32::from(*sample) * wave(phase(hz, index))).sum()
    };
    2.0 * sum(f32::sin).hypot(sum(f32::cos)) / samples.len() as f32 / LOUD
}

fn record_until(microphone: &Microphone, is_done: impl Fn(&[i16]) -> bool) -> Vec<i16> {
    let (mut samples, start) = (Vec::new(), Instant::now());
    while !is_done(&samples) {
        assert!(start.elapsed() < Duration::from_secs(60), "only {} samples came", samples.len());
        samples.extend(microphone.read(Duration::from_secs(1)));
    }
    samples
}

#[test]
fn the_default_input_is_recorded_whole() {
    with(
        || Microphones::playing(&tone(437.0, 1)),
        || {
            let microphone = Microphone::open(None, None).unwrap();
            let samples = record_until(&microphone, |samples| samples.len() > SAMPLES_PER_SECOND + 2000);
            let level = level(&samples[..SAMPLES_PER_SECOND], 437.0);
            assert!((0.98..1.02).contains(&level), "{level}");
            assert!(samples[SAMPLES_PER_SECOND + 100..].iter().all(|sample| *sample == 0));
        },
    );
}

#[test]
fn a_second_input_is_mixed_in_and_recording_outlasts_its_stall() {
    with(
        || Microphones::default().with("desk", &tone(437.0, 60)).with_stalling("call", &tone(1013.0, 1)),
        || {
            let microphone = Microphone::open(Some("desk"), Some("CALL micro")).unwrap();
            let is_reported = || microphone.problem().is_some_and(|problem| problem.contains("CALL micro"));
            let samples =
                record_until(&microphone, |samples| samples.len() > 2 * SAMPLES_PER_SECOND && is_reported());
            // On a busy machine either input may be filled in, so the tones are sought in short stretches.
            let stretches = |hz| {
                samples.chunks_exact(800).filter(move |it| (0.45..0.55).contains(&level(it, hz))).count()
            };
            assert!(
                stretches(437.0) >= 30 && stretches(1013.0) >= 12,
                "{} {}",
                stretches(437.0),
                stretches(1013.0)
            );
            assert!(!microphone.finish().is_empty());
        },
    );
}

#[test]
fn an_input_that_gives_only_zeros_is_reported() {
    with(
        || Microphones::playing(&[]),
        || {
            let microphone = Microphone::open(None, None).unwrap();
            record_until(&microphone, |_| {
                microphone.problem().is_some_and(|problem| problem.contains("muted"))
            });
        },
    );
}

#[test]
fn a_wrong_name_is_answered_with_the_right_ones() {
    with(
        || Microphones::default().with("desk", &[]).with("call", &[]),
        || {
            let names: Vec<_> = inputs().unwrap().into_iter().map(|input| input.name).collect();
            assert_eq!(names, ["desk", "call"]);
            for (name, reason) in [("headset", "no such input"), ("microphone", "several inputs")] {
                let error = Microphone::open(Some(name), None).err().unwrap().0;
                assert!(error.contains(reason) && error.contains(r#""desk" (desk microphone)"#), "{error}");
            }
        },
    );
}

#[test]
fn having_no_microphone_is_a_clear_error() {
    with(Microphones::default, || {
        let error = Microphone::open(None, None).err().unwrap().0;
        println!("{error}");
        assert!(error.starts_with("Could not record from the default input"), "{error}");
    });
}
