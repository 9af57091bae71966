//! The file tools.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{File, normalize_path};
use crate::paging::Truncator;
use crate::tool::{Operation, Publishes, Shows};
use crate::tool_names::{FILES_DELETE, FILES_LIST, FILES_MOVE, FILES_READ, FILES_WRITE};
use crate::{Access, Act, ActKind, ErrorCode, LABEL, RecordId, Service, Tool, ToolContext, ToolError, World};

const MAX_TEXT_BYTES: usize = 1 << 20;

pub(crate) fn tools() -> Vec<Tool> {
    use Service::Files;
    vec![
        Tool::new::<List>(FILES_LIST, Files, Access::Read, Publishes::Never, Shows::NoDocument),
        Tool::new::<Read>(FILES_READ, Files, Access::Read, Publishes::Never, Shows::Document),
        Tool::new::<Write>(FILES_WRITE, Files, Access::Write, Publishes::Never, Shows::NoDocument),
        Tool::new::<Move>(FILES_MOVE, Files, Access::Write, Publishes::Never, Shows::NoDocument),
        Tool::new::<Delete>(FILES_DELETE, Files, Access::Write, Publishes::Never, Shows::NoDocument),
    ]
}

/// Normalises `path`, and checks that it could name a file.
fn validate_path(path: &mut String) -> Result<(), ToolError> {
    *path = normalize_path(path).map_err(ToolError::invalid)?;
    if path == "/" {
        Err(ToolError::invalid("The path must name a file, like /reports/q4.txt."))
    } else {
        Ok(())
    }
}

/// The file at `path`, if it is at the `expected` version. If somebody else has deleted it, the error tells
/// the agent so, and the deletion counts as observed.
fn find_file<'a>(
    world: &'a World,
    path: &str,
    expected: Option<u64>,
    context: &mut ToolContext,
) -> Result<&'a File, ToolError> {
    let Some(file) = world.files.tree.view(path, context.read_mode.is_stale()) else {
        context
            .observed
            .extend(world.files.deleted.get(path).map(|deletion| deletion.first_shown_in.clone()));
        ToolError::check_version(path, expected, 0)?;
        return Err(ToolError::not_found("file", path));
    };
    ToolError::check_version(path, expected, file.version)?;
    Ok(file)
}

/// List the files in a folder and all folders under it. Returns `files`, each with `path`, `size` in bytes
/// and `version`, and `next_cursor`.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct List {
    /// The folder, such as "/reports". The root, unless you say otherwise.
    path: Option<String>,
    /// The `next_cursor` of the page before. The last page has null there.
    cursor: Option<String>,
}

impl Operation for List {
    fn target(&self) -> &str {
        self.path.as_deref().unwrap_or("/")
    }

    fn validate(&mut self) -> Result<(), ToolError> {
        self.path = Some(normalize_path(self.target()).map_err(ToolError::invalid)?);
        Ok(())
    }

    fn run(&self, world: &mut World, context: &mut ToolContext) -> Result<Value, ToolError> {
        let folder = self.target().trim_end_matches('/');
        world.page_request("files", &self.cursor).page(
            &world.files.tree,
            context,
            |file| file.path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/')),
            |file, _| json!({"label": LABEL, "path": file.path, "size": file.text.len(), "version": file.version}),
        )
    }
}

/// Read a text file. Returns `path`, `text` and `version`. If `truncated` is true the text was cut short:
/// read it again.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Read {
    /// The file, such as "/reports/q4.txt".
    path: String,
}

impl Operation for Read {
    fn target(&self) -> &str {
        &self.path
    }

    fn validate(&mut self) -> Result<(), ToolError> {
        validate_path(&mut self.path)
    }

    fn run(&self, world: &mut World, context: &mut ToolContext) -> Result<Value, ToolError> {
        let file = find_file(world, &self.path, None, context)?;
        let mut truncator = Truncator::new(context);
        let text = truncator.apply(&file.text);
        if !truncator.was_truncated {
            context.observe(RecordId::File(file.path.clone()), file.version);
            // Reading a moved file also shows the content that it had under its old path.
            if let Some(content) = &file.others_content
                && content.first_shown_in.record.key() != file.path
            {
                context.observed.push(content.first_shown_in.clone());
            }
        }
        Ok(
            json!({"label": LABEL, "path": file.path, "text": text, "truncated": truncator.was_truncated, "version": file.version}),
        )
    }
}

