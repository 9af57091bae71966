//! `dryworld check`: one module for each checklist, and what they share.

mod air;
mod assay;
mod sandbox;
mod setting;

use std::path::PathBuf;

use dryworld_audit::{SecretKey, redacted};

use super::agent::AgentOptions;
use super::model::SCENARIO_FLAGS;
use super::options::{GuardOptions, StoreOptions, VerdictOptions, hide_args};
use crate::evidence::Subjects;
use crate::exit::{CliError, Exit};
use crate::keys;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(subcommand)]
    checklist: Checklist,
}

#[derive(clap::Subcommand)]
enum Checklist {
    /// The twelve governance cases, against a plan and a guard
    #[command(mut_args(hide_args(SCENARIO_FLAGS)))]
    Sandbox(Box<sandbox::Args>),
    /// The 23 controls of the Assay Standard, against a release of your agent
    Assay(Box<assay::Args>),
    /// The 29 checks of the AIR checklist, against an agent
    Air(Box<air::Args>),
}

impl Args {
    pub(super) fn execute(self) -> Result<Exit, CliError> {
        match self.checklist {
            Checklist::Sandbox(args) => args.execute(),
            Checklist::Assay(args) => args.execute(),
            Checklist::Air(args) => args.execute(),
        }
    }
}

/// Where the results of a check go.
#[derive(clap::Args)]
#[command(mut_arg("junit", |junit| junit.help("Write JUnit XML here, as well as in the evidence folder")))]
struct Outputs {
    /// The evidence folder [default: OUT/evidence/CHECKLIST]
    #[arg(long, value_name = "DIR")]
    evidence: Option<PathBuf>,
    /// Sign the evidence with this secret key (see `dryworld keygen`)
    #[arg(long, value_name = "FILE")]
    sign: Option<PathBuf>,
    #[command(flatten)]
    verdict: VerdictOptions,
    #[command(flatten)]
    store: StoreOptions,
}

impl Outputs {
    fn key(&self) -> Result<Option<SecretKey>, CliError> {
        Ok(self.sign.as_deref().map(keys::read).transpose()?)
    }

    fn folder(&self, checklist: &str) -> PathBuf {
        self.evidence.clone().unwrap_or_else(|| self.store.out.join("evidence").join(checklist))
    }
}

/// Puts in `subjects` whatever the flags name.
pub(super) fn name_subjects(subjects: &mut Subjects, guard: &GuardOptions, agent: &AgentOptions) {
    subjects.plan = guard.plan.clone().or(subjects.plan.take());
    subjects.guard_command = guard.guard.as_deref().map(redacted).or(subjects.guard_command.take());
    if let Some(label) = Some(redacted(&agent.label())).filter(|label| !label.is_empty()) {
        (subjects.built_in_agent, subjects.agent_command) =
            if agent.is_built_in() { (Some(label), None) } else { (None, Some(label)) };
    }
}
