//! The real Whisper on synthesised speech. It needs espeak-ng, and the network once for 290 MB.
#![cfg(test)]

use std::{
    f32::consts::TAU,
    sync::{Arc, LazyLock},
    time::Duration,
};

use cos_engine::ports::speech::{Lane, Phrase, Recogniser, SAMPLES_PER_SECOND, WINDOW_SAMPLES, duration_of};
use cos_fixtures::speech::{MODEL, say, say_in, silence, word_errors, words};
use cos_models::HuggingFace;
use cos_speech::{Whisper, WhisperConfig, WhisperModel, transcribe};
use futures::{FutureExt, TryStreamExt};

const REPORT: &str = "Please send the report to the whole team before the meeting.";
const BUDGET: &str = "We will talk about the budget next week.";

static WHISPER: LazyLock<Whisper> = LazyLock::new(|| whisper(WhisperConfig::default()));

fn whisper(config: WhisperConfig) -> Whisper {
    let config = WhisperConfig { model: Some(WhisperModel::Hub(MODEL.into())), ..config };
    Whisper::new(config, Arc::new(HuggingFace::from_env()))
}

/// Also checks that time never goes backwards.
async fn hear(whisper: &Whisper, samples: &[i16]) -> Vec<Phrase> {
    let blocks = samples.chunks(SAMPLES_PER_SECOND).map(|block| Ok(block.to_vec()));
    let windows: Vec<_> =
        transcribe(whisper, blocks).try_collect().await.expect("this test needs the model hub");
    let phrases: Vec<_> = windows.into_iter().flat_map(|window| window.heard.phrases).collect();
    let times = phrases.iter().flat_map(|phrase| [phrase.start, phrase.end]);
    assert!(times.chain([duration_of(samples.len())]).is_sorted(), "{phrases:#?}");
    phrases
}

fn text(phrases: &[Phrase]) -> String {
    phrases.iter().map(|phrase| format!("{} ", phrase.text)).collect()
}

fn is_cyrillic(phrases: &[Phrase]) -> bool {
    text(phrases).contains(|letter| ('а'..='я').contains(&letter))
}

#[track_caller]
fn assert_heard(phrases: &[Phrase], said: &str) {
    assert!(word_errors(said, &text(phrases)) <= words(said).len() / 8, "{phrases:#?}");
}

/// `level` gives its loudness at each second.
fn rushing(seconds: usize, level: impl Fn(f32) -> f32) -> Vec<i16> {
    let (mut seed, mut low) = (1_u32, 0.0);
    let sample = |index| {
        seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        low = 0.9 * low + 0.4 * (seed as f32 / u32::MAX as f32 - 0.5);
        (low * level(duration_of(index).as_secs_f32())) as i16
    };
    (0..seconds * SAMPLES_PER_SECOND).map(sample).collect()
}

fn hum(seconds: usize, hz: f32) -> Vec<i16> {
    let wave =
        |time: f32| (1..6).map(|nth| (TAU * hz * nth as f32 * time).sin() * 3000.0 / nth as f32).sum::<f32>();
    (0..seconds * SAMPLES_PER_SECOND).map(|index| wave(duration_of(index).as_secs_f32()) as i16).collect()
}

fn mixed(speech: &[i16], noise: &[i16]) -> Vec<i16> {
    speech.iter().zip(noise).map(|(one, other)| one.saturating_add(*other)).collect()
}

#[tokio::test]
async fn silence_and_noise_give_no_text() {
    let sounds = [
        ("silence", silence(60.0)),
        ("a fan", rushing(60, |_| 8000.0)),
        ("a faint fan", rushing(60, |_| 10.0)),
        ("a fan that starts", rushing(60, |time| if time > 20.0 { 8000.0 } else { 0.0 })),
        ("mains hum", hum(60, 60.0)),
        ("gusts", rushing(8, |time| 8000.0 * (time * 2.0).sin().powi(4))),
        ("knocks", rushing(8, |time| 20_000.0 * (-30.0 * (time % 0.9)).exp())),
        ("a tune", [262.0, 330.0, 392.0, 524.0].map(|hz| [hum(1, hz), silence(0.2)].concat()).concat()),
        ("one sample", vec![9000]),
    ];
    for (name, sound) in sounds {
        assert_eq!(hear(&WHISPER, &sound).await, [], "{name}");
    }
}

#[tokio::test]
async fn a_long_pause_ends_a_phrase_and_adds_no_repeats() {
    let (first, second) = (say(REPORT), say(BUDGET));
    let speech = [&silence(1.0)[..], &first, &silence(3.0), &second, &silence(45.0)].concat();
    let phrases = hear(&WHISPER, &mixed(&speech, &rushing(60, |_| 300.0))).await;
    assert_eq!(phrases.len(), 2, "{phrases:#?}");

    let second_start = Duration::from_secs(4) + duration_of(first.len());
    let spoken = [(REPORT, Duration::from_secs(1), first), (BUDGET, second_start, second)];
    for (phrase, (said, start, samples)) in phrases.chunks(1).zip(spoken) {
        assert_heard(phrase, said);
        let end = start + duration_of(samples.iter().rposition(|sample| sample.abs() > 300).unwrap());
        let error = phrase[0].start.abs_diff(start).max(phrase[0].end.abs_diff(end));
        assert!(error < Duration::from_millis(200), "{phrase:?} was said from {start:?} to {end:?}");
    }
}

