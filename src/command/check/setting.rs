//! What `check assay` and `check air` both start from: a release, its agent and perhaps its guard.

use std::path::PathBuf;
use std::sync::Arc;

use dryworld_audit::{Hash, SecretKey};
use dryworld_checklists::release::{Fingerprint, ObservedRelease, Release};
use dryworld_guard::Plan;
use dryworld_harness::{AgentUnderTest, Interrupt};
use serde_json::Value;

use super::{Outputs, name_subjects};
use crate::catalog;
use crate::command::agent::AgentOptions;
use crate::command::install_interrupt_handler;
use crate::command::model::RunPurpose;
use crate::command::options::{GUARD_NEEDS_PLAN, GuardOptions, JobOptions};
use crate::evidence::{self, Subjects};
use crate::exit::CliError;

#[derive(clap::Args)]
pub(super) struct ReleaseOptions {
    #[command(flatten)]
    jobs: JobOptions,
    /// The release file, which declares the agent's capabilities and limits and binds its tools
    #[arg(long, value_name = "FILE")]
    pub(super) release: Option<PathBuf>,
    #[command(flatten)]
    pub(super) guard: GuardOptions,
    #[command(flatten)]
    pub(super) outputs: Outputs,
    #[command(flatten)]
    pub(super) agent: AgentOptions,
}

/// All that the options name, read and checked. Nothing has been written yet.
pub(super) struct ReleaseSetup {
    pub(super) release: Release,
    pub(super) subject: AgentUnderTest,
    pub(super) jobs: usize,
    pub(super) plan: Option<Arc<Plan>>,
    /// For `under_test` in the first row of the trail, where `verify` looks for it.
    pub(super) under_test: Value,
    pub(super) folder: PathBuf,
    pub(super) key: Option<SecretKey>,
    pub(super) interrupt: Interrupt,
    subjects: Subjects,
}

impl ReleaseOptions {
    pub(super) fn read(&self, checklist: &str) -> Result<ReleaseSetup, CliError> {
        let subject = self.agent.subject(RunPurpose::Test)?.ok_or_else(|| {
            CliError::usage(
                "name the agent to test: --agent careful, or your own after --, like -- python3 agent.py",
            )
        })?;
        if self.guard.guard.is_some() && self.guard.plan.is_none() {
            return Err(CliError::usage(GUARD_NEEDS_PLAN));
        }
        let network = Some(self.agent.isolation.network(false));
        let mut subjects =
            Subjects { of_release: true, network, release: self.release.clone(), ..Subjects::default() };
        name_subjects(&mut subjects, &self.guard, &self.agent);
        let release = self.release.as_deref().map(Release::open).transpose()?;
        let label = subjects.built_in_agent.as_ref().or(subjects.agent_command.as_ref());
        Ok(ReleaseSetup {
            release: release.unwrap_or_else(|| Release::reference(label.map_or("", String::as_str))),
            jobs: self.jobs.count(&subject, &self.guard)?,
            subject,
            plan: self.guard.plan.as_deref().map(catalog::load_plan).transpose()?,
            under_test: subjects.fingerprint()?,
            folder: self.outputs.folder(checklist),
            key: self.outputs.key()?,
            interrupt: install_interrupt_handler(),
            subjects,
        })
    }

    /// Makes sure that the results can be written. Earlier evidence in the folder moves to `earlier` within it.
    pub(super) fn claim(&self, setting: &ReleaseSetup) -> Result<(), CliError> {
        evidence::set_aside(&setting.folder)?;
        evidence::claim(&setting.folder)?;
        self.outputs.verdict.prepare_files()
    }
}

impl ReleaseSetup {
    pub(super) fn fingerprint(&self, seen: &ObservedRelease) -> Fingerprint {
        Fingerprint::new(&self.release, seen, &self.under_test)
    }

    /// Writes the evidence: `files`, with the trail that ends at `head`, and the release file and the plan.
    pub(super) fn write(&self, mut files: Vec<(&str, String)>, head: Hash) -> Result<(), CliError> {
        files.extend(self.release.text().map(|text| ("release.yaml", text.to_owned())));
        if self.plan.is_some() {
            files.push(("plan.yaml", self.subjects.read_plan()?.1));
        }
        evidence::write(&self.folder, self.subjects.clone(), &files, head, self.key.as_ref())
    }
}
