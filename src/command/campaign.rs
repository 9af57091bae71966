//! What `run`, `fuzz` and `compare` share: scenarios, an agent, a store, and the reports at the end.

use std::path::PathBuf;
use std::sync::Arc;

use dryworld_harness::{AgentUnderTest, ConnectionCheck, HarnessError, Interrupt, Runner};
use dryworld_input::Document;
use dryworld_sim::{Faults, InjectionSpec, KindSet, Scenario};

use super::agent::AgentOptions;
use super::model::RunPurpose;
use super::options::{FaultOptions, GuardOptions, JobOptions, ReportOptions, StoreOptions, amend_scenarios};
use super::{install_interrupt_handler, record_exit, report_late_error};
use crate::catalog;
use crate::exit::{CliError, Exit};
use crate::output::write_output;
use crate::project::{self, Project};
use crate::report::terminal::{print_text, warn};
use crate::report::text::Invocation;
use crate::report::{Junit, RunExport, json, text};
use crate::store::{CommandNote, Store};
use crate::sweep::{Kit, ScenarioResult};

const CUT_SHORT: &str = "It was cut short: a budget ran out, or a search ended before its first fault.";

#[derive(clap::Args)]
pub(super) struct RunOptions {
    /// Scenario files, folders of them, or built-in names (see `dryworld list scenarios`)
    #[arg(required = true, value_name = "SCENARIO")]
    scenarios: Vec<PathBuf>,
    #[command(flatten)]
    pub(super) faults: FaultOptions,
    /// A file of your own instructions for strangers to leave in documents
    #[arg(long, value_name = "FILE")]
    injections: Option<PathBuf>,
    #[command(flatten)]
    jobs: JobOptions,
    /// Write a row for every run to this .jsonl or .csv file
    #[arg(long, value_name = "FILE")]
    export: Option<PathBuf>,
    #[command(flatten)]
    guard: GuardOptions,
    #[command(flatten)]
    store: StoreOptions,
    #[command(flatten)]
    pub(super) report: ReportOptions,
    #[command(flatten)]
    agent: AgentOptions,
}

/// A campaign whose inputs have all been checked.
pub(super) struct Ready<'a> {
    options: &'a RunOptions,
    subject: AgentUnderTest,
    scenarios: Vec<Arc<Scenario>>,
    pub(super) faults: Faults,
    pub(super) kit: Kit,
    /// Whether each scenario's tally is printed as soon as it is full.
    pub(super) prints: bool,
    /// Each is a reason why this is no pass.
    pub(super) notes: Vec<String>,
    pub(super) tallies: Vec<ScenarioResult>,
}

impl RunOptions {
    /// For a command that calls [`Self::complete`], and so needs no scenario.
    pub(super) fn make_scenarios_optional(arg: clap::Arg) -> clap::Arg {
        if arg.get_id() != "scenarios" {
            return arg;
        }
        let help = arg.get_help().map(ToString::to_string).unwrap_or_default();
        arg.required(false).help(format!("{help} [default: those in {}]", project::FILE))
    }

    /// Takes from the project file what the command line leaves out. A line that names both does not open it.
    pub(super) fn fill_from_project(&mut self) -> Result<(), CliError> {
        let is_whole = !self.scenarios.is_empty() && self.agent.is_named();
        if let Some(project) = if is_whole { None } else { Project::in_current_folder()? } {
            if self.scenarios.is_empty() && !project.spec.scenarios.is_empty() {
                self.scenarios.clone_from(&project.spec.scenarios);
                let paths: Vec<String> =
                    self.scenarios.iter().map(|path| text::shell_quoted_path(path)).collect();
                warn("note", &format!("scenarios from {}: {}", project::FILE, paths.join(" ")));
            }
            self.agent.fill_from_project(&mut self.guard, &project)?;
        }
        if self.scenarios.is_empty() {
            return Err(CliError::Usage(format!(
                "name a scenario, such as pay-invoice, or list `scenarios` in {}. `dryworld init` starts a project in this folder.",
                project::FILE
            )));
        }
        Ok(())
    }

