//! Reads the hub's weights a piece at a time, since the largest are 3 GB.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, BufReader, Read},
    ops::Range,
    os::unix::fs::FileExt,
    path::Path,
};

use half::{bf16, f16};
use serde::Deserialize;

use super::invalid;

pub struct Safetensors {
    file: File,
    entries: HashMap<String, Entry>,
    data_start: u64,
}

/// The defaults let the entry that holds the metadata pass.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    dtype: String,
    data_offsets: (u64, u64),
}

impl Safetensors {
    pub fn open(path: &Path) -> io::Result<Self> {
        let (mut file, mut length) = (File::open(path)?, [0; 8]);
        file.read_exact(&mut length)?;
        let length = u64::from_le_bytes(length);
        let entries = serde_json::from_reader(BufReader::new((&file).take(length)))?;
        Ok(Self { file, entries, data_start: length.saturating_add(8) })
    }

    /// A part of a tensor that should have `total` values.
    pub fn read(&self, name: &str, total: usize, part: Range<usize>) -> io::Result<Vec<f32>> {
        let Entry { dtype, data_offsets: (start, end) } =
            self.entries.get(name).ok_or_else(|| invalid(format!("it lacks {name}")))?;
        let bytes = |each: usize| {
            if end.checked_sub(*start) != Some((total * each) as u64) {
                return Err(invalid(format!("its {name} has the wrong size")));
            }
            let mut bytes = vec![0; part.len() * each];
            let offset = self.data_start.saturating_add(start + (part.start * each) as u64);
            self.file.read_exact_at(&mut bytes, offset).map(|()| bytes)
        };
        Ok(match dtype.as_str() {
            "F32" => numbers(&bytes(4)?, f32::from_le_bytes),
            "F16" => numbers(&bytes(2)?, |it| f16::from_le_bytes(it).into()),
            "BF16" => numbers(&bytes(2)?, |it| bf16::from_le_bytes(it).into()),
            _ => return Err(invalid("its weights are not floating-point numbers")),
        })
    }
}

fn numbers<const EACH: usize>(bytes: &[u8], number: impl Fn([u8; EACH]) -> f32) -> Vec<f32> {
    bytes.as_chunks().0.iter().copied().map(number).collect()
}
