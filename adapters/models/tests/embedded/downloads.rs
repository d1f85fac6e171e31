use std::{fs, net::TcpListener, sync::mpsc};

use cos_engine::ports::{
    hub::{Hub as _, Wanted},
    model::{Download, ModelFault, Models},
};
use cos_models::{Embedded, EmbeddedConfig, HuggingFace};
use futures::FutureExt;
use tempfile::TempDir;

use crate::{
    complete,
    hub::{COMMIT, Hub, Mishap, sha256},
    prompt, tiny,
};

const DEFAULT: &str = "unsloth/Qwen3-4B-Instruct-2507-GGUF/Qwen3-4B-Instruct-2507-Q4_K_M.gguf";
const FALLBACK: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";

struct World {
    hub: Hub,
    cache: TempDir,
    qwen: Vec<u8>,
}

impl World {
    /// The hub has only the fallback.
    fn without_default() -> Self {
        let hub = Hub::start();
        for (file, content) in tiny::llama_folder() {
            hub.add(&format!("{FALLBACK}/{file}"), content);
        }
        Self { hub, cache: TempDir::new().unwrap(), qwen: tiny::qwen(&[b"Hello", tiny::END]) }
    }

    fn with_default(mishaps: impl IntoIterator<Item = Mishap>) -> Self {
        let world = Self::without_default();
        world.hub.add(DEFAULT, world.qwen.clone());
        world.hub.state.lock().mishaps.extend(mishaps);
        world
    }

    fn config(&self, model: Option<&str>) -> EmbeddedConfig {
        EmbeddedConfig {
            provider: "embedded".into(),
            model: model.map(Into::into),
            hub: HuggingFace { url: self.hub.url.clone(), cache_dir: self.cache.path().into() },
        }
    }

    fn start(&self, model: Option<&str>) -> Embedded {
        Embedded::new(self.config(model))
    }

    fn transfers(&self) -> Vec<usize> {
        self.hub.state.lock().transfers.clone()
    }

    async fn halfway(&self, models: &Embedded) {
        let total_bytes = self.qwen.len() as u64;
        while models.status().download != Some(Download { done_bytes: total_bytes / 2, total_bytes }) {
            tokio::task::yield_now().await;
        }
    }
}

async fn answer(models: &Embedded) -> String {
    complete(&*models.choose(&Default::default()).await.unwrap(), &prompt("Hi")).await.unwrap().text
}

async fn failure(models: &Embedded) -> String {
    let error = models.choose(&Default::default()).await.err().unwrap();
    assert_eq!((error.fault, models.status()), (ModelFault::Unavailable, Default::default()));
    error.message
}

#[tokio::test]
async fn the_default_is_downloaded_once_into_the_standard_layout() {
    let world = World::with_default([]);
    let models = world.start(None);
    assert!(models.needs_download());
    assert_eq!(world.hub.state.lock().requests, 0);

    assert_eq!(answer(&models).await, "Hello");
    let status = models.status();
    assert_eq!(status.name.unwrap().as_str(), "embedded/Qwen3-4B-Instruct-2507-Q4_K_M");
    assert_eq!((status.download, status.notice), (None, None));

    let folder = world.cache.path().join("models--unsloth--Qwen3-4B-Instruct-2507-GGUF");
    let link = folder.join("snapshots").join(COMMIT).join("Qwen3-4B-Instruct-2507-Q4_K_M.gguf");
    assert_eq!(
        fs::read_link(link).unwrap().to_str().unwrap(),
        format!("../../blobs/{}", sha256(&world.qwen))
    );
    assert_eq!(fs::read_to_string(folder.join("refs/main")).unwrap(), COMMIT);

    world.hub.state.lock().requests = 0;
    let later = world.start(None);
    assert!(!later.needs_download());
    assert_eq!(answer(&later).await, "Hello");
    assert_eq!(world.hub.state.lock().requests, 0);
}

