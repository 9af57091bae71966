//! `dryworld replay`: repeats saved failures or stored runs.

use std::num::NonZeroU16;
use std::path::{Path, PathBuf};

use dryworld_harness::{AgentUnderTest, Surroundings};
use dryworld_report::terminal::{print_text, progress_bar, warn};
use dryworld_report::{ReplayReport, text};
use dryworld_runner::catalog;
use dryworld_runner::replay::{AgentReplay, ReplayResult, ReplaySource, replay_recordings};

use super::agent::AgentOptions;
use super::backend::{SurroundingsOptions, bind};
use super::judging::GraderOptions;
use super::model::RunPurpose;
use super::options::{GuardOptions, JobOptions, ReportOptions, StoreOptions};
use super::typed_line::typed_line;
use crate::exit::{CliError, Exit, record_exit};
use crate::interrupt::install_interrupt_handler;
use crate::output::write_output;
use crate::project::{self, Project};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Repro files, folders of them, or ids of stored runs [default: every saved failure, with --project]
    #[arg(value_name = "FILE-OR-RUN")]
    sources: Vec<PathBuf>,
    /// Run the agent in dryworld.yaml, in place of the recorded calls
    #[arg(long, conflicts_with_all = ["agent", "url", "command"])]
    project: bool,
    /// Run the agent at least this many times for each. What the tape lacks is asked of --upstream afresh each time
    #[arg(long, value_name = "N", default_value = "1")]
    runs: NonZeroU16,
    /// Once a fix is proved, add its new model answers and grades to the repro file
    #[arg(long)]
    update: bool,
    #[command(flatten)]
    grader: GraderOptions,
    #[command(flatten)]
    jobs: JobOptions,
    #[command(flatten)]
    guard: GuardOptions,
    #[command(flatten)]
    store: StoreOptions,
    #[command(flatten)]
    report: ReportOptions,
    #[command(flatten)]
    surroundings: SurroundingsOptions,
    #[command(flatten)]
    agent: AgentOptions,
}

impl Args {
    pub(super) fn execute(mut self) -> Result<Exit, CliError> {
        self.fill_from_project()?;
        let mut sources = Vec::new();
        for path in catalog::expand(&self.sources, &["repro"])? {
            sources.push(ReplaySource::load(&path, &self.store.out)?);
        }
        if let Some(stored) = sources.iter().find(|source| self.update && !Path::new(&source.name).is_file())
        {
            return Err(CliError::Usage(format!(
                "--update writes to a repro file, and {} is a stored run. Name its file.",
                stored.name
            )));
        }
        let surroundings = self.surroundings.build(&self.agent)?;
        if let Some(server) = surroundings.backend.as_ref().filter(|_| self.agent.is_named()) {
            for source in sources.iter_mut().filter(|source| source.scenario.has_backend()) {
                source.scenario = bind(server, &source.scenario, Path::new(&source.name))?;
            }
        }
        let demands_isolation = sources.iter().any(ReplaySource::demands_isolation);
        let agent = self.agent.build_agent(RunPurpose::Replay, demands_isolation)?;
        if agent.is_none() {
            self.check_flags_for_recordings()?;
        }
        self.guard.apply(sources.iter_mut().map(|source| &mut source.scenario))?;
        self.agent.models.apply(sources.iter_mut().map(|source| &mut source.scenario))?;
        if agent.is_some() {
            self.check_own_guard_is_named(&sources)?;
        }
        self.report.prepare_files(sources.len() as u64 * u64::from(self.runs.get()))?;
        self.replay(&sources, agent, surroundings)
    }

