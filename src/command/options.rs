//! The options that several commands share.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use dryworld_sim::{Fault, FaultKind, Faults, Form, KindSet, Scenario};

use super::claim_output;
use crate::exit::Trouble;
use crate::report::text::quoted_path;

const USUAL_FOLDER: &str = ".dryworld";

#[derive(clap::Args)]
pub(super) struct GuardOptions {
    /// Put the guard in force with this plan
    #[arg(long, value_name = "FILE")]
    pub(super) plan: Option<PathBuf>,
    /// Use your own enforcement code, a shell command, in place of ours
    #[arg(long, value_name = "COMMAND")]
    pub(super) guard: Option<String>,
}

impl GuardOptions {
    /// `scenarios`, under the plan if one was named. A guard needs one.
    pub(super) fn apply<'a>(
        &self,
        scenarios: impl IntoIterator<Item = &'a mut Arc<Scenario>>,
    ) -> Result<(), Trouble> {
        let plan = self.plan.as_deref().map(crate::catalog::load_plan).transpose()?;
        for scenario in scenarios {
            if let Some(plan) = &plan {
                if plan.tools().all(|(name, _)| scenario.find_tool(name).is_err()) {
                    return Err(Trouble::usage(
                        "the plan covers none of the scenario's tools. Add `standard_tools: true`, and list them in `resources`.",
                    ));
                }
                *scenario = Arc::new(scenario.under(plan));
            } else if self.guard.is_some() && scenario.plan().is_none() {
                return Err(Trouble::usage("--guard needs a plan to enforce. Name one with --plan FILE."));
            }
        }
        Ok(())
    }
}

#[derive(clap::Args)]
pub(super) struct StoreOptions {
    /// The folder of the run store and the repro files
    #[arg(long, value_name = "DIR", default_value = USUAL_FOLDER)]
    pub(super) out: PathBuf,
}

impl StoreOptions {
    /// What a later command needs in order to find this store.
    pub(super) fn flag(&self) -> String {
        if self.out == Path::new(USUAL_FOLDER) {
            String::new()
        } else {
            format!(" --out {}", quoted_path(&self.out))
        }
    }
}

#[derive(clap::Args)]
pub(super) struct FaultOptions {
    /// The first seed. Without --runs, just that one. Seed 0 draws no faults
    #[arg(long, value_name = "N")]
    pub(super) seed: Option<u64>,
    /// Draw only these kinds of fault, or `none` (see `dryworld list faults`)
    #[arg(long, value_name = "KIND,...")]
    pub(super) faults: Option<KindSet>,
    /// One run with this fault on the Nth call of that tool, and none drawn. Repeatable
    #[arg(long, value_name = "KIND@TOOL[:N]", conflicts_with = "faults")]
    pub(super) inject: Vec<Fault>,
    /// Draw timeouts and errors in these forms: result, protocol-error, dropped, held [default: result]
    #[arg(long, value_name = "FORM,...", value_delimiter = ',', conflicts_with = "inject")]
    pub(super) forms: Vec<Form>,
}

impl FaultOptions {
    /// The kinds that seeds draw from.
    pub(super) fn kinds(&self) -> KindSet {
        if self.inject.is_empty() { self.faults.unwrap_or_else(KindSet::all) } else { KindSet::default() }
    }

    /// The faults, where only the kinds that are `possible` can be done. `why` says why another cannot.
    pub(super) fn faults(&self, possible: impl Fn(FaultKind) -> bool, why: &str) -> Result<Faults, Trouble> {
        let mut named = self.inject.iter().map(Fault::kind).chain(self.faults.unwrap_or_default().iter());
        match named.find(|kind| !possible(*kind)) {
            Some(kind) => Err(Trouble::Usage(format!("`{}` {why}", kind.name()))),
            None if self.inject.is_empty() => Ok(Faults::Drawn(self.kinds().only(possible))),
            None => Ok(self.inject.iter().cloned().collect()),
        }
    }

    pub(super) fn check(&self, scenario: &Scenario) -> Result<(), Trouble> {
        for (index, fault) in self.inject.iter().enumerate() {
            scenario
                .check_fault(fault)
                .map_err(|cure| Trouble::Usage(format!("--inject {fault}: {cure}")))?;
            if let Some(other) = self.inject[..index].iter().find(|other| other.shares_call_with(fault)) {
                return Err(Trouble::Usage(format!(
                    "{other} and {fault} name one call, which takes one fault. Give one of them another :N."
                )));
            }
        }
        Ok(())
    }
}

#[derive(clap::Args)]
pub(super) struct ReportOptions {
    /// Print one JSON document, and nothing else, on standard output
    #[arg(long)]
    pub(super) json: bool,
    /// Write JUnit XML
    #[arg(long, value_name = "FILE")]
    pub(super) junit: Option<PathBuf>,
    /// Write the audit trail of a single run
    #[arg(long, value_name = "FILE")]
    pub(super) trail: Option<PathBuf>,
}

impl ReportOptions {
    /// Checks that the files can be written, and that a trail is asked of just one of `runs`.
    pub(super) fn claim(&self, runs: u64) -> Result<(), Trouble> {
        if self.trail.is_some() && runs > 1 {
            return Err(Trouble::usage(
                "--trail writes a single run. Name one scenario and one --seed, or export a stored run with `dryworld show RUN --trail FILE`.",
            ));
        }
        self.junit.iter().chain(&self.trail).try_for_each(|path| claim_output(path))
    }
}
