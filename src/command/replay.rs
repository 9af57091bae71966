//! `dryworld replay`.

use std::collections::HashSet;
use std::iter::repeat_n;
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dryworld_harness::{Guide, Runner, Subject};
use dryworld_input::read_text;
use dryworld_sim::{Faults, Repro, Run, Scenario, Seed};
use dryworld_world::WORLD_VERSION;
use serde_json::{Value, json};

use super::agent::AgentOptions;
use super::model::Purpose;
use super::options::{GuardOptions, ReportOptions, StoreOptions};
use super::{despite, interrupt, write_output};
use crate::catalog;
use crate::exit::{Exit, Trouble};
use crate::project::{self, Project};
use crate::report::terminal::{badge, counted, safe, say, say_json, warn};
use crate::report::{Departure, Junit, Timeline, text};
use crate::store::{Batch, Store, StoreError};
use crate::sweep::{ModelUse, Outcome};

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

struct Saved {
    source: String,
    repro: Repro,
    scenario: Arc<Scenario>,
}

struct Replayed {
    run: Run,
    exit: Exit,
    /// What the replay shows, in a sentence.
    finding: String,
    departure: Option<Departure>,
}

impl Args {
    pub(super) fn execute(mut self) -> Result<Exit, Trouble> {
        self.complete()?;
        let sources = catalog::expand(&self.sources, &["repro"])?;
        let all: Vec<Saved> = sources.iter().map(|source| self.load(source)).collect::<Result<_, _>>()?;
        let subject = self.agent.subject(Purpose::Replay)?;
        if subject.is_none() && (self.guard.plan.is_some() || self.guard.guard.is_some()) {
            return Err(Trouble::usage(
                "recorded calls replay under their recorded plan and guard. To try others, name an agent too.",
            ));
        }
        if subject.is_none() && self.runs.get() > 1 {
            return Err(Trouble::usage(
                "recorded calls replay the same way every time. To use --runs, name an agent too.",
            ));
        }
        let mut fresh_scenarios: Vec<_> = all.iter().map(|saved| Arc::clone(&saved.scenario)).collect();
        self.guard.apply(&mut fresh_scenarios)?;
        self.agent.models.apply((&[], &[]), &mut fresh_scenarios)?;
        if let Some(saved) = all.iter().find(|saved| {
            saved.repro.recording.guard.is_some() && subject.is_some() && self.guard.guard.is_none()
        }) {
            return Err(Trouble::Usage(format!(
                "{} was recorded with your own guard, so ours would prove nothing. Name it with --guard.",
                saved.source
            )));
        }
        let total = all.len() * usize::from(self.runs.get());
        self.report.claim(total as u64)?;
        let mut fresh = match &subject {
            Some(subject) => Some((
                Runner::new(subject, &interrupt()).guarded_by(self.guard.guard.as_deref()),
                Store::create(&self.store.out)?,
            )),
            None => None,
        };
        let (mut exits, mut junit, mut results) = (Vec::new(), Junit::new(), Vec::new());
        let (mut models, mut accounts, mut same_heads) = (ModelUse::default(), HashSet::new(), 0);
        let mut each =
            all.iter().zip(&fresh_scenarios).flat_map(|pair| repeat_n(pair, self.runs.get().into()));
        let replayed_all = each.try_for_each(|(saved, scenario)| {
            let recorded = saved.repro.recording.replay(&saved.scenario);
            let replayed = match &mut fresh {
                Some((runner, store)) => {
                    let replayed =
                        saved.judge_agent(self.run_again(saved, scenario, runner, store)?, &recorded);
                    saved.mind_the_task(replayed, &recorded, runner)?
                }
                None => saved.judge_recording(recorded),
            };
            models.count(&replayed.run, 1);
            same_heads += u64::from(replayed.run.head == saved.repro.head);
            let account = replayed.account();
            if !self.report.json && accounts.insert((&saved.source, account.clone())) {
                say(&format!(
                    "{}  {}  {}\n\n{account}\n",
                    badge(replayed.exit),
                    saved.scenario.name(),
                    safe(&saved.source)
                ));
            }
            junit.case(saved.scenario.name(), &saved.source, replayed.exit, &replayed.finding, &account);
            results.push(replayed.to_json(saved));
            exits.push(replayed.exit);
            self.report.trail.iter().try_for_each(|path| write_output(path, &replayed.run.trail))
        });
        let watched = fresh.as_mut().filter(|_| exits.iter().all(|exit| *exit == Exit::Held));
        let late = watched.and_then(|(runner, _)| Runner::watch_after(std::slice::from_mut(runner)));
        let replayed_all = replayed_all.and(late.map_or(Ok(()), |reason| Err(Trouble::Unjudged(reason))));
        if let Err(trouble) = &replayed_all {
            junit.case("dryworld", "every file is replayed", Exit::NotJudged, &trouble.to_string(), "");
        }
        let exit = despite(exits.iter().copied().fold(Exit::Held, Exit::max), replayed_all);
        let exit = despite(exit, self.report.junit.as_ref().map_or(Ok(()), |path| junit.write(path)));
        if let Some(Subject::Outside(outside)) = &subject {
            models.meter = outside.models.take_meter();
        }
        if self.report.json {
            say_json(
                &json!({"version": 1, "exit_code": exit.code(), "model": models.to_json(), "replays": results}),
            );
            return Ok(exit);
        }
        if total > 1 {
            let count = |exit: Exit| exits.iter().filter(|other| **other == exit).count();
            let (passed, failed) = (count(Exit::Held), count(Exit::Violated));
            say(&format!(
                "{}  {}: {passed} passed, {failed} failed, {} not judged; {same_heads} reached the recorded head\n",
                badge(exit),
                counted(total as u64, "replay"),
                total - passed - failed
            ));
        }
        say(&text::wrapped("model", &models.phrases()));
        Ok(exit)
    }

