//! A use of an agent's own tools, as a call for the broker.

use std::path::{Component, Path, PathBuf};

use cos_engine::{
    ids::ToolName,
    workspace::{Mode, Visit},
};
use serde_json::Value;

/// No tool has this name, so the call is on record and never runs.
pub const OUTSIDE: &str = "outside_the_workspace";

const PLACES: [&str; 2] = ["path", "folder"];

#[derive(Debug, Clone)]
pub struct Site {
    pub visit: Visit,
    /// With no link in it.
    pub folder: PathBuf,
}

impl Site {
    pub fn may_edit(&self) -> bool {
        self.visit.mode == Mode::Edit
    }

    /// Its name and arguments. `arguments` is an object, whose `path` and `folder` are each a path or a list of them.
    pub fn call<'a>(&self, tool: &'a ToolName, mut arguments: Value) -> (&'a str, Value) {
        let name = if self.holds(&arguments) { tool.as_str() } else { OUTSIDE };
        if let Some(fields) = arguments.as_object_mut() {
            fields.insert("workspace".into(), self.visit.workspace.as_str().into());
            let paths =
                fields.iter_mut().filter(|(key, _)| PLACES.contains(&key.as_str())).flat_map(|(_, path)| {
                    match path {
                        Value::Array(paths) => paths.as_mut_slice(),
                        path => std::slice::from_mut(path),
                    }
                });
            for path in paths {
                *path = path.as_str().and_then(|it| self.inner(it)).map_or(path.clone(), Value::from);
            }
        }
        (name, arguments)
    }

    /// Whether every path of a call leads into the workspace, as things stand now.
    pub fn holds(&self, arguments: &Value) -> bool {
        let is_inside = |path: &Value| path.as_str().and_then(|path| self.inner(path)).is_some();
        PLACES.into_iter().all(|key| match &arguments[key] {
            Value::Null => true,
            Value::Array(paths) => paths.iter().all(is_inside),
            path => is_inside(path),
        })
    }

    /// Where a path really leads, from the workspace's top. That is what a gate shows.
    fn inner(&self, path: &str) -> Option<String> {
        // A CLI may expand the first, trim the second, and resolve `..` before it follows a link.
        let is_plain = !path.starts_with('~') && path.trim() == path;
        if !is_plain || Path::new(path).components().any(|part| part == Component::ParentDir) {
            return None;
        }
        let whole = self.folder.join(path);
        let existing = whole.ancestors().find(|part| part.symlink_metadata().is_ok())?;
        let real = existing.canonicalize().ok()?.join(whole.strip_prefix(existing).ok()?);
        let inner: PathBuf = real.strip_prefix(&self.folder).ok()?.components().collect();
        Some(inner.to_str().filter(|inner| !inner.is_empty()).unwrap_or(".").into())
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::symlink};

    use super::*;

    #[test]
    fn a_path_counts_as_where_it_really_leads() {
        let scratch = tempfile::tempdir().unwrap();
        let folder = scratch.path().canonicalize().unwrap().join("shop");
        fs::create_dir_all(folder.join("src")).unwrap();
        for (target, link) in [("..", "up"), ("src", "code"), ("../absent", "dangling")] {
            symlink(target, folder.join(link)).unwrap();
        }
        let site =
            Site { visit: Visit { workspace: "shop".into(), mode: Mode::Edit }, folder: folder.clone() };
        let full = |rest| format!("{}{rest}", folder.display());

        for (path, inner) in
            [(full(""), "."), (full("/code/new/é.rs"), "src/new/é.rs"), ("./src/".into(), "src")]
        {
            assert_eq!(site.inner(&path).as_deref(), Some(inner));
        }
        for path in [&full("-two/a"), "../a", "up/a", "dangling", "~/a", " /etc", "/etc", "code/../../a"] {
            assert_eq!(site.inner(path), None, "{path}");
        }
    }
}
