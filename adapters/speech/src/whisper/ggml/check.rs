//! whisper.cpp trusts its model file, and aborts the process on a wrong one. So this reads it first.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, BufReader, Read, Seek},
    path::Path,
};

use super::{MAGIC, Sizes, Storage, invalid, mel::FREQUENCIES};

const LONGEST_NAME: usize = 1024;
/// The header's code for the storage also holds, in its thousands, the version of the quantisation.
const VERSION_FACTOR: usize = 1000;

pub fn check(path: &Path) -> io::Result<()> {
    let mut file = Reader(BufReader::new(File::open(path)?));
    file.check().map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => invalid("it is cut short"),
        _ => error,
    })
}

struct Reader(BufReader<File>);

impl Reader {
    fn check(&mut self) -> io::Result<()> {
        let (sizes, matrices) = self.header()?;
        ensure(self.words()? == [sizes.mel_bins, FREQUENCIES], "its mel filters are damaged")?;
        self.skip(sizes.mel_bins * FREQUENCIES * size_of::<f32>())?;

        let [tokens] = self.words()?;
        ensure((sizes.text_tokens()..=sizes.tokens).contains(&tokens), "its vocabulary is damaged")?;
        for _ in 0..tokens {
            let [bytes] = self.words()?;
            self.name(bytes)?;
        }

        let mut missing: HashMap<_, _> =
            sizes.tensors().into_iter().map(|it| (it.name.clone(), it)).collect();
        while !missing.is_empty() {
            let [dimensions, name_bytes, code] = self.words()?;
            ensure(dimensions <= 3, "a tensor is damaged")?;
            let shape = (0..dimensions).map(|_| Ok(self.words::<1>()?[0])).collect::<io::Result<Vec<_>>>()?;
            let tensor = missing.remove(&self.name(name_bytes)?);
            let tensor = tensor.filter(|it| it.shape == shape && it.storage(matrices).tensor_code == code);
            let tensor = tensor.ok_or_else(|| invalid("it has a tensor that does not belong"))?;
            let storage = tensor.storage(matrices);
            self.skip(tensor.values() / storage.block_values * storage.block_bytes)?;
        }
        ensure(self.0.stream_position()? == self.0.get_ref().metadata()?.len(), "it has the wrong length")
    }

    fn header(&mut self) -> io::Result<(Sizes, Storage)> {
        let header @ [magic, tokens, _, width, _, encoder_layers, _, _, _, decoder_layers, mel_bins] =
            self.words()?;
        ensure(magic == MAGIC as usize, "it is not a ggml file")?;
        let sizes = Sizes { tokens, width, encoder_layers, decoder_layers, mel_bins }.checked()?;
        ensure(sizes.header() == header, "its header is damaged")?;
        let [code] = self.words()?;
        let storage = Storage::ALL.into_iter().find(|storage| {
            (0..=2).any(|version| code == version * VERSION_FACTOR + storage.file_code)
                && width.is_multiple_of(storage.block_values)
        });
        Ok((sizes, storage.ok_or_else(|| invalid("its quantisation is unknown"))?))
    }

    fn words<const COUNT: usize>(&mut self) -> io::Result<[usize; COUNT]> {
        let mut words = [[0; 4]; COUNT];
        self.0.read_exact(words.as_flattened_mut())?;
        Ok(words.map(|word| u32::from_le_bytes(word) as usize))
    }

    fn name(&mut self, bytes: usize) -> io::Result<String> {
        ensure(bytes <= LONGEST_NAME, "a name in it is damaged")?;
        let mut name = vec![0; bytes];
        self.0.read_exact(&mut name)?;
        Ok(String::from_utf8_lossy(&name).into())
    }

    fn skip(&mut self, bytes: usize) -> io::Result<()> {
        self.0.seek_relative(bytes as i64)
    }
}

fn ensure(holds: bool, problem: &str) -> io::Result<()> {
    if holds { Ok(()) } else { Err(invalid(problem)) }
}