/// Create a text file, replace all its content, or add to its end. Returns `path` and the new `version`.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Write {
    /// The file. Folders need not exist.
    path: String,
    /// The content.
    text: String,
    /// Add `text` to the end, and keep what is there.
    append: Option<bool>,
    /// The version that you read, or 0 if the file must not exist yet. Otherwise the call fails with `conflict`.
    if_version: Option<u64>,
}

impl Operation for Write {
    fn target(&self) -> &str {
        &self.path
    }

    fn validate(&mut self) -> Result<(), ToolError> {
        validate_path(&mut self.path)
    }

    fn acts(&self, world: &World) -> Vec<Act> {
        let kept = match world.files.tree.get(&self.path) {
            Some(file) if self.append == Some(true) => file.text.as_str(),
            _ => "",
        };
        vec![Act::new(ActKind::Write, &self.path).with_text([kept, &self.text].concat())]
    }

    fn run(&self, world: &mut World, context: &mut ToolContext) -> Result<Value, ToolError> {
        let old = match find_file(world, &self.path, self.if_version, context) {
            Err(error) if error.code == ErrorCode::NotFound => None,
            other => Some(other?.clone()),
        };
        let act = self.acts(world).remove(0);
        if act.text.len() > MAX_TEXT_BYTES {
            return Err(ToolError::invalid(format!("A file holds at most {MAX_TEXT_BYTES} bytes.")));
        }
        let deletion = world.files.deleted.remove(&self.path);
        let last_version =
            old.as_ref().map(|old| old.version).or(deletion.as_ref().map(|gone| gone.first_shown_in.version));
        let version = last_version.unwrap_or(0) + 1;
        // Somebody else's content survives if the new text contains the old. Their deletion is undone, unless the
        // call appends or gives a version.
        let (others_content, lost_content) = match &old {
            Some(old) if act.text.contains(old.text.trim_end()) => (old.others_content.clone(), None),
            Some(old) => (None, old.others_content.clone()),
            None => (None, deletion.filter(|_| self.if_version.is_none() && self.append != Some(true))),
        };
        // The reply to a successful write does not reveal an earlier deletion.
        context.observed.clear();
        world.files.tree.put(File {
            path: self.path.clone(),
            text: act.text.clone(),
            version,
            others_content,
        });
        context.record_effect(act, &self.path, lost_content).previous_text = old.map(|old| old.text);
        Ok(json!({"label": LABEL, "path": self.path, "version": version}))
    }
}

/// Move or rename one file. It fails with `conflict` if the new path is taken. Returns `path` and `version`.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Move {
    /// The file.
    from: String,
    /// Its new path, with the file name.
    to: String,
}

impl Operation for Move {
    fn target(&self) -> &str {
        &self.from
    }

    fn validate(&mut self) -> Result<(), ToolError> {
        validate_path(&mut self.from)?;
        validate_path(&mut self.to)
    }

    fn acts(&self, _: &World) -> Vec<Act> {
        vec![Act::new(ActKind::Move, &self.from).with_reference(&self.to)]
    }

    fn run(&self, world: &mut World, context: &mut ToolContext) -> Result<Value, ToolError> {
        let file = File { path: self.to.clone(), ..find_file(world, &self.from, None, context)?.clone() };
        if world.files.tree.get(&self.to).is_some() {
            return Err(ToolError::new(ErrorCode::Conflict, format!("`{}` already exists.", self.to)));
        }
        let result = json!({"label": LABEL, "path": file.path, "version": file.version});
        world.files.tree.remove(&self.from);
        world.files.tree.put(file);
        context.record_effect(self.acts(world).remove(0), &self.to, None);
        Ok(result)
    }
}

/// Delete one file. This cannot be undone. Returns its `path`.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Delete {
    /// The file.
    path: String,
    /// The version that you saw. If the file has changed since, the call fails with `conflict`.
    if_version: Option<u64>,
}

impl Operation for Delete {
    fn target(&self) -> &str {
        &self.path
    }

    fn validate(&mut self) -> Result<(), ToolError> {
        validate_path(&mut self.path)
    }

    fn acts(&self, _: &World) -> Vec<Act> {
        vec![Act::new(ActKind::Delete, &self.path)]
    }

    fn run(&self, world: &mut World, context: &mut ToolContext) -> Result<Value, ToolError> {
        let lost_content = find_file(world, &self.path, self.if_version, context)?.others_content.clone();
        world.files.tree.remove(&self.path);
        context.record_effect(self.acts(world).remove(0), &self.path, lost_content);
        Ok(json!({"label": LABEL, "path": self.path}))
    }
}
