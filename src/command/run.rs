//! `dryworld run`: runs an agent on a range of seeds.

use std::num::NonZeroU64;

use dryworld_runner::store::Shard;
use dryworld_runner::{Sweep, TestDriver};
use dryworld_sim::Seed;

use super::run_options::RunOptions;
use super::store_size::{MAX_RUNS_KEPT_WHOLE, note_heads_only};
use crate::exit::{CliError, Exit};
use crate::interrupt::install_interrupt_handler;

const DEFAULT_RUNS: u64 = 50;

#[derive(clap::Args)]
#[command(mut_args(RunOptions::make_scenarios_optional))]
pub(super) struct Args {
    /// How many runs of each scenario [default: 50, or 1 with --seed, --inject or --trail]
    #[arg(long, value_name = "N")]
    runs: Option<NonZeroU64>,
    /// Make only the Ith of N equal parts of those runs, for `dryworld merge` to put together
    #[arg(long, value_name = "I/N", conflicts_with_all = ["inject", "trail"])]
    shard: Option<Shard>,
    /// Store the rows of passing runs even in a sweep of more than 10,000 runs of a built-in agent
    #[arg(long)]
    keep_all: bool,
    #[command(flatten)]
    options: RunOptions,
}

impl Args {
    pub(super) fn execute(mut self) -> Result<Exit, CliError> {
        self.options.fill_from_project()?;
        let first_seed = Seed(self.options.faults.seed.unwrap_or(0));
        let runs = self.run_count()?;
        check_seeds(first_seed, runs)?;
        let own_runs = self.shard.map_or(0..runs, |shard| shard.range(runs));
        if own_runs.is_empty() {
            return Err(CliError::usage("there are more shards than runs. Raise --runs."));
        }
        let config = self.options.config(runs)?;
        let mut progress = self.options.progress()?;
        let keep_passed = self.keep_all
            || !config.runs_in_process()
            || own_runs.end - own_runs.start <= MAX_RUNS_KEPT_WHOLE;
        let mut driver = TestDriver::new(config, &install_interrupt_handler())?;
        if !keep_passed {
            note_heads_only("seed");
        }

        let sweep = Sweep { first_seed, runs, keep_passed };
        let results = match self.shard {
            Some(shard) => driver.sweep_shard(&sweep, shard, &mut progress),
            None => driver.sweep(&sweep, &mut progress),
        };
        Ok(self.options.finish(&results, progress, driver.into_store()))
    }

    /// How many runs each scenario gets, over all shards.
    fn run_count(&self) -> Result<u64, CliError> {
        let faults = &self.options.faults;
        let injects = !faults.inject.is_empty();
        let names_one_run = injects || faults.seed.is_some() || self.options.report.trail.is_some();
        let default = if names_one_run { 1 } else { DEFAULT_RUNS };
        let runs = self.runs.map_or(default, u64::from);
        if injects && runs > 1 {
            return Err(CliError::usage(
                "--inject makes one run. Drop --runs, or use --faults KIND to draw that kind over many seeds.",
            ));
        }
        Ok(runs)
    }
}

/// Checks that there are `runs` seeds from `first` on.
pub(super) fn check_seeds(first: Seed, runs: u64) -> Result<(), CliError> {
    match first.0.checked_add(runs - 1) {
        Some(_) => Ok(()),
        None => Err(CliError::Usage(format!(
            "the last seed would be above {}. Lower --seed or --runs.",
            u64::MAX
        ))),
    }
}
