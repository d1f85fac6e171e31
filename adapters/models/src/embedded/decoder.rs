//! The transformer that Qwen3 and Llama share.
//!
//! candle's ready-made models cannot rewind their cache to where two prompts part, nor stop between
//! layers, and they come in a crate that compiles a hundred others.

use candle_core::{
    Context, DType, Device, Module, Result, Tensor,
    quantized::{QMatMul, QTensor},
};
use candle_nn::{RmsNorm, ops::softmax_last_dim, rotary_emb::rope};

use super::checkpoint::{Checkpoint, Dimensions, Weights};
use crate::limits::embedded::BATCH_TOKENS;

pub struct Decoder {
    embedding: QMatMul,
    layers: Vec<Layer>,
    /// The angle by which each pair of a head's numbers turns from one position to the next.
    frequencies: Tensor,
    output_norm: RmsNorm,
    output: QMatMul,
    /// The tokens whose keys and values the layers hold.
    seen: Vec<u32>,
}

impl Decoder {
    pub fn load(checkpoint: &Checkpoint) -> Result<Self> {
        let dimensions = checkpoint.dimensions;
        let mut weights = checkpoint.weights()?;
        let embedding = QMatMul::from_qtensor(weights.take("token_embd")?)?;
        let layers = (0..dimensions.layers).map(|index| Layer::load(&mut weights, index, dimensions));
        let layers = layers.collect::<Result<Vec<_>>>()?;
        let pairs = layers.first().context("it has no layers")?.key.width / 2;
        let frequencies = (0..pairs).map(|pair| dimensions.rotary_base.powf(-(pair as f32) / pairs as f32));
        Ok(Self {
            layers,
            frequencies: Tensor::from_iter(frequencies, &Device::Cpu)?,
            output_norm: norm(weights.take("output_norm")?, dimensions)?,
            output: weights.take_optional("output")?.map_or(Ok(embedding.clone()), QMatMul::from_qtensor)?,
            embedding,
            seen: Vec::new(),
        })
    }

    /// Forgets all but the start that it shares with `prompt`, and gives that start's length. The last
    /// token is always left to read.
    pub fn rewind(&mut self, prompt: &[u32]) -> usize {
        let shared = self.seen.iter().zip(prompt).take_while(|(seen, token)| seen == token).count();
        self.seen.truncate(shared.min(prompt.len().saturating_sub(1)));
        self.seen.len()
    }

    /// Reads further tokens and scores every candidate for the next. Absent if abandoned on the way.
    pub fn read(&mut self, tokens: &[u32], abandoned: &dyn Fn() -> bool) -> Result<Option<Vec<f32>>> {
        let mut last = None;
        for batch in tokens.chunks(BATCH_TOKENS) {
            let positions = Positions::new(self.seen.len(), batch.len(), &self.frequencies)?;
            let mut hidden = self.embedding.embedding(&Tensor::new(batch, &Device::Cpu)?)?;
            for layer in &self.layers {
                if abandoned() {
                    return Ok(None);
                }
                hidden = layer.forward(&hidden, &positions)?;
            }
            self.seen.extend(batch);
            last = Some(hidden.narrow(0, batch.len() - 1, 1)?);
        }
        last.map(|last| last.apply(&self.output_norm)?.apply(&self.output)?.squeeze(0)?.to_vec1()).transpose()
    }
}

fn norm(weight: QTensor, dimensions: Dimensions) -> Result<RmsNorm> {
    Ok(RmsNorm::new(weight.dequantize(&Device::Cpu)?, dimensions.norm_epsilon.into()))
}

/// Where a batch lies in the text.
struct Positions {
    start: usize,
    cos: Tensor,
    sin: Tensor,
    /// Added to attention scores, it hides from each token the ones after it.
    mask: Tensor,
}

impl Positions {
    fn new(start: usize, count: usize, frequencies: &Tensor) -> Result<Self> {
        let end = start + count;
        let all = Tensor::arange(0.0, end as f32, &Device::Cpu)?;
        let batch = all.narrow(0, start, count)?.unsqueeze(1)?;
        let angles = batch.broadcast_mul(frequencies)?;
        let mask = all.broadcast_gt(&batch)?.to_dtype(DType::F32)?.affine(f32::MIN.into(), 0.0)?;
        Ok(Self { start, cos: angles.cos()?, sin: angles.sin()?, mask })
    }

