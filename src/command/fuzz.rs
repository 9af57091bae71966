//! `dryworld fuzz`.

use std::num::NonZeroU64;
use std::time::Duration;

use dryworld_sim::Seed;
use dryworld_units::Span;

use super::campaign::RunOptions;
use crate::exit::{CliError, Exit};
use crate::sweep::Fuzz;

const DEFAULT_RUNS: u64 = 200;
/// For an agent whose runs cost microseconds.
const DEFAULT_IN_PROCESS_RUNS: u64 = 2_000;

#[derive(clap::Args)]
#[command(
    mut_args(RunOptions::make_scenarios_optional),
    mut_arg("seed", |seed| seed.help("The seed of the search [default: 0]")),
    mut_arg("faults", |faults| faults.help("Try only these kinds of fault, or `none` (see `dryworld list faults`)")),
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
    /// Keep to the scenario's own world
    #[arg(long)]
    same_world: bool,
    /// Neither start from the corpus in --out nor add to it
    #[arg(long)]
    no_corpus: bool,
    #[command(flatten)]
    campaign: RunOptions,
}

impl Args {
    pub(super) fn execute(mut self) -> Result<Exit, CliError> {
        if !self.campaign.faults.inject.is_empty() || self.campaign.report.trail.is_some() {
            return Err(CliError::usage("--inject and --trail are for a single run. Use `dryworld run`."));
        }
        self.campaign.fill_from_project()?;
        let mut ready = self.campaign.prepare(self.runs.map_or(DEFAULT_RUNS, u64::from))?;
        let usual = if ready.kit.quick { DEFAULT_IN_PROCESS_RUNS } else { DEFAULT_RUNS };
        let hunt = Fuzz {
            seed: Seed(self.campaign.faults.seed.unwrap_or(0)),
            kinds: ready.kinds(),
            max_runs: self.runs.map_or(if self.time.is_some() { u64::MAX } else { usual }, u64::from),
            max_time: self.time.map(|span| Duration::from_secs(span.as_seconds())),
            fail_fast: self.fail_fast,
            vary_world: !self.same_world,
            keep_corpus: !self.no_corpus,
        };
        hunt.check_corpus(&ready.kit, ready.scenarios())?;
        ready.each(|kit, tally| hunt.execute(kit, tally));
        ready.note_unstruck();
        Ok(ready.conclude(None))
    }
}
