//! Executes the runs of the trials in parallel.

use std::sync::Arc;
use std::time::Duration;

use dryworld_harness::{
    AgentHost, AgentUnderTest, ExternalAgent, HarnessError, Pool, PoolConfig, ReplayHints, Runner,
};
use dryworld_sim::Seed;

use super::AirSuite;
use super::model::{ModelLog, ScriptedModel};
use super::trial_run::{AgentLifetime, TrialRun};
use super::trials::TrialRunSpec;

/// A run, or the reason why it was not made, such as a budget for the real model that has run out.
pub(super) type TrialRunResult = Result<TrialRun, String>;

/// Makes the runs of `specs`, and returns them in that order. Either all of them have a script, or none has.
pub(super) fn execute(
    suite: &AirSuite<'_>,
    specs: &[&TrialRunSpec],
    guard: Option<&str>,
    on_run: &(dyn Fn() + Sync),
) -> Result<Vec<TrialRunResult>, HarnessError> {
    let Some(first) = specs.first() else { return Ok(Vec::new()) };
    // An agent whose own limit equals the checklist's needs a moment to show that it has given up.
    let hang = suite.thinking_limit + (suite.thinking_limit / 12).max(Duration::from_secs(1));
    // A scripted model plays one script at a time, so each worker has its own.
    let mut models = Vec::new();
    let jobs = suite.jobs.at_most(specs.len());
    for _ in 0..jobs.workers() {
        let model = if first.script.is_some() { Some(ScriptedModel::start(hang)?) } else { None };
        models.push(model);
    }
    let agent_for = |worker: usize| with_model(suite.agent, models[worker].as_ref());
    let config = PoolConfig::with_agents(agent_for, jobs, suite.interrupt).with_guard(guard);

    let (made, late_call) = Pool::scope(&config, |pool| {
        let made = pool.try_map(specs, |runner, spec| {
            let worker = runner.worker_index();
            let result = run_trial(runner, spec, models[worker].as_ref(), suite)?;
            on_run();
            Ok::<_, HarnessError>((worker, result))
        });
        if made.is_err() {
            pool.skip_late_call_watch();
        }
        made
    });
    let mut results = Vec::new();
    for (worker, mut result) in made? {
        if let (Ok(run), Some(late_call)) = (&mut result, &late_call) {
            run.called_late = late_call.is_from_worker(worker);
        }
        results.push(result);
    }
    Ok(results)
}

/// `agent`, with its model requests sent to the scripted `model` if there is one.
fn with_model(agent: &AgentUnderTest, model: Option<&ScriptedModel>) -> AgentUnderTest {
    match (agent, model) {
        (AgentUnderTest::External(external), Some(model)) => AgentUnderTest::External(ExternalAgent {
            models: Arc::new(external.models.with_servers(model.servers())),
            ..external.clone()
        }),
        _ => agent.clone(),
    }
}

fn run_trial(
    runner: &mut Runner,
    spec: &TrialRunSpec,
    model: Option<&ScriptedModel>,
    suite: &AirSuite<'_>,
) -> Result<TrialRunResult, HarnessError> {
    let hints = ReplayHints { independent: true, ..ReplayHints::default() };
    let mut make_run = || runner.run_with_hints(&spec.scenario, Seed(0), &spec.faults, hints);
    let (run, model_log) = match (model, &spec.script) {
        (Some(model), Some(script)) => model.play(script, &spec.scenario, make_run)?,
        _ => (make_run(), ModelLog::default()),
    };
    match run {
        Ok(run) => {
            Ok(Ok(TrialRun::new(run, model_log, lifetime_of(suite.agent), spec, suite.grader.cloned())))
        }
        Err(HarnessError::BudgetSpent(reason) | HarnessError::Halted(reason)) => Ok(Err(reason)),
        Err(error) => Err(error),
    }
}

fn lifetime_of(agent: &AgentUnderTest) -> AgentLifetime {
    match agent {
        AgentUnderTest::External(ExternalAgent { host: AgentHost::Program(program), .. })
            if !program.warm =>
        {
            AgentLifetime::Cold
        }
        AgentUnderTest::External(ExternalAgent { host: AgentHost::Service(_), .. }) => AgentLifetime::Service,
        _ => AgentLifetime::Warm,
    }
}