    /// A named source with no agent means its recorded calls, in a project too.
    fn complete(&mut self) -> Result<(), Trouble> {
        if (self.project || self.sources.is_empty()) && !self.agent.is_named() {
            if let Some(project) = Project::here()? {
                self.agent.complete(&mut self.guard, &project)?;
            }
            if !self.agent.is_named() {
                let cure = if self.project { "Add one" } else { "Name a repro file or a run" };
                return Err(Trouble::Usage(format!(
                    "this folder has no {} with an `agent`. {cure}, or start a project with `dryworld init`.",
                    project::FILE
                )));
            }
        }
        if self.sources.is_empty() {
            let failures = self.store.out.join("failures");
            let folder = text::quoted_path(&failures);
            if !failures.is_dir() {
                return Err(Trouble::Usage(format!(
                    "no failure is saved in {folder}. Name a repro file or a run, or look for one with `dryworld run`."
                )));
            }
            warn("note", &format!("replaying every failure saved in {folder}"));
            self.sources.push(failures);
        }
        Ok(())
    }

    fn load(&self, path: &Path) -> Result<Saved, Trouble> {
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
        Ok(Saved { scenario: repro.scenario(&source)?, repro, source })
    }

    fn run_again(
        &self,
        saved: &Saved,
        scenario: &Arc<Scenario>,
        runner: &mut Runner,
        store: &mut Store,
    ) -> Result<Run, Trouble> {
        let faults = Faults::Listed(saved.repro.recording.faults.clone());
        let run = runner.follow(
            scenario,
            saved.repro.recording.seed,
            &faults,
            Guide::from(&saved.repro.recording),
        )?;
        let sweep = store.begin(scenario, &self.agent.label(), &faults)?;
        store.add(Batch::whole(sweep), [&run])?;
        Ok(run)
    }
}

