//! The baseline file, which `compare --save` writes and `--baseline` reads, so that an old release is run and
//! paid for only once.

use std::fs;
use std::io;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use dryworld_audit::redacted;
use dryworld_input::{Document, FieldError, InputError, SlipRules, unknown_name};
use dryworld_sim::{DRAW_VERSION, KindSet, Seed, Verdict};
use dryworld_world::WORLD_VERSION;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::error::CompareError;
use super::release::Release;
use super::setup::{ComparisonSetup, ScenarioId};
use crate::files::staged_file;
use crate::results::{RunScore, RunTable};

const FORMAT_VERSION: u32 = 1;
/// The limit on all the runs in a file, which keeps it within the size that `dryworld_input` reads.
const MAX_RUNS: u64 = 50_000;

/// The contents of a baseline file.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct BaselineFile {
    version: u32,
    schedule_version: u64,
    world_version: u64,
    first_seed: Seed,
    runs: NonZeroU64,
    faults: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    graded: bool,
    scenarios: Vec<ScenarioId>,
    releases: Vec<SavedRelease>,
}

/// One release in a baseline file.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedRelease {
    name: String,
    agent: String,
    /// One table for each scenario.
    results: Vec<RunTable>,
}

/// Fails if the file was written by a newer dryworld.
fn check_versions(document: &Document) -> Result<(), InputError> {
    document.check_version(FORMAT_VERSION)?;
    document.check_version_at("schedule_version", "its schedule of faults", DRAW_VERSION)?;
    document.check_version_at("world_version", "its world", WORLD_VERSION)
}

/// A baseline that was read from a file: one release, and the setup that it ran.
pub struct SavedBaseline {
    document: Document,
    /// The scenarios, seeds and faults that the release ran.
    pub setup: ComparisonSetup,
    release: SavedRelease,
}

impl SavedBaseline {
    /// Reads the release called `name`, or with no name the file's only release.
    pub fn read(path: &Path, name: Option<&str>) -> Result<Self, InputError> {
        let document = Document::open(path)?;
        check_versions(&document)?;
        let mut file: BaselineFile =
            document.read_without_slips(&SlipRules::NO_BLANKS).map_err(|mut error| {
                error.message += " A baseline is a file that `dryworld compare --save` wrote.";
                error
            })?;
        let error_at = |field: &str, message: String| document.locate(FieldError::new(field, message));
        if file.schedule_version != DRAW_VERSION {
            let message = "its seeds drew different faults from those in this version of dryworld. Save the baseline again.";
            return Err(error_at("schedule_version", message.to_owned()));
        }
        if file.world_version != WORLD_VERSION {
            let message = "its tools gave different answers from those in this version of dryworld. Save the baseline again.";
            return Err(error_at("world_version", message.to_owned()));
        }
        let kinds = file.faults.parse::<KindSet>().map_err(|error| error_at("faults", error.to_string()))?;
        let names: Vec<&str> = file.releases.iter().map(|release| release.name.as_str()).collect();
        let index = match name {
            Some(name) => match names.iter().position(|other| *other == name) {
                Some(index) => index,
                None => return Err(error_at("releases", unknown_name("release", name, &names))),
            },
            None if names.len() == 1 => 0,
            None => {
                let message = format!(
                    "it has {} releases ({}). Choose one with --baseline {}:NAME.",
                    names.len(),
                    names.join(", "),
                    path.display()
                );
                return Err(error_at("releases", message));
            }
        };
        let release = file.releases.remove(index);
        let setup = ComparisonSetup {
            scenarios: file.scenarios,
            first_seed: file.first_seed,
            runs: file.runs.get(),
            kinds,
            is_graded: file.graded,
        };
        let is_consistent = |table: &RunTable| {
            let verdict_fits =
                |score: &RunScore| (score.verdict == Verdict::Failed) != score.violations.is_empty();
            table.runs.len() as u64 == setup.runs
                && table.extra_fault_free.is_some() == (setup.first_seed != Seed(0))
                && table.scores().all(verdict_fits)
        };
        if release.results.len() != setup.scenarios.len() || !release.results.iter().all(is_consistent) {
            let message = "these results lack runs, or disagree with themselves. Save the baseline again.";
            return Err(error_at(&format!("releases.{index}.results"), message.to_owned()));
        }
        Ok(Self { document, setup, release })
    }

