//! Reads a sled that may be damaged: on a copy, since opening changes its files, and in a child
//! process, since damage can make it hang or abort.

use std::{
    fs::{self, File},
    io::{self, BufReader, BufWriter, Write},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{self, Child, Command, Stdio},
    sync::mpsc::{self, Receiver},
    thread,
    time::Duration,
};

use cos_engine::{
    codec,
    ids::Seq,
    log::{
        At, LogError, files,
        frames::{self, Frame},
        salvage::{self, Find},
    },
    record::Page,
};
use tempfile::TempDir;

use super::swap;

/// Its arguments are [`LOG`] or [`INDEX`], and a folder. It calls [`serve`].
pub const COMMAND: &str = "read-sled";
const LOG: &str = "log";
const INDEX: &str = "index";

/// How long the child may say nothing. Opening sled can take a pass over all of it, so size adds to that.
const SILENCE: Duration = Duration::from_secs(10);
const SLOWEST_BYTES_PER_SECOND: u64 = 4 << 20;
const MESSAGES_AHEAD: usize = 4;

/// The first byte of each frame that the child writes.
mod tag {
    pub const PAGE: u8 = 0;
    pub const DAMAGE: u8 = 1;
    pub const REACHED: u8 = 2;
    pub const DISK_FULL: u8 = 3;
    pub const END: u8 = 4;
}

/// The child's side.
pub fn serve(what: &str, folder: &Path) -> io::Result<()> {
    // A child that hangs must not outlive a parent that was killed.
    thread::spawn(|| process::exit(io::copy(&mut io::stdin(), &mut io::sink()).map_or(1, |_| 0)));
    let mut out = BufWriter::new(io::stdout());
    let mut say = |tag: u8, bytes: &[u8]| {
        frames::write_frame(&mut out, &[&[tag], bytes].concat()).and_then(|_| out.flush())
    };
    let outcome = if what == INDEX {
        salvage::read_index(folder).and_then(|seq| say(tag::REACHED, &codec::encode(&seq)).at(folder))
    } else {
        salvage::read_sled(folder, |find| match find {
            Find::Page(page) => say(tag::PAGE, &page.encode()).at(folder),
            Find::Damage(what) => say(tag::DAMAGE, what.as_bytes()).at(folder),
            Find::Torn(_) => Ok(()),
        })
    };
    say(if matches!(outcome, Err(LogError::DiskFull { .. })) { tag::DISK_FULL } else { tag::END }, &[])
}

pub(super) struct SledReader {
    child: Child,
    /// Absent once the child has had its say.
    messages: Option<Receiver<Vec<u8>>>,
    patience: Duration,
    folder: PathBuf,
    _copy: TempDir,
}

impl SledReader {
    pub fn pages(program: &Path, folder: &Path, scratch: &Path) -> Result<Self, LogError> {
        Self::start(program, LOG, folder, scratch)
    }

    /// The record that an index has reached, if all of it can be read.
    pub fn index(program: &Path, folder: &Path, scratch: &Path) -> Result<Option<Seq>, LogError> {
        Ok(match Self::start(program, INDEX, folder, scratch)?.message()?.as_deref() {
            Some([tag::REACHED, seq @ ..]) => codec::decode(seq).ok(),
            _ => None,
        })
    }

    fn start(program: &Path, what: &str, folder: &Path, scratch: &Path) -> Result<Self, LogError> {
        files::create_folder(scratch)?;
        let copy = TempDir::new_in(scratch).at(scratch)?;
        let bytes = copy_files(folder, copy.path())?;
        let mut command = Command::new(program);
        // In a group of its own, so that a Ctrl-C which the parent survives is not taken for damage.
        command.args([COMMAND, what]).arg(copy.path()).process_group(0);
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().at(program)?;
        let (sender, messages) = mpsc::sync_channel(MESSAGES_AHEAD);
        if let Some(mut said) = child.stdout.take().map(BufReader::new) {
            thread::spawn(move || {
                while let Ok(Frame::Whole(message)) = frames::read_frame(&mut said)
                    && sender.send(message).is_ok()
                {}
            });
        }
        let patience = SILENCE + Duration::from_secs(bytes / SLOWEST_BYTES_PER_SECOND);
        Ok(Self { child, messages: Some(messages), patience, folder: folder.to_owned(), _copy: copy })
    }

    /// Nothing if the child has died or hangs.
    fn message(&self) -> Result<Option<Vec<u8>>, LogError> {
        match self.messages.as_ref().and_then(|messages| messages.recv_timeout(self.patience).ok()) {
            Some(message) if message == [tag::DISK_FULL] => {
                Err(LogError::DiskFull { path: self.folder.clone() })
            }
            message => Ok(message),
        }
    }
}

impl Iterator for SledReader {
    type Item = Result<Find, LogError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.messages.as_ref()?;
        let find = self.message().map(|message| match message.as_deref() {
            Some([tag::PAGE, page @ ..]) => {
                Some(Page::decode(page).map_or_else(|cause| Find::Damage(cause.0), Find::Page))
            }
            Some([tag::DAMAGE, what @ ..]) => Some(Find::Damage(String::from_utf8_lossy(what).into())),
            last_word => {
                self.messages = None;
                (last_word != Some(&[tag::END])).then(|| Find::Damage("sled hangs or crashes on it".into()))
            }
        });
        find.transpose()
    }
}

impl Drop for SledReader {
    fn drop(&mut self) {
        // Both fail only for a child that is already gone.
        self.child.kill().and_then(|()| self.child.wait()).unwrap_or_default();
    }
}

/// Gives the number of bytes copied.
fn copy_files(from: &Path, to: &Path) -> Result<u64, LogError> {
    let mut bytes = 0;
    for path in swap::entries(from)?.iter().filter(|path| path.is_file()) {
        let copy = to.join(path.file_name().unwrap_or_default());
        let copied = io::copy(&mut File::open(path).at(path)?, &mut files::create_file(&copy)?);
        salvage::up_to_bad_sector(copied).at(path)?;
        bytes += fs::metadata(&copy).at(&copy)?.len();
    }
    Ok(bytes)
}
