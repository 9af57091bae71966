//! `dryworld replay`.

mod judge;

use std::collections::HashSet;
use std::iter::repeat_n;
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dryworld_harness::{AgentUnderTest, ReplayHints, Runner};
use dryworld_input::read_text;
use dryworld_sim::{Faults, Repro, Run, Scenario};
use serde_json::json;

use super::agent::AgentOptions;
use super::model::RunPurpose;
use super::options::{GuardOptions, ReportOptions, StoreOptions};
use super::{install_interrupt_handler, record_exit, report_late_error};
use crate::catalog;
use crate::exit::{CliError, Exit};
use crate::output::write_output;
use crate::project::{self, Project};
use crate::report::terminal::{badge, counted, print_text, sanitize, warn};
use crate::report::{Junit, network, text};
use crate::store::{CommandNote, Store, StoreError, WriteOptions};
use crate::sweep::{ModelUsage, NetworkUsage};
use judge::ReplaySource;

const MAX_REPRO_BYTES: u64 = 256 << 20;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Repro files, folders of them, or ids of stored runs [default: every saved failure, with --project]
    #[arg(value_name = "FILE-OR-RUN")]
    sources: Vec<PathBuf>,
    /// Run the agent in dryworld.yaml, in place of the recorded calls
    #[arg(long, conflicts_with_all = ["agent", "url", "command"])]
    project: bool,
    /// Run the agent this many times for each. What the tape lacks is asked of --upstream afresh each time
    #[arg(long, value_name = "N", default_value = "1")]
    runs: NonZeroU16,
    #[command(flatten)]
    guard: GuardOptions,
    #[command(flatten)]
    store: StoreOptions,
    #[command(flatten)]
    report: ReportOptions,
    #[command(flatten)]
    agent: AgentOptions,
}

