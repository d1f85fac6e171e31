//! Models in the real formats, small enough to make on the spot.

use std::{collections::HashMap, fs, io::Cursor};

use candle_core::{
    DType, Device, Tensor,
    quantized::{
        GgmlDType, QTensor,
        gguf_file::{self, Value},
    },
};

pub const CONTEXT: u32 = 2048;
pub const END: &[u8] = b"<|im_end|>";
pub const CALL: &[u8] = b"<tool_call>";
pub const END_CALL: &[u8] = b"</tool_call>";

const WIDTH: usize = 512;
const HEAD: usize = 64;
const SPECIAL: [&str; 8] = [
    "<|im_start|>",
    "<|im_end|>",
    "<tool_call>",
    "</tool_call>",
    "<tool_response>",
    "</tool_response>",
    "<think>",
    "</think>",
];

/// A Qwen3 GGUF that recites a script. Each word is one token with a dimension of its own, which the
/// layers barely disturb and the output matrix maps to the next word. So a repeated word makes a loop.
///
/// The vocabulary has no merges: a prompt takes one token for each byte and each special token.
pub fn qwen(script: &[&[u8]]) -> Vec<u8> {
    let mut tokens: Vec<String> = SPECIAL.map(String::from).into();
    tokens.extend((0..=u8::MAX).map(|byte| spell(&[byte])));
    let mut id_of = |word: &[u8]| {
        tokens.iter().position(|token| *token == spell(word)).unwrap_or_else(|| {
            tokens.push(spell(word));
            tokens.len() - 1
        })
    };
    let chain: Vec<usize> = [b"\n".as_slice()].iter().chain(script).map(|word| id_of(word)).collect();

    // Where the next token is forbidden, the model's second choice is to end.
    let mut output = vec![0.0_f32; WIDTH * WIDTH];
    output[id_of(END) * WIDTH..][..WIDTH].fill(1.0);
    for pair in chain.windows(2) {
        output[pair[1] * WIDTH + pair[0]] = 4.0;
    }

    let cpu = &Device::Cpu;
    let noise = |rows, columns| (Tensor::randn(0.0_f32, 1e-3, (rows, columns), cpu).unwrap(), GgmlDType::Q4K);
    let ones = |width| (Tensor::full(1.0_f32, width, cpu).unwrap().contiguous().unwrap(), GgmlDType::F32);
    let tensors = [
        ("token_embd", (Tensor::eye(WIDTH, DType::F32, cpu).unwrap(), GgmlDType::Q6K)),
        ("blk.0.attn_norm", ones(WIDTH)),
        ("blk.0.attn_q", noise(4 * HEAD, WIDTH)),
        ("blk.0.attn_k", noise(2 * HEAD, WIDTH)),
        ("blk.0.attn_v", noise(2 * HEAD, WIDTH)),
        ("blk.0.attn_q_norm", ones(HEAD)),
        ("blk.0.attn_k_norm", ones(HEAD)),
        ("blk.0.attn_output", noise(WIDTH, 4 * HEAD)),
        ("blk.0.ffn_norm", ones(WIDTH)),
        ("blk.0.ffn_gate", noise(256, WIDTH)),
        ("blk.0.ffn_up", noise(256, WIDTH)),
        ("blk.0.ffn_down", noise(WIDTH, 256)),
        ("output_norm", ones(WIDTH)),
        ("output", (Tensor::from_vec(output, (WIDTH, WIDTH), cpu).unwrap(), GgmlDType::Q6K)),
    ]
    .map(|(name, (tensor, kind))| (format!("{name}.weight"), QTensor::quantize(&tensor, kind).unwrap()));

    let text = |text: &str| Value::String(text.into());
    let kinds = (0..tokens.len()).map(|id| Value::I32(if id < SPECIAL.len() { 3 } else { 1 }));
    let metadata = [
        ("general.architecture", text("qwen3")),
        ("qwen3.block_count", Value::U32(1)),
        ("qwen3.context_length", Value::U32(CONTEXT)),
        ("qwen3.attention.head_count", Value::U32(4)),
        ("qwen3.attention.head_count_kv", Value::U32(2)),
        ("qwen3.attention.layer_norm_rms_epsilon", Value::F32(1e-6)),
        ("qwen3.rope.freq_base", Value::F32(1e6)),
        ("tokenizer.chat_template", text("{% if enable_thinking %}{% endif %}")),
        ("tokenizer.ggml.model", text("gpt2")),
        ("tokenizer.ggml.pre", text("qwen2")),
        ("tokenizer.ggml.token_type", Value::Array(kinds.collect())),
        ("tokenizer.ggml.tokens", Value::Array(tokens.into_iter().map(Value::String).collect())),
        ("tokenizer.ggml.merges", Value::Array(Vec::new())),
    ];

    let mut file = Cursor::new(Vec::new());
    let metadata: Vec<_> = metadata.iter().map(|(key, value)| (*key, value)).collect();
    let tensors: Vec<_> = tensors.iter().map(|(name, tensor)| (name.as_str(), tensor)).collect();
    gguf_file::write(&mut file, &metadata, &tensors).unwrap();
    file.into_inner()
}

