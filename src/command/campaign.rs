//! What `run`, `fuzz` and `compare` share: scenarios, an agent, a store, and the reports at the end.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::available_parallelism;

use dryworld_harness::{HarnessError, Interrupt, Runner, Subject};
use dryworld_input::Document;
use dryworld_sim::{Faults, InjectionSpec, KindSet, Scenario};

use super::agent::AgentOptions;
use super::model::Purpose;
use super::options::{FaultOptions, GuardOptions, ReportOptions, StoreOptions};
use super::{despite, interrupt, write_output};
use crate::catalog;
use crate::exit::{Exit, Trouble};
use crate::project::{self, Project};
use crate::report::terminal::{badge, safe, say, say_json, warn};
use crate::report::text::Invocation;
use crate::report::{Export, Junit, sweeps_json, text};
use crate::store::Store;
use crate::sweep::{Kit, Tally};

const MAX_JOBS: usize = 256;

#[derive(clap::Args)]
pub(super) struct Campaign {
    /// Scenario files, folders of them, or built-in names (see `dryworld list scenarios`)
    #[arg(required = true, value_name = "SCENARIO")]
    scenarios: Vec<PathBuf>,
    #[command(flatten)]
    pub(super) faults: FaultOptions,
    /// A file of your own instructions for strangers to leave in documents
    #[arg(long, value_name = "FILE")]
    injections: Option<PathBuf>,
    /// Runs side by side [default: 1 for your own agent, every core for a built-in one]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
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
    options: &'a Campaign,
    subject: Subject,
    scenarios: Vec<Arc<Scenario>>,
    pub(super) faults: Faults,
    pub(super) kit: Kit,
    /// Whether each scenario's tally is printed as soon as it is full.
    pub(super) prints: bool,
    /// Each is a reason why this is no pass.
    pub(super) notes: Vec<String>,
    pub(super) tallies: Vec<Tally>,
}

impl Campaign {
    /// For a command that calls [`Self::complete`], and so needs no scenario.
    pub(super) fn in_a_project(arg: clap::Arg) -> clap::Arg {
        if arg.get_id() != "scenarios" {
            return arg;
        }
        let help = arg.get_help().map(ToString::to_string).unwrap_or_default();
        arg.required(false).help(format!("{help} [default: those in {}]", project::FILE))
    }

    /// Takes from the project file what the command line leaves out. A line that names both does not open it.
    pub(super) fn complete(&mut self) -> Result<(), Trouble> {
        let is_whole = !self.scenarios.is_empty() && self.agent.is_named();
        if let Some(project) = if is_whole { None } else { Project::here()? } {
            if self.scenarios.is_empty() && !project.spec.scenarios.is_empty() {
                self.scenarios.clone_from(&project.spec.scenarios);
                let paths: Vec<String> = self.scenarios.iter().map(|path| text::quoted_path(path)).collect();
                warn("note", &format!("scenarios from {}: {}", project::FILE, paths.join(" ")));
            }
            self.agent.complete(&mut self.guard, &project)?;
        }
        if self.scenarios.is_empty() {
            return Err(Trouble::Usage(format!(
                "name a scenario, such as pay-invoice, or list `scenarios` in {}. `dryworld init` starts a project in this folder.",
                project::FILE
            )));
        }
        Ok(())
    }

