//! whisper.cpp's model file: a header, the mel filters, the vocabulary, then each tensor. All numbers are
//! little-endian.

mod check;
mod convert;
#[cfg(test)]
mod generated;
mod mel;
mod safetensors;

use std::io;

use serde::Deserialize;

#[cfg(test)]
pub use self::generated::generate;
pub use self::{
    check::check,
    convert::{HUB_FILES, WEIGHTS, converted},
};

const MAGIC: u32 = 0x6767_6d6c;
/// The encoder's positions for 30 seconds.
pub const AUDIO_POSITIONS: usize = 1500;
pub const TEXT_POSITIONS: usize = 448;
const HEAD_WIDTH: usize = 64;
/// English-only models have this many tokens, the others one more, and those from large-v3 on two more.
const ENGLISH_TOKENS: usize = 51_864;

/// The names are those of the hub's `config.json`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
struct Sizes {
    #[serde(rename = "vocab_size")]
    tokens: usize,
    #[serde(rename = "d_model")]
    width: usize,
    encoder_layers: usize,
    decoder_layers: usize,
    #[serde(rename = "num_mel_bins")]
    mel_bins: usize,
}

/// How a tensor's numbers are stored: so many of them in so many bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Storage {
    /// Names it in the header.
    file_code: usize,
    tensor_code: usize,
    block_values: usize,
    block_bytes: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Role {
    Matrix,
    Convolution,
    /// Biases, norms and positions, which keep their full precision.
    Small,
}

struct Tensor {
    name: String,
    hub_name: String,
    /// The dimension that varies fastest comes first.
    shape: Vec<usize>,
    role: Role,
}

impl Storage {
    const F32: Self = Self::new(0, 0, 1, 4);
    const F16: Self = Self::new(1, 1, 1, 2);
    const Q8_0: Self = Self::new(7, 8, 32, 34);
    /// The rest are Q4_0, Q4_1, Q5_0, Q5_1, and Q2_K to Q6_K.
    const ALL: [Self; 12] = [
        Self::F32,
        Self::F16,
        Self::Q8_0,
        Self::new(2, 2, 32, 18),
        Self::new(3, 3, 32, 20),
        Self::new(8, 6, 32, 22),
        Self::new(9, 7, 32, 24),
        Self::new(10, 10, 256, 84),
        Self::new(11, 11, 256, 110),
        Self::new(12, 12, 256, 144),
        Self::new(13, 13, 256, 176),
        Self::new(14, 14, 256, 210),
    ];

    const fn new(file_code: usize, tensor_code: usize, block_values: usize, block_bytes: usize) -> Self {
        Self { file_code, tensor_code, block_values, block_bytes }
    }
}

impl Tensor {
    fn values(&self) -> usize {
        self.shape.iter().product()
    }

    fn storage(&self, matrices: Storage) -> Storage {
        match self.role {
            Role::Matrix => matrices,
            Role::Convolution if matrices != Storage::F32 => Storage::F16,
            Role::Convolution | Role::Small => Storage::F32,
        }
    }

    /// What comes before its numbers.
    fn header(&self, matrices: Storage) -> Vec<u8> {
        let counts = [self.shape.len(), self.name.len(), self.storage(matrices).tensor_code];
        [words(&counts), words(&self.shape), self.name.clone().into_bytes()].concat()
    }
}

impl Sizes {
    fn checked(self) -> io::Result<Self> {
        let is_whisper = (ENGLISH_TOKENS..=ENGLISH_TOKENS + 2).contains(&self.tokens)
            && (HEAD_WIDTH..=1280).contains(&self.width)
            && self.width.is_multiple_of(HEAD_WIDTH)
            && [self.encoder_layers, self.decoder_layers].iter().all(|layers| (1..=32).contains(layers))
            && matches!(self.mel_bins, 80 | 128);
        if is_whisper { Ok(self) } else { Err(invalid("its sizes are not those of a Whisper model")) }
    }

