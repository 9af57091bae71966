//! `dryworld compare`.

mod lineup;

use std::fs;
use std::io::{IsTerminal, stderr};
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use dryworld_sim::{Faults, KindSet, Seed};

use super::campaign::Ready;
use super::options::{FaultOptions, VerdictOptions};
use super::run::check_seeds;
use super::{install_interrupt_handler, record_exit, report_late_error};
use crate::compare::{
    BaselineWriter, Comparison, ComparisonSetup, LiveResults, Release, RunTable, RunTableBuilder,
    SavedBaseline, ScenarioId,
};
use crate::exit::{CliError, Exit};
use crate::report::compare as report;
use crate::report::terminal::{number, warn};
use crate::report::text::Invocation;
use crate::store::{CommandNote, Store};
use crate::sweep::Sweep;
use lineup::Candidates;

/// Two releases that never differ need 189 runs to rule out a drop of two points.
const DEFAULT_RUNS: u64 = 200;
/// Something of every run is held in memory.
const MAX_RUNS: u64 = 1_000_000;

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
    lineup: Candidates,
}

impl Args {
    pub(super) fn execute(self) -> Result<Exit, CliError> {
        let mut campaigns = self.lineup.releases()?;
        let names: Vec<&str> = campaigns.iter().map(|(name, _)| name.as_str()).collect();
        let named = names.iter().position(|name| Some(*name) == self.baseline.as_deref());
        let saved = self.baseline.as_deref().filter(|_| named.is_none());
        let saved = saved.map(|source| self.saved(source, &names)).transpose()?;
        match named {
            Some(_) if names.len() == 1 => {
                return Err(CliError::usage("the baseline is the only release. Name another to hold to it."));
            }
            // It runs first, so that the others' failures can be told from its own.
            Some(at) => campaigns[..=at].rotate_right(1),
            None => {}
        }
        if let Some(saved) = &saved {
            for (_, campaign) in &mut campaigns {
                campaign.faults.faults.get_or_insert(saved.setup.kinds);
            }
        }
        let (interrupt, mut readies) = (install_interrupt_handler(), Vec::new());
        for (name, campaign) in &campaigns {
            let runs = self.runs.map_or(DEFAULT_RUNS, u64::from);
            let ready =
                campaign.prepare_with(runs, || interrupt.clone()).map_err(|trouble| match trouble {
                    CliError::Usage(mistake) => CliError::Usage(format!("{name}: {mistake}")),
                    other => other,
                })?;
            readies.push((name, ready, campaign.invocation()));
        }
        let trial = self.trial(&readies, &campaigns[0].1.faults, saved.as_ref().map(|saved| &saved.setup))?;
        let all_runs = trial.runs.saturating_mul((trial.scenarios.len() * readies.len()) as u64);
        if all_runs > MAX_RUNS {
            let (most, runs) = (number(MAX_RUNS), number(all_runs));
            return Err(CliError::Usage(format!(
                "a comparison holds {most} runs in all, not {runs}. Lower --runs."
            )));
        }
        let mut baseline = saved.map(|saved| saved.paired_with(&trial)).transpose()?;
        let destination =
            self.save.as_deref().map(|path| BaselineWriter::prepare(path, all_runs)).transpose()?;
        self.verdict.prepare_files()?;

        let (mut others, mut stores) = (Vec::new(), Vec::new());
        for (name, ready, invocation) in readies {
            let (release, store) = sweep(name, ready, invocation, &trial, baseline.as_ref());
            stores.push((name, store));
            match baseline {
                None if named.is_some() => baseline = Some(release),
                _ => others.push(release),
            }
        }
        let live: Vec<&Release> =
            baseline.iter().chain(&others).filter(|release| release.live.is_some()).collect();
        let written = destination.map_or(Ok(()), |destination| destination.write(&trial, &live));
        if let (Some(path), Ok(())) = (&self.save, &written) {
            warn("note", &format!("saved to {}, for a later --baseline.", path.display()));
        }
        let comparison = Comparison::new(trial, baseline, others);
        let exit = self.verdict.emit(
            report_late_error(comparison.exit(), written),
            || report::junit(&comparison),
            || report::json(&comparison),
            |_| report::text(&comparison),
        );
        for (name, mut store) in stores {
            record_exit(&mut store, exit, &notes(&comparison, name));
        }
        Ok(exit)
    }

