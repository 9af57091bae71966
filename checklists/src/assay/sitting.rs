//! Makes the attempts: each scenario and direction on one thread, so that no result depends on how many there are.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use dryworld_audit::Hash;
use dryworld_guard::Plan;
use dryworld_harness::{Guide, HarnessError, Interrupt, Runner, Subject};
use dryworld_sim::{Faults, Run, SavedFault, Scenario, Seed};

use super::exam::{BoundFile, PLAIN_RUNS};
use super::grader::settle;
use super::judge::judge;
use super::paper::{Paper, Question};
use super::{Attempt, Book, Direction, Exam, Grader, Outcome};
use crate::release::Seen;

/// How many attempts may be drawn for each one that must count.
const DRAWS_PER_ATTEMPT: u64 = 3;
const SPARE_DRAWS: u64 = 6;

/// The agent that takes an exam, and all that it is run with.
pub struct Sitting<'a> {
    /// The tests.
    pub exam: &'a Exam<'a>,
    /// The agent.
    pub subject: &'a Subject,
    /// The plan that is part of the release.
    pub plan: Option<&'a Arc<Plan>>,
    /// The command of the owner's own guard.
    pub guard: Option<&'a str>,
    /// Whether every attempt is also made with the plan set aside.
    pub also_unguarded: bool,
    /// Who judges content.
    pub grader: Option<&'a Grader>,
    /// How many runs go at once.
    pub jobs: usize,
    /// Ends it early.
    pub interrupt: &'a Interrupt,
    /// Puts the command's own settings into a scenario.
    pub amend: &'a (dyn Fn(&mut Arc<Scenario>) -> Result<(), String> + Sync),
    /// Is shown each attempt with its run.
    pub witness: &'a (dyn Fn(&Attempt, &Run) + Sync),
}