    /// Those before `<|endoftext|>`. whisper.cpp names the others itself.
    fn text_tokens(self) -> usize {
        if self.tokens == ENGLISH_TOKENS { 50_256 } else { 50_257 }
    }

    #[rustfmt::skip]
    fn header(self) -> [usize; 11] {
        let heads = self.width / HEAD_WIDTH;
        [
            MAGIC as usize, self.tokens,
            AUDIO_POSITIONS, self.width, heads, self.encoder_layers,
            TEXT_POSITIONS, self.width, heads, self.decoder_layers,
            self.mel_bins,
        ]
    }

    fn tensors(self) -> Vec<Tensor> {
        let (width, mut all) = (self.width, Vec::new());
        let mut add = |name: String, hub_name: String, shape: &[usize], role| {
            all.push(Tensor { name, hub_name: format!("model.{hub_name}"), shape: shape.into(), role });
        };
        for (name, hub_name, rows, role) in [
            ("encoder.positional_embedding", "encoder.embed_positions", AUDIO_POSITIONS, Role::Small),
            ("decoder.positional_embedding", "decoder.embed_positions", TEXT_POSITIONS, Role::Small),
            ("decoder.token_embedding.weight", "decoder.embed_tokens", self.tokens, Role::Matrix),
        ] {
            add(name.into(), format!("{hub_name}.weight"), &[width, rows], role);
        }
        for (name, hub_name, shape) in self.modules() {
            let (role, bias) = match *shape {
                [_, _, outputs] => (Role::Convolution, vec![1, outputs]),
                [_, outputs] => (Role::Matrix, vec![outputs]),
                _ => (Role::Small, shape.clone()),
            };
            add(format!("{name}.weight"), format!("{hub_name}.weight"), &shape, role);
            if !name.ends_with(".key") {
                add(format!("{name}.bias"), format!("{hub_name}.bias"), &bias, Role::Small);
            }
        }
        all
    }

    /// Each with its name here, its name on the hub, and the shape of its weight.
    fn modules(self) -> Vec<(String, String, Vec<usize>)> {
        let width = self.width;
        let mut all = vec![
            ("encoder.conv1".into(), "encoder.conv1".into(), vec![3, self.mel_bins, width]),
            ("encoder.conv2".into(), "encoder.conv2".into(), vec![3, width, width]),
            ("encoder.ln_post".into(), "encoder.layer_norm".into(), vec![width]),
            ("decoder.ln".into(), "decoder.layer_norm".into(), vec![width]),
        ];
        let attentions = [("attn", "self_attn"), ("cross_attn", "encoder_attn")];
        for (half, layers, attentions) in [
            ("encoder", self.encoder_layers, &attentions[..1]),
            ("decoder", self.decoder_layers, &attentions[..]),
        ] {
            for layer in 0..layers {
                let mut add = |name: &str, hub_name: &str, shape: &[usize]| {
                    let name = format!("{half}.blocks.{layer}.{name}");
                    all.push((name, format!("{half}.layers.{layer}.{hub_name}"), shape.into()));
                };
                for (name, hub_name) in attentions {
                    add(&format!("{name}_ln"), &format!("{hub_name}_layer_norm"), &[width]);
                    for (part, hub_part) in [("query", "q"), ("key", "k"), ("value", "v"), ("out", "out")] {
                        add(
                            &format!("{name}.{part}"),
                            &format!("{hub_name}.{hub_part}_proj"),
                            &[width, width],
                        );
                    }
                }
                add("mlp_ln", "final_layer_norm", &[width]);
                add("mlp.0", "fc1", &[width, 4 * width]);
                add("mlp.2", "fc2", &[4 * width, width]);
            }
        }
        all
    }
}

fn words(numbers: &[usize]) -> Vec<u8> {
    numbers.iter().flat_map(|&number| (number as u32).to_le_bytes()).collect()
}

fn invalid(problem: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, problem.into())
}