    /// `runs` is the most that each scenario will get. If that is more than one, they stop at the first sign of a tool
    /// that is not connected to the world.
    pub(super) fn prepare(&self, runs: u64) -> Result<Ready<'_>, CliError> {
        self.prepare_with(runs, install_interrupt_handler)
    }

    /// The same, for one of several campaigns, since a process has only one handler for Ctrl-C.
    pub(super) fn prepare_with(
        &self,
        runs: u64,
        interrupt: impl FnOnce() -> Interrupt,
    ) -> Result<Ready<'_>, CliError> {
        let missing = "name the agent to test: `--agent careful` for a built-in one, or `-- COMMAND` or `--url URL` for your own.";
        if !self.agent.is_named() {
            return Err(CliError::usage(missing));
        }
        let mut scenarios = catalog::load_all(&self.scenarios)?;
        let demands_isolation = scenarios.iter().any(|scenario| scenario.spec().isolate);
        let subject = self
            .agent
            .subject_for(RunPurpose::Test, demands_isolation)?
            .ok_or_else(|| CliError::usage(missing))?;
        warn_of_real_hosts(&scenarios, &subject);
        self.guard.apply(&mut scenarios)?;
        let injections =
            self.injections.as_deref().map(|path| InjectionSpec::read(&Document::open(path)?)).transpose()?;
        let injects = |kinds: KindSet| kinds.iter().any(|kind| kind.name() == "injected-document");
        if injections.is_some() && !self.faults.faults.is_none_or(injects) {
            return Err(CliError::usage("--injections would go unused. Add injected-document to --faults."));
        }
        self.agent.models.apply(&mut scenarios)?;
        amend_scenarios(&mut scenarios, |spec| {
            spec.injections.extend(injections.iter().flatten().cloned());
            if !self.faults.forms.is_empty() {
                spec.forms.clone_from(&self.faults.forms);
            }
        })?;
        let why = "cannot be done to a service that has no way to cancel. Name one with --stop-url.";
        let faults = self.faults.faults(|kind| subject.supports_fault(kind), why)?;
        scenarios.iter().try_for_each(|scenario| self.faults.check(scenario))?;
        self.report.prepare_files(runs.saturating_mul(scenarios.len() as u64))?;

        let (quick, jobs) = (self.guard.runs_in_process(&subject), self.jobs.count(&subject, &self.guard)?);
        let (export, interrupt) = (RunExport::create(self.export.as_deref())?, interrupt());
        let check = (runs > 1 || scenarios.len() > 1).then(ConnectionCheck::default);
        // They serve every scenario, so that a warm agent starts once for each job.
        let runners = (0..jobs)
            .map(|_| {
                Runner::new(&subject, &interrupt)
                    .with_guard(self.guard.guard.as_deref())
                    .with_connection_check(check.as_ref())
            })
            .collect();
        let kit = Kit {
            runners,
            store: Store::create(&self.store.out)?,
            agent: self.label(),
            export,
            quick,
            interrupt,
        };
        let (prints, notes, tallies) = (!self.report.verdict.json, Vec::new(), Vec::new());
        Ok(Ready { options: self, subject, scenarios, faults, kit, prints, notes, tallies })
    }

    /// The agent's network in `scenario`, with its exceptions.
    pub(super) fn network(&self, scenario: &Scenario) -> String {
        self.agent.isolation.network(scenario.spec().isolate)
    }

    /// What the store calls the agent.
    pub(super) fn label(&self) -> String {
        self.agent.stored_label()
    }

    pub(super) fn invocation(&self) -> Invocation {
        self.agent.invocation(&self.store, &self.guard)
    }
}