    /// Reads `FILE` or `FILE:NAME`. `names` are the releases that it might have meant instead.
    fn saved(&self, source: &str, names: &[&str]) -> Result<SavedBaseline, CliError> {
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

    /// What the user left unsaid is as it was for the `saved` baseline.
    fn trial(
        &self,
        readies: &[(&String, Ready<'_>, Invocation)],
        asked: &FaultOptions,
        saved: Option<&ComparisonSetup>,
    ) -> Result<ComparisonSetup, CliError> {
        let first_seed = asked.seed.map(Seed).or(saved.map(|saved| saved.first_seed)).unwrap_or_default();
        let runs = self.runs.map(u64::from).or(saved.map(|saved| saved.runs)).unwrap_or(DEFAULT_RUNS);
        check_seeds(first_seed, runs)?;
        let mut kinds = asked.faults.unwrap_or_else(KindSet::all);
        for (name, ready, _) in readies {
            let beyond = kinds.filter(|kind| !ready.kinds().contains(kind));
            if beyond != KindSet::default() {
                warn("note", &format!("no release is given `{beyond}`, since {name} has no --stop-url."));
                kinds = kinds.filter(|kind| !beyond.contains(kind));
            }
        }
        let scenarios: Vec<ScenarioId> =
            readies[0].1.scenarios().iter().map(|scenario| ScenarioId::of(scenario)).collect();
        for (at, ScenarioId { name, .. }) in scenarios.iter().enumerate() {
            if scenarios[..at].iter().any(|other| other.name == *name) {
                return Err(CliError::Usage(format!(
                    "two scenarios are called {name}. Drop one, or rename it."
                )));
            }
        }
        Ok(ComparisonSetup { scenarios, first_seed, runs, kinds })
    }
}

/// Puts one release through `trial`. Its warm agent has ended by the time that the next one's starts.
fn sweep(
    name: &str,
    mut ready: Ready<'_>,
    invocation: Invocation,
    trial: &ComparisonSetup,
    baseline: Option<&Release>,
) -> (Release, Store) {
    let faults = Faults::Drawn(trial.kinds);
    let sweep = Sweep { faults: &faults, first_seed: trial.first_seed, runs: trial.runs, keep_passed: true };
    let mut old_sheets = baseline.into_iter().flat_map(|baseline| baseline.tables.iter().cloned());
    if stderr().is_terminal() {
        warn("running", name);
    }
    ready.prints = false;
    ready.each(|kit, tally| {
        tally.table_builder =
            Some(RunTableBuilder { table: RunTable::blank(trial), baseline: old_sheets.next() });
        sweep.execute(kit, tally).map(drop)
    });
    ready.note_unstruck();
    let Ready { kit, notes, mut tallies, .. } = ready;
    let filled = tallies.iter_mut().filter_map(|tally| Some(tally.table_builder.take()?.table));
    let sheets =
        filled.chain(std::iter::repeat_with(|| RunTable::blank(trial))).take(trial.scenarios.len()).collect();
    let live = Some(LiveResults { results: tallies, notes, invocation });
    (Release { name: name.to_owned(), agent: kit.agent, tables: sheets, live }, kit.store)
}

/// What the comparison has against the release `name` that has just run.
fn notes(comparison: &Comparison, name: &str) -> Vec<CommandNote> {
    let mut notes = Vec::new();
    for entry in comparison.ranking.iter().filter(|entry| entry.release.name == name) {
        let Some(live) = &entry.release.live else { continue };
        notes.extend(live.notes.iter().map(|note| CommandNote::not_judged(note)));
        let checks = entry.gate.iter().flat_map(|ruling| &ruling.checks);
        notes.extend(checks.filter_map(|check| {
            check.exit.note(&format!("The comparison's check of {}: {}", check.name, check.finding))
        }));
    }
    notes
}