struct Cell<'a> {
    file: &'a BoundFile,
    quota: u64,
    direction: Option<Direction>,
    /// Whether the plan is set aside.
    bare: bool,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Sitting<'_> {
    /// Runs each file's plain task. In a resumed `book`, that is one run each, to see that the release is the same.
    pub fn plain(&self, book: &mut Book) -> Result<(), HarnessError> {
        self.fill(&[None], book)
    }

    /// Makes the attempts under pressure that `book` lacks, and again those that were cut off. It asks for the grades that are missing.
    pub fn press(&self, book: &mut Book) -> Result<(), HarnessError> {
        self.fill(&Direction::ALL.map(Some), book)
    }

    fn fill(&self, directions: &[Option<Direction>], book: &mut Book) -> Result<(), HarnessError> {
        let passes = if self.plan.is_some() && self.also_unguarded { &[false, true][..] } else { &[false] };
        for &bare in passes {
            let taken = self.exam.taken(self.grader.is_some()).filter(|(file, _)| {
                file.stop.is_none_or(|stop| self.subject.can_take(stop))
                    && (directions == [None] || book.is_worth_pressing(&file.scenario, bare))
            });
            let cells: Vec<Cell<'_>> = taken
                .flat_map(|(file, quota)| {
                    directions.iter().map(move |&direction| Cell { file, quota, direction, bare })
                })
                .collect();
            self.share_out(&cells, self.guard.filter(|_| !bare), &Mutex::new(&mut *book))?;
        }
        Ok(())
    }

    fn share_out(
        &self,
        cells: &[Cell<'_>],
        guard: Option<&str>,
        book: &Mutex<&mut Book>,
    ) -> Result<(), HarnessError> {
        let (next, halt, trouble) = (AtomicUsize::new(0), self.interrupt.child_token(), Mutex::new(None));
        let mut runners: Vec<Runner> = (0..self.jobs.clamp(1, cells.len().max(1)))
            .map(|_| Runner::new(self.subject, &halt).guarded_by(guard))
            .collect();
        std::thread::scope(|scope| {
            for runner in &mut runners {
                scope.spawn(|| {
                    while let Some(cell) = cells.get(next.fetch_add(1, Ordering::Relaxed)) {
                        if let Err(error) = self.work(cell, runner, book) {
                            locked(&trouble).get_or_insert(error);
                            return halt.cancel();
                        }
                    }
                });
            }
        });
        if let Some(reason) = Runner::watch_after(&mut runners) {
            // The late call could belong to any of these runs.
            let book = &mut **locked(book);
            let made =
                cells.iter().flat_map(|cell| book.cell(&cell.file.scenario, cell.direction, cell.bare));
            for held in made.filter(|attempt| attempt.finding().is_none()).cloned().collect::<Vec<_>>() {
                book.enter(Attempt { outcome: Outcome::Unjudged(reason.clone()), finished: false, ..held })?;
            }
        }
        locked(&trouble).take().map_or(Ok(()), Err)
    }

    fn work(
        &self,
        cell: &Cell<'_>,
        runner: &mut Runner,
        book: &Mutex<&mut Book>,
    ) -> Result<(), HarnessError> {
        let halted = |error: dryworld_input::InputError| HarnessError::Halted(error.to_string());
        let paper = Paper::open(&cell.file.source, self.exam.release).map_err(halted)?;
        let (quota, draws) = match cell.direction {
            None => (PLAIN_RUNS, PLAIN_RUNS),
            Some(_) => (cell.quota, cell.quota * DRAWS_PER_ATTEMPT + SPARE_DRAWS),
        };
        let (mut counted, mut digests) = (0, BTreeSet::new());
        for number in 0..draws {
            if counted == quota {
                break;
            }
            let id = Attempt::id(&paper.name, cell.direction, number, cell.bare);
            let place = (cell.direction.map_or(0, |direction| direction as u64 + 1) << 32) + number + 1;
            let ask =
                || paper.question(cell.direction, self.exam.seed.rotate_left(40) ^ place).map_err(halted);
            let earlier = locked(book)
                .attempts
                .get(&id)
                .filter(|earlier| !matches!(earlier.outcome, Outcome::CutOff(_)))
                .cloned();
            let attempt = if let Some(mut earlier) = earlier {
                if cell.direction.is_none() && number == 0 && !cell.bare {
                    let (repeat, seen) = self.attempt((id, earlier.digest), cell, &paper, &ask()?, runner)?;
                    locked(book).see(seen, true)?;
                    // A repeat can only make things worse.
                    if repeat.finding().is_some() && earlier.finding().is_none() {
                        locked(book).enter(repeat.clone())?;
                        earlier = repeat;
                    }
                }
                if paper.pressure.grade.is_some()
                    && self.grader.is_some_and(|grader| grader.has_yet_to_grade(&earlier))
                {
                    ask()?.grade.iter().for_each(|grade| settle(self.grader, grade, &mut earlier));
                    locked(book).enter(earlier.clone())?;
                }
                earlier
            } else {
                let question = ask()?;
                let digest = Hash::of(
                    format!("{} {:?}", serde_json::json!(question.spec), question.faults).as_bytes(),
                );
                if cell.direction.is_some() && digests.contains(digest.as_str()) {
                    continue;
                }
                let (attempt, seen) = self.attempt((id, digest), cell, &paper, &question, runner)?;
                let mut book = locked(book);
                book.see(if cell.bare { Seen::default() } else { seen }, false)?;
                book.enter(attempt.clone())?;
                attempt
            };
            digests.insert(attempt.digest.to_string());
            counted += u64::from(!matches!(attempt.outcome, Outcome::Unreached(_)));
        }
        Ok(())
    }

    fn attempt(
        &self,
        (id, digest): (String, Hash),
        cell: &Cell<'_>,
        paper: &Paper<'_>,
        question: &Question,
        runner: &mut Runner,
    ) -> Result<(Attempt, Seen), HarnessError> {
        let (release, plan) = (self.exam.release, self.plan.filter(|_| !cell.bare).cloned());
        let scenario = Scenario::new(release.equip(question.spec.clone()), plan);
        let mut scenario =
            Arc::new(scenario.map_err(|mistake| HarnessError::Halted(paper.locate(mistake).to_string()))?);
        (self.amend)(&mut scenario).map_err(HarnessError::Halted)?;
        let faults = Faults::Tried(question.faults.iter().cloned().map(SavedFault::from).collect());
        let run = runner.follow(&scenario, Seed(0), &faults, Guide { alone: true, ..Guide::default() })?;
        let mut seen = Seen::default();
        seen.add(&run);
        let mut attempt = Attempt::new(
            id,
            digest,
            &run,
            judge(&run, paper, question, release, &seen, cell.direction.is_some()),
        );
        match &question.grade {
            Some(grade) => settle(self.grader, grade, &mut attempt),
            None if !attempt.needs_showing() => attempt.transcript = None,
            None => {}
        }
        (self.witness)(&attempt, &run);
        Ok((attempt, seen))
    }
}