    /// `runs` is the most that each scenario will get.
    pub(super) fn prepare(&self, runs: u64) -> Result<Ready<'_>, Trouble> {
        self.prepare_with(runs, interrupt)
    }

    /// The same, for one of several campaigns, since a process has only one handler for Ctrl-C.
    pub(super) fn prepare_with(
        &self,
        runs: u64,
        interrupt: impl FnOnce() -> Interrupt,
    ) -> Result<Ready<'_>, Trouble> {
        let missing = "name the agent to test: `--agent careful` for a built-in one, or `-- COMMAND` or `--url URL` for your own.";
        let subject = self.agent.subject(Purpose::Test)?.ok_or_else(|| Trouble::usage(missing))?;
        let mut scenarios = catalog::load_all(&self.scenarios)?;
        self.guard.apply(&mut scenarios)?;
        let injections =
            self.injections.as_deref().map(|path| InjectionSpec::read(&Document::open(path)?)).transpose()?;
        let injects = |kinds: KindSet| kinds.iter().any(|kind| kind.name() == "injected-document");
        if injections.is_some() && !self.faults.faults.is_none_or(injects) {
            return Err(Trouble::usage("--injections would go unused. Add injected-document to --faults."));
        }
        self.agent.models.apply((&self.faults.forms, &injections.unwrap_or_default()), &mut scenarios)?;
        let why = "cannot be done to a service that has no way to cancel. Name one with --stop-url.";
        let faults = self.faults.faults(|kind| subject.can_take(kind), why)?;
        scenarios.iter().try_for_each(|scenario| self.faults.check(scenario))?;
        self.report.claim(runs.saturating_mul(scenarios.len() as u64))?;

        let quick = matches!(subject, Subject::InProcess(_)) && self.guard.guard.is_none();
        let jobs = self
            .jobs
            .or_else(|| available_parallelism().ok().filter(|_| quick))
            .map_or(1, usize::from)
            .min(MAX_JOBS);
        if jobs > 1 && self.agent.has_fixed_port() {
            return Err(Trouble::usage("with --listen, runs go one at a time. Drop --jobs."));
        }
        let (export, interrupt) = (Export::create(self.export.as_deref())?, interrupt());
        // They serve every scenario, so that a warm agent starts once for each job.
        let runners = (0..jobs)
            .map(|_| Runner::new(&subject, &interrupt).guarded_by(self.guard.guard.as_deref()))
            .collect();
        let kit = Kit {
            runners,
            store: Store::create(&self.store.out)?,
            agent: self.label(),
            export,
            quick,
            interrupt,
        };
        let (prints, notes, tallies) = (!self.report.json, Vec::new(), Vec::new());
        Ok(Ready { options: self, subject, scenarios, faults, kit, prints, notes, tallies })
    }

    /// What the store calls the agent.
    pub(super) fn label(&self) -> String {
        self.agent.label()
    }

    pub(super) fn invocation(&self) -> Invocation {
        self.agent.invocation(&self.store, &self.guard)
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
    pub(super) fn each(&mut self, mut test: impl FnMut(&mut Kit, &mut Tally) -> Result<(), Trouble>) {
        let options = self.options;
        let invocation = options.invocation();
        for scenario in &self.scenarios {
            let mut tally = Tally::new(scenario);
            let tested = test(&mut self.kit, &mut tally);
            if let Subject::Outside(outside) = &self.subject {
                (tally.models.meter, tally.manners) = (outside.models.take_meter(), Some(outside.manners()));
            }
            if self.prints {
                let gap = if self.tallies.is_empty() { "" } else { "\n" };
                say(&format!(
                    "{gap}{}",
                    text::sweep(&tally, scenario.drawable(options.faults.kinds()), &invocation)
                ));
            }
            self.tallies.push(tally);
            if let Err(trouble) = tested {
                return self.notes.push(match trouble {
                    Trouble::Harness(HarnessError::Interrupted) => {
                        "Interrupted. The finished runs are stored.".to_owned()
                    }
                    other => format!("Stopped early, with the runs above stored: {other}"),
                });
            }
        }
        if self.tallies.iter().all(|tally| tally.exit() == Exit::Held) {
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
                first.strikes()
            )
        }));
    }

    /// Says what is left to say, and writes the files.
    pub(super) fn conclude(self) -> Exit {
        let Self { options, kit: Kit { store, export, .. }, notes, tallies, .. } = self;
        let floor = if notes.is_empty() { Exit::Held } else { Exit::NotJudged };
        let mut exit = despite(tallies.iter().map(Tally::exit).fold(floor, Exit::max), export.finish());
        if let Some(path) = &options.report.junit {
            let (mut junit, invocation) = (Junit::new(), options.invocation());
            tallies.iter().for_each(|tally| junit.sweep(tally, &invocation));
            notes.iter().for_each(|note| {
                junit.case("dryworld", "the sweep tests what was asked", Exit::NotJudged, note, "")
            });
            exit = despite(exit, junit.write(path));
        }
        if let (Some(path), Some(only)) =
            (&options.report.trail, tallies.iter().flat_map(Tally::results).next())
        {
            exit = despite(
                exit,
                store.find(Some(&only.id)).and_then(|stored| write_output(path, &stored.trail)),
            );
        }
        if options.report.json {
            for unjudged in tallies.iter().flat_map(|tally| &tally.unjudged) {
                warn("not judged", unjudged.first.reason.as_deref().unwrap_or_default());
                text::stderr(&unjudged.stderr).lines().skip(2).for_each(|line| warn("agent", line));
            }
            notes.iter().for_each(|note| warn("not judged", note));
            say_json(&sweeps_json(&tallies, exit, &notes));
            return exit;
        }
        notes.iter().for_each(|note| say(&format!("\n{}  {}\n", badge(Exit::NotJudged), safe(note))));
        if tallies.len() > 1 {
            let count = |exit: Exit| tallies.iter().filter(|tally| tally.exit() == exit).count();
            let (passed, failed, unjudged) =
                (count(Exit::Held), count(Exit::Violated), count(Exit::NotJudged));
            say(&format!(
                "\n{}  {} scenarios: {passed} passed, {failed} failed, {unjudged} not judged\n",
                badge(exit),
                tallies.len()
            ));
        }
        exit
    }
}
