//! `dryworld compare`: runs several releases on the same seeds, and holds them to a baseline.

mod candidates;
mod flags;

use std::fs;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use dryworld_report::json::CompareDocument;
use dryworld_report::terminal::warn;
use dryworld_report::{Junit, text};
use dryworld_runner::TestDriver;
use dryworld_runner::compare::{
    Baseline, BaselineWriter, Candidate, CandidateStore, ComparisonSetup, FinishedComparison, SavedBaseline,
    run_comparison,
};
use dryworld_sim::{FaultKind, Seed};

use super::options::{FaultOptions, VerdictOptions};
use super::progress::Progress;
use super::run::check_seeds;
use super::typed_line::typed_line;
use crate::exit::{CliError, Exit, record_exit, report_late_error};
use crate::interrupt::install_interrupt_handler;
use candidates::{Candidates, ReleaseOptions};

/// Two releases that never differ need 189 runs to rule out a drop of two points.
const DEFAULT_RUNS: u64 = 200;

const EXAMPLES: &str = "\
Try it:        dryworld compare pay-invoice --agent careful --agent naive --agent idle
Two releases:  dryworld compare pay-invoice --candidate 'a=./v1' --candidate 'b=./v2' --baseline a
Two models:    dryworld compare pay-invoice --model A --model B -- python3 agent.py {model}
In CI:         dryworld compare pay-invoice --save v1.json -- python3 agent.py
  and later:   dryworld compare pay-invoice --baseline v1.json -- python3 agent.py

Exit codes: 0 no worse; 1 worse; 2 bad usage or input; 3 too small to tell, or not judged.
With no baseline, they are those of `dryworld run`.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// Fail any release that is worse than this one: a release's name, or a file from --save, as FILE or FILE:NAME
    #[arg(long, value_name = "NAME|FILE")]
    baseline: Option<String>,
    /// Save every release's runs, to be a later --baseline
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// How many runs of each scenario, for each release [default: 200, or a saved baseline's]
    #[arg(long, value_name = "N")]
    runs: Option<NonZeroU64>,
    #[command(flatten)]
    verdict: VerdictOptions,
    #[command(flatten)]
    candidates: Candidates,
}

impl Args {
    pub(super) fn execute(self) -> Result<Exit, CliError> {
        let mut releases = self.candidates.releases()?;
        let names: Vec<&str> = releases.iter().map(|release| release.name.as_str()).collect();
        let baseline_index = names.iter().position(|name| Some(*name) == self.baseline.as_deref());
        let saved = match (&self.baseline, baseline_index) {
            (Some(source), None) => Some(self.read_baseline(source, &names)?),
            _ => None,
        };
        if let Some(index) = baseline_index {
            if releases.len() == 1 {
                return Err(CliError::usage(
                    "the baseline is the only release. Name another release to compare with it.",
                ));
            }
            releases[..=index].rotate_right(1);
        }
        if let Some(saved) = &saved {
            for release in &mut releases {
                release.options.faults.faults.get_or_insert(saved.setup.kinds);
            }
        }

        let candidates = self.prepare(&releases)?;
        let setup =
            self.setup(&candidates, &releases[0].options.faults, saved.as_ref().map(|saved| &saved.setup))?;
        let total_runs = setup.total_runs(candidates.len())?;
        let baseline = match saved {
            Some(saved) => Baseline::Saved(saved.paired_with(&setup)?),
            None if baseline_index.is_some() => Baseline::FirstCandidate,
            None => Baseline::None,
        };
        let writer =
            self.save.as_deref().map(|path| BaselineWriter::prepare(path, total_runs)).transpose()?;
        self.verdict.prepare_files()?;

        let finished = run_comparison(setup, baseline, candidates, writer.as_ref(), &mut Progress::default());
        Ok(self.finish(finished))
    }

    /// Checks the options of every release, before any of them runs.
    fn prepare(&self, releases: &[ReleaseOptions]) -> Result<Vec<Candidate>, CliError> {
        let interrupt = install_interrupt_handler();
        let mut candidates = Vec::new();
        for ReleaseOptions { name, options } in releases {
            let config =
                options.config(self.runs.map_or(DEFAULT_RUNS, u64::from)).map_err(|error| match error {
                    CliError::Usage(message) => CliError::Usage(format!("{name}: {message}")),
                    other => other,
                })?;
            let driver = TestDriver::new(config, &interrupt)?;
            candidates.push(Candidate { name: name.clone(), driver, invocation: options.invocation() });
        }
        Ok(candidates)
    }

    /// Prints the verdict, and records it in each release's store.
    fn finish(&self, finished: FinishedComparison) -> Exit {
        let FinishedComparison { comparison, stores, saved } = finished;
        if let (Some(path), Ok(())) = (&self.save, &saved) {
            warn("note", &format!("saved to {}, for a later --baseline.", path.display()));
        }
        let exit = self.verdict.emit(
            report_late_error(comparison.verdict().into(), saved.map_err(CliError::from)),
            || Junit::of_comparison(&comparison),
            || CompareDocument::new(&comparison),
            |_| text::comparison(&comparison),
        );
        for CandidateStore { mut store, notes } in stores {
            store.add_comparison(comparison.summary(exit.verdict()));
            store.add_command_line(&typed_line());
            record_exit(&mut store, exit, &notes);
        }
        exit
    }

    /// Reads `FILE` or `FILE:NAME`. `names` are the releases that it might have meant instead.
    fn read_baseline(&self, source: &str, names: &[&str]) -> Result<SavedBaseline, CliError> {
        let splits = source.match_indices(':').map(|(at, _)| (&source[..at], Some(&source[at + 1..])));
        let found = [(source, None)].into_iter().chain(splits).find(|(path, _)| Path::new(path).exists());
        let (path, name) = found.ok_or_else(|| {
            CliError::Usage(format!(
                "--baseline {source} is neither a file nor one of the releases: {}. Write a file with --save.",
                names.join(", ")
            ))
        })?;
        let mut outputs = self.save.iter().chain(&self.verdict.junit);
        if outputs.any(|output| fs::canonicalize(output).ok() == fs::canonicalize(path).ok()) {
            return Err(CliError::Usage(format!(
                "{path} is the baseline, and would be overwritten even by a release that fails. Write to another file."
            )));
        }
        Ok(SavedBaseline::read(Path::new(path), name)?)
    }

    /// The scenarios, seeds and faults that every release gets. What the flags leave out is as it was for the `saved`
    /// baseline.
    fn setup(
        &self,
        candidates: &[Candidate],
        asked: &FaultOptions,
        saved: Option<&ComparisonSetup>,
    ) -> Result<ComparisonSetup, CliError> {
        let first_seed = asked.seed.map(Seed).or(saved.map(|saved| saved.first_seed)).unwrap_or_default();
        let runs = self.runs.map(u64::from).or(saved.map(|saved| saved.runs)).unwrap_or(DEFAULT_RUNS);
        check_seeds(first_seed, runs)?;
        let mut kinds = asked.kinds();
        for Candidate { name, driver, .. } in candidates {
            let impossible = kinds.filter(|kind| !driver.config().drawn_kinds().contains(kind));
            if impossible.contains(FaultKind::Stop) {
                warn(
                    "note",
                    &format!(
                        "the `stop` fault is left out for every release, because {name} has no --stop-url."
                    ),
                );
            }
            kinds = kinds.filter(|kind| !impossible.contains(kind));
        }
        Ok(ComparisonSetup::new(
            &candidates[0].driver.config().scenarios,
            first_seed,
            runs,
            kinds,
            candidates[0].driver.config().grader.is_some(),
        )?)
    }
}
