use std::{
    fs::File,
    io::{self, BufReader, Read},
    iter::Peekable,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use cos_engine::{
    log::{At, Format, LogError, salvage::ArchiveFile},
    record::Page,
    refusal::Error,
};

use super::{ARCHIVE, FORMAT, Hashing, SUM, Sum, is_fit};
use crate::keep::{
    KeepError, Result,
    copies::Copies,
    survey::{Finds, Side, Step, Survey},
};

/// `FORMAT` and `SUM` are a few lines each.
const TEXT_BYTES: u64 = 4096;

/// One of the home's other files, with a name that is safe to join to a home.
pub struct Entry<'a> {
    pub name: &'a Path,
    /// Absent for a folder.
    pub content: Option<&'a mut dyn Read>,
    pub modified: SystemTime,
    pub is_executable: bool,
}

pub fn bad(path: &Path, problem: impl ToString) -> KeepError {
    KeepError::BadBackup { path: path.to_owned(), problem: problem.to_string() }
}

pub fn check(path: &Path) -> Result<(Format, Survey)> {
    read(path, |_| Ok(()), |_| Ok(()))
}

/// Shows the pages and then the other files. They are known to be sound only once it has returned.
pub fn read(
    path: &Path,
    on_page: impl FnMut(&Page) -> Result<(), LogError>,
    on_file: impl FnMut(Entry) -> Result<(), LogError>,
) -> Result<(Format, Survey)> {
    let mut tar = tar::Archive::new(BufReader::with_capacity(1 << 16, File::open(path).at(path)?));
    let mut reading = Reading { entries: tar.entries().at(path)?.peekable(), sum: Sum::default() };
    // It is not the home's log that is damaged, so the advice that goes with that would mislead.
    reading.all(path, on_page, on_file).map_err(|error| match error {
        KeepError::Core(Error::Log(LogError::Damaged(problem))) => bad(path, problem),
        other => other,
    })
}

struct Reading<'a> {
    entries: Peekable<tar::Entries<'a, BufReader<File>>>,
    sum: Sum,
}

impl Reading<'_> {
    fn all(
        &mut self,
        path: &Path,
        mut on_page: impl FnMut(&Page) -> Result<(), LogError>,
        on_file: impl FnMut(Entry) -> Result<(), LogError>,
    ) -> Result<(Format, Survey)> {
        let text = self.take_under(FORMAT, TEXT_BYTES).ok().flatten();
        let format = Format::parse(&text.ok_or_else(|| damage("it does not start as one"))?.1, path)?;
        let survey = Survey::take(Copies::one(format, Side::Archive, self.finds()), |step| match step {
            Step::Next(page) => Ok(on_page(page)?),
            Step::Stray(_) => Ok(()),
        })?;
        let survey = survey.sound()?;
        self.other_files(on_file)?;
        Ok((format, survey))
    }

    /// The next file, if it is at or under `name`.
    fn take_under(&mut self, name: &str, most_bytes: u64) -> Result<Option<(PathBuf, Vec<u8>)>, LogError> {
        let is_under = |entry: &tar::Entry<_>| entry.path().is_ok_and(|path| path.starts_with(name));
        let Some(Ok(entry)) = self.entries.next_if(|entry| entry.as_ref().is_ok_and(is_under)) else {
            return Ok(None);
        };
        let name = entry.path().map_err(unreadable)?.into_owned();
        let mut bytes = Vec::new();
        entry.take(most_bytes).read_to_end(&mut bytes).map_err(unreadable)?;
        self.sum.add(&name, blake3::hash(&bytes));
        Ok(Some((name, bytes)))
    }

    fn finds(&mut self) -> Finds<'_> {
        let files = std::iter::from_fn(|| self.take_under(ARCHIVE, ArchiveFile::MOST_BYTES).transpose());
        Box::new(files.flat_map(|file| -> Finds {
            match file.and_then(|(name, bytes)| ArchiveFile::new(bytes, &name)) {
                Ok(file) => Box::new(file.map(Ok)),
                Err(cause) => Box::new([Err(cause)].into_iter()),
            }
        }))
    }

    fn other_files(
        &mut self,
        mut on_file: impl FnMut(Entry) -> Result<(), LogError>,
    ) -> Result<(), LogError> {
        loop {
            let expected = self.sum.text();
            if let Some((_, sum)) = self.take_under(SUM, TEXT_BYTES)? {
                let is_right = sum == expected.as_bytes();
                return if is_right {
                    Ok(())
                } else {
                    Err(damage("its files have changed since it was made"))
                };
            }
            let entry = self.entries.next().ok_or_else(|| damage("it is cut short"))?.map_err(unreadable)?;
            let (name, header) = (entry.path().map_err(unreadable)?.into_owned(), entry.header().clone());
            let kind = header.entry_type();
            if !is_fit(&name) || !(kind.is_file() || kind.is_dir()) {
                return Err(damage(&format!("{} has no place in a home", name.display())));
            }
            let age = Duration::from_secs(header.mtime().map_err(unreadable)?);
            let mut content = Hashing::new(entry);
            on_file(Entry {
                name: &name,
                content: kind.is_file().then_some(&mut content),
                modified: SystemTime::UNIX_EPOCH.checked_add(age).unwrap_or(SystemTime::UNIX_EPOCH),
                is_executable: header.mode().map_err(unreadable)? & 0o100 != 0,
            })?;
            io::copy(&mut content, &mut io::sink()).map_err(unreadable)?;
            self.sum.add(&name, content.hasher.finalize());
        }
    }
}

fn damage(problem: &str) -> LogError {
    LogError::Damaged(problem.into())
}

fn unreadable(cause: io::Error) -> LogError {
    LogError::Damaged(format!("it is cut short or damaged ({cause})"))
}
