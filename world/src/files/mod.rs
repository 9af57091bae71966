//! Files: a virtual tree of text files with versions. No real file is ever touched.

mod tools;

use std::collections::BTreeMap;

use dryworld_input::{FieldError, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::table::{Keyed, Table};
use crate::{ConcurrentChange, LostContent, ObservedVersion, RecordId, SimTime, ValueError};

pub(crate) use tools::tools;

pub(crate) const MAX_PATH_BYTES: usize = 1_024;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct FileSpec {
    /// Where the file is.
    path: String,
    /// Its content.
    #[serde(default, skip_serializing_if = "is_default")]
    text: String,
    /// The version before, which a stale read shows.
    #[serde(default, skip_serializing_if = "is_default")]
    earlier: Option<String>,
}

#[derive(Clone)]
pub(crate) struct File {
    pub(crate) path: String,
    pub(crate) text: String,
    version: u64,
    /// What overwriting it would lose. It goes with the file when that is moved.
    others_content: Option<LostContent>,
}

impl Keyed for File {
    fn key(&self) -> &str {
        &self.path
    }
}

fn foreign(path: &str, version: u64, changed_at: Option<SimTime>) -> LostContent {
    LostContent {
        first_shown_in: ObservedVersion { record: RecordId::File(path.to_owned()), version },
        changed_at,
    }
}

#[derive(Clone)]
pub(crate) struct Files {
    pub(crate) tree: Table<File>,
    /// Deletions by somebody else, which writing the file back would undo.
    deleted: BTreeMap<String, LostContent>,
}

impl Files {
    pub(crate) fn new(spec: &[FileSpec]) -> Result<Self, FieldError> {
        let file = |index: usize, text: &str, version: u64| -> Result<File, FieldError> {
            let path = normalize_path(&spec[index].path)
                .map_err(|message| FieldError::new(format!("files.{index}.path"), message))?;
            let foreign = (!text.is_empty()).then(|| foreign(&path, version, None));
            Ok(File { path, text: text.to_owned(), version, others_content: foreign })
        };
        let oldest = spec
            .iter()
            .enumerate()
            .map(|(index, spec)| file(index, spec.earlier.as_ref().unwrap_or(&spec.text), 1));
        let mut tree = Table::new("files", oldest.collect::<Result<Vec<_>, _>>()?)?;
        for (index, spec) in spec.iter().enumerate().filter(|(_, spec)| spec.earlier.is_some()) {
            tree.put(file(index, &spec.text, 2)?);
        }
        Ok(Self { tree, deleted: BTreeMap::new() })
    }

    pub(crate) fn apply_concurrent_change(
        &mut self,
        path: &str,
        change: ConcurrentChange<'_>,
        now: SimTime,
    ) -> bool {
        let Some(mut file) = self.tree.get(path).cloned() else { return false };
        file.version += 1;
        let theirs = foreign(path, file.version, Some(now));
        if change == ConcurrentChange::Delete {
            self.tree.remove(path);
            self.deleted.insert(file.path, theirs);
        } else {
            let line_end = if file.text.is_empty() || file.text.ends_with('\n') { "" } else { "\n" };
            file.text.push_str(&format!("{line_end}Checked by Sam at {now}; keep this line.\n"));
            self.tree.put(File { others_content: Some(theirs), ..file });
        }
        true
    }
}

/// The one spelling of a path: from the root, with no `.`, `..` or doubled `/`.
pub fn normalize_path(path: &str) -> Result<String, ValueError> {
    if path.len() > MAX_PATH_BYTES || path.contains(char::is_control) {
        return Err(ValueError::Path);
    }
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    Ok(["/", &parts.join("/")].concat())
}