impl Args {
    pub(super) fn execute(mut self) -> Result<Exit, CliError> {
        self.complete()?;
        let sources = catalog::expand(&self.sources, &["repro"])?;
        let all: Vec<ReplaySource> =
            sources.iter().map(|source| self.load(source)).collect::<Result<_, _>>()?;
        let demands_isolation = all
            .iter()
            .any(|saved| saved.scenario.spec().isolate || saved.repro.recording.isolation.is_some());
        let subject = self.agent.subject_for(RunPurpose::Replay, demands_isolation)?;
        if subject.is_none() && (self.guard.plan.is_some() || self.guard.guard.is_some()) {
            return Err(CliError::usage(
                "recorded calls replay under their recorded plan and guard. To try others, name an agent too.",
            ));
        }
        if subject.is_none() && self.runs.get() > 1 {
            return Err(CliError::usage(
                "recorded calls replay the same way every time. To use --runs, name an agent too.",
            ));
        }
        let mut fresh_scenarios: Vec<_> = all.iter().map(|saved| Arc::clone(&saved.scenario)).collect();
        self.guard.apply(&mut fresh_scenarios)?;
        self.agent.models.apply(&mut fresh_scenarios)?;
        if let Some(saved) = all.iter().find(|saved| {
            saved.repro.recording.guard.is_some() && subject.is_some() && self.guard.guard.is_none()
        }) {
            return Err(CliError::Usage(format!(
                "{} was recorded with your own guard, so ours would prove nothing. Name it with --guard.",
                saved.name
            )));
        }
        let total = all.len() * usize::from(self.runs.get());
        self.report.prepare_files(total as u64)?;
        let mut fresh = match &subject {
            Some(subject) => Some((
                Runner::new(subject, &install_interrupt_handler()).with_guard(self.guard.guard.as_deref()),
                Store::create(&self.store.out)?,
            )),
            None => None,
        };
        if let Some((_, store)) = &mut fresh {
            store.start_command(&self.agent.stored_label(), &self.agent.stored_args(&self.guard))?;
        }
        let (mut exits, mut junit, mut results) = (Vec::new(), Junit::new(), Vec::new());
        let (mut models, mut accounts, mut same_heads) = (ModelUsage::default(), HashSet::new(), 0);
        let (mut notes, mut network_use) = (Vec::new(), NetworkUsage::default());
        let mut has_open_run = false;
        let mut each =
            all.iter().zip(&fresh_scenarios).flat_map(|pair| repeat_n(pair, self.runs.get().into()));
        let replayed_all = each.try_for_each(|(saved, scenario)| {
            let recorded = saved.repro.recording.replay(&saved.scenario);
            let replayed = match &mut fresh {
                Some((runner, store)) => {
                    let replayed =
                        saved.judge_agent(self.run_again(saved, scenario, runner, store)?, &recorded);
                    saved.check_task_completion(replayed, &recorded, runner)?
                }
                None => saved.judge_recording(recorded),
            };
            models.count(&replayed.run, 1);
            network_use.count(&replayed.run);
            has_open_run |= replayed.run.recording.isolation.is_none();
            same_heads += u64::from(replayed.run.head == saved.repro.head);
            let account = replayed.account();
            if !self.report.verdict.json && accounts.insert((&saved.name, account.clone())) {
                print_text(&format!(
                    "{}  {}  {}\n\n{account}\n",
                    badge(replayed.exit),
                    saved.scenario.name(),
                    sanitize(&saved.name)
                ));
            }
            junit.add_case(saved.scenario.name(), &saved.name, replayed.exit, &replayed.finding, &account);
            results.push(replayed.to_json(saved));
            exits.push(replayed.exit);
            if replayed.exit != replayed.run.verdict.into() {
                notes.extend(replayed.exit.note(&format!("{}: {}", saved.name, replayed.finding)));
            }
            self.report.trail.iter().try_for_each(|path| write_output(path, &replayed.run.trail))
        });
        let watched = fresh.as_mut().filter(|_| exits.iter().all(|exit| *exit == Exit::Passed));
        let late = watched.and_then(|(runner, _)| Runner::watch_after(std::slice::from_mut(runner)));
        let replayed_all = replayed_all.and(late.map_or(Ok(()), |reason| Err(CliError::NotJudged(reason))));
        if let Err(trouble) = &replayed_all {
            junit.add_case("dryworld", "every file is replayed", Exit::NotJudged, &trouble.to_string(), "");
            notes.push(CommandNote::not_judged(&trouble.to_string()));
        }
        let exit = report_late_error(exits.iter().copied().fold(Exit::Passed, Exit::max), replayed_all);
        let mut network_lines = String::new();
        if let Some(AgentUnderTest::External(outside)) = &subject {
            models.meter = outside.models.take_meter();
            network_use.keeps_files = outside.is_warm();
            if has_open_run {
                network_lines += &network::summary(&NetworkUsage::default());
            }
            if network_use.is_isolated {
                network_lines += &network::summary(&network_use);
            }
        }
        let count = |exit: Exit| exits.iter().filter(|other| **other == exit).count();
        let (passed, failed) = (count(Exit::Passed), count(Exit::Failed));
        let sum = |exit| match total {
            1 => String::new(),
            _ => format!(
                "{}  {}: {passed} passed, {failed} failed, {} not judged; {same_heads} reached the recorded head\n",
                badge(exit),
                counted(total as u64, "replay"),
                total - passed - failed
            ),
        };
        let exit = self.report.verdict.emit(
            exit,
            || junit,
            || json!({"version": 1, "model": models.to_json(), "replays": results}),
            |exit| sum(exit) + &text::labelled_list("model", &models.phrases()) + &network_lines,
        );
        Ok(fresh.map_or(exit, |(_, mut store)| record_exit(&mut store, exit, &notes)))
    }

    /// A named source with no agent means its recorded calls, in a project too.
    fn complete(&mut self) -> Result<(), CliError> {
        if (self.project || self.sources.is_empty()) && !self.agent.is_named() {
            if let Some(project) = Project::in_current_folder()? {
                self.agent.fill_from_project(&mut self.guard, &project)?;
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

    fn load(&self, path: &Path) -> Result<ReplaySource, CliError> {
        let source = path.display().to_string();
        let repro = if path.exists() || !source.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            Repro::parse(&source, &read_text(path, MAX_REPRO_BYTES)?)?
        } else {
            let store = Store::open(&self.store.out).map_err(|error| match error {
                StoreError::Empty(_) => StoreError::NoSuchRun(source.clone()),
                other => other,
            });
            store?.find(Some(&source))?.repro
        };
        Ok(ReplaySource { scenario: repro.scenario(&source)?, repro, name: source })
    }

    fn run_again(
        &self,
        saved: &ReplaySource,
        scenario: &Arc<Scenario>,
        runner: &mut Runner,
        store: &mut Store,
    ) -> Result<Run, CliError> {
        let faults = Faults::Required(saved.repro.recording.faults.clone());
        let run = runner.run_with_hints(
            scenario,
            saved.repro.recording.seed,
            &faults,
            ReplayHints::from(&saved.repro.recording),
        )?;
        let sweep = store.begin_sweep(scenario, &self.agent.stored_label(), &faults)?;
        store.add_runs(WriteOptions::keeping_all(sweep), [&run])?;
        Ok(run)
    }
}