    fn rotate(&self, heads: &Tensor) -> Result<Tensor> {
        rope(&heads.unsqueeze(0)?, &self.cos, &self.sin)?.squeeze(0)
    }
}

struct Layer {
    attention_norm: RmsNorm,
    query: Projection,
    key: Projection,
    value: Projection,
    attention_output: QMatMul,
    /// These two span the whole window, but take memory only where they have been written.
    keys: Tensor,
    values: Tensor,
    feed_norm: RmsNorm,
    gate: QMatMul,
    up: QMatMul,
    down: QMatMul,
}

impl Layer {
    fn load(weights: &mut Weights, index: usize, dimensions: Dimensions) -> Result<Self> {
        let name = |part: &str| format!("blk.{index}.{part}");
        let query = Projection::load(weights, &name("attn_q"), dimensions.heads, dimensions)?;
        let key = Projection::load(weights, &name("attn_k"), dimensions.key_heads, dimensions)?;
        let value = Projection::load(weights, &name("attn_v"), dimensions.key_heads, dimensions)?;
        let cache = || Tensor::zeros((key.heads, dimensions.context(), key.width), DType::F32, &Device::Cpu);
        let mut take = |part| weights.take(&name(part));
        Ok(Self {
            attention_norm: norm(take("attn_norm")?, dimensions)?,
            attention_output: QMatMul::from_qtensor(take("attn_output")?)?,
            keys: cache()?,
            values: cache()?,
            feed_norm: norm(take("ffn_norm")?, dimensions)?,
            gate: QMatMul::from_qtensor(take("ffn_gate")?)?,
            up: QMatMul::from_qtensor(take("ffn_up")?)?,
            down: QMatMul::from_qtensor(take("ffn_down")?)?,
            query,
            key,
            value,
        })
    }

    fn forward(&self, hidden: &Tensor, positions: &Positions) -> Result<Tensor> {
        let hidden = (hidden + self.attend(&hidden.apply(&self.attention_norm)?, positions)?)?;
        let input = hidden.apply(&self.feed_norm)?;
        hidden + (input.apply(&self.gate)?.silu()? * input.apply(&self.up)?)?.apply(&self.down)?
    }

    fn attend(&self, input: &Tensor, positions: &Positions) -> Result<Tensor> {
        let (count, end) = positions.mask.dims2()?;
        self.keys.slice_set(&positions.rotate(&input.apply(&self.key)?)?, 1, positions.start)?;
        self.values.slice_set(&input.apply(&self.value)?, 1, positions.start)?;

        // Queries that share a key head are stacked, which spares copying its keys for each of them.
        let Projection { heads, width, .. } = self.query;
        let queries = (positions.rotate(&input.apply(&self.query)?)? / (width as f64).sqrt())?;
        let scores =
            queries.reshape((self.key.heads, (), width))?.matmul(&self.keys.narrow(1, 0, end)?.t()?)?;
        let shares = softmax_last_dim(&scores.reshape((heads, count, end))?.broadcast_add(&positions.mask)?)?;
        let mixed = shares.reshape(scores.shape())?.matmul(&self.values.narrow(1, 0, end)?)?;
        mixed
            .reshape((heads, count, width))?
            .transpose(0, 1)?
            .reshape((count, ()))?
            .apply(&self.attention_output)
    }
}

/// Turns one row for each token into heads × tokens × width.
struct Projection {
    matrix: QMatMul,
    /// Qwen3 normalises each head of its queries and keys.
    norm: Option<RmsNorm>,
    heads: usize,
    width: usize,
}

impl Projection {
    fn load(weights: &mut Weights, name: &str, heads: usize, dimensions: Dimensions) -> Result<Self> {
        let matrix = weights.take(name)?;
        let norm = weights.take_optional(&format!("{name}_norm"))?.map(|weight| norm(weight, dimensions));
        let width = matrix.shape().dim(0)? / heads;
        Ok(Self { matrix: QMatMul::from_qtensor(matrix)?, norm: norm.transpose()?, heads, width })
    }
}

impl Module for Projection {
    fn forward(&self, input: &Tensor) -> Result<Tensor> {
        let heads = input.apply(&self.matrix)?.reshape(((), self.heads, self.width))?;
        heads.apply(&self.norm.as_ref())?.transpose(0, 1)?.contiguous()
    }
}
