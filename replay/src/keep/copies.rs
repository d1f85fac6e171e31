//! A home's two copies of the log, ready to be surveyed, and which log they are.

use std::path::{Path, PathBuf};

use cos_engine::{
    ids::Seq,
    log::{
        Format, Layout, LogError, Pages,
        archive::archive_files,
        salvage::{ArchiveFile, Find},
    },
    record::chain_start,
};

use super::{
    KeepError, Keeper, Result,
    sled_reader::SledReader,
    survey::{Copy, Finds, Problem, Side},
};

pub struct Copies<'a> {
    /// Absent if nothing that can be read says.
    pub format: Option<Format>,
    pub format_problem: Option<Problem>,
    /// Where they disagree and both are sound, the first is believed.
    pub copies: Vec<Copy<'a>>,
}

impl<'a> Copies<'a> {
    pub fn one(format: Format, side: Side, finds: Finds<'a>) -> Self {
        Self { format: Some(format), format_problem: None, copies: vec![Copy { side, finds }] }
    }

    /// The archive's word on the format comes first, since only it has a checksum.
    pub fn of(home: &Layout, log: Finds<'a>, archive: Finds<'a>) -> Result<Self> {
        let stated = match Format::read(&home.format()) {
            Err(LogError::Damaged(_)) => None,
            stated => stated?,
        };
        let archived = archived_format(&home.archive())?;
        if stated.is_none() && !Pages::exist(&home.log()) && archive_files(&home.archive())?.is_empty() {
            return Err(KeepError::NoLog(home.root.clone()));
        }
        let mut log = log.peekable();
        if let (Some(stated), Some(archived)) = (stated, archived)
            && stated.log != archived.log
            && matches!(log.peek(), Some(Ok(Find::Page(first))) if first.follows(Seq::ZERO, chain_start(stated.log)))
        {
            return Err(KeepError::TwoLogs(home.log(), home.archive()));
        }
        let format = archived.or(stated);
        let format_problem = (stated.is_none() || stated != format)
            .then(|| Problem::general(format!("{} is missing or damaged", home.format().display())));
        let copies = vec![
            Copy { side: Side::Log, finds: Box::new(log) },
            Copy { side: Side::Archive, finds: archive },
        ];
        Ok(Self { format, format_problem, copies })
    }
}

impl Keeper {
    pub(super) fn stopped_copies(&self, scratch: &Path) -> Result<Copies<'static>> {
        let folder = self.home.log();
        let log: Finds = match Pages::exist(&folder) {
            true => Box::new(SledReader::pages(&self.program, &folder, scratch)?),
            false => missing(&folder.join("db")),
        };
        Copies::of(&self.home, log, archive_finds(&self.home.archive())?)
    }
}

pub fn archive_finds(folder: &Path) -> Result<Finds<'static>, LogError> {
    if !folder.exists() {
        return Ok(missing(folder));
    }
    let paths = archive_files(folder)?;
    let last = paths.last().cloned();
    Ok(Box::new(paths.into_iter().flat_map(move |path| -> Finds {
        let is_last = Some(&path) == last.as_ref();
        match ArchiveFile::read(&path) {
            Ok(file) => Box::new(file.map(move |find| match find {
                Find::Torn(_) if !is_last => Ok(Find::Damage(format!("{} is cut short", path.display()))),
                find => Ok(find),
            })),
            Err(cause) => Box::new([Err(cause)].into_iter()),
        }
    })))
}

fn missing(path: &Path) -> Finds<'static> {
    Box::new([Ok(Find::Damage(format!("{} is missing", path.display())))].into_iter())
}

fn archived_format(folder: &Path) -> Result<Option<Format>> {
    let mut first: Option<(Format, PathBuf)> = None;
    for path in archive_files(folder)? {
        let Some(format) = ArchiveFile::format(&path)? else { continue };
        let (expected, witness) = first.get_or_insert((format, path.clone()));
        if format != *expected {
            return Err(KeepError::TwoLogs(witness.clone(), path));
        }
    }
    Ok(first.map(|(format, _)| format))
}