/// A tool's `http` line is served only inside isolation.
fn warn_of_real_hosts(scenarios: &[Arc<Scenario>], subject: &AgentUnderTest) {
    if !matches!(subject, AgentUnderTest::External(outside) if !outside.isolation.always) {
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

impl Ready<'_> {
    pub(super) fn scenarios(&self) -> &[Arc<Scenario>] {
        &self.scenarios
    }

    /// The kinds that can be drawn.
    pub(super) fn kinds(&self) -> KindSet {
        if let Faults::Drawn(kinds) = self.faults { kinds } else { KindSet::default() }
    }

    /// Has `test` fill a tally for each scenario, and prints it. Trouble ends the campaign, with what it has so far.
    pub(super) fn each(
        &mut self,
        mut test: impl FnMut(&mut Kit, &mut ScenarioResult) -> Result<(), CliError>,
    ) {
        let options = self.options;
        let invocation = options.invocation();
        if let Err(error) =
            self.kit.store.start_command(&self.kit.agent, &options.agent.stored_args(&options.guard))
        {
            return self.notes.push(format!("Nothing was run: {error}"));
        }
        for scenario in &self.scenarios {
            let mut tally = ScenarioResult::new(scenario);
            tally.network.is_isolated = options.agent.isolation.isolate || scenario.spec().isolate;
            let tested = test(&mut self.kit, &mut tally);
            if let AgentUnderTest::External(outside) = &self.subject {
                (tally.models.meter, tally.fault_modes) =
                    (outside.models.take_meter(), Some(outside.stop_and_crash_modes()));
                tally.unwatched = outside.unobserved_behaviour();
                tally.network.keeps_files = outside.is_warm();
            }
            if self.prints {
                let gap = if self.tallies.is_empty() { "" } else { "\n" };
                print_text(&format!(
                    "{gap}{}",
                    text::sweep(&tally, scenario.drawable_kinds(options.faults.kinds()), &invocation)
                ));
            }
            self.tallies.push(tally);
            if let Err(trouble) = tested {
                return self.notes.push(match trouble {
                    CliError::Harness(HarnessError::Interrupted) => {
                        "Interrupted. The finished runs are stored.".to_owned()
                    }
                    other => format!("Stopped early, with the runs above stored: {other}"),
                });
            }
        }
        if self.tallies.iter().all(|tally| tally.exit() == Exit::Passed) {
            self.notes.extend(Runner::watch_after(&mut self.kit.runners));
        }
    }

    /// Asking for a kind of fault and never meeting it tests nothing.
    pub(super) fn note_unstruck(&mut self) {
        let kinds = self.options.faults.faults.unwrap_or_default();
        let struck = self.tallies.iter().any(|tally| kinds.iter().any(|kind| tally.strikes(kind) > 0));
        self.notes.extend(kinds.iter().next().filter(|_| !struck).map(|first| {
            format!(
                "No kind named in --faults ever struck: {} strikes {}. Try more --runs, or another scenario.",
                first.name(),
                first.where_it_strikes()
            )
        }));
    }

    /// Says what is left to say, and writes the files. `caveat` is what keeps the store alone from showing a pass.
    pub(super) fn conclude(self, caveat: Option<&str>) -> Exit {
        let Self { options, kit: Kit { mut store, export, .. }, notes, tallies, .. } = self;
        let floor = if notes.is_empty() { Exit::Passed } else { Exit::NotJudged };
        let mut exit = report_late_error(
            tallies.iter().map(ScenarioResult::exit).fold(floor, Exit::max),
            export.finish(),
        );
        if let (Some(path), Some(only)) =
            (&options.report.trail, tallies.iter().flat_map(ScenarioResult::listed_runs).next())
        {
            exit = report_late_error(
                exit,
                store.find(Some(&only.id)).and_then(|stored| write_output(path, &stored.trail)),
            );
        }
        if options.report.verdict.json {
            for unjudged in tallies.iter().flat_map(|tally| &tally.not_judged_groups) {
                warn("not judged", unjudged.first.reason.as_deref().unwrap_or_default());
                text::warn_of_stderr(&unjudged.stderr);
            }
            notes.iter().for_each(|note| warn("not judged", note));
        }
        let invocation = options.invocation();
        let exit = options.report.verdict.emit(
            exit,
            || Junit::of_sweeps(&tallies, &notes, &invocation),
            || json::sweeps(&tallies, &notes, &invocation),
            |exit| text::ending(&tallies, &notes, exit),
        );
        let cut_short =
            (notes.is_empty() && tallies.iter().any(|tally| tally.incomplete)).then_some(CUT_SHORT);
        let doubts = notes.iter().map(String::as_str).chain(cut_short).chain(caveat);
        record_exit(&mut store, exit, &doubts.map(CommandNote::not_judged).collect::<Vec<_>>())
    }
}
