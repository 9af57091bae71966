//! The options that `check assay` and `check air` share: a release, its agent and perhaps its guard.

use std::path::PathBuf;
use std::sync::Arc;

use dryworld_checklists::evidence::{EvidenceFolder, Subjects};
use dryworld_checklists::release::Release;
use dryworld_checklists::under_test::UnderTest;
use dryworld_guard::Plan;
use dryworld_harness::{AgentUnderTest, Interrupt, Jobs};
use dryworld_runner::catalog;

use super::{Outputs, name_subjects};
use crate::command::agent::AgentOptions;
use crate::command::model::RunPurpose;
use crate::command::options::{GUARD_NEEDS_PLAN, GuardOptions, JobOptions};
use crate::exit::CliError;
use crate::interrupt::install_interrupt_handler;

#[derive(clap::Args)]
pub(super) struct ReleaseOptions {
    #[command(flatten)]
    pub(super) jobs: JobOptions,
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

/// Everything that [`ReleaseOptions`] names, read and validated.
pub(super) struct ReleaseSetup {
    pub(super) release: Release,
    pub(super) agent: AgentUnderTest,
    pub(super) jobs: Jobs,
    pub(super) plan: Option<Arc<Plan>>,
    pub(super) under_test: UnderTest,
    pub(super) folder: EvidenceFolder,
    pub(super) interrupt: Interrupt,
}

impl ReleaseOptions {
    /// Reads and validates what the options name, and writes nothing.
    pub(super) fn read(&self, checklist: &str) -> Result<ReleaseSetup, CliError> {
        let release = self.release.as_deref().map(Release::open).transpose()?;
        let needs_isolation = release.as_ref().is_some_and(Release::needs_isolation);
        let agent = self.agent.build_agent(RunPurpose::Test, needs_isolation)?.ok_or_else(|| {
            CliError::usage(
                "name the agent to test: --agent careful, or your own after --, like -- python3 agent.py",
            )
        })?;
        if self.guard.guard.is_some() && self.guard.plan.is_none() {
            return Err(CliError::usage(GUARD_NEEDS_PLAN));
        }
        let network = Some(self.agent.isolation.network(needs_isolation));
        let mut subjects =
            Subjects { of_release: true, network, release: self.release.clone(), ..Subjects::default() };
        name_subjects(&mut subjects, &self.guard, &self.agent);
        let release = release.unwrap_or_else(|| {
            let label = subjects.built_in_agent.as_ref().or(subjects.agent_command.as_ref());
            Release::reference(label.map_or("", String::as_str))
        });
        Ok(ReleaseSetup {
            release,
            jobs: self.jobs.jobs(&agent, &self.guard, needs_isolation)?,
            agent,
            plan: self.guard.plan.as_deref().map(catalog::load_plan).transpose()?,
            under_test: subjects.under_test()?,
            folder: self.outputs.evidence_folder(checklist, subjects)?,
            interrupt: install_interrupt_handler(),
        })
    }

    /// Archives any earlier evidence in the folder, and checks that the results can be written.
    pub(super) fn prepare_outputs(&self, setup: &ReleaseSetup) -> Result<(), CliError> {
        setup.folder.archive_earlier()?;
        setup.folder.prepare()?;
        self.outputs.verdict.prepare_files()
    }
}
