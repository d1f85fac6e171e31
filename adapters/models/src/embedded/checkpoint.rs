//! A model's files: one GGUF, or a folder with safetensors. Both come out under GGUF's tensor names.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::BufReader,
    path::{Path, PathBuf},
};

use candle_core::{
    DType, Device, Error, Result, Tensor, bail,
    quantized::{GgmlDType, QTensor, gguf_file::Content, tokenizer::TokenizerFromGguf},
    safetensors,
};
use serde::Deserialize;
use tokenizers::Tokenizer;

use super::vocabulary::Vocabulary;
use crate::limits::embedded::CONTEXT_TOKENS;

const CONFIG: &str = "config.json";
const TOKENIZER: &str = "tokenizer.json";
const WEIGHTS: &str = "model.safetensors";
pub const FOLDER_FILES: [&str; 3] = [CONFIG, TOKENIZER, WEIGHTS];

/// Parts of a tensor's name in GGUF, and in safetensors.
const NAMES: [(&str, &str); 15] = [
    ("blk.", "model.layers."),
    ("attn_norm.", "input_layernorm."),
    ("attn_q.", "self_attn.q_proj."),
    ("attn_k.", "self_attn.k_proj."),
    ("attn_v.", "self_attn.v_proj."),
    ("attn_q_norm.", "self_attn.q_norm."),
    ("attn_k_norm.", "self_attn.k_norm."),
    ("attn_output.", "self_attn.o_proj."),
    ("ffn_norm.", "post_attention_layernorm."),
    ("ffn_gate.", "mlp.gate_proj."),
    ("ffn_up.", "mlp.up_proj."),
    ("ffn_down.", "mlp.down_proj."),
    ("token_embd.", "model.embed_tokens."),
    ("output_norm.", "model.norm."),
    ("output.", "lm_head."),
];

pub fn is_gguf(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "gguf")
}

#[derive(Debug, Clone, Copy, Deserialize)]
pub struct Dimensions {
    #[serde(rename = "num_hidden_layers")]
    pub layers: usize,
    #[serde(rename = "num_attention_heads")]
    pub heads: usize,
    #[serde(rename = "num_key_value_heads")]
    pub key_heads: usize,
    #[serde(rename = "max_position_embeddings")]
    trained_context: usize,
    #[serde(rename = "rms_norm_eps")]
    pub norm_epsilon: f32,
    #[serde(rename = "rope_theta")]
    pub rotary_base: f32,
}

impl Dimensions {
    pub fn context(&self) -> usize {
        self.trained_context.min(CONTEXT_TOKENS)
    }
}

/// Everything about a model but its weights.
pub struct Checkpoint {
    pub dimensions: Dimensions,
    pub vocabulary: Vocabulary,
    path: PathBuf,
}

impl Checkpoint {
    pub fn open(path: &Path) -> Result<Self> {
        let (dimensions, vocabulary) =
            if is_gguf(path) { describe_gguf(path)? } else { describe_folder(path)? };
        if dimensions.key_heads == 0 || dimensions.heads < dimensions.key_heads {
            bail!("its numbers of attention heads do not fit together");
        }
        Ok(Self { dimensions, vocabulary, path: path.into() })
    }

    pub fn weights(&self) -> Result<Weights> {
        if is_gguf(&self.path) {
            let (content, file) = read_gguf(&self.path)?;
            Ok(Weights::Gguf(content, file))
        } else {
            Ok(Weights::Safetensors(safetensors::load(self.path.join(WEIGHTS), &Device::Cpu)?))
        }
    }
}

fn read_gguf(path: &Path) -> Result<(Content, BufReader<File>)> {
    let mut file = BufReader::new(File::open(path)?);
    Ok((Content::read(&mut file)?, file))
}

fn describe_gguf(path: &Path) -> Result<(Dimensions, Vocabulary)> {
    let (content, _) = read_gguf(path)?;
    let value = |key: &str| content.metadata.get(key).ok_or_else(|| Error::msg(format!("it lacks {key}")));
    let count = |key| value(key)?.to_u32().map(|count| count as usize);
    let architecture = value("general.architecture")?.to_string()?;
    if architecture != "qwen3" {
        bail!("it is a {architecture} model, and a GGUF file must be qwen3");
    }
    let dimensions = Dimensions {
        layers: count("qwen3.block_count")?,
        heads: count("qwen3.attention.head_count")?,
        key_heads: count("qwen3.attention.head_count_kv")?,
        trained_context: count("qwen3.context_length")?,
        norm_epsilon: value("qwen3.attention.layer_norm_rms_epsilon")?.to_f32()?,
        rotary_base: value("qwen3.rope.freq_base")?.to_f32()?,
    };
    let template = value("tokenizer.chat_template").and_then(|template| template.to_string());
    let thinks = template.map_or(true, |template| template.contains("enable_thinking"));
    Ok((dimensions, Vocabulary::new(Tokenizer::from_gguf(&content)?, thinks)?))
}

fn describe_folder(path: &Path) -> Result<(Dimensions, Vocabulary)> {
    #[derive(Deserialize)]
    struct Config {
        model_type: String,
        rope_scaling: Option<serde_json::Value>,
        #[serde(default)]
        attention_bias: bool,
        #[serde(flatten)]
        dimensions: Dimensions,
    }

    if let Some(missing) = FOLDER_FILES.iter().find(|file| !path.join(file).is_file()) {
        bail!("there is no {missing}");
    }
    let config: Config = serde_json::from_slice(&fs::read(path.join(CONFIG))?).map_err(Error::wrap)?;
    if !matches!(config.model_type.as_str(), "llama" | "qwen3") {
        bail!("it is a {} model, and a folder must hold llama or qwen3", config.model_type);
    }
    if config.rope_scaling.is_some() || config.attention_bias {
        bail!("it uses rope_scaling or attention_bias");
    }
    let tokenizer = Tokenizer::from_file(path.join(TOKENIZER)).map_err(Error::wrap)?;
    Ok((config.dimensions, Vocabulary::new(tokenizer, config.model_type == "qwen3")?))
}

pub enum Weights {
    Gguf(Content, BufReader<File>),
    Safetensors(HashMap<String, Tensor>),
}

impl Weights {
    pub fn take(&mut self, name: &str) -> Result<QTensor> {
        self.take_optional(name)?.ok_or_else(|| Error::msg(format!("it lacks the tensor {name}")))
    }

    pub fn take_optional(&mut self, name: &str) -> Result<Option<QTensor>> {
        let name = format!("{name}.weight");
        match self {
            Self::Gguf(content, file) => {
                let info = content.tensor_infos.get(&name);
                info.map(|info| info.read(file, content.tensor_data_offset, &Device::Cpu))
            }
            Self::Safetensors(tensors) => {
                let name = NAMES.iter().fold(name, |name, (gguf, theirs)| name.replace(gguf, theirs));
                tensors.remove(&name).map(|tensor| quantise(&tensor))
            }
        }
        .transpose()
    }
}

/// Writing a token is bound by memory speed, and eight bits a weight lose next to nothing.
fn quantise(tensor: &Tensor) -> Result<QTensor> {
    let kind = if tensor.rank() == 2 { GgmlDType::Q8_0 } else { GgmlDType::F32 };
    QTensor::quantize(&tensor.to_dtype(DType::F32)?, kind)
}
