//! Real speech with its words: a folder of clips, and a transcripts.tsv with the columns `file` and `text`.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use cos_speech::audio::AudioFile;

pub struct Clip {
    pub path: PathBuf,
    pub samples: Vec<i16>,
    pub text: String,
}

pub fn read(folder: &Path) -> Result<Vec<Clip>> {
    let table = folder.join("transcripts.tsv");
    let table = fs::read_to_string(&table).with_context(|| format!("cannot read {}", table.display()))?;
    let mut rows =
        table.trim_start_matches('\u{feff}').lines().map(|line| line.split('\t').collect::<Vec<_>>());
    let names = rows.next().unwrap_or_default();
    let clip = |row: Vec<&str>| {
        let cell = |name| names.iter().zip(&row).find(|(it, _)| **it == name).map(|(_, cell)| *cell);
        let (file, text) = cell("file").zip(cell("text")).context("each row needs a file and a text")?;
        let path = folder.join(file);
        let samples = AudioFile::open(&path)?.collect::<Result<Vec<_>, _>>()?.concat();
        Ok(Clip { path, samples, text: text.into() })
    };
    rows.map(clip).collect()
}