    /// Replays the `sources` with `agent`, or else from their recorded calls, and reports on them.
    fn replay(
        &self,
        sources: &[ReplaySource],
        agent: Option<AgentUnderTest>,
        surroundings: Surroundings,
    ) -> Result<Exit, CliError> {
        let mut report = ReplayReport::default();
        let bar = progress_bar("replay", sources.len() as u64 * u64::from(self.runs.get()));
        let on_result = |result: &ReplayResult<'_>| {
            let text = report.add(result, Exit::from(result.verdict).code());
            bar.inc(1);
            if !self.report.verdict.json {
                bar.suspend(|| print_text(&text));
            }
            match &self.report.trail {
                Some(path) => write_output(path, &result.run.trail),
                None => Ok(()),
            }
        };
        let (totals, store) = match agent {
            None => (replay_recordings(sources, on_result), None),
            Some(agent) => {
                let all_demand_isolation = sources.iter().all(ReplaySource::demands_isolation);
                let replay = AgentReplay {
                    jobs: self.jobs.jobs(&agent, &self.guard, all_demand_isolation)?,
                    agent,
                    agent_label: self.agent.label(),
                    agent_args: self
                        .agent
                        .invocation(self.surroundings.backend.flags(), &self.store, &self.guard)
                        .agent,
                    surroundings,
                    guard_command: self.guard.guard.clone(),
                    runs_per_source: self.runs.get().into(),
                    update: self.update,
                    grader: self.grader.for_runs()?,
                    store_folder: self.store.out.clone(),
                };
                let (totals, store) = replay.run(sources, &install_interrupt_handler(), on_result)?;
                (totals, Some(store))
            }
        };
        bar.finish_and_clear();
        if let Some(error) = &totals.error {
            warn("error", error);
        }
        let exit = self.report.verdict.emit(
            totals.verdict().into(),
            || report.junit(&totals),
            || report.json(&totals),
            |exit| ReplayReport::closing_text(&totals, exit.verdict()),
        );
        if let Some(mut store) = store {
            store.add_command_line(&typed_line());
            record_exit(&mut store, exit, &totals.notes_for_store());
        }
        Ok(exit)
    }

    /// Refuses the flags that have an effect only when an agent runs.
    fn check_flags_for_recordings(&self) -> Result<(), CliError> {
        if self.guard.plan.is_some() || self.guard.guard.is_some() {
            return Err(CliError::usage(
                "recorded calls replay under their recorded plan and guard. To try others, name an agent too.",
            ));
        }
        if self.update || self.grader.grader.is_some() {
            return Err(CliError::usage(
                "recorded calls need no model and no grader. To use --update or --grader, name an agent too.",
            ));
        }
        if self.surroundings.is_given() {
            return Err(CliError::usage(
                "recorded calls need no backend and no played user. To use them, name an agent too.",
            ));
        }
        if self.runs.get() > 1 {
            return Err(CliError::usage(
                "recorded calls replay the same way every time. To use --runs, name an agent too.",
            ));
        }
        Ok(())
    }

    fn check_own_guard_is_named(&self, sources: &[ReplaySource]) -> Result<(), CliError> {
        let with_own_guard = sources.iter().find(|source| source.repro.recording.guard.is_some());
        match with_own_guard {
            Some(source) if self.guard.guard.is_none() => Err(CliError::Usage(format!(
                "{} was recorded with your own guard, so ours would prove nothing. Name it with --guard.",
                source.name
            ))),
            _ => Ok(()),
        }
    }

    /// Takes the project's agent and its saved failures, where the command line leaves them out. A source that is named
    /// with no agent is replayed from its recorded calls, in a project too.
    fn fill_from_project(&mut self) -> Result<(), CliError> {
        if (self.project || self.sources.is_empty()) && !self.agent.is_named() {
            if let Some(project) = Project::in_current_folder()? {
                self.agent.fill_from_project(&mut self.guard, &project)?;
                self.surroundings.fill_from_project(&project)?;
            }
            if !self.agent.is_named() {
                let cure = if self.project { "Add one" } else { "Name a repro file or a run" };
                return Err(CliError::Usage(format!(
                    "this folder has no {} with an `agent`. {cure}, or start a project with `dryworld init`.",
                    project::FILE
                )));
            }
        }
        if self.sources.is_empty() {
            let failures = self.store.out.join("failures");
            let folder = text::shell_quoted_path(&failures);
            if !failures.is_dir() {
                return Err(CliError::Usage(format!(
                    "no failure is saved in {folder}. Name a repro file or a run, or look for one with `dryworld run`."
                )));
            }
            warn("note", &format!("replaying every failure saved in {folder}"));
            self.sources.push(failures);
        }
        Ok(())
    }
}
