//! What a granted folder may hold, and the tools still must not reach.
//!
//! Things are known by device and inode, so neither a link, a mount nor another spelling disguises them.

use std::{
    collections::HashSet,
    fs,
    io::ErrorKind,
    os::unix::fs::MetadataExt as _,
    path::{Path, PathBuf},
};

use cap_std::fs::{Metadata, MetadataExt as _};

use super::{FilesConfig, Grant, error::FolderError};

/// The home keeps its secrets this far down, as in `endpoints/host.token`. Any of them may be a link.
const SECRET_DEPTH: usize = 2;

type Identity = (u64, u64);

pub struct Fence {
    secrets: HashSet<Identity>,
    /// A folder inside another is reached only by its own name, so that its own rules hold.
    other_grants: HashSet<Identity>,
}

impl Fence {
    /// It is put up for each call, because files are replaced.
    pub fn around(grant: &Grant, files: &FilesConfig) -> Result<Self, FolderError> {
        let mut secrets = HashSet::new();
        let mut places: Vec<(PathBuf, usize)> = files.secrets.iter().map(|path| (path.clone(), 0)).collect();
        while let Some((place, depth)) = places.pop() {
            secrets.extend(identity(&place));
            if depth == SECRET_DEPTH || !place.is_dir() {
                continue;
            }
            let entries = match fs::read_dir(&place) {
                // Such as the `lost+found` of a home on a disk of its own.
                Err(error) if depth > 0 && error.kind() == ErrorKind::PermissionDenied => continue,
                entries => entries.map_err(FolderError::NoFence)?,
            };
            for entry in entries {
                let entry = entry.map_err(FolderError::NoFence)?;
                // A plain file is behind its folder's fence already.
                if !entry.file_type().is_ok_and(|kind| kind.is_file()) {
                    places.push((entry.path(), depth + 1));
                }
            }
        }
        let root = grant.root.canonicalize()?;
        if root.ancestors().filter_map(identity).any(|above| secrets.contains(&above)) {
            return Err(FolderError::Secret);
        }
        let own = identity(&root);
        let others = files.grants.iter().map(|other| identity(&other.root)).filter(|other| *other != own);
        Ok(Self { secrets, other_grants: others.flatten().collect() })
    }

    pub fn check(&self, found: &Metadata) -> Result<(), FolderError> {
        match (found.dev(), found.ino()) {
            it if self.secrets.contains(&it) => Err(FolderError::Secret),
            it if self.other_grants.contains(&it) => Err(FolderError::OtherGrant),
            // Nothing tells where its other names are.
            _ if found.is_file() && found.nlink() > 1 => Err(FolderError::HardLink),
            _ => Ok(()),
        }
    }
}

/// Of what `path` leads to, if anything.
fn identity(path: &Path) -> Option<Identity> {
    fs::metadata(path).ok().map(|found| (found.dev(), found.ino()))
}