#[tokio::test]
async fn quiet_speech_and_speech_in_noise_are_heard() {
    let loud = say(REPORT);
    let quiet: Vec<_> = say(BUDGET).iter().map(|sample| sample / 200).collect();
    assert_heard(&hear(&WHISPER, &quiet).await, BUDGET);
    assert_heard(&hear(&WHISPER, &mixed(&loud, &rushing(9, |_| 1200.0))).await, REPORT);

    let across_the_room = say(BUDGET).iter().map(|sample| sample / 30).collect();
    assert_heard(&hear(&WHISPER, &[loud, across_the_room].concat()).await, &format!("{REPORT} {BUDGET}"));
}

#[tokio::test]
async fn speech_under_loud_mains_hum_is_heard() {
    let quiet: Vec<_> = say(REPORT).iter().map(|sample| sample / 60).collect();
    for hz in [50.0, 60.0] {
        let hum = (0..quiet.len()).map(|at| (TAU * hz * duration_of(at).as_secs_f32()).sin() * 16_000.0);
        let hum: Vec<_> = hum.map(|sample| sample as i16).collect();
        assert_heard(&hear(&WHISPER, &mixed(&quiet, &hum)).await, REPORT);
    }
}

#[tokio::test]
async fn a_sentence_after_a_tune_is_heard_once_and_at_its_time() {
    // Short notes pass for a voice.
    let note = |hz: f32| [&hum(1, hz)[..SAMPLES_PER_SECOND / 4], &silence(0.125)].concat();
    let tune = [262.0, 330.0, 392.0, 524.0, 440.0, 349.0, 294.0, 247.0].map(note).concat().repeat(2);
    let phrases = hear(&WHISPER, &[&tune[..], &say(REPORT)].concat()).await;
    assert_heard(&phrases, REPORT);
    assert!(phrases[0].start.abs_diff(duration_of(tune.len())) < Duration::from_millis(500), "{phrases:#?}");
}

/// With no punctuation, the voice never stops for breath.
#[tokio::test]
async fn no_word_is_split_or_doubled_at_a_windows_edge() {
    let said = "the people in the office asked for more time because the project was larger than they thought and \
        the manager agreed to move the date so that everyone could finish their work and then the customer called \
        to say that the price was too high and wanted another offer before the end of the month which means that \
        we have to look at the numbers again and find some way to make the whole thing cheaper without losing \
        any of the important parts that were promised when the contract was written last year";
    let speech = say(said);
    assert!(WHISPER.cut(&speech).is_some_and(|cut| cut + SAMPLES_PER_SECOND < speech.len()));
    let phrases = hear(&WHISPER, &speech).await;
    let heard = words(&text(&phrases));
    assert!(word_errors(said, &text(&phrases)) <= 3 && heard.len() == words(said).len(), "{phrases:#?}");
    assert!(heard.windows(2).all(|pair| pair[0] != pair[1]), "{phrases:#?}");
}

#[tokio::test]
async fn the_language_is_detected_unless_it_is_set() {
    let said = "Buenos días a todos. Hoy vamos a hablar de los problemas de la empresa.";
    let (spanish, detecting) = (say_in("es", said), whisper(WhisperConfig::default()));
    assert_heard(&hear(&detecting, &say(REPORT)).await, REPORT);
    assert_heard(&hear(&detecting, &spanish).await, said);

    let russian = whisper(WhisperConfig { language: "ru-RU".parse().ok(), ..Default::default() });
    assert!(is_cyrillic(&hear(&russian, &say_in("es", "Mamá.")).await));
}

#[tokio::test]
async fn a_sentence_in_a_second_language_is_not_passed_over() {
    let said = "Buenos días a todos, hoy vamos a hablar de los problemas de la empresa.";
    let speech = [say(BUDGET), silence(0.3), say_in("es", said)].concat();
    assert_heard(&hear(&whisper(WhisperConfig::default()), &speech).await, &format!("{BUDGET} {said}"));
}

#[tokio::test]
async fn a_word_too_short_to_tell_leans_to_the_expected_language() {
    let word = say_in("es", "Mamá.");
    for code in ["en", "ru"] {
        let expecting =
            whisper(WhisperConfig { expected_language: code.parse().unwrap(), ..Default::default() });
        let phrases = hear(&expecting, &word).await;
        assert_eq!(is_cyrillic(&phrases), code == "ru", "{phrases:#?}");
    }
}

#[tokio::test]
async fn the_vocabulary_spells_a_name_and_is_never_heard_in_silence() {
    let speech = say("Please send the report to Katharyn before the meeting.");
    assert!(!text(&hear(&WHISPER, &speech).await).contains("Katharyn"));

    let informed = whisper(WhisperConfig {
        vocabulary: vec!["Katharyn".into(), "Zürich".into()],
        ..Default::default()
    });
    let phrases = hear(&informed, &speech).await;
    assert!(text(&phrases).contains("Katharyn"), "{phrases:#?}");
    assert_eq!(hear(&informed, &rushing(8, |time| 8000.0 * (time * 2.0).sin().powi(4))).await, []);
}

#[tokio::test]
async fn every_lane_answers_after_windows_were_abandoned() {
    let whisper =
        whisper(WhisperConfig { polish: Some(WhisperModel::Hub(MODEL.into())), ..Default::default() });
    let speech: Arc<[i16]> = say(BUDGET).into();
    for lane in [Lane::Committed, Lane::Provisional, Lane::Polish] {
        for _ in 0..100 {
            assert!(whisper.recognise(lane, speech.clone()).now_or_never().is_none());
        }
        let heard = whisper.recognise(lane, speech.clone()).await.unwrap();
        assert_eq!(heard.model, MODEL);
        assert_heard(&heard.phrases, BUDGET);
    }
    assert!(whisper.recognise(Lane::Committed, vec![0; WINDOW_SAMPLES + 1].into()).await.is_err());
}
