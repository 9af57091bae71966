//! The options that several commands share.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use dryworld_harness::{HarnessError, Program, Subject};
use dryworld_sim::{Fault, Faults, KindSet, Scenario};

use super::claim_output;
use crate::exit::Trouble;
use crate::report::text::{Invocation, quoted, quoted_path};

const USUAL_FOLDER: &str = ".dryworld";
const USUAL_TIMEOUT: Duration = Duration::from_secs(60);
const USUAL_LINGER: Duration = Duration::from_secs(2);
const MAX_SECONDS: f64 = 86_400.0;

#[derive(clap::Args)]
pub(super) struct AgentOptions {
    /// A built-in agent, such as careful or naive (see `dryworld list agents`)
    #[arg(long, value_name = "NAME", conflicts_with = "command")]
    agent: Option<String>,
    /// How long your agent may go without making a call or ending [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// How long processes that your agent started may outlive it [default: 2]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    linger: Option<Duration>,
    /// Your own agent: a program and its arguments
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

fn seconds(text: &str) -> Result<Duration, String> {
    let seconds =
        text.trim_end_matches('s').parse().ok().filter(|seconds| *seconds > 0.0 && *seconds <= MAX_SECONDS);
    seconds
        .map(Duration::from_secs_f64)
        .ok_or_else(|| format!("use a number of seconds above 0 and up to {MAX_SECONDS}"))
}

impl AgentOptions {
    /// The agent, if one was named.
    pub(super) fn subject(&self) -> Result<Option<Subject>, Trouble> {
        if let Some(name) = &self.agent {
            return Ok(Some(Subject::InProcess(dryworld_agents::by_name(name).map_err(Trouble::Usage)?)));
        }
        if self.command.is_empty() {
            return Ok(None);
        }
        Ok(Some(Subject::Program(Program {
            keeper: std::env::current_exe().map_err(HarnessError::from)?,
            command: self.command.clone(),
            timeout: self.timeout.unwrap_or(USUAL_TIMEOUT),
            linger: self.linger.unwrap_or(USUAL_LINGER),
        })))
    }

    pub(super) fn is_built_in(&self) -> bool {
        self.agent.is_some()
    }

    /// What the store calls the agent: its name, or its command.
    pub(super) fn label(&self) -> String {
        let words = self.command.iter().map(|word| quoted(&word.to_string_lossy()));
        self.agent.clone().unwrap_or_else(|| words.collect::<Vec<_>>().join(" "))
    }

    pub(super) fn invocation(&self, store: &StoreOptions, guard: &GuardOptions) -> Invocation {
        let limits = [("timeout", self.timeout), ("linger", self.linger)];
        let limits: String = limits
            .iter()
            .filter_map(|(name, limit)| Some(format!("--{name} {} ", limit.as_ref()?.as_secs_f64())))
            .collect();
        let limits =
            guard.guard.iter().map(|command| format!("--guard {} ", quoted(command))).collect::<String>()
                + &limits;
        let agent =
            format!("{limits}{} {}", if self.agent.is_some() { "--agent" } else { "--" }, self.label());
        Invocation { agent, out: store.flag() }
    }
}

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
}

impl FaultOptions {
    /// The kinds that seeds draw from.
    pub(super) fn kinds(&self) -> KindSet {
        if self.inject.is_empty() { self.faults.unwrap_or_else(KindSet::all) } else { KindSet::default() }
    }

    pub(super) fn faults(&self) -> Faults {
        if self.inject.is_empty() {
            Faults::Drawn(self.kinds())
        } else {
            self.inject.iter().cloned().collect()
        }
    }

    pub(super) fn check(&self, scenario: &Scenario) -> Result<(), Trouble> {
        for (index, fault) in self.inject.iter().enumerate() {
            scenario
                .find_tool(fault.tool())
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
