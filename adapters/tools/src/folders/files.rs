//! What is particular to granted folders: any text file, under its folder's name, and no write unasked.

use std::path::PathBuf;

use cos_engine::ports::tool::Class::{self, Execute, Read};

use super::{Row, create, edit, error::FolderError, list, read, search};

#[derive(Default)]
pub struct FilesConfig {
    pub grants: Vec<Grant>,
    /// Files and folders that no grant reaches: the home of cos, and key files.
    pub secrets: Vec<PathBuf>,
}

pub struct Grant {
    /// What a model's paths start with.
    pub name: String,
    pub root: PathBuf,
    pub writable: bool,
    /// Its files are the owner's own words.
    pub trusted: bool,
}

/// A write is `execute`, because a script or a setting runs later, with nobody asked.
#[rustfmt::skip]
pub fn rows(files: &FilesConfig) -> [Row; 5] {
    let listing = format!("List the owner's files. Every path starts with a folder's name: {}.", files.names());
    [
        ("list", Read, listing, list::PARAMETERS, list::run),
        ("read", Read, "Read a text file. A long one comes in pages.".into(), read::PARAMETERS, read::run),
        ("search", Read, "Find the owner's files by a few key words, best first.".into(),
            search::PARAMETERS, search::run),
        ("create", Execute, "Create a new text file.".into(), create::PARAMETERS, create::run),
        ("edit", Execute, "Replace old, which must occur exactly once in the file, by new.".into(),
            edit::PARAMETERS, edit::run),
    ]
}

impl FilesConfig {
    pub(super) fn why_off(&self, class: Class) -> Option<&'static str> {
        if class == Read {
            let advice =
                r#"No folder is granted. Add one to config.toml: [files] docs = { path = "~/Documents" }"#;
            return self.grants.is_empty().then_some(advice);
        }
        let advice = "No folder is writable. Give one `writable = true` under [files] in config.toml.";
        self.grants.iter().all(|grant| !grant.writable).then_some(advice)
    }

    pub(super) fn locate<'a>(&self, given: &'a str) -> Result<(&Grant, &'a str), FolderError> {
        let given = given.trim_start_matches("./");
        let (name, inside) = given.split_once('/').unwrap_or((given, ""));
        let grant = self.grants.iter().find(|grant| grant.name == name);
        Ok((grant.ok_or_else(|| FolderError::NotGranted(self.names()))?, inside))
    }

    fn names(&self) -> String {
        let name =
            |grant: &Grant| format!("{}/{}", grant.name, if grant.writable { "" } else { " (read-only)" });
        self.grants.iter().map(name).collect::<Vec<_>>().join(", ")
    }
}
