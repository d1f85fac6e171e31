//! Makes a ggml file of a model as the hub has it.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use half::f16;

use super::{Sizes, Storage, check, invalid, mel, safetensors::Safetensors, words};

const CONFIG: &str = "config.json";
const VOCABULARY: &str = "vocab.json";
pub const WEIGHTS: &str = "model.safetensors";
pub const HUB_FILES: [&str; 3] = [CONFIG, VOCABULARY, WEIGHTS];

const CONVERTED: &str = "cos-ggml-q8_0.bin";
/// Half the size of 16 bits, faster, and as accurate.
const MATRICES: Storage = Storage::Q8_0;
const PIECE_VALUES: usize = 1 << 18;

/// The ggml file in a downloaded folder. It is made if it is missing or damaged.
pub fn converted(folder: &Path) -> io::Result<PathBuf> {
    let path = folder.join(CONVERTED);
    if check(&path).is_ok() {
        return Ok(path);
    }
    let lock = File::open(folder)?;
    lock.lock()?;
    // Another process may have made it meanwhile.
    if check(&path).is_err() {
        let partial = path.with_extension("incomplete");
        let mut file = BufWriter::new(File::create(&partial)?);
        if let Err(error) = write(folder, &mut file).and_then(|()| file.into_inner()?.sync_all()) {
            return fs::remove_file(partial).and(Err(error));
        }
        fs::rename(partial, &path)?;
    }
    Ok(path)
}

fn write(folder: &Path, file: &mut impl Write) -> io::Result<()> {
    let sizes = serde_json::from_slice::<Sizes>(&fs::read(folder.join(CONFIG))?);
    let sizes = sizes.map_err(|_| invalid("it is not a Whisper model"))?.checked()?;
    file.write_all(&words(&sizes.header()))?;
    file.write_all(&words(&[MATRICES.file_code, sizes.mel_bins, mel::FREQUENCIES]))?;
    file.write_all(&stored(&mel::filters(sizes.mel_bins), Storage::F32))?;

    file.write_all(&words(&[sizes.text_tokens()]))?;
    for token in vocabulary(&folder.join(VOCABULARY), sizes.text_tokens())? {
        file.write_all(&[words(&[token.len()]), token].concat())?;
    }

    let weights = Safetensors::open(&folder.join(WEIGHTS))?;
    for tensor in sizes.tensors() {
        file.write_all(&tensor.header(MATRICES))?;
        let total = tensor.values();
        for start in (0..total).step_by(PIECE_VALUES) {
            let values = weights.read(&tensor.hub_name, total, start..total.min(start + PIECE_VALUES))?;
            file.write_all(&stored(&values, tensor.storage(MATRICES)))?;
        }
    }
    Ok(())
}

/// The bytes of the first `count` tokens.
fn vocabulary(path: &Path, count: usize) -> io::Result<Vec<Vec<u8>>> {
    // The file spells a printable byte as itself, and the others, in order, as the letters from U+0100 on.
    let (printable, others): (Vec<u8>, Vec<u8>) =
        (0..=255).partition(|it| matches!(it, 33..=126 | 161..=172 | 174..));
    let printable = printable.into_iter().map(|byte| (char::from(byte), byte));
    let bytes: HashMap<char, u8> = printable.chain(('\u{100}'..).zip(others)).collect();

    let ids: HashMap<String, usize> = serde_json::from_slice(&fs::read(path)?)?;
    let spellings: HashMap<_, _> = ids.into_iter().map(|(spelling, id)| (id, spelling)).collect();
    let token = |id| spellings.get(&id)?.chars().map(|letter| bytes.get(&letter).copied()).collect();
    (0..count).map(token).collect::<Option<_>>().ok_or_else(|| invalid("its vocabulary is not Whisper's"))
}

fn stored(values: &[f32], storage: Storage) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(size_of_val(values));
    match storage {
        Storage::F32 => bytes.extend(values.iter().flat_map(|value| value.to_le_bytes())),
        Storage::F16 => bytes.extend(values.iter().flat_map(|&value| f16::from_f32(value).to_le_bytes())),
        _ => {
            for block in values.chunks(storage.block_values) {
                let scale = block.iter().fold(0.0, |most, value| value.abs().max(most)) / f32::from(i8::MAX);
                bytes.extend(f16::from_f32(scale).to_le_bytes());
                bytes.extend(block.iter().map(|value| ((value / scale).round() as i8).cast_unsigned()));
            }
        }
    }
    bytes
}
