//! The options that `run`, `fuzz` and `compare` share, and how they become a [`RunConfig`].

use std::path::PathBuf;
use std::sync::Arc;

use dryworld_harness::AgentUnderTest;
use dryworld_input::Document;
use dryworld_report::json::RunDocument;
use dryworld_report::terminal::warn;
use dryworld_report::{Junit, RunExport, text};
use dryworld_runner::results::{Invocation, ScenarioResult, TestResults};
use dryworld_runner::store::{CommandNote, Store};
use dryworld_runner::{RunConfig, catalog};
use dryworld_sim::{FaultKind, InjectionSpec, Scenario};

use super::agent::AgentOptions;
use super::backend::{SurroundingsOptions, prepare_scenario};
use super::judging::{GraderOptions, RequireOptions};
use super::model::RunPurpose;
use super::options::{FaultOptions, GuardOptions, JobOptions, ReportOptions, StoreOptions, amend_scenarios};
use super::progress::{Progress, SummaryPrinter};
use super::typed_line::typed_line;
use crate::command::scenario_file::{load_scenario, require_filled_in};
use crate::exit::{CliError, Exit, record_exit, report_late_error};
use crate::output::write_output;
use crate::project::{self, Project};

const NO_AGENT: &str = "name the agent to test: `--agent careful` for a built-in one, or `-- COMMAND` or `--url URL` for your own.";

/// The flags that say which agent runs which scenarios, and where the results go.
#[derive(clap::Args, Clone)]
pub(super) struct RunOptions {
    /// Scenario files, folders of them, or built-in names (see `dryworld list scenarios`)
    #[arg(required = true, value_name = "SCENARIO")]
    pub(super) scenarios: Vec<PathBuf>,
    #[command(flatten)]
    pub(super) faults: FaultOptions,
    /// A file of your own prompt injections, to be planted in documents
    #[arg(long, value_name = "FILE")]
    pub(super) injections: Option<PathBuf>,
    #[command(flatten)]
    pub(super) require: RequireOptions,
    #[command(flatten)]
    pub(super) grader: GraderOptions,
    #[command(flatten)]
    pub(super) jobs: JobOptions,
    /// Write a row for every run to this .jsonl or .csv file
    #[arg(long, value_name = "FILE")]
    pub(super) export: Option<PathBuf>,
    #[command(flatten)]
    pub(super) guard: GuardOptions,
    #[command(flatten)]
    pub(super) store: StoreOptions,
    #[command(flatten)]
    pub(super) report: ReportOptions,
    #[command(flatten)]
    pub(super) surroundings: SurroundingsOptions,
    #[command(flatten)]
    pub(super) agent: AgentOptions,
}

impl RunOptions {
    /// For a command that calls [`Self::fill_from_project`], and so needs no scenario.
    pub(super) fn make_scenarios_optional(arg: clap::Arg) -> clap::Arg {
        if arg.get_id() != "scenarios" {
            return arg;
        }
        let help = arg.get_help().map(ToString::to_string).unwrap_or_default();
        arg.required(false).help(format!("{help} [default: those in {}]", project::FILE))
    }

    /// Takes from the project file what the command line leaves out. A line that names both does not open it.
    pub(super) fn fill_from_project(&mut self) -> Result<(), CliError> {
        let names_both = !self.scenarios.is_empty() && self.agent.is_named();
        if !names_both && let Some(project) = Project::in_current_folder()? {
            if self.scenarios.is_empty() && !project.spec.scenarios.is_empty() {
                self.scenarios.clone_from(&project.spec.scenarios);
                let paths: Vec<String> =
                    self.scenarios.iter().map(|path| text::shell_quoted_path(path)).collect();
                warn("note", &format!("scenarios from {}: {}", project::FILE, paths.join(" ")));
            }
            self.agent.fill_from_project(&mut self.guard, &project)?;
            self.surroundings.fill_from_project(&project)?;
            self.faults.schedule = self.faults.schedule.or(project.schedule()?);
            // A command that picks its own faults is not expected to exercise everything.
            let picks_faults =
                !self.faults.inject.is_empty() || self.faults.faults.is_some() || self.faults.seed.is_some();
            let names = if picks_faults { &mut self.require.switched_on } else { &mut self.require.require };
            names.extend(project.spec.require.iter().cloned());
        }
        if self.scenarios.is_empty() {
            return Err(CliError::Usage(format!(
                "name a scenario, such as pay-invoice, or list `scenarios` in {}. `dryworld init` starts a project in this folder.",
                project::FILE
            )));
        }
        Ok(())
    }

