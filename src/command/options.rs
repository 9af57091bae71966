//! The options that several commands share.

use std::convert::Infallible;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use clap::Arg;
use dryworld_harness::{AgentUnderTest, ExternalAgent, Jobs};
use dryworld_report::Junit;
use dryworld_report::json::WithExitCode;
use dryworld_report::terminal::{print_json, print_text};
use dryworld_report::text::shell_quoted_path;
use dryworld_runner::catalog;
use dryworld_sim::{Fault, FaultKind, Faults, Form, KindSet, Scenario, ScenarioSpec, Schedule};
use serde::Serialize;

use crate::exit::{CliError, Exit, report_late_error};
use crate::output::{check_writable, truncate_output, write_output};

const DEFAULT_FOLDER: &str = ".dryworld";
const MAX_JOBS: usize = 256;
pub(super) const GUARD_NEEDS_PLAN: &str = "--guard needs a plan to enforce. Name one with --plan FILE.";

/// The flags that put a guard between the agent and the world.
#[derive(clap::Args, Clone, Default)]
pub(super) struct GuardOptions {
    /// Run the agent behind the guard, with this plan
    #[arg(long, value_name = "FILE")]
    pub(super) plan: Option<PathBuf>,
    /// Use your own enforcement code, a shell command, in place of ours
    #[arg(long, value_name = "COMMAND")]
    pub(super) guard: Option<String>,
}

impl GuardOptions {
    /// These options, with each flag that was not given taken from `shared`.
    pub(super) fn or(self, shared: &Self) -> Self {
        Self {
            plan: self.plan.or_else(|| shared.plan.clone()),
            guard: self.guard.or_else(|| shared.guard.clone()),
        }
    }

