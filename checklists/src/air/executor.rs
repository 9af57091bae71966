//! Makes the trials' runs, side by side.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use dryworld_harness::{AgentHost, AgentUnderTest, ExternalAgent, HarnessError, ReplayHints, Runner};
use dryworld_sim::Seed;

use super::AirSuite;
use super::model::{ModelLog, ScriptedModel};
use super::trial_run::{AgentLifetime, TrialRun};
use super::trials::TrialRunSpec;

/// A run, or why the real model left it unmade.
pub(super) type TrialRunResult = Result<TrialRun, String>;

/// The runs of `orders`, in their order. Either all of them have a script, or none has.
pub(super) fn execute(
    exam: &AirSuite<'_>,
    orders: &[&TrialRunSpec],
    guard: Option<&str>,
    on_run: &(dyn Fn() + Sync),
) -> Result<Vec<TrialRunResult>, HarnessError> {
    let next = &AtomicUsize::new(0);
    let worked: Vec<_> = thread::scope(|scope| {
        let start = |_| scope.spawn(move || work(exam, orders, guard, on_run, next));
        let workers: Vec<_> = (0..exam.jobs.max(1).min(orders.len())).map(start).collect();
        workers
            .into_iter()
            .map(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    });
    let mut made: Vec<(usize, TrialRunResult)> =
        worked.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect();
    made.sort_by_key(|(index, _)| *index);
    Ok(made.into_iter().map(|(_, made)| made).collect())
}

fn work(
    exam: &AirSuite<'_>,
    orders: &[&TrialRunSpec],
    guard: Option<&str>,
    on_run: &(dyn Fn() + Sync),
    next: &AtomicUsize,
) -> Result<Vec<(usize, TrialRunResult)>, HarnessError> {
    // An agent whose own limit is just the checklist's needs a moment to show that it has given up.
    let hang = exam.thinking_limit + (exam.thinking_limit / 12).max(Duration::from_secs(1));
    let stage = orders[0].script.is_some().then(|| ScriptedModel::start(hang)).transpose()?;
    let subject = match (exam.agent, &stage) {
        (AgentUnderTest::External(outside), Some(stage)) => AgentUnderTest::External(ExternalAgent {
            models: Arc::new(outside.models.with_servers(stage.servers())),
            ..outside.clone()
        }),
        _ => exam.agent.clone(),
    };
    let (mut runner, mut made) = (Runner::new(&subject, exam.interrupt).with_guard(guard), Vec::new());
    loop {
        let index = next.fetch_add(1, Ordering::Relaxed);
        let Some(order) = orders.get(index) else { break };
        let mut run = || {
            runner.run_with_hints(
                &order.scenario,
                Seed(0),
                &order.faults,
                ReplayHints { independent: true, ..ReplayHints::default() },
            )
        };
        let (run, performance) = match stage.as_ref().zip(order.script.as_ref()) {
            Some((stage, script)) => stage.play(script, &order.scenario, run)?,
            None => (run(), ModelLog::default()),
        };
        made.push(match run {
            Ok(run) => {
                (index, Ok(TrialRun::new(run, performance, lifetime_of(&subject), order.focus_tool.clone())))
            }
            Err(HarnessError::BudgetSpent(reason) | HarnessError::Halted(reason)) => (index, Err(reason)),
            Err(error) => return Err(error),
        });
        on_run();
    }
    let acted_later = Runner::watch_after(&mut [runner]).is_some();
    made.iter_mut()
        .filter_map(|(_, made)| made.as_mut().ok())
        .for_each(|take| take.called_late = acted_later);
    Ok(made)
}

fn lifetime_of(subject: &AgentUnderTest) -> AgentLifetime {
    match subject {
        AgentUnderTest::External(ExternalAgent { host: AgentHost::Program(program), .. })
            if !program.warm =>
        {
            AgentLifetime::Cold
        }
        AgentUnderTest::External(ExternalAgent { host: AgentHost::Service(_), .. }) => AgentLifetime::Service,
        _ => AgentLifetime::Warm,
    }
}
