//! `dryworld fuzz`.

use std::num::NonZeroU64;
use std::time::Duration;

use dryworld_sim::Seed;
use dryworld_units::Span;

use super::campaign::Campaign;
use crate::exit::{Exit, Trouble};
use crate::sweep::Hunt;

const USUAL_RUNS: u64 = 200;
/// For an agent whose runs cost microseconds.
const USUAL_QUICK_RUNS: u64 = 2_000;

#[derive(clap::Args)]
#[command(
    mut_args(Campaign::in_a_project),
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
    campaign: Campaign,
}

impl Args {
    pub(super) fn execute(mut self) -> Result<Exit, Trouble> {
        if !self.campaign.faults.inject.is_empty() || self.campaign.report.trail.is_some() {
            return Err(Trouble::usage("--inject and --trail are for a single run. Use `dryworld run`."));
        }
        self.campaign.complete()?;
        let mut ready = self.campaign.prepare(self.runs.map_or(USUAL_RUNS, u64::from))?;
        let usual = if ready.kit.quick { USUAL_QUICK_RUNS } else { USUAL_RUNS };
        let hunt = Hunt {
            seed: Seed(self.campaign.faults.seed.unwrap_or(0)),
            kinds: ready.kinds(),
            runs: self.runs.map_or(if self.time.is_some() { u64::MAX } else { usual }, u64::from),
            time: self.time.map(|span| Duration::from_secs(span.as_seconds())),
            fail_fast: self.fail_fast,
            vary: !self.same_world,
            keep_corpus: !self.no_corpus,
        };
        hunt.check_corpus(&ready.kit, ready.scenarios())?;
        ready.each(|kit, tally| hunt.execute(kit, tally));
        ready.note_unstruck();
        Ok(ready.conclude(None))
    }
}
