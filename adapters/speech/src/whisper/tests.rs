//! Choosing, converting and loading models, on generated weights.

use std::{fs, os::unix::fs::FileExt, path::PathBuf};

use cos_engine::ports::hub::{FetchError, Wanted};
use tempfile::TempDir;

use super::*;

/// Has the one generated model under each of the names that it serves.
struct StandIn {
    folder: TempDir,
    served: Mutex<Vec<&'static str>>,
    cached: Mutex<Vec<String>>,
    is_down: Mutex<bool>,
}

impl Hub for StandIn {
    fn cached(&self, wanted: Wanted) -> Option<PathBuf> {
        self.cached.lock().contains(&wanted.repository.into()).then(|| self.folder.path().into())
    }

    fn fetch(&self, wanted: Wanted, _: &dyn Fn(Download)) -> Result<PathBuf, FetchError> {
        let is_refusal = !*self.is_down.lock();
        if is_refusal && self.served.lock().iter().any(|name| wanted.repository.ends_with(name)) {
            self.cached.lock().push(wanted.repository.into());
        }
        self.cached(wanted).ok_or(FetchError { is_refusal, message: format!("No {}.", wanted.repository) })
    }
}

fn hub(served: &[&'static str]) -> Arc<StandIn> {
    let folder = TempDir::new().unwrap();
    ggml::generate(folder.path());
    Arc::new(StandIn {
        folder,
        served: Mutex::new(served.into()),
        cached: Mutex::default(),
        is_down: false.into(),
    })
}

fn named(model: WhisperModel, hub: &Arc<StandIn>) -> Whisper {
    Whisper::new(WhisperConfig { model: Some(model), ..Default::default() }, hub.clone())
}

/// The model that would run, or why none does.
async fn model_of(whisper: &Whisper, lane: Lane) -> Result<String, String> {
    whisper.recognise(lane, Arc::new([])).await.map(|heard| heard.model).map_err(|error| error.0)
}

#[test]
fn a_refused_default_gives_way_to_the_next_smaller_and_an_outage_to_a_cached_one() {
    let hub = hub(&["turbo", "base", "tiny"]);
    let found = |source: Source| source.find(&*hub, &|_| ()).map(|found| found.name).map_err(|error| error.0);
    *hub.is_down.lock() = true;
    assert_eq!(found(Source::polish(true)).unwrap_err(), "No openai/whisper-large-v3.");
    *hub.is_down.lock() = false;
    assert_eq!(found(Source::polish(false)).unwrap(), "openai/whisper-base");
    *hub.is_down.lock() = true;
    assert_eq!(found(Source::live(true)).unwrap(), "openai/whisper-base");
    *hub.is_down.lock() = false;
    assert_eq!(found(Source::polish(true)).unwrap(), "openai/whisper-large-v3-turbo");
}

#[tokio::test]
async fn a_named_model_is_the_only_one_and_is_tried_again() {
    let hub = hub(&["base", "tiny"]);
    let whisper = named(WhisperModel::Hub("openai/whisper-small".into()), &hub);
    assert_eq!(model_of(&whisper, Lane::Committed).await.unwrap_err(), "No openai/whisper-small.");

    hub.served.lock().push("small");
    for lane in [Lane::Committed, Lane::Provisional] {
        assert_eq!(model_of(&whisper, lane).await.unwrap(), "openai/whisper-small");
    }
    assert!(!whisper.has_lane(Lane::Polish) && model_of(&whisper, Lane::Polish).await.is_err());
    assert_eq!(*hub.cached.lock(), ["openai/whisper-small"]);
    assert!(Whisper::new(WhisperConfig::default(), hub).has_lane(Lane::Polish));
}

#[test]
fn a_locale_names_its_language() {
    for (locale, code) in [("nb_NO", "no"), ("pt_BR.UTF-8", "pt"), ("de.UTF-8", "de"), ("ca@valencia", "ca")]
    {
        assert_eq!(locale.parse::<Language>().unwrap(), code.parse().unwrap(), "{locale}");
    }
    assert_eq!(Language::default(), "en".parse().unwrap());
    assert!("C.UTF-8".parse::<Language>().is_err());
}

#[test]
fn a_model_of_the_largest_kind_has_its_own_tokens_and_comes_to_an_end() {
    let vocabulary = vec!["Ana".into(); 500];
    let config = WhisperConfig { language: "yue".parse().ok(), vocabulary, ..Default::default() };
    let hub = hub(&["large-v3"]);
    let model =
        Model::load(Source::polish(true).find(&*hub, &|_| ()).unwrap(), &config, Arc::default()).unwrap();
    assert_eq!(model.context.model_n_mels(), 128);
    assert_eq!((model.alphabet.languages.clone(), model.alphabet.first_time), (50_259..50_359, 50_365));
    assert_eq!(model.context.token_to_str(7).unwrap(), " é7");
    assert_eq!(model.prompt.lock().len(), 1 + crate::limits::VOCABULARY_TOKENS);

    let speech = cos_fixtures::speech::say("These weights know no words.");
    model.hear(&speech, &Lanes::new().enter(Lane::Committed, &|| false)).unwrap();
}

#[tokio::test]
async fn a_damaged_file_is_an_error_and_a_damaged_conversion_is_made_again() {
    let hub = hub(&["own"]);
    let path = ggml::converted(hub.folder.path()).unwrap();
    let (whole, file) = (fs::read(&path).unwrap(), fs::File::options().write(true).open(&path).unwrap());
    let load = async || model_of(&named(WhisperModel::File(path.clone()), &hub), Lane::Committed).await;
    assert_eq!(load().await.unwrap(), "cos-ggml-q8_0.bin");

    let vocabulary = 56 + 128 * 201 * 4;
    let tensor = whole.windows(18).position(|it| it == b"encoder.positional").unwrap();
    let places = (0..56).chain(vocabulary + 1..vocabulary + 8).chain(tensor - 20..tensor + 4);
    for (at, bit) in places.zip([0x01, 0x10, 0x80].into_iter().cycle()) {
        file.write_all_at(&[whole[at] ^ bit], at as u64).unwrap();
        assert!(load().await.unwrap_err().contains("Name a ggml file"), "byte {at}");
        file.write_all_at(&whole[at..=at], at as u64).unwrap();
    }
    for length in [whole.len() + 1, whole.len() - 1, tensor - 20, 30, 0] {
        file.set_len(length as u64).unwrap();
        assert!(load().await.is_err(), "{length} bytes");
    }

    model_of(&named(WhisperModel::Hub("my/own".into()), &hub), Lane::Committed).await.unwrap();
    assert!(fs::read(&path).unwrap() == whole);
}

#[tokio::test]
async fn a_repository_that_is_not_whisper_leaves_nothing_behind() {
    let hub = hub(&["own"]);
    for name in ggml::HUB_FILES.into_iter().rev() {
        fs::write(hub.folder.path().join(name), "{}").unwrap();
        let whisper = named(WhisperModel::Hub("my/own".into()), &hub);
        let error = model_of(&whisper, Lane::Committed).await.unwrap_err();
        assert!(error.contains("Name another model") && error.contains(ggml::WEIGHTS), "{error}");
        assert_eq!(fs::read_dir(hub.folder.path()).unwrap().count(), ggml::HUB_FILES.len());
    }
}

#[tokio::test]
async fn readiness_is_known_before_any_load_and_then_follows_the_last_one() {
    let hub = hub(&[]);
    let missing = named(WhisperModel::File(hub.folder.path().join("missing.bin")), &hub);
    assert!(matches!(missing.readiness(), Readiness::Unusable(why) if why.0.contains("missing.bin")));

    let small = || named(WhisperModel::Hub("openai/whisper-small".into()), &hub);
    let whisper = small();
    assert_eq!(whisper.readiness(), Readiness::ToDownload);
    let why = model_of(&whisper, Lane::Committed).await.unwrap_err();
    assert_eq!(whisper.readiness(), Readiness::Unusable(SpeechError(why)));
    hub.served.lock().push("small");
    model_of(&whisper, Lane::Committed).await.unwrap();
    assert_eq!([whisper.readiness(), small().readiness()], [Readiness::AtHand, Readiness::AtHand]);
}
