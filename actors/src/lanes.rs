//! The lanes: those built in, and the owner's files, which are read again as they change.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::Read,
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use cos_engine::{
    attachment,
    lane::{self, Lane},
    limits,
    log::files,
    ports::tool::Tool,
    prompt::{Catalog, Outfit},
    turn::Turn,
};

use crate::core::Core;

/// How stale the list that a model is shown may be. A delegation always reads afresh.
const FRESH_FOR: Duration = Duration::from_millis(500);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LaneFile {
    pub name: String,
    /// Absent for a lane that is built in.
    pub path: Option<String>,
    /// The error is why the file is no lane.
    pub lane: Result<Lane, String>,
}

pub struct Shelf {
    pub files: Vec<LaneFile>,
    source: Arc<[Tool]>,
    /// Every tool that a lane could be given.
    pub tools: Vec<Tool>,
    /// Absent if no lane has a tool.
    pub delegate: Option<Tool>,
}

impl Core {
    /// Adds the tools that depend on the turn: for its attachments, and to delegate.
    pub fn equip(&self, turn: &Turn, mut outfit: Outfit) -> Outfit {
        let reads_attachments = match turn.charter() {
            Some(charter) => charter.reads_attachments,
            None => self.has_attachments(turn),
        };
        outfit.extra.extend(reads_attachments.then(attachment::read_tool));
        if turn.mandate.is_none() {
            let delegate = self.shelf_within(FRESH_FOR).delegate.clone().filter(|tool| outfit.allows(tool));
            outfit.extra.extend(delegate);
        }
        outfit
    }

    pub fn shelf(&self) -> Arc<Shelf> {
        self.shelf_within(Duration::ZERO)
    }

    fn shelf_within(&self, age: Duration) -> Arc<Shelf> {
        let (source, mut kept) = (self.ports.tools.tools(), self.lanes.lock());
        let current = kept.as_ref().filter(|(_, shelf)| Arc::ptr_eq(&shelf.source, &source));
        if let Some((_, shelf)) = current.filter(|(read, _)| read.elapsed() < age) {
            return shelf.clone();
        }
        let files = read_all(&self.log.layout().lanes());
        let shelf = current
            .map(|(_, shelf)| shelf.clone())
            .filter(|shelf| shelf.files == files)
            .unwrap_or_else(|| {
                let tools = Catalog::new(source.clone(), &self.settings.redactor).tools;
                let lanes = files.iter().flat_map(|file| &file.lane);
                let usable =
                    Vec::from_iter(lanes.filter(|lane| !lane.reach(&Outfit::default(), &tools).is_empty()));
                let delegate = (!usable.is_empty()).then(|| lane::delegate_tool(&usable));
                Arc::new(Shelf { files, source, tools, delegate })
            });
        kept.insert((Instant::now(), shelf)).1.clone()
    }
}

/// A bad file takes its built-in namesake away too, since that may allow what the owner meant to forbid.
fn read_all(folder: &Path) -> Vec<LaneFile> {
    let built_in =
        Lane::built_in().map(|lane| LaneFile { name: lane.name.clone(), path: None, lane: Ok(lane) });
    let mut all: BTreeMap<_, _> = built_in.map(|file| (file.name.clone(), file)).collect();
    let listed = files::if_present(fs::read_dir(folder)).and_then(|entries| {
        entries.into_iter().flatten().map(|it| Ok(it?.path())).collect::<Result<Vec<_>, _>>()
    });
    let mut paths = match listed {
        Ok(paths) => paths,
        Err(cause) => {
            let path = Some(folder.display().to_string());
            return vec![LaneFile { name: String::new(), path, lane: Err(cause.to_string()) }];
        }
    };
    let name_of = |path: &Path| path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
    paths.retain(|it| {
        it.extension().is_some_and(|it| it.eq_ignore_ascii_case("md")) && !name_of(it).starts_with('.')
    });
    paths.sort();
    for (nth, path) in paths.iter().enumerate() {
        let name = name_of(path);
        let lane = match nth < limits::LANES {
            true => read(path).and_then(|text| Lane::parse(&name, &text)),
            false => Err(format!("only the first {} files are read", limits::LANES)),
        };
        all.insert(name.clone(), LaneFile { name, path: Some(path.display().to_string()), lane });
    }
    all.into_values().collect()
}

fn read(path: &Path) -> Result<String, String> {
    // Opening a pipe would wait for ever.
    if !path.is_file() {
        return Err("it is not a file".into());
    }
    let mut bytes = Vec::new();
    let read =
        File::open(path).and_then(|file| file.take(limits::LANE_FILE_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|cause| cause.to_string())? as u64 > limits::LANE_FILE_BYTES {
        return Err(format!("it is over {} KiB; shorten it", limits::LANE_FILE_BYTES >> 10));
    }
    String::from_utf8(bytes).map_err(|_| "it is not UTF-8; save it as that".into())
}