    /// Puts each of the `scenarios` under the plan, if one was named. Fails if there is a `--guard` but no
    /// plan for it to enforce.
    pub(super) fn apply<'a>(
        &self,
        scenarios: impl IntoIterator<Item = &'a mut Arc<Scenario>>,
    ) -> Result<(), CliError> {
        let plan = self.plan.as_deref().map(catalog::load_plan).transpose()?;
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

/// The flag that says where runs are stored.
#[derive(clap::Args, Clone)]
pub(super) struct StoreOptions {
    /// The folder of the run store and the repro files
    #[arg(long, value_name = "DIR", default_value = DEFAULT_FOLDER)]
    pub(super) out: PathBuf,
}

impl StoreOptions {
    /// The flag with which a later command finds this store, with a leading space. Empty for the default
    /// folder.
    pub(super) fn flag(&self) -> String {
        if self.out == Path::new(DEFAULT_FOLDER) {
            String::new()
        } else {
            format!(" --out {}", shell_quoted_path(&self.out))
        }
    }
}

/// The flags that choose the seeds and the faults.
#[derive(clap::Args, Clone)]
pub(super) struct FaultOptions {
    /// The first seed. Without --runs, just that one. Seed 0 draws no faults [default: 0]
    #[arg(long, value_name = "N")]
    pub(super) seed: Option<u64>,
    /// Inject only these kinds of fault, or `none` (see `dryworld list faults`)
    #[arg(long, value_name = "KIND,...")]
    pub(super) faults: Option<KindSet>,
    /// One run with this fault on the Nth call of that tool, and none drawn. Repeatable
    #[arg(long, value_name = "KIND@TOOL[:N][/VARIANT]", conflicts_with = "faults")]
    pub(super) inject: Vec<Fault>,
    /// Draw timeouts and errors in these forms: result, protocol-error, dropped, held [default: result]
    #[arg(long, value_name = "FORM,...", value_delimiter = ',', conflicts_with = "inject")]
    pub(super) forms: Vec<Form>,
    /// Which kinds a seed draws: 1 for those of the first release, 2 for all [default: 1]
    #[arg(long, value_name = "N")]
    pub(super) schedule: Option<Schedule>,
    /// Let late-commit and duplicate-call also strike writes that take no idempotency key
    #[arg(long)]
    pub(super) at_least_once: bool,
}

impl FaultOptions {
    /// The kinds that seeds draw from.
    pub(super) fn kinds(&self) -> KindSet {
        if self.inject.is_empty() {
            self.faults.unwrap_or(self.schedule.unwrap_or_default().kinds())
        } else {
            KindSet::default()
        }
    }

    /// The faults that the flags ask for. Only the kinds that are `possible` are drawn. If the flags name another kind,
    /// the error gives its name and then `why_not`.
    pub(super) fn faults(
        &self,
        possible: impl Fn(FaultKind) -> bool,
        why_not: impl Fn(FaultKind) -> &'static str,
    ) -> Result<Faults, CliError> {
        let mut named = self.inject.iter().map(Fault::kind).chain(self.faults.unwrap_or_default().iter());
        if let Some(kind) = named.find(|kind| !possible(*kind)) {
            return Err(CliError::Usage(format!("`{}` {}", kind.name(), why_not(kind))));
        }
        if self.inject.is_empty() {
            Ok(Faults::Drawn(self.kinds().filter(possible)))
        } else {
            Ok(self.inject.iter().cloned().collect())
        }
    }

    /// Checks that each `--inject` can strike in `scenario`, and that no two name the same call.
    pub(super) fn check(&self, scenario: &Scenario) -> Result<(), CliError> {
        for (index, fault) in self.inject.iter().enumerate() {
            scenario
                .check_fault(fault)
                .map_err(|error| CliError::Usage(format!("--inject {fault}: {error}")))?;
            if let Some(other) = self.inject[..index].iter().find(|other| other.shares_call_with(fault)) {
                return Err(CliError::Usage(format!(
                    "{other} and {fault} name the same call, and a call can have only one fault. Give one of them another :N."
                )));
            }
        }
        Ok(())
    }
}

/// The flag that says how many runs are made in parallel.
#[derive(clap::Args, Clone)]
pub(super) struct JobOptions {
    /// How many runs to make in parallel [default: as many as fit for an isolated agent that is not warm and has no --allow, every core for a built-in one, otherwise 1]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

impl JobOptions {
    /// How many runs of `agent` are made in parallel. `is_isolation_demanded` says whether every one of its scenarios
    /// or recordings demands isolation.
    pub(super) fn jobs(
        &self,
        agent: &AgentUnderTest,
        guard: &GuardOptions,
        is_isolation_demanded: bool,
    ) -> Result<Jobs, CliError> {
        let listens = matches!(agent, AgentUnderTest::External(ExternalAgent { listen: Some(_), .. }));
        match self.jobs.map(usize::from) {
            Some(2..) if listens => {
                Err(CliError::usage("with --listen, runs go one at a time. Drop --jobs."))
            }
            Some(count) => Ok(count.min(MAX_JOBS).into()),
            // The user's own guard is not isolated, so its copies could share a file or a port.
            None if guard.guard.is_some() => Ok(1.into()),
            None => Ok(Jobs::default_for(agent, is_isolation_demanded).at_most(MAX_JOBS)),
        }
    }
}

/// The flags that ask for the verdict in a form that programs read.
#[derive(clap::Args, Clone, Default)]
pub(super) struct VerdictOptions {
    /// Print one JSON document, and nothing else, on standard output
    #[arg(long)]
    pub(super) json: bool,
    /// Write JUnit XML
    #[arg(long, value_name = "FILE")]
    pub(super) junit: Option<PathBuf>,
}

impl VerdictOptions {
    /// Empties the JUnit file, if one was asked for, which finds a bad path before any run is made.
    pub(super) fn prepare_files(&self) -> Result<(), CliError> {
        self.junit.as_deref().map_or(Ok(()), truncate_output)
    }

    /// Writes the JUnit file if one was asked for, and prints the JSON or else the text. Returns the final
    /// exit, which is worse than `exit` if the file could not be written. The printing comes last, so that it
    /// shows the final exit.
    pub(super) fn emit<Document: Serialize>(
        &self,
        exit: Exit,
        junit: impl FnOnce() -> Junit,
        json: impl FnOnce() -> Document,
        text: impl FnOnce(Exit) -> String,
    ) -> Exit {
        let written = match &self.junit {
            Some(path) => write_output(path, &junit().into_xml()),
            None => Ok(()),
        };
        let exit = report_late_error(exit, written);
        if self.json {
            print_json(&WithExitCode { document: json(), exit_code: exit.code() });
        } else {
            print_text(&text(exit));
        }
        exit
    }
}

/// The flags that ask for the verdict in a form that programs read, and for a run's audit trail.
#[derive(clap::Args, Clone, Default)]
pub(super) struct ReportOptions {
    #[command(flatten)]
    pub(super) verdict: VerdictOptions,
    /// Write the audit trail of a single run
    #[arg(long, value_name = "FILE")]
    pub(super) trail: Option<PathBuf>,
}

impl ReportOptions {
    /// Checks that the files can be written. `runs` is how many runs the command will make, which must be 1
    /// for `--trail`.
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

/// A function for clap's `mut_args` that hides the flags with these `ids`, in a command on which they have no
/// effect.
pub(super) fn hide_args(ids: &'static [&str]) -> impl FnMut(Arg) -> Arg {
    move |arg| if ids.contains(&arg.get_id().as_str()) { arg.hide(true) } else { arg }
}

/// Applies `change` to each scenario. A flag that bears on a verdict or on what a seed draws is written into
/// the scenario in this way, so that a repro file holds it too.
pub(super) fn amend_scenarios<'a>(
    scenarios: impl IntoIterator<Item = &'a mut Arc<Scenario>>,
    change: impl Fn(&mut ScenarioSpec),
) -> Result<(), CliError> {
    for scenario in scenarios {
        let mut spec = scenario.spec().clone();
        change(&mut spec);
        if spec != *scenario.spec() {
            let amended = scenario.with_spec(spec);
            *scenario =
                Arc::new(amended.map_err(|error| CliError::Usage(format!("{}: {error}", scenario.name())))?);
        }
    }
    Ok(())
}

/// One item of a flag's comma-joined list, without the space that may follow a comma.
pub(super) fn parse_listed_name(text: &str) -> Result<String, Infallible> {
    Ok(text.trim().to_owned())
}

/// The values of a repeatable flag: `own` if there are any, and otherwise the `shared` ones.
pub(super) fn own_or_shared<T: Clone>(own: Vec<T>, shared: &[T]) -> Vec<T> {
    if own.is_empty() { shared.to_vec() } else { own }
}

/// The error for a text that is not a number of seconds within the allowed range.
#[derive(Debug, thiserror::Error)]
#[error("use a number of seconds above 0 and up to {}", .max.as_secs())]
pub(super) struct InvalidSeconds {
    max: Duration,
}

/// Parses a number of seconds, such as `2.5` or `30s`, that is above 0 and no more than `max`.
pub(super) fn seconds_up_to(max: Duration, text: &str) -> Result<Duration, InvalidSeconds> {
    let seconds = text.trim_end_matches('s').parse().map_err(|_| InvalidSeconds { max })?;
    match Duration::try_from_secs_f64(seconds) {
        Ok(duration) if !duration.is_zero() && duration <= max => Ok(duration),
        _ => Err(InvalidSeconds { max }),
    }
}