#[test]
fn a_pinned_file_in_a_subfolder_is_found_at_its_commit_only() {
    let world = World::without_default();
    world.hub.add("some/voices/onnx/small/model.onnx", b"weights".into());
    let hub = world.config(None).hub;
    let wanted =
        Wanted { repository: "some/voices", revision: Some(COMMIT), files: &["onnx/small/model.onnx"] };

    let folder = hub.fetch(wanted, &|_| ()).unwrap();
    assert_eq!(fs::read(folder.join("onnx/small/model.onnx")).unwrap(), b"weights");
    assert_eq!(hub.cached(wanted), Some(folder));
    assert!(!hub.cache_dir.join("models--some--voices/refs/main").exists());

    let other = Wanted { revision: Some(&COMMIT.replace('0', "f")), ..wanted };
    assert_eq!(hub.cached(other), None);
    assert!(hub.fetch(other, &|_| ()).unwrap_err().is_refusal);
}

#[tokio::test]
async fn a_refusal_brings_the_fallback_and_later_starts_keep_it() {
    for status in [401, 403, 404] {
        let world = World::without_default();
        world.hub.state.lock().status_if_missing = Some(status);
        let models = world.start(None);
        assert!(answer(&models).await.starts_with("aaa"));
        assert_eq!(models.status().name.unwrap().as_str(), "embedded/SmolLM2-135M-Instruct");
        assert!(models.status().notice.unwrap().contains("try-out"));

        world.hub.add(DEFAULT, world.qwen.clone());
        world.hub.state.lock().requests = 0;
        let later = world.start(None);
        assert!(!later.needs_download());
        later.choose(&Default::default()).await.unwrap();
        assert_eq!((later.status(), world.hub.state.lock().requests), (models.status(), 0));
        assert_eq!(answer(&world.start(Some(DEFAULT))).await, "Hello");
    }
}

#[tokio::test]
async fn an_outage_is_no_refusal() {
    let world = World::without_default();
    world.hub.state.lock().status_if_missing = Some(503);
    let models = world.start(None);
    assert!(failure(&models).await.contains("503"));

    world.hub.add(DEFAULT, world.qwen.clone());
    assert_eq!(answer(&models).await, "Hello");
}

#[tokio::test]
async fn a_hub_that_hangs_up_is_explained() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(drop));
    let world = World::without_default();
    let mut config = world.config(None);
    config.hub.url = url;
    let message = failure(&Embedded::new(config)).await;
    assert!(message.contains("Qwen3") && message.contains("Check the network"), "{message}");
}

#[tokio::test]
async fn a_named_model_is_never_replaced() {
    let world = World::without_default();
    assert!(failure(&world.start(Some(DEFAULT))).await.contains("refused"));
    assert!(failure(&world.start(Some("./no/such/folder"))).await.contains("./no/such/folder"));
    assert_eq!(world.transfers(), [0; 0]);
}

#[tokio::test]
async fn a_broken_download_resumes() {
    let world = World::with_default([Mishap::CutHalfway]);
    let models = world.start(None);
    assert!(failure(&models).await.contains("try again"));
    assert!(models.needs_download());
    assert_eq!(answer(&models).await, "Hello");
    assert_eq!(world.transfers(), [0, world.qwen.len() / 2]);
}

#[tokio::test]
async fn a_hub_that_cannot_resume_starts_over() {
    let world = World::with_default([Mishap::CutHalfway, Mishap::IgnoreRange]);
    let models = world.start(None);
    failure(&models).await;
    assert_eq!(answer(&models).await, "Hello");
}

#[tokio::test]
async fn a_file_with_the_wrong_checksum_is_not_kept() {
    for world in [World::with_default([]), World::without_default()] {
        world.hub.state.lock().mishaps.push_back(Mishap::FlipBit);
        let models = world.start(None);
        assert!(failure(&models).await.contains("checksum"));
        assert!(models.needs_download());
        models.choose(&Default::default()).await.unwrap();
        assert_eq!(world.transfers()[..2], [0, 0]);
    }
}

#[tokio::test]
async fn a_download_outlives_its_caller_and_is_shared_with_another_instance() {
    let (resume, paused) = mpsc::channel();
    let world = World::with_default([Mishap::PauseHalfway(paused)]);
    let (first, second) = (world.start(None), world.start(None));
    for models in [&first, &second] {
        assert!(models.choose(&Default::default()).now_or_never().is_none());
        world.halfway(models).await;
    }
    resume.send(()).unwrap();
    assert_eq!([answer(&second).await, answer(&first).await], ["Hello", "Hello"]);
    assert_eq!(world.transfers(), [0]);
}