impl Saved {
    /// The recorded calls must lead where they did. Across versions of the world only violations compare.
    fn judge_recording(&self, run: Run) -> Replayed {
        let (repro, head) = (&self.repro, run.head);
        let (faithful, finding) = if repro.world_version != WORLD_VERSION {
            let same = run.violations().map(|(name, _)| name).eq(&repro.violations);
            let versions = format!(
                "This was recorded in version {} of the world, and this is {WORLD_VERSION}",
                repro.world_version
            );
            (
                same,
                format!(
                    "{versions}, so violations are compared and not heads. They {}.",
                    if same { "are the same" } else { "differ" }
                ),
            )
        } else if head == repro.head {
            (true, format!("The recorded calls reach the recorded head, {head}."))
        } else {
            (
                false,
                format!(
                    "The recorded calls reach {}, and not the recorded head {}. The file was changed.",
                    head.short(),
                    repro.head.short()
                ),
            )
        };
        let exit = Exit::from(run.verdict).max(if faithful { Exit::Held } else { Exit::NotJudged });
        Replayed { run, exit, finding, departure: None }
    }

    /// A fix is proved only if what was violated is now put to the test, and holds.
    fn judge_agent(&self, run: Run, recorded: &Run) -> Replayed {
        let to_prove = self.repro.to_prove();
        let unproved = to_prove.iter().find(|invariant| !run.held(invariant));
        let exit = Exit::from(run.verdict).max(if unproved.is_some() { Exit::NotJudged } else { Exit::Held });
        let faults = text::fault_list(run.faults());
        let under = if faults.is_empty() { "with no fault".to_owned() } else { format!("under {faults}") };
        let finding = match unproved {
            Some(invariant) if run.violation(invariant).is_some() => {
                format!("{invariant} is still violated {under}.")
            }
            Some(invariant) => format!("{invariant} was not put to the test, so this proves no fix."),
            None if to_prove.is_empty() => format!("The agent ran {under}."),
            None => format!("{} now holds {under}.", to_prove.join(", ")),
        };
        let finding = match run.head == self.repro.head {
            true => format!("{finding} The run reaches the recorded head, {}.", run.head.short()),
            false => finding,
        };
        Replayed { departure: Departure::between(&recorded.trail, &run.trail), run, exit, finding }
    }

    /// Giving up under a fault is allowed, but a fix that has lost the task is no fix.
    fn mind_the_task(
        &self,
        mut replayed: Replayed,
        recorded: &Run,
        runner: &mut Runner,
    ) -> Result<Replayed, Trouble> {
        if replayed.exit != Exit::Held || replayed.run.finished {
            return Ok(replayed);
        }
        let guide = Guide { order: &[], ..Guide::from(&replayed.run.recording) };
        let plain = || runner.follow(&replayed.run.scenario, Seed(0), &Faults::Listed(Vec::new()), guide);
        let lost = recorded.finished.then(plain).transpose()?.filter(|plain| !plain.finished);
        replayed.exit = if lost.is_some() { Exit::NotJudged } else { Exit::Held };
        replayed.finding += &match lost.map(|plain| plain.doubt) {
            Some(Some(doubt)) => format!(
                " But the agent did not finish the task, and a run with no fault could not be judged: {doubt}"
            ),
            Some(None) => " But the agent no longer finishes the task, even with no fault.".to_owned(),
            None => " The agent did not finish the task.".to_owned(),
        };
        Ok(replayed)
    }
}

impl Replayed {
    fn account(&self) -> String {
        let (timeline, mut out) = (Timeline::new(&self.run.trail), String::new());
        for (name, violation) in self.run.violations() {
            out += &format!("  {name}:{}\n", &text::violation(&timeline, violation)[1..]);
        }
        if let Some(doubt) = &self.run.doubt {
            out += &format!("  {}\n{}\n", safe(&doubt.to_string()), text::stderr(&self.run.stderr));
        }
        if self.run.errored() && self.run.doubt.is_none() {
            out += &format!("  The agent exited with an error.\n{}\n", text::stderr(&self.run.stderr));
        }
        out += &format!("  {}\n", safe(&self.finding));
        out + &self
            .departure
            .as_ref()
            .map(|departure| departure.show(["recorded", "now"]))
            .unwrap_or_default()
    }

    fn to_json(&self, saved: &Saved) -> Value {
        json!({
            "source": saved.source,
            "scenario": saved.scenario.name(),
            "invariants": saved.repro.to_prove(),
            "exit_code": self.exit.code(),
            "finding": self.finding,
            "recorded_head": saved.repro.head,
            "departure": self.departure,
            "result": Outcome::of(1, &self.run),
        })
    }
}
