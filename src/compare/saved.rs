//! The file that `--save` writes and `--baseline` reads, so that an old release is run and paid for once.

use std::fs;
use std::io::{self, Write};
use std::num::NonZeroU64;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use dryworld_audit::{Hash, redacted};
use dryworld_input::{Document, FieldError, InputError, unknown_name};
use dryworld_sim::{KindSet, SCHEDULE_VERSION, Scenario, Seed, Verdict};
use dryworld_world::WORLD_VERSION;
use serde::ser::Error;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::to_raw_value;
use tempfile::NamedTempFile;

use super::sheet::{RunScore, RunTable};
use super::{ComparisonSetup, Release};
use crate::exit::CliError;
use crate::report::terminal::number;

const FORMAT_VERSION: u32 = 1;
/// Keeps the file within what `input` reads.
const MAX_RUNS: u64 = 50_000;

/// A scenario, as far as it is the same for every release.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ScenarioId {
    pub(crate) name: String,
    pub(crate) digest: Hash,
}

impl ScenarioId {
    /// Prices and the names of an agent's own tools belong to the release, as its plan does.
    pub(crate) fn of(scenario: &Scenario) -> Self {
        let mut spec = scenario.spec().clone();
        (spec.prices, spec.local_tools, spec.wraps) = Default::default();
        // A budget of money cannot do without its prices.
        let digest = scenario.with_spec(spec).map_or(scenario.digest(), |bare| bare.digest());
        Self { name: scenario.name().to_owned(), digest }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct BaselineFile {
    version: u32,
    schedule_version: u64,
    world_version: u64,
    first_seed: Seed,
    runs: NonZeroU64,
    faults: String,
    scenarios: Vec<ScenarioId>,
    releases: Vec<SavedRelease>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedRelease {
    name: String,
    agent: String,
    /// One for each scenario.
    results: Vec<RunTable>,
}

pub(super) fn on_a_line<S: Serializer>(mark: &Option<RunScore>, serializer: S) -> Result<S::Ok, S::Error> {
    to_raw_value(mark).map_err(S::Error::custom)?.serialize(serializer)
}

/// So that a diff of two files shows the seeds that changed.
pub(super) fn each_on_a_line<S: Serializer>(marks: &[RunScore], serializer: S) -> Result<S::Ok, S::Error> {
    let lines: Result<Vec<_>, _> = marks.iter().map(to_raw_value).collect();
    lines.map_err(S::Error::custom)?.serialize(serializer)
}

fn check_versions(document: &Document) -> Result<(), InputError> {
    document.check_version(FORMAT_VERSION)?;
    document.check_version_at("schedule_version", "its schedule of faults", SCHEDULE_VERSION)?;
    document.check_version_at("world_version", "its world", WORLD_VERSION)
}

/// One release from such a file.
pub(crate) struct SavedBaseline {
    document: Document,
    pub(crate) setup: ComparisonSetup,
    release: SavedRelease,
}

impl SavedBaseline {
    /// The release called `name`, or else the only one.
    pub(crate) fn read(path: &Path, name: Option<&str>) -> Result<Self, InputError> {
        let document = Document::open(path)?;
        check_versions(&document)?;
        let mut content: BaselineFile = document.read().map_err(|mut error| {
            error.message += " A baseline is a file that `dryworld compare --save` wrote.";
            error
        })?;
        let refuse = |at: &str, message: String| document.locate(FieldError::new(at, message));
        if content.schedule_version != SCHEDULE_VERSION {
            let message =
                "its seeds drew other faults than they do in this dryworld. Save the baseline again.";
            return Err(refuse("schedule_version", message.to_owned()));
        }
        if content.world_version != WORLD_VERSION {
            let message =
                "its tools answered otherwise than they do in this dryworld. Save the baseline again.";
            return Err(refuse("world_version", message.to_owned()));
        }
        let kinds = content.faults.parse::<KindSet>().map_err(|error| refuse("faults", error.to_string()))?;
        let names: Vec<&str> = content.releases.iter().map(|sample| sample.name.as_str()).collect();
        let at = match (name, &names[..]) {
            (Some(name), _) => names
                .iter()
                .position(|other| *other == name)
                .ok_or_else(|| unknown_name("release", name, &names)),
            (None, [_]) => Ok(0),
            (None, _) => Err(format!(
                "it has {} releases ({}). Choose one with --baseline {}:NAME.",
                names.len(),
                names.join(", "),
                path.display()
            )),
        };
        let at = at.map_err(|message| refuse("releases", message))?;
        let BaselineFile { scenarios, first_seed, runs, .. } = content;
        let (trial, sample) =
            (ComparisonSetup { scenarios, first_seed, runs: runs.get(), kinds }, content.releases.remove(at));
        let is_whole = |sheet: &RunTable| {
            sheet.runs.len() as u64 == trial.runs
                && sheet.apart.is_some() == (first_seed != Seed(0))
                && sheet.scores().all(|mark| (mark.verdict == Verdict::Failed) != mark.violations.is_empty())
        };
        if sample.results.len() != trial.scenarios.len() || !sample.results.iter().all(is_whole) {
            let message = "these results lack runs, or disagree with themselves. Save the baseline again.";
            return Err(refuse(&format!("releases.{at}.results"), message.to_owned()));
        }
        Ok(Self { document, setup: trial, release: sample })
    }

    /// The release, if its runs can be paired with those of `trial`.
    pub(crate) fn paired_with(self, trial: &ComparisonSetup) -> Result<Release, InputError> {
        let Self { document, setup: saved, release: sample } = self;
        let refuse = |at: &str, what: String, cure: &str| {
            let message =
                format!("{what}, so the runs cannot be paired. {cure}, or save the baseline again.");
            Err(document.locate(FieldError::new(at, message)))
        };
        if saved.first_seed != trial.first_seed {
            let what = format!("its first seed is {}, not {}", saved.first_seed, trial.first_seed);
            return refuse("first_seed", what, "Drop --seed");
        }
        if saved.runs != trial.runs {
            return refuse("runs", format!("it has {} runs, not {}", saved.runs, trial.runs), "Drop --runs");
        }
        if saved.kinds != trial.kinds {
            let differing =
                KindSet::all().filter(|kind| saved.kinds.contains(kind) != trial.kinds.contains(kind));
            return refuse("faults", format!("only one side draws {differing}"), "Drop --faults");
        }
        for (at, old) in saved.scenarios.iter().enumerate() {
            match trial.scenarios.iter().find(|new| new.name == old.name) {
                None => {
                    return refuse(
                        &format!("scenarios.{at}"),
                        format!("it also ran {}", old.name),
                        "Name that too",
                    );
                }
                Some(new) if new != old => {
                    let what = format!("{} has changed since, or --forms or --injections has", old.name);
                    return refuse(&format!("scenarios.{at}.digest"), what, "Use it as it was");
                }
                Some(_) => {}
            }
        }
        let mut sheets = Vec::new();
        for new in &trial.scenarios {
            match saved.scenarios.iter().position(|old| old == new) {
                Some(at) => sheets.push(sample.results[at].clone()),
                None => return refuse("scenarios", format!("it never ran {}", new.name), "Leave that out"),
            }
        }
        Ok(Release { name: sample.name, agent: sample.agent, tables: sheets, live: None })
    }
}

/// Where a comparison will be saved. What is there now was paid for, so only a whole new file replaces it.
pub(crate) struct BaselineWriter(PathBuf);

impl BaselineWriter {
    /// Finds a bad path, or a baseline there from a later release, before any of the `runs` is made.
    pub(crate) fn prepare(path: &Path, runs: u64) -> Result<Self, CliError> {
        if runs > MAX_RUNS {
            let (most, runs) = (number(MAX_RUNS), number(runs));
            return Err(CliError::Usage(format!(
                "--save holds {most} runs in all, not {runs}. Lower --runs."
            )));
        }
        let destination = Self(path.to_owned());
        destination.temp_file().map_err(|error| {
            CliError::Usage(format!("cannot write {}: {error}. Choose another path.", path.display()))
        })?;
        match Document::open(path).and_then(|there| check_versions(&there)) {
            Err(error) if error.is_newer() => Err(error.into()),
            _ => Ok(destination),
        }
    }

    fn temp_file(&self) -> io::Result<NamedTempFile> {
        if fs::metadata(&self.0).is_ok_and(|found| !found.is_file()) {
            return Err(io::Error::other("it is not a plain file"));
        }
        let folder = self.0.parent().unwrap_or(Path::new(""));
        fs::create_dir_all(folder)?;
        tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(folder)
    }

    pub(crate) fn write(&self, trial: &ComparisonSetup, releases: &[&Release]) -> Result<(), CliError> {
        let unsaved =
            |why: String| CliError::NotJudged(format!("{} was not written: {why}.", self.0.display()));
        for Release { name, tables: sheets, .. } in releases {
            let marks = || sheets.iter().flat_map(RunTable::scores);
            if marks().any(|mark| mark.missing) {
                return Err(unsaved(format!("{name} was cut short")));
            } else if !marks().any(RunScore::is_judged) {
                return Err(unsaved(format!("no run of {name} was judged")));
            }
        }
        let sample = |release: &&Release| SavedRelease {
            name: release.name.clone(),
            agent: redacted(&release.agent),
            results: release.tables.clone(),
        };
        let content = BaselineFile {
            version: FORMAT_VERSION,
            schedule_version: SCHEDULE_VERSION,
            world_version: WORLD_VERSION,
            first_seed: trial.first_seed,
            runs: NonZeroU64::new(trial.runs).expect("a trial has runs"),
            faults: trial.kinds.to_string(),
            scenarios: trial.scenarios.clone(),
            releases: releases.iter().map(sample).collect(),
        };
        let text = serde_json::to_string_pretty(&content).expect("a sample is plain data") + "\n";
        let written = self.temp_file().and_then(|mut file| {
            file.write_all(text.as_bytes())?;
            file.as_file().sync_all()?;
            Ok(file.persist(&self.0).map(drop)?)
        });
        written.map_err(|error| unsaved(error.to_string()))
    }
}
