//! A very small model of large-v3's kind, as the hub would have it.

use std::{collections::BTreeMap, fs, path::Path};

use half::f16;
use serde_json::json;

use super::{HUB_FILES, Sizes};

pub fn generate(folder: &Path) {
    let config = json!({
        "vocab_size": 51_866, "d_model": 64, "encoder_layers": 2, "decoder_layers": 1, "num_mel_bins": 128,
    });
    let sizes: Sizes = serde_json::from_value(config.clone()).unwrap();
    let spelling = |id| if id == 0 { "ĠAna".into() } else { format!("ĠÃ©{id}") };
    let vocabulary: BTreeMap<_, _> = (0..sizes.text_tokens()).map(|id| (spelling(id), id)).collect();

    let (mut entries, mut values) = (json!({ "__metadata__": { "format": "pt" } }), Vec::new());
    for tensor in sizes.tensors() {
        let start = values.len();
        let value = |index| f16::from_f32(((start + index) * 7919 % 1009) as f32 / 5000.0 - 0.1);
        values.extend((0..tensor.values()).flat_map(|index| value(index).to_le_bytes()));
        entries[&tensor.hub_name] = json!({ "dtype": "F16", "data_offsets": [start, values.len()] });
    }
    let entries = entries.to_string().into_bytes();
    let weights = [(entries.len() as u64).to_le_bytes().into(), entries, values].concat();
    let contents = [config.to_string().into(), json!(vocabulary).to_string().into(), weights];
    for (name, content) in HUB_FILES.into_iter().zip(contents) {
        fs::write(folder.join(name), content).unwrap();
    }
}
