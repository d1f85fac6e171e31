//! The child process: a file on standard input, and its conversion on standard output.

use std::io::{self, Read, Write};

use cos_engine::codec;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::{format::Format, limits, pdf, picture, text, video};

pub const COMMAND: &str = "convert-attachment";

pub fn serve() -> io::Result<()> {
    // A core file would be an unsealed copy. The bound on time also ends it if the server has gone.
    lower(Resource::Core, 0)?;
    lower(Resource::Cpu, limits::CONVERSION.as_secs())?;
    if cfg!(target_os = "linux") {
        lower(Resource::Data, limits::MEMORY_BYTES)?;
    }
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes)?;
    let converted = Format::of(&bytes).and_then(|format| match format {
        Format::Pdf => pdf::convert(&bytes),
        Format::Picture(format) => picture::convert(&bytes, format),
        Format::Video(media_type) => video::convert(&bytes, media_type),
        Format::Text => text::convert("", &bytes),
    });
    let mut output = io::stdout();
    output.write_all(&codec::encode(&converted)).and_then(|()| output.flush())
}

fn lower(resource: Resource, to: u64) -> io::Result<()> {
    let limit = Some(getrlimit(resource).current.map_or(to, |current| current.min(to)));
    Ok(setrlimit(resource, Rlimit { current: limit, maximum: limit })?)
}
