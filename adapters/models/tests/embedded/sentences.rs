//! Needs the network once, to put 91 MB into the usual Hugging Face cache.

use std::sync::Arc;

use cos_engine::ports::memory::Embedder;
use cos_models::{HuggingFace, SentenceEmbedder};

fn embedder(model: &str) -> SentenceEmbedder {
    SentenceEmbedder::new(model.into(), Arc::new(HuggingFace::from_env()))
}

/// The sentences and their cosines are those of the quick start of the sentence-transformers library.
#[test]
fn the_real_model_gives_the_cosines_of_its_reference() {
    let model = embedder("sentence-transformers/all-MiniLM-L6-v2");
    model.fetch(&|_| {}).unwrap();
    let weather = model.embed("The weather is lovely today.").unwrap();
    let others =
        model.embed_all(&["It's so sunny outside!".into(), "He drove to the stadium.".into()]).unwrap();
    for (other, expected) in others.iter().zip([0.6660, 0.1046]) {
        let cosine: f32 = weather.iter().zip(other).map(|(one, other)| one * other).sum();
        assert!((cosine - expected).abs() < 0.002, "{cosine} for {expected}");
    }
}

#[test]
fn a_folder_without_a_model_says_what_it_lacks() {
    let folder = tempfile::tempdir().unwrap();
    assert!(
        embedder(folder.path().to_str().unwrap())
            .embed("tea")
            .unwrap_err()
            .ends_with("there is no config.json")
    );
}