    /// Returns the release, with its tables in the order of the scenarios in `setup`. Fails if it ran other
    /// scenarios, seeds or faults, since then its runs cannot be paired with new ones.
    pub fn paired_with(self, setup: &ComparisonSetup) -> Result<Release, InputError> {
        let Self { document, setup: saved, release } = self;
        let error_at = |field: &str, difference: String, advice: &str| {
            let message =
                format!("{difference}, so the runs cannot be paired. {advice}, or save the baseline again.");
            Err(document.locate(FieldError::new(field, message)))
        };
        if saved.first_seed != setup.first_seed {
            let difference = format!("its first seed is {}, not {}", saved.first_seed, setup.first_seed);
            return error_at("first_seed", difference, "Drop --seed");
        }
        if saved.runs != setup.runs {
            return error_at(
                "runs",
                format!("it has {} runs, not {}", saved.runs, setup.runs),
                "Drop --runs",
            );
        }
        if saved.is_graded != setup.is_graded {
            let advice = if saved.is_graded { "Add --grader" } else { "Drop --grader" };
            return error_at("graded", "only one side has a grader".to_owned(), advice);
        }
        if saved.kinds != setup.kinds {
            let differing =
                KindSet::all().filter(|kind| saved.kinds.contains(kind) != setup.kinds.contains(kind));
            return error_at("faults", format!("only one side draws {differing}"), "Drop --faults");
        }
        for (index, old) in saved.scenarios.iter().enumerate() {
            match setup.scenarios.iter().find(|new| new.name == old.name) {
                None => {
                    return error_at(
                        &format!("scenarios.{index}"),
                        format!("it also ran {}", old.name),
                        "Name that too",
                    );
                }
                Some(new) if !new.pairs_with(old) => {
                    let difference = format!(
                        "{} has changed since, or --forms, --injections, --require or --at-least-once has",
                        old.name
                    );
                    return error_at(&format!("scenarios.{index}.digest"), difference, "Use it as it was");
                }
                Some(_) => {}
            }
        }
        let mut tables = Vec::new();
        for new in &setup.scenarios {
            match saved.scenarios.iter().position(|old| new.pairs_with(old)) {
                Some(index) => tables.push(release.results[index].clone()),
                None => return error_at("scenarios", format!("it never ran {}", new.name), "Leave that out"),
            }
        }
        Ok(Release { name: release.name, agent: release.agent, tables, live: None })
    }
}

/// The writer of a baseline file. The runs in an existing file were paid for, so only a complete new file replaces it.
pub struct BaselineWriter {
    path: PathBuf,
}

impl BaselineWriter {
    /// Checks, before any of the `runs` is made, that they will fit in a file, that `path` can be written, and that it
    /// does not hold a baseline from a newer dryworld.
    pub fn prepare(path: &Path, runs: u64) -> Result<Self, CompareError> {
        if runs > MAX_RUNS {
            return Err(CompareError::TooManyRunsToSave { runs, limit: MAX_RUNS });
        }
        let writer = Self { path: path.to_owned() };
        writer.staged_file("").map_err(|error| CompareError::BadPath(path.to_owned(), error))?;
        match Document::open(path).and_then(|existing| check_versions(&existing)) {
            Err(error) if error.is_newer() => Err(CompareError::NewerBaseline(error)),
            _ => Ok(writer),
        }
    }

    /// A temporary file beside the path, which holds `text`.
    fn staged_file(&self, text: &str) -> io::Result<NamedTempFile> {
        if fs::metadata(&self.path).is_ok_and(|found| !found.is_file()) {
            return Err(io::Error::other("it is not a plain file"));
        }
        staged_file(self.path.parent().unwrap_or(Path::new("")), text)
    }

    /// Saves the scores of `releases`, unless one of them is unfit to be a baseline.
    pub(super) fn write(&self, setup: &ComparisonSetup, releases: &[&Release]) -> Result<(), CompareError> {
        let mut saved = Vec::new();
        for Release { name, agent, tables, .. } in releases {
            let scores = || tables.iter().flat_map(RunTable::scores);
            if scores().any(|score| score.missing) {
                return Err(CompareError::ReleaseCutShort(self.path.clone(), name.clone()));
            }
            if !scores().any(RunScore::is_judged) {
                return Err(CompareError::ReleaseNotJudged(self.path.clone(), name.clone()));
            }
            saved.push(SavedRelease { name: name.clone(), agent: redacted(agent), results: tables.clone() });
        }
        let file = BaselineFile {
            version: FORMAT_VERSION,
            schedule_version: DRAW_VERSION,
            world_version: WORLD_VERSION,
            first_seed: setup.first_seed,
            runs: NonZeroU64::new(setup.runs).expect("a comparison has runs"),
            faults: setup.kinds.to_string(),
            graded: setup.is_graded,
            scenarios: setup.scenarios.clone(),
            releases: saved,
        };
        let text = serde_json::to_string_pretty(&file).expect("a baseline is plain data") + "\n";
        self.replace_file(&text).map_err(|error| CompareError::WriteFailed(self.path.clone(), error))
    }

    fn replace_file(&self, text: &str) -> io::Result<()> {
        self.staged_file(text)?.persist(&self.path)?;
        Ok(())
    }
}
