//! Makes the trials' runs, side by side.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use dryworld_harness::{Guide, HarnessError, Host, Outside, Runner, Subject};
use dryworld_sim::Seed;

use super::Exam;
use super::model::{Performance, Stage};
use super::take::{Keeping, Take};
use super::trials::Order;

/// A run, or why the real model left it unmade.
pub(super) type Made = Result<Take, String>;

/// The runs of `orders`, in their order. Either all of them have a script, or none has.
pub(super) fn make(
    exam: &Exam<'_>,
    orders: &[&Order],
    guard: Option<&str>,
) -> Result<Vec<Made>, HarnessError> {
    let next = &AtomicUsize::new(0);
    let worked: Vec<_> = thread::scope(|scope| {
        let start = |_| scope.spawn(move || work(exam, orders, guard, next));
        let workers: Vec<_> = (0..exam.jobs.max(1).min(orders.len())).map(start).collect();
        workers
            .into_iter()
            .map(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    });
    let mut made: Vec<(usize, Made)> =
        worked.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect();
    made.sort_by_key(|(index, _)| *index);
    Ok(made.into_iter().map(|(_, made)| made).collect())
}

fn work(
    exam: &Exam<'_>,
    orders: &[&Order],
    guard: Option<&str>,
    next: &AtomicUsize,
) -> Result<Vec<(usize, Made)>, HarnessError> {
    // An agent whose own limit is just the checklist's needs a moment to show that it has given up.
    let hang = exam.thinking_limit + (exam.thinking_limit / 12).max(Duration::from_secs(1));
    let stage = orders[0].script.is_some().then(|| Stage::open(hang)).transpose()?;
    let subject = match (exam.agent, &stage) {
        (Subject::Outside(outside), Some(stage)) => Subject::Outside(Outside {
            models: Arc::new(outside.models.behind(stage.servers())),
            ..outside.clone()
        }),
        _ => exam.agent.clone(),
    };
    let (mut runner, mut made) = (Runner::new(&subject, exam.interrupt).guarded_by(guard), Vec::new());
    loop {
        let index = next.fetch_add(1, Ordering::Relaxed);
        let Some(order) = orders.get(index) else { break };
        let mut run = || {
            runner.follow(&order.scenario, Seed(0), &order.faults, Guide { alone: true, ..Guide::default() })
        };
        let (run, performance) = match stage.as_ref().zip(order.script.as_ref()) {
            Some((stage, script)) => stage.play(script, &order.scenario, run)?,
            None => (run(), Performance::default()),
        };
        made.push(match run {
            Ok(run) => (index, Ok(Take::new(run, performance, keeping(&subject), order.focus.clone()))),
            Err(HarnessError::Spent(reason) | HarnessError::Halted(reason)) => (index, Err(reason)),
            Err(error) => return Err(error),
        });
        (exam.progress)();
    }
    let acted_later = Runner::watch_after(&mut [runner]).is_some();
    made.iter_mut()
        .filter_map(|(_, made)| made.as_mut().ok())
        .for_each(|take| take.acted_later = acted_later);
    Ok(made)
}

fn keeping(subject: &Subject) -> Keeping {
    match subject {
        Subject::Outside(Outside { host: Host::Program(program), .. }) if !program.warm => Keeping::Cold,
        Subject::Outside(Outside { host: Host::Service(_), .. }) => Keeping::Service,
        _ => Keeping::Warm,
    }
}
