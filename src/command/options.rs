//! The options that several commands share.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::available_parallelism;
use std::time::Duration;

use clap::Arg;
use dryworld_harness::{AgentUnderTest, ExternalAgent};
use dryworld_sim::{Fault, FaultKind, Faults, Form, KindSet, Scenario, ScenarioSpec};
use serde_json::Value;

use super::report_late_error;
use crate::exit::{CliError, Exit};
use crate::output::{check_writable, truncate_output, write_output};
use crate::report::Junit;
use crate::report::terminal::{print_json, print_text};
use crate::report::text::shell_quoted_path;

const DEFAULT_FOLDER: &str = ".dryworld";
const MAX_JOBS: usize = 256;
pub(super) const GUARD_NEEDS_PLAN: &str = "--guard needs a plan to enforce. Name one with --plan FILE.";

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
    /// Whether a run of `subject` starts no process, and so takes microseconds.
    pub(super) fn runs_in_process(&self, subject: &AgentUnderTest) -> bool {
        matches!(subject, AgentUnderTest::InProcess(_)) && self.guard.is_none()
    }

    /// `scenarios`, under the plan if one was named. A guard needs one.
    pub(super) fn apply<'a>(
        &self,
        scenarios: impl IntoIterator<Item = &'a mut Arc<Scenario>>,
    ) -> Result<(), CliError> {
        let plan = self.plan.as_deref().map(crate::catalog::load_plan).transpose()?;
        for scenario in scenarios {
            if let Some(plan) = &plan {
                if plan.tools().all(|(name, _)| scenario.find_tool(name).is_err()) {
                    return Err(CliError::usage(
                        "the plan covers none of the scenario's tools. Add `standard_tools: true`, and list them in `resources`.",
                    ));
                }
                *scenario = Arc::new(scenario.with_plan(plan));
            } else if self.guard.is_some() && scenario.plan().is_none() {
                return Err(CliError::usage(GUARD_NEEDS_PLAN));
            }
        }
        Ok(())
    }
}

#[derive(clap::Args)]
pub(super) struct StoreOptions {
    /// The folder of the run store and the repro files
    #[arg(long, value_name = "DIR", default_value = DEFAULT_FOLDER)]
    pub(super) out: PathBuf,
}

impl StoreOptions {
    /// What a later command needs in order to find this store.
    pub(super) fn flag(&self) -> String {
        if self.out == Path::new(DEFAULT_FOLDER) {
            String::new()
        } else {
            format!(" --out {}", shell_quoted_path(&self.out))
        }
    }
}

#[derive(clap::Args)]
pub(super) struct FaultOptions {
    /// The first seed. Without --runs, just that one. Seed 0 draws no faults [default: 0]
    #[arg(long, value_name = "N")]
    pub(super) seed: Option<u64>,
    /// Draw only these kinds of fault, or `none` (see `dryworld list faults`)
    #[arg(long, value_name = "KIND,...")]
    pub(super) faults: Option<KindSet>,
    /// One run with this fault on the Nth call of that tool, and none drawn. Repeatable
    #[arg(long, value_name = "KIND@TOOL[:N][/VARIANT]", conflicts_with = "faults")]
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
    pub(super) fn faults(&self, possible: impl Fn(FaultKind) -> bool, why: &str) -> Result<Faults, CliError> {
        let mut named = self.inject.iter().map(Fault::kind).chain(self.faults.unwrap_or_default().iter());
        match named.find(|kind| !possible(*kind)) {
            Some(kind) => Err(CliError::Usage(format!("`{}` {why}", kind.name()))),
            None if self.inject.is_empty() => Ok(Faults::Drawn(self.kinds().filter(possible))),
            None => Ok(self.inject.iter().cloned().collect()),
        }
    }

    pub(super) fn check(&self, scenario: &Scenario) -> Result<(), CliError> {
        for (index, fault) in self.inject.iter().enumerate() {
            scenario
                .check_fault(fault)
                .map_err(|cure| CliError::Usage(format!("--inject {fault}: {cure}")))?;
            if let Some(other) = self.inject[..index].iter().find(|other| other.shares_call_with(fault)) {
                return Err(CliError::Usage(format!(
                    "{other} and {fault} name one call, which takes one fault. Give one of them another :N."
                )));
            }
        }
        Ok(())
    }
}