/// Byte-level vocabularies write printable bytes as they are, and number the others from U+0100.
fn spell(bytes: &[u8]) -> String {
    let is_printable = |byte: &u8| matches!(byte, b'!'..=b'~' | 0xA1..=0xAC | 0xAE..);
    let stand_in =
        |byte| char::from_u32(0x100 + (0..byte).filter(|lower| !is_printable(lower)).count() as u32);
    bytes
        .iter()
        .map(|byte| if is_printable(byte) { char::from(*byte) } else { stand_in(*byte).unwrap() })
        .collect()
}

/// The files of a Llama in safetensors that knows no tools and only ever says `a`.
pub fn llama_folder() -> [(&'static str, Vec<u8>); 3] {
    let config = serde_json::json!({
        "model_type": "llama", "num_hidden_layers": 1, "num_attention_heads": 1, "num_key_value_heads": 1,
        "max_position_embeddings": CONTEXT, "rms_norm_eps": 1e-5, "rope_theta": 10_000,
    });
    let tokens = (0..=u8::MAX).map(|byte| spell(&[byte])).chain(SPECIAL[..2].iter().map(ToString::to_string));
    let bytes = serde_json::json!({ "type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false });
    let vocabulary: HashMap<_, _> = tokens.zip(0..).collect();
    let tokenizer = serde_json::json!({
        "model": { "type": "BPE", "vocab": vocabulary, "merges": [] }, "pre_tokenizer": bytes, "decoder": bytes,
    });

    let ones = |shape: &[usize]| Tensor::ones(shape, DType::BF16, &Device::Cpu).unwrap();
    let only_a = Tensor::cat(&[ones(&[97, HEAD]).neg().unwrap(), ones(&[1, HEAD])], 0).unwrap();
    let mut tensors = HashMap::from([
        ("model.embed_tokens.weight".to_owned(), ones(&[vocabulary.len(), HEAD])),
        ("model.norm.weight".to_owned(), ones(&[HEAD])),
        ("lm_head.weight".to_owned(), only_a),
    ]);
    for norm in ["input", "post_attention"] {
        tensors.insert(format!("model.layers.0.{norm}_layernorm.weight"), ones(&[HEAD]));
    }
    for matrix in
        ["self_attn.q", "self_attn.k", "self_attn.v", "self_attn.o", "mlp.gate", "mlp.up", "mlp.down"]
    {
        tensors.insert(format!("model.layers.0.{matrix}_proj.weight"), ones(&[HEAD, HEAD]));
    }
    let weights = tempfile::NamedTempFile::new().unwrap();
    candle_core::safetensors::save(&tensors, weights.path()).unwrap();
    [
        ("config.json", config.to_string().into()),
        ("tokenizer.json", tokenizer.to_string().into()),
        ("model.safetensors", fs::read(weights.path()).unwrap()),
    ]
}
