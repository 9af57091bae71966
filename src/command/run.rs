//! `dryworld run`.

use std::num::NonZeroU64;

use dryworld_sim::Seed;

use super::campaign::RunOptions;
use crate::exit::{CliError, Exit};
use crate::report::terminal::{number, warn};
use crate::store::{FinishedShard, Shard};
use crate::sweep::Sweep;

const DEFAULT_RUNS: u64 = 50;
/// Past this many runs of a built-in agent, those that pass keep only their heads.
const MAX_RUNS_KEPT_WHOLE: u64 = 10_000;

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
    campaign: RunOptions,
}

impl Args {
    pub(super) fn execute(mut self) -> Result<Exit, CliError> {
        self.campaign.fill_from_project()?;
        let (first_seed, all_runs) = self.seeds()?;
        let own = self.shard.map_or(0..all_runs, |shard| shard.range(all_runs));
        if own.is_empty() {
            return Err(CliError::usage("there are more shards than runs. Raise --runs."));
        }
        let (mut ready, runs) = (self.campaign.prepare(all_runs)?, own.end - own.start);
        let keep_passed = self.keep_all || !ready.kit.quick || runs <= MAX_RUNS_KEPT_WHOLE;
        if !keep_passed {
            let limit = number(MAX_RUNS_KEPT_WHOLE);
            warn(
                "note",
                &format!(
                    "past {limit} runs, a passing run keeps only its head and is rebuilt from its seed when asked for. --keep-all stores every row."
                ),
            );
        }
        let (faults, mut sweeps) = (ready.faults.clone(), Vec::new());
        let sweep = Sweep { faults: &faults, first_seed: Seed(first_seed.0 + own.start), runs, keep_passed };
        ready.each(|kit, tally| sweep.execute(kit, tally).map(|id| sweeps.push(id)));
        // Whether a kind has struck is a question for the whole sweep, so a shard leaves it to `merge`.
        match self.shard {
            None => ready.note_unstruck(),
            Some(shard) if ready.notes.is_empty() => {
                for (id, tally) in sweeps.into_iter().zip(&ready.tallies) {
                    let struck = self.campaign.faults.faults.filter(|kinds| kinds.iter().next().is_some());
                    let struck = struck.map(|kinds| kinds.iter().any(|kind| tally.strikes(kind) > 0));
                    let part = FinishedShard {
                        shard,
                        first_seed,
                        runs: all_runs,
                        has_baseline: tally.fault_free.is_some(),
                        struck,
                        network: Some(self.campaign.network(&tally.scenario)),
                    };
                    ready
                        .notes
                        .extend(ready.kit.store.finish_shard(id, &part).err().map(|error| error.to_string()));
                }
            }
            Some(_) => {}
        }
        Ok(ready
            .conclude(self.shard.map(|_| "This is one shard of a sweep. `dryworld merge` judges the whole.")))
    }

    fn seeds(&self) -> Result<(Seed, u64), CliError> {
        let faults = &self.campaign.faults;
        let injected = !faults.inject.is_empty();
        let single = injected || faults.seed.is_some() || self.campaign.report.trail.is_some();
        let (first, runs) =
            (faults.seed.unwrap_or(0), self.runs.map_or(if single { 1 } else { DEFAULT_RUNS }, u64::from));
        if injected && runs > 1 {
            return Err(CliError::usage(
                "--inject makes one run. Drop --runs, or use --faults KIND to draw that kind over many seeds.",
            ));
        }
        check_seeds(Seed(first), runs).map(|()| (Seed(first), runs))
    }
}

/// Succeeds if there are `runs` seeds from `first` on.
pub(super) fn check_seeds(first: Seed, runs: u64) -> Result<(), CliError> {
    first.0.checked_add(runs - 1).map(drop).ok_or_else(|| {
        CliError::Usage(format!("the last seed would be above {}. Lower --seed or --runs.", u64::MAX))
    })
}
