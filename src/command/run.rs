//! `dryworld run`.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::thread::available_parallelism;

use dryworld_harness::{HarnessError, Runner, Subject};
use dryworld_sim::Seed;

use super::agent::AgentOptions;
use super::model::Purpose;
use super::options::{FaultOptions, GuardOptions, ReportOptions, StoreOptions};
use super::{despite, interrupt, write_output};
use crate::catalog;
use crate::exit::{Exit, Trouble};
use crate::report::terminal::{self, badge, number, safe, say, say_json, warn};
use crate::report::{Junit, sweeps_json, text};
use crate::store::Store;
use crate::sweep::{Sweep, Tally};

const USUAL_RUNS: u64 = 50;
const MAX_JOBS: usize = 256;
/// Past this many runs of a built-in agent, those that pass keep only their heads.
const MAX_RUNS_KEPT_WHOLE: u64 = 10_000;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Scenario files, folders of them, or built-in names (see `dryworld list scenarios`)
    #[arg(required = true, value_name = "SCENARIO")]
    scenarios: Vec<PathBuf>,
    /// How many runs of each scenario [default: 50, or 1 with --seed, --inject or --trail]
    #[arg(long, value_name = "N")]
    runs: Option<NonZeroU64>,
    #[command(flatten)]
    faults: FaultOptions,
    /// Runs side by side [default: 1 for your own agent, every core for a built-in one]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Store the rows of passing runs even in a sweep of more than 10,000 runs of a built-in agent
    #[arg(long)]
    keep_all: bool,
    #[command(flatten)]
    guard: GuardOptions,
    #[command(flatten)]
    store: StoreOptions,
    #[command(flatten)]
    report: ReportOptions,
    #[command(flatten)]
    agent: AgentOptions,
}

impl Args {
    pub(super) fn execute(self) -> Result<Exit, Trouble> {
        let missing = || {
            Trouble::usage(
                "name the agent to test: `--agent careful` for a built-in one, or `-- COMMAND` or `--url URL` for your own.",
            )
        };
        let subject = self.agent.subject(Purpose::Test)?.ok_or_else(missing)?;
        let mut scenarios = catalog::load_all(&self.scenarios)?;
        self.guard.apply(&mut scenarios)?;
        self.agent.models.apply(&self.faults.forms, &mut scenarios)?;
        let why = "cannot be done to a service that has no way to cancel. Name one with --stop-url.";
        let faults = &self.faults.faults(|kind| subject.can_take(kind), why)?;
        scenarios.iter().try_for_each(|scenario| self.faults.check(scenario))?;
        let (first_seed, runs) = self.seeds()?;
        self.report.claim(runs.saturating_mul(scenarios.len() as u64))?;

        let built_in = matches!(subject, Subject::InProcess(_)) && self.guard.guard.is_none();
        let jobs = self
            .jobs
            .or_else(|| available_parallelism().ok().filter(|_| built_in))
            .map_or(1, usize::from)
            .min(MAX_JOBS);
        if jobs > 1 && self.agent.has_fixed_port() {
            return Err(Trouble::usage("with --listen, runs go one at a time. Drop --jobs."));
        }
        let keep_passed = self.keep_all || !built_in || runs <= MAX_RUNS_KEPT_WHOLE;
        if !keep_passed {
            let limit = number(MAX_RUNS_KEPT_WHOLE);
            warn(
                "note",
                &format!(
                    "past {limit} runs, a passing run keeps only its head and is rebuilt from its seed when asked for. --keep-all stores every row."
                ),
            );
        }
        let (interrupt, invocation) = (&interrupt(), self.agent.invocation(&self.store, &self.guard));
        // They serve every scenario, so that a warm agent starts once for each job.
        let runner = |_| Runner::new(&subject, interrupt).guarded_by(self.guard.guard.as_deref());
        let mut runners: Vec<Runner> = (0..jobs).map(runner).collect();
        let mut store = Store::create(&self.store.out)?;
        let (mut tallies, mut notes) = (Vec::new(), Vec::new());
        for scenario in &scenarios {
            let sweep = Sweep { scenario, quick: built_in, faults, first_seed, runs, keep_passed, interrupt };
            let (mut tally, progress) = (Tally::new(scenario), terminal::progress(scenario.name(), runs));
            let begun = store.begin(scenario, &self.agent.label(), faults).map_err(Trouble::from);
            let swept =
                begun.and_then(|id| sweep.execute(&mut runners, &mut store, id, &mut tally, &progress));
            progress.finish_and_clear();
            tally.incomplete = tally.runs < runs;
            if let Subject::Outside(outside) = &subject {
                (tally.models.meter, tally.manners) = (outside.models.take_meter(), Some(outside.manners()));
            }
            if !self.report.json {
                say(&format!(
                    "{}{}",
                    if tallies.is_empty() { "" } else { "\n" },
                    text::sweep(&tally, scenario.drawable(self.faults.kinds()), &invocation)
                ));
            }
            tallies.push(tally);
            if let Err(trouble) = swept {
                notes.push(match trouble {
                    Trouble::Harness(HarnessError::Interrupted) => {
                        "Interrupted. The finished runs are stored.".to_owned()
                    }
                    other => format!("Stopped early, with the runs above stored: {other}"),
                });
                break;
            }
        }
        if notes.is_empty() && tallies.iter().all(|tally| tally.exit() == Exit::Held) {
            notes.extend(Runner::watch_after(&mut runners));
        }
        notes.extend(self.unstruck_note(&tallies));
        Ok(self.conclude(&tallies, &notes, &store))
    }