#[derive(clap::Args)]
pub(super) struct JobOptions {
    /// Runs side by side [default: 1 for your own agent, every core for a built-in one]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

impl JobOptions {
    /// How many runs of `subject` go at once.
    pub(super) fn count(&self, subject: &AgentUnderTest, guard: &GuardOptions) -> Result<usize, CliError> {
        let usual = || available_parallelism().ok().filter(|_| guard.runs_in_process(subject));
        match (self.jobs.or_else(usual).map_or(1, usize::from), subject) {
            (2.., AgentUnderTest::External(ExternalAgent { listen: Some(_), .. })) => {
                Err(CliError::usage("with --listen, runs go one at a time. Drop --jobs."))
            }
            (jobs, _) => Ok(jobs.min(MAX_JOBS)),
        }
    }
}

/// The forms of a verdict that programs read.
#[derive(clap::Args)]
pub(super) struct VerdictOptions {
    /// Print one JSON document, and nothing else, on standard output
    #[arg(long)]
    pub(super) json: bool,
    /// Write JUnit XML
    #[arg(long, value_name = "FILE")]
    pub(super) junit: Option<PathBuf>,
}

impl VerdictOptions {
    pub(super) fn prepare_files(&self) -> Result<(), CliError> {
        self.junit.as_deref().map_or(Ok(()), truncate_output)
    }

    /// Ends a command with the forms that were asked for. The JSON comes last, so its `exit_code` is the real one.
    pub(super) fn emit(
        &self,
        exit: Exit,
        junit: impl FnOnce() -> Junit,
        json: impl FnOnce() -> Value,
        text: impl FnOnce(Exit) -> String,
    ) -> Exit {
        let exit = report_late_error(
            exit,
            self.junit.as_deref().map_or(Ok(()), |path| write_output(path, &junit().into_xml())),
        );
        if self.json {
            let mut document = json();
            document["exit_code"] = exit.code().into();
            print_json(&document);
        } else {
            print_text(&text(exit));
        }
        exit
    }
}

#[derive(clap::Args)]
pub(super) struct ReportOptions {
    #[command(flatten)]
    pub(super) verdict: VerdictOptions,
    /// Write the audit trail of a single run
    #[arg(long, value_name = "FILE")]
    pub(super) trail: Option<PathBuf>,
}

impl ReportOptions {
    /// Checks that the files can be written, and that a trail is asked of just one of `runs`.
    pub(super) fn prepare_files(&self, runs: u64) -> Result<(), CliError> {
        if self.trail.is_some() && runs > 1 {
            return Err(CliError::usage(
                "--trail writes a single run. Name one scenario and one --seed, or export a stored run with `dryworld show RUN --trail FILE`.",
            ));
        }
        self.verdict.prepare_files()?;
        self.trail.as_deref().map_or(Ok(()), check_writable)
    }
}

/// For `mut_args`, in a command that shares these options but on which they have no effect.
pub(super) fn hide_args(ids: &'static [&str]) -> impl FnMut(Arg) -> Arg {
    move |arg| if ids.contains(&arg.get_id().as_str()) { arg.hide(true) } else { arg }
}

/// Makes the change in each scenario itself, so that a repro file has the flags that bear on a verdict or a seed.
pub(super) fn amend_scenarios<'a>(
    scenarios: impl IntoIterator<Item = &'a mut Arc<Scenario>>,
    change: impl Fn(&mut ScenarioSpec),
) -> Result<(), CliError> {
    for scenario in scenarios {
        let mut spec = scenario.spec().clone();
        change(&mut spec);
        if spec != *scenario.spec() {
            let amended = scenario.with_spec(spec);
            *scenario = Arc::new(
                amended.map_err(|mistake| CliError::Usage(format!("{}: {mistake}", scenario.name())))?,
            );
        }
    }
    Ok(())
}

/// A span of real time, such as `2.5` or `30s`, that is above 0 and no more than `most`.
pub(super) fn seconds_up_to(most: Duration, text: &str) -> Result<Duration, String> {
    let span =
        text.trim_end_matches('s').parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    span.filter(|span| !span.is_zero() && *span <= most)
        .ok_or_else(|| format!("use a number of seconds above 0 and up to {}", most.as_secs()))
}
