//! `dryworld replay`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use dryworld_harness::Runner;
use dryworld_input::read_text;
use dryworld_sim::{Faults, Repro, Run, Scenario, Seed};
use dryworld_world::WORLD_VERSION;
use serde_json::{Value, json};

use super::options::{AgentOptions, GuardOptions, ReportOptions, StoreOptions};
use super::{despite, interrupt, write_output};
use crate::catalog;
use crate::exit::{Exit, Trouble};
use crate::report::terminal::{badge, counted, safe, say, say_json};
use crate::report::{Departure, Junit, Timeline, text};
use crate::store::{Batch, Store, StoreError};
use crate::sweep::Outcome;

const MAX_REPRO_BYTES: u64 = 256 << 20;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Repro files, folders of them, or ids of stored runs
    #[arg(required = true, value_name = "FILE-OR-RUN")]
    sources: Vec<PathBuf>,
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
    pub(super) fn execute(self) -> Result<Exit, Trouble> {
        let sources = catalog::expand(&self.sources, &["repro"])?;
        let all: Vec<Saved> = sources.iter().map(|source| self.load(source)).collect::<Result<_, _>>()?;
        let subject = self.agent.subject()?;
        if subject.is_none() && (self.guard.plan.is_some() || self.guard.guard.is_some()) {
            return Err(Trouble::usage(
                "recorded calls replay under their recorded plan and guard. To try others, name an agent too.",
            ));
        }
        let mut fresh_scenarios: Vec<_> = all.iter().map(|saved| Arc::clone(&saved.scenario)).collect();
        self.guard.apply(&mut fresh_scenarios)?;
        if let Some(saved) = all.iter().find(|saved| {
            saved.repro.recording.guard.is_some() && subject.is_some() && self.guard.guard.is_none()
        }) {
            return Err(Trouble::Usage(format!(
                "{} was recorded with your own guard, so ours would prove nothing. Name it with --guard.",
                saved.source
            )));
        }
        self.report.claim(all.len() as u64)?;
        let mut fresh = match subject {
            Some(subject) => Some((
                Runner::new(&subject, &interrupt()).guarded_by(self.guard.guard.as_deref()),
                Store::create(&self.store.out)?,
            )),
            None => None,
        };
        let (mut exits, mut junit, mut results) = (Vec::new(), Junit::new(), Vec::new());
        let replayed_all = all.iter().zip(&fresh_scenarios).try_for_each(|(saved, scenario)| {
            let recorded = saved.repro.recording.replay(&saved.scenario);
            let replayed = match &mut fresh {
                Some((runner, store)) => {
                    let mut replayed =
                        saved.judge_agent(self.run_again(saved, scenario, runner, store)?, &recorded);
                    // Giving up under a fault is allowed, but a fix that has lost the task is no fix.
                    if replayed.exit == Exit::Held && !replayed.run.finished {
                        let lost = recorded.finished
                            && !runner.run(scenario, Seed(0), &Faults::Listed(Vec::new()))?.finished;
                        replayed.exit = if lost { Exit::NotJudged } else { Exit::Held };
                        replayed.finding += if lost {
                            " But the agent no longer finishes the task, even with no fault."
                        } else {
                            " The agent did not finish the task."
                        };
                    }
                    replayed
                }
                None => saved.judge_recording(recorded),
            };
            let account = replayed.account();
            if !self.report.json {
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
        if let Err(trouble) = &replayed_all {
            junit.case("dryworld", "every file is replayed", Exit::NotJudged, &trouble.to_string(), "");
        }
        let exit = despite(exits.iter().copied().fold(Exit::Held, Exit::max), replayed_all);
        let exit = despite(exit, self.report.junit.as_ref().map_or(Ok(()), |path| junit.write(path)));
        if self.report.json {
            say_json(&json!({"version": 1, "exit_code": exit.code(), "replays": results}));
        } else if all.len() > 1 {
            let count = |exit: Exit| exits.iter().filter(|other| **other == exit).count();
            let (passed, failed) = (count(Exit::Held), count(Exit::Violated));
            let total = counted(all.len() as u64, "replay");
            say(&format!(
                "{}  {total}: {passed} passed, {failed} failed, {} not judged\n",
                badge(exit),
                all.len() - passed - failed
            ));
        }
        Ok(exit)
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
        let run = runner.run(scenario, saved.repro.recording.seed, &faults)?;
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
        Replayed { departure: Departure::between(&recorded.trail, &run.trail), run, exit, finding }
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