    fn seeds(&self) -> Result<(Seed, u64), Trouble> {
        let injected = !self.faults.inject.is_empty();
        let single = injected || self.faults.seed.is_some() || self.report.trail.is_some();
        let (first, runs) =
            (self.faults.seed.unwrap_or(0), self.runs.map_or(if single { 1 } else { USUAL_RUNS }, u64::from));
        if injected && runs > 1 {
            return Err(Trouble::usage(
                "--inject makes one run. Drop --runs, or use --faults KIND to draw that kind over many seeds.",
            ));
        }
        let last = first.checked_add(runs - 1);
        last.map(|_| (Seed(first), runs)).ok_or_else(|| {
            Trouble::Usage(format!("the last seed would be above {}. Lower --seed or --runs.", u64::MAX))
        })
    }

    /// Asking for a kind of fault and never meeting it tests nothing.
    fn unstruck_note(&self, tallies: &[Tally]) -> Option<String> {
        let kinds = self.faults.faults?;
        let first = kinds.iter().next()?;
        let struck = tallies.iter().any(|tally| kinds.iter().any(|kind| tally.strikes(kind) > 0));
        (!struck).then(|| {
            format!(
                "No kind named in --faults ever struck: {} strikes {}. Try more --runs, or another scenario.",
                first.name(),
                first.strikes()
            )
        })
    }

    /// Says what is left to say, and writes the files. Each of `notes` is a reason why this is no pass.
    fn conclude(&self, tallies: &[Tally], notes: &[String], store: &Store) -> Exit {
        let floor = if notes.is_empty() { Exit::Held } else { Exit::NotJudged };
        let mut exit = tallies.iter().map(Tally::exit).fold(floor, Exit::max);
        if let Some(path) = &self.report.junit {
            let (mut junit, invocation) = (Junit::new(), self.agent.invocation(&self.store, &self.guard));
            tallies.iter().for_each(|tally| junit.sweep(tally, &invocation));
            notes.iter().for_each(|note| {
                junit.case("dryworld", "the sweep tests what was asked", Exit::NotJudged, note, "")
            });
            exit = despite(exit, junit.write(path));
        }
        if let (Some(path), Some(only)) = (&self.report.trail, tallies.iter().flat_map(Tally::results).next())
        {
            exit = despite(
                exit,
                store.find(Some(&only.id)).and_then(|stored| write_output(path, &stored.trail)),
            );
        }
        if self.report.json {
            for unjudged in tallies.iter().flat_map(|tally| &tally.unjudged) {
                warn("not judged", unjudged.first.reason.as_deref().unwrap_or_default());
                text::stderr(&unjudged.stderr).lines().skip(2).for_each(|line| warn("agent", line));
            }
            notes.iter().for_each(|note| warn("not judged", note));
            say_json(&sweeps_json(tallies, exit, notes));
        } else {
            notes.iter().for_each(|note| say(&format!("\n{}  {}\n", badge(Exit::NotJudged), safe(note))));
            if tallies.len() > 1 {
                let count = |exit: Exit| tallies.iter().filter(|tally| tally.exit() == exit).count();
                let (passed, failed, unjudged) =
                    (count(Exit::Held), count(Exit::Violated), count(Exit::NotJudged));
                say(&format!(
                    "\n{}  {} scenarios: {passed} passed, {failed} failed, {unjudged} not judged\n",
                    badge(exit),
                    tallies.len()
                ));
            }
        }
        exit
    }
}
