//! A BERT encoder with mean pooling, which is what the MiniLM sentence transformers are.

use std::{collections::HashMap, fs, path::Path};

use candle_core::{DType, Device, Error, Result, Tensor, bail, safetensors};
use candle_nn::ops::{layer_norm, softmax_last_dim};
use serde::Deserialize;

pub const CONFIG: &str = "config.json";
pub const WEIGHTS: &str = "model.safetensors";

#[derive(Deserialize)]
struct Config {
    model_type: String,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    layer_norm_eps: f32,
}

pub struct Bert {
    config: Config,
    words: Tensor,
    /// With the first segment's embedding added in.
    positions: Tensor,
    norm: Affine,
    layers: Vec<Layer>,
}

struct Layer {
    query: Affine,
    key: Affine,
    value: Affine,
    mix: Affine,
    mix_norm: Affine,
    up: Affine,
    down: Affine,
    down_norm: Affine,
}

struct Affine {
    weight: Tensor,
    bias: Tensor,
}

struct Weights(HashMap<String, Tensor>);

impl Bert {
    pub fn load(folder: &Path) -> Result<Self> {
        let config: Config = serde_json::from_slice(&fs::read(folder.join(CONFIG))?).map_err(Error::wrap)?;
        if config.model_type != "bert" || config.num_attention_heads == 0 {
            bail!("it is a {} model, and only bert is known", config.model_type);
        }
        let weights = Weights(safetensors::load(folder.join(WEIGHTS), &Device::Cpu)?);
        let layer = |number| {
            let part = |name| weights.affine(&format!("encoder.layer.{number}.{name}"));
            Ok(Layer {
                query: part("attention.self.query")?,
                key: part("attention.self.key")?,
                value: part("attention.self.value")?,
                mix: part("attention.output.dense")?,
                mix_norm: part("attention.output.LayerNorm")?,
                up: part("intermediate.dense")?,
                down: part("output.dense")?,
                down_norm: part("output.LayerNorm")?,
            })
        };
        let segment = weights.tensor("embeddings.token_type_embeddings.weight")?.get(0)?;
        Ok(Self {
            words: weights.tensor("embeddings.word_embeddings.weight")?,
            positions: weights.tensor("embeddings.position_embeddings.weight")?.broadcast_add(&segment)?,
            norm: weights.affine("embeddings.LayerNorm")?,
            layers: (0..config.num_hidden_layers).map(layer).collect::<Result<_>>()?,
            config,
        })
    }

    /// The texts are laid end to end, so that they share each large product and none is padded.
    pub fn embed(&self, texts: &[Vec<u32>]) -> Result<Vec<Vec<f32>>> {
        let places = Vec::from_iter(texts.iter().flat_map(|text| 0..text.len() as u32));
        let rows = |table: &Tensor, rows: Vec<u32>| table.index_select(&Tensor::new(rows, &Device::Cpu)?, 0);
        let spans = Vec::from_iter(texts.iter().scan(0, |start, text| {
            *start += text.len();
            Some((*start - text.len(), text.len()))
        }));
        let norm =
            |sum: Tensor, by: &Affine| layer_norm(&sum, &by.weight, &by.bias, self.config.layer_norm_eps);

        let mut state =
            norm((rows(&self.words, texts.concat())? + rows(&self.positions, places)?)?, &self.norm)?;
        for layer in &self.layers {
            state = norm((layer.mix.apply(&self.attend(layer, &state, &spans)?)? + state)?, &layer.mix_norm)?;
            state = norm((layer.down.apply(&gelu(&layer.up.apply(&state)?)?)? + state)?, &layer.down_norm)?;
        }
        let pooled = spans.iter().map(|&(start, length)| {
            let sum = state.narrow(0, start, length)?.sum(0)?;
            sum.broadcast_div(&sum.sqr()?.sum_all()?.sqrt()?)?.to_vec1()
        });
        pooled.collect()
    }

    fn attend(&self, layer: &Layer, state: &Tensor, spans: &[(usize, usize)]) -> Result<Tensor> {
        let (heads, width) = (self.config.num_attention_heads, state.dim(1)?);
        let query = (layer.query.apply(state)? / ((width / heads) as f64).sqrt())?;
        let (key, value) = (layer.key.apply(state)?, layer.value.apply(state)?);
        let within = |&(start, length): &(usize, usize)| {
            let by_head = |all: &Tensor| {
                all.narrow(0, start, length)?.reshape((length, heads, ()))?.transpose(0, 1)?.contiguous()
            };
            let shares = softmax_last_dim(&by_head(&query)?.matmul(&by_head(&key)?.t()?)?)?;
            shares.matmul(&by_head(&value)?)?.transpose(0, 1)?.reshape((length, width))
        };
        Tensor::cat(&spans.iter().map(within).collect::<Result<Vec<_>>>()?, 0)
    }
}

/// candle's own calls `erf` for each value, which costs a third as much as the products. This is formula 7.1.27
/// of Abramowitz and Stegun, good to 0.0005, and the compiler makes vector code of it.
fn gelu(input: &Tensor) -> Result<Tensor> {
    let mut values: Vec<f32> = input.flatten_all()?.to_vec1()?;
    for value in &mut values {
        let x = value.abs() * std::f32::consts::FRAC_1_SQRT_2;
        let sum = 1.0 + x * (0.278_393 + x * (0.230_389 + x * (0.000_972 + x * 0.078_108)));
        let erf = 1.0 - 1.0 / (sum * sum * sum * sum);
        *value = 0.5 * (*value + value.abs() * erf);
    }
    Tensor::from_vec(values, input.shape(), input.device())
}

impl Affine {
    fn apply(&self, input: &Tensor) -> Result<Tensor> {
        input.matmul(&self.weight.t()?)?.broadcast_add(&self.bias)
    }
}

impl Weights {
    fn tensor(&self, name: &str) -> Result<Tensor> {
        self.0
            .get(name)
            .ok_or_else(|| Error::msg(format!("it lacks the tensor {name}")))?
            .to_dtype(DType::F32)
    }

    fn affine(&self, name: &str) -> Result<Affine> {
        Ok(Affine {
            weight: self.tensor(&format!("{name}.weight"))?,
            bias: self.tensor(&format!("{name}.bias"))?,
        })
    }
}