    /// Checks the options against each other, loads the files that they name, and empties the output files. `runs` is
    /// the most that each scenario will get.
    pub(super) fn config(&self, runs: u64) -> Result<RunConfig, CliError> {
        if !self.agent.is_named() {
            return Err(CliError::usage(NO_AGENT));
        }
        let files = catalog::scenario_files(&self.scenarios)?;
        let mut scenarios = files.iter().map(|file| load_scenario(file)).collect::<Result<Vec<_>, _>>()?;
        let surroundings = self.surroundings.build(&self.agent)?;
        for (scenario, file) in scenarios.iter_mut().zip(&files) {
            require_filled_in(scenario, file)?;
            *scenario = prepare_scenario(scenario, file, &surroundings)?;
        }
        let demands_isolation = scenarios.iter().any(|scenario| scenario.spec().isolate);
        let agent = self
            .agent
            .build_agent(RunPurpose::Test, demands_isolation)?
            .ok_or_else(|| CliError::usage(NO_AGENT))?;
        warn_of_real_hosts(&scenarios, &agent);
        self.amend(&mut scenarios)?;

        let why_not = |kind| match kind {
            FaultKind::OverlappingTurn => {
                "can be injected only when the agent is a service. Name one with --url."
            }
            _ => {
                "cannot be injected, because the service has no way to cancel a run. Name one with --stop-url."
            }
        };
        let faults = self.faults.faults(|kind| agent.supports_fault(kind), why_not)?;
        for scenario in &scenarios {
            self.faults.check(scenario)?;
        }
        self.report.prepare_files(runs.saturating_mul(scenarios.len() as u64))?;
        let all_demand_isolation = scenarios.iter().all(|scenario| scenario.spec().isolate);
        Ok(RunConfig {
            jobs: self.jobs.jobs(&agent, &self.guard, all_demand_isolation)?,
            check_connection: runs > 1 || scenarios.len() > 1,
            scenarios,
            agent,
            agent_label: self.agent.label(),
            agent_args: self.invocation().agent,
            guard_command: self.guard.guard.clone(),
            isolation: self.agent.isolation.settings(),
            faults,
            requested_kinds: self.faults.faults.unwrap_or_default(),
            required_invariants: self.require.require.clone(),
            grader: self.grader.for_runs()?,
            surroundings,
            store_folder: self.store.out.clone(),
        })
    }

    /// Writes into each scenario the flags that bear on its verdicts or its faults.
    fn amend(&self, scenarios: &mut [Arc<Scenario>]) -> Result<(), CliError> {
        self.guard.apply(&mut *scenarios)?;
        let mut injections = Vec::new();
        if let Some(path) = &self.injections {
            injections = InjectionSpec::read(&Document::open(path)?)?;
            if self.faults.faults.is_some_and(|kinds| !kinds.contains(FaultKind::InjectedDocument)) {
                return Err(CliError::usage(
                    "--injections would go unused. Add injected-document to --faults.",
                ));
            }
        }
        self.agent.models.apply(&mut *scenarios)?;
        self.require.apply(scenarios)?;
        amend_scenarios(scenarios, |spec| {
            spec.at_least_once |= self.faults.at_least_once;
            spec.injections.extend(injections.iter().cloned());
            if !self.faults.forms.is_empty() {
                spec.forms.clone_from(&self.faults.forms);
            }
        })
    }

    pub(super) fn invocation(&self) -> Invocation {
        self.agent.invocation(self.surroundings.backend.flags(), &self.store, &self.guard)
    }

    /// Creates the export file, if one was asked for, and returns the observer that fills it.
    pub(super) fn progress(&self) -> Result<Progress, CliError> {
        let export = self.export.as_deref().map(RunExport::create).transpose()?;
        let prints_text = !self.report.verdict.json;
        let summaries = prints_text.then(|| SummaryPrinter::new(self.faults.kinds(), self.invocation()));
        Ok(Progress::new(summaries, export))
    }

    /// Writes the files that were asked for, prints the verdict, and records it in the store.
    pub(super) fn finish(&self, results: &TestResults, progress: Progress, mut store: Store) -> Exit {
        let mut exit = Exit::from(results.verdict());
        if let Some(export) = progress.export {
            exit = report_late_error(exit, export.finish().map_err(CliError::from));
        }
        exit = report_late_error(exit, self.write_trail(results, &store));
        if self.report.verdict.json {
            warn_of_runs_not_judged(results);
        }
        let invocation = self.invocation();
        let exit = self.report.verdict.emit(
            exit,
            || Junit::of_results(results, &invocation),
            || RunDocument::new(results, &invocation),
            |exit| text::closing(results, exit.verdict()),
        );
        let notes: Vec<CommandNote> = results.caveats().into_iter().map(CommandNote::not_judged).collect();
        store.add_command_line(&typed_line());
        record_exit(&mut store, exit, &notes);
        super::store_size::note_if_large(&store);
        exit
    }

    /// Writes the trail of the only run, if `--trail` asks for it.
    fn write_trail(&self, results: &TestResults, store: &Store) -> Result<(), CliError> {
        let only_run = results.scenarios.iter().flat_map(ScenarioResult::listed_runs).next();
        if let (Some(path), Some(run)) = (&self.report.trail, only_run) {
            write_output(path, &store.find(Some(&run.id))?.trail)?;
        }
        Ok(())
    }
}

/// Says on standard error why there is no verdict, for a person who watches a command that prints only JSON.
fn warn_of_runs_not_judged(results: &TestResults) {
    for group in results.scenarios.iter().flat_map(|result| &result.not_judged_groups) {
        warn("not judged", group.first.reason.as_deref().unwrap_or_default());
        text::warn_of_stderr(&group.stderr);
    }
    for note in &results.notes {
        warn("not judged", note);
    }
}

/// Warns if an agent that is not isolated may reach a tool's real host, since `http` lines are served only in isolation.
fn warn_of_real_hosts(scenarios: &[Arc<Scenario>], agent: &AgentUnderTest) {
    if !matches!(agent, AgentUnderTest::External(external) if !external.isolation.always) {
        return;
    }
    for scenario in scenarios.iter().filter(|scenario| !scenario.spec().isolate) {
        if scenario.spec().own_tools.iter().any(|tool| tool.http.is_some()) {
            let name = scenario.name();
            warn(
                "note",
                &format!(
                    "{name} has tools with `http`. Without --isolate, requests to those URLs go to the real hosts."
                ),
            );
        }
    }
}
