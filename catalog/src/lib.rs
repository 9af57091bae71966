//! Finds and loads scenarios and plans. A scenario may be in a file, in a folder, or built into the binary.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dryworld_guard::Plan;
use dryworld_input::{Document, InputError, read_text, unknown_name};
use dryworld_sim::Scenario;
use include_dir::{Dir, File, include_dir};

static BUILT_IN: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../scenarios");

/// The first release's version of each built-in scenario whose intents have been reworded since.
static EARLIER: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/earlier-scenarios");

const MAX_HAR_BYTES: u64 = 64 << 20;
const MAX_FOLDER_DEPTH: usize = 8;

/// The names of the built-in scenarios, in order.
pub fn built_in_names() -> Vec<&'static str> {
    let mut names: Vec<&str> = built_in_files().filter_map(name_of).collect();
    names.sort_unstable();
    names
}

fn built_in_files() -> impl Iterator<Item = &'static File<'static>> {
    BUILT_IN.files().chain(BUILT_IN.dirs().flat_map(Dir::files))
}

fn name_of(file: &'static File<'static>) -> Option<&'static str> {
    file.path().file_stem()?.to_str()
}

/// The scenario in the file at `source`, or else the built-in one of that name.
pub fn load(source: &Path) -> Result<Arc<Scenario>, InputError> {
    let name = source.display().to_string();
    let built_in = built_in_files()
        .find(|file| name_of(file).is_some_and(|built_in| built_in.eq_ignore_ascii_case(&name)));
    let document = match built_in {
        Some(file) if !source.exists() => Document::parse(&name, file.contents_utf8().unwrap_or_default())?,
        _ if source.exists() || source.extension().is_some() || source.components().count() > 1 => {
            Document::open(source)?
        }
        _ => {
            return Err(InputError::for_file(
                &name,
                format!(
                    "no such file (an agent's command goes after `--`), and {}",
                    unknown_name("built-in scenario", &name, built_in_names())
                ),
            ));
        }
    };
    let read_har = |file: &str| {
        read_text(&source.with_file_name("").join(file), MAX_HAR_BYTES).map_err(|error| error.to_string())
    };
    Scenario::read(&document, read_har).map(Arc::new)
}

/// The built-in scenario called `name` as it is now and as the first release had it, if those differ.
pub fn current_and_earlier(name: &str) -> Option<[Scenario; 2]> {
    let read = |folder: &Dir<'_>| {
        let document =
            Document::parse(name, folder.get_file(format!("{name}.yaml"))?.contents_utf8()?).ok()?;
        Scenario::read(&document, |_| Err(String::new())).ok()
    };
    Some([read(&BUILT_IN)?, read(&EARLIER)?])
}

/// Like [`load`], but refuses a recorded scenario. A checklist's evidence must hold no data from a real
/// system.
pub fn load_synthetic(source: &Path) -> Result<Arc<Scenario>, InputError> {
    let message = "this scenario is labelled recorded, and a checklist takes only synthetic data. Replace its values with `dryworld record --regenerate`.";
    let scenario = load(source)?;
    if scenario.is_recorded() {
        return Err(InputError::for_file(source.display(), message));
    }
    Ok(scenario)
}

/// The name and the text of each built-in file in `folder`.
pub fn built_in_folder(folder: &str) -> impl Iterator<Item = (String, &'static str)> {
    let files = BUILT_IN.get_dir(folder).into_iter().flat_map(Dir::files);
    files.map(|file| {
        (format!("scenarios/{}", file.path().display()), file.contents_utf8().unwrap_or_default())
    })
}

/// The plan in the file at `path`.
pub fn load_plan(path: &Path) -> Result<Arc<Plan>, InputError> {
    Plan::read(&Document::open(path)?).map(Arc::new)
}

/// `sources`, with each folder replaced by the scenario files under it.
pub fn scenario_files(sources: &[PathBuf]) -> Result<Vec<PathBuf>, InputError> {
    expand(sources, &["yaml", "yml", "json"])
}

/// `sources`, with each folder replaced by the files under it that have one of the `extensions`, in order.
pub fn expand(sources: &[PathBuf], extensions: &[&str]) -> Result<Vec<PathBuf>, InputError> {
    let mut files = Vec::new();
    for source in sources {
        let before = files.len();
        if source.is_dir() {
            walk(source, extensions, MAX_FOLDER_DEPTH, &mut files)?;
        } else {
            files.push(source.clone());
        }
        if files.len() == before {
            let message = format!(
                "this folder has no .{} file, so nothing would be tested. Check the path.",
                extensions.join(" or .")
            );
            return Err(InputError::for_file(source.display(), message));
        }
    }
    Ok(files)
}

/// Adds the files under `folder` that have one of the `extensions`, in order. Hidden files and folders are
/// skipped.
fn walk(
    folder: &Path,
    extensions: &[&str],
    depth_left: usize,
    files: &mut Vec<PathBuf>,
) -> Result<(), InputError> {
    if depth_left == 0 {
        return Err(InputError::for_file(
            folder.display(),
            format!("folders nest more than {MAX_FOLDER_DEPTH} deep. Name an inner one."),
        ));
    }
    let entries = fs::read_dir(folder)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>, _>>());
    let mut entries = entries.map_err(|error| {
        InputError::for_file(folder.display(), format!("cannot read it: {error}. Check its permissions."))
    })?;
    entries.retain(|path| path.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b".")));
    entries.sort();
    for path in entries {
        if path.is_dir() {
            walk(&path, extensions, depth_left - 1, files)?;
        } else if path
            .extension()
            .is_some_and(|found| extensions.iter().any(|wanted| found.eq_ignore_ascii_case(wanted)))
        {
            files.push(path);
        }
    }
    Ok(())
}
