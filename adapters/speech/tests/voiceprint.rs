//! The real loader, on a generated model.

#![cfg(test)]

use std::{
    fs,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use cos_engine::ports::{
    hub::{FetchError, Hub, Wanted},
    model::Download,
    speech::{Voiceprint, Voiceprinter},
};
use cos_fixtures::{
    speech::{say, say_in, silence},
    voiceprint::{VOICES, model},
};
use cos_speech::voiceprint::{DEFAULT_THRESHOLD, VoiceModel, Voiceprints};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use tempfile::TempDir;

const COMMIT: &str = "0123456789012345678901234567890123456789";
const SENTENCE: &str = "Send the budget to the board on Friday.";

struct Shelf {
    folder: TempDir,
    fetches: AtomicUsize,
}

impl Shelf {
    fn holding(model: &[u8]) -> (Arc<Self>, Voiceprints) {
        let shelf = Arc::new(Self { folder: tempfile::tempdir().unwrap(), fetches: 0.into() });
        shelf.put(model);
        let pinned = VoiceModel::pinned(&format!("owner/voices/model.onnx@{COMMIT}")).unwrap();
        (shelf.clone(), Voiceprints::new(pinned, DEFAULT_THRESHOLD, shelf))
    }

    fn put(&self, model: &[u8]) {
        fs::write(self.folder.path().join("model.onnx"), model).unwrap();
    }

    fn fetches(&self) -> usize {
        self.fetches.load(Ordering::Relaxed)
    }
}

impl Hub for Shelf {
    fn cached(&self, _: Wanted) -> Option<PathBuf> {
        None
    }

    fn fetch(&self, wanted: Wanted, _: &dyn Fn(Download)) -> Result<PathBuf, FetchError> {
        assert_eq!(
            wanted,
            Wanted { repository: "owner/voices", revision: Some(COMMIT), files: &["model.onnx"] }
        );
        self.fetches.fetch_add(1, Ordering::Relaxed);
        Ok(self.folder.path().into())
    }
}

async fn print(voiceprints: &Voiceprints, speech: Vec<i16>) -> Voiceprint {
    voiceprints.print(speech.into()).await.unwrap().unwrap()
}

fn cosine(one: &Voiceprint, other: &Voiceprint) -> f32 {
    let dot = |one: &Voiceprint, other: &Voiceprint| -> f32 {
        one.vector.iter().zip(&other.vector).map(|(one, other)| f32::from(*one) * f32::from(*other)).sum()
    };
    dot(one, other) / (dot(one, one) * dot(other, other)).sqrt()
}

#[tokio::test]
async fn prints_match_within_a_voice_and_not_across_voices() {
    let (shelf, voiceprints) = Shelf::holding(&model());
    let long = "We agreed to move the launch to March. ".repeat(5);
    let mut prints = Vec::new();
    for voice in VOICES {
        for text in [SENTENCE, "Who will call the supplier?", &long] {
            prints.push((voice, print(&voiceprints, say_in(voice, text)).await));
        }
    }
    for (voice, one) in &prints {
        for (other_voice, other) in &prints {
            let cosine = cosine(one, other);
            assert_eq!(
                cosine >= voiceprints.threshold(),
                voice == other_voice,
                "{voice}, {other_voice}: {cosine}"
            );
        }
    }
    assert_eq!(shelf.fetches(), 1);
}

#[tokio::test]
async fn too_little_speech_has_no_print_and_loads_nothing() {
    let (shelf, voiceprints) = Shelf::holding(&model());
    for speech in [Vec::new(), say(SENTENCE)[..8000].into(), silence(3.0)] {
        assert_eq!(voiceprints.print(speech.into()).await, Ok(None));
    }
    assert_eq!((shelf.fetches(), voiceprints.problem()), (0, None));
}

#[tokio::test]
async fn a_print_names_the_models_contents_and_not_its_place() {
    let (shelf, pinned) = Shelf::holding(&model());
    let by_path =
        Voiceprints::new(VoiceModel::File(shelf.folder.path().join("model.onnx")), 0.5, shelf.clone());
    let (_other_shelf, other) = Shelf::holding(&[model(), b"\x12\x01x".into()].concat());
    let first = print(&pinned, say(SENTENCE)).await;
    assert_eq!(first, print(&by_path, say(SENTENCE)).await);
    assert_ne!(first.model, print(&other, say(SENTENCE)).await.model);
}

#[tokio::test]
async fn a_broken_model_is_a_problem_until_it_is_mended() {
    let (shelf, voiceprints) = Shelf::holding(b"version https://git-lfs.github.com/spec/v1");
    let error = voiceprints.print(say(SENTENCE).into()).await.unwrap_err().0;
    assert!(error.contains("owner/voices/model.onnx"), "{error}");
    assert_eq!(voiceprints.problem(), Some(error));
    shelf.put(&model());
    print(&voiceprints, say(SENTENCE)).await;
    assert_eq!(voiceprints.problem(), None);
}

#[tokio::test]
async fn a_model_that_stays_broken_is_left_alone_for_a_while() {
    let ((shelf, voiceprints), speech) =
        (Shelf::holding(&model()[..1000]), Arc::<[i16]>::from(say(SENTENCE)));
    for _ in 0..10 {
        voiceprints.print(speech.clone()).await.unwrap_err();
    }
    assert_eq!(shelf.fetches(), 2);
}

#[tokio::test]
async fn a_damaged_model_gives_a_print_or_a_problem() {
    let speech: Arc<[i16]> = say(SENTENCE)[..16_000].into();
    for seed in 0..40 {
        let (mut random, mut bytes) = (StdRng::seed_from_u64(seed), model());
        // The nodes are at the front and the shapes at the end.
        let place = (bytes.len() - 100 + random.random_range(0..300)) % bytes.len();
        bytes[place] = random.random();
        let (_shelf, voiceprints) = Shelf::holding(&bytes);
        let result = voiceprints.print(speech.clone()).await;
        assert_eq!(result.is_err(), voiceprints.problem().is_some(), "seed {seed}");
    }
}
