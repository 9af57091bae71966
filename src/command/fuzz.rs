//! `dryworld fuzz`: searches for failures.

use std::num::NonZeroU64;
use std::time::Duration;

use dryworld_runner::{Fuzz, TestDriver};
use dryworld_sim::{Schedule, Seed};
use dryworld_units::Span;

use super::run_options::RunOptions;
use super::store_size::{MAX_RUNS_KEPT_WHOLE, note_heads_only};
use crate::exit::{CliError, Exit};
use crate::interrupt::install_interrupt_handler;

const DEFAULT_RUNS: u64 = 200;
/// For an agent whose runs cost microseconds.
const DEFAULT_IN_PROCESS_RUNS: u64 = 2_000;

#[derive(clap::Args)]
#[command(
    mut_args(RunOptions::make_scenarios_optional),
    mut_arg("seed", |seed| seed.help("The seed of the search [default: 0]")),
    mut_arg("faults", |faults| faults.help("Try only these kinds of fault, or `none` (see `dryworld list faults`)")),
    mut_arg("schedule", |schedule| schedule.help("Which kinds to try: 1 for those of the first release, 2 for all [default: 2]")),
    mut_arg("inject", |inject| inject.hide(true)),
    mut_arg("trail", |trail| trail.hide(true)),
)]
pub(super) struct Args {
    /// The most runs to spend on each scenario [default: 200, or 2,000 for a built-in agent, or no limit with --time]
    #[arg(long, value_name = "N")]
    runs: Option<NonZeroU64>,
    /// The most real time to spend on each scenario before shrinking, like 90s or 10m
    #[arg(long, value_name = "SPAN")]
    time: Option<Span>,
    /// Stop a scenario at its first failure
    #[arg(long)]
    fail_fast: bool,
    /// Vary only the faults, and not the scenario's records
    #[arg(long)]
    same_world: bool,
    /// Ignore what earlier searches saved in --out, and save nothing for later ones
    #[arg(long)]
    no_corpus: bool,
    /// Store the rows of passing runs even in a search of more than 10,000 runs of a built-in agent
    #[arg(long)]
    keep_all: bool,
    #[command(flatten)]
    options: RunOptions,
}

impl Args {
    pub(super) fn execute(mut self) -> Result<Exit, CliError> {
        if !self.options.faults.inject.is_empty() || self.options.report.trail.is_some() {
            return Err(CliError::usage("--inject and --trail are for a single run. Use `dryworld run`."));
        }
        self.options.faults.schedule.get_or_insert(Schedule::V2);
        self.options.fill_from_project()?;
        let config = self.options.config(self.runs.map_or(DEFAULT_RUNS, u64::from))?;
        let max_runs = match self.runs {
            Some(runs) => runs.get(),
            None if self.time.is_some() => u64::MAX,
            None if config.runs_in_process() => DEFAULT_IN_PROCESS_RUNS,
            None => DEFAULT_RUNS,
        };
        let max_runs_kept_whole =
            if self.keep_all || !config.runs_in_process() || max_runs <= MAX_RUNS_KEPT_WHOLE {
                None
            } else if self.time.is_some() || self.fail_fast {
                // It may well end before it has made that many.
                Some(MAX_RUNS_KEPT_WHOLE)
            } else {
                Some(0)
            };
        let fuzz = Fuzz {
            seed: Seed(self.options.faults.seed.unwrap_or(0)),
            kinds: config.drawn_kinds(),
            max_runs,
            max_time: self.time.map(|span| Duration::from_secs(span.as_seconds())),
            fail_fast: self.fail_fast,
            vary_world: !self.same_world,
            corpus_folder: (!self.no_corpus).then(|| config.store_folder.join("corpus")),
            max_runs_kept_whole,
        };
        let mut progress = self.options.progress()?;
        let mut driver = TestDriver::new(config, &install_interrupt_handler())?;
        if max_runs_kept_whole.is_some() {
            note_heads_only("faults");
        }
        let results = driver.fuzz(&fuzz, &mut progress)?;
        Ok(self.options.finish(&results, progress, driver.into_store()))
    }
}
