//! Takes one agent through all the scenarios of a [`RunConfig`].

use dryworld_harness::{AgentUnderTest, ConnectionCheck, HarnessError, Interrupt, Pool, PoolConfig};
use dryworld_sim::{KindSet, Seed, Verdict};

use crate::config::RunConfig;
use crate::error::RunError;
use crate::fuzz::{Fuzz, SearchStore};
use crate::observer::Observer;
use crate::results::{
    RunTableBuilder, ScenarioResult, ScenarioSummary, TestResults, describe_network, unexercised_note,
};
use crate::store::{FinishedShard, Shard, Store, StoreError, Summary};
use crate::sweep::{Sweep, SweepContext};

/// The driver of one agent's test. It owns the store, and runs a sweep or a search of each scenario.
///
/// An error during the runs does not fail these methods. It ends the test, and becomes one of the results' notes.
pub struct TestDriver {
    pub(crate) config: RunConfig,
    interrupt: Interrupt,
    store: Store,
}

impl TestDriver {
    /// Opens the store, and starts no agent yet. Runs end early once `interrupt` is cancelled.
    pub fn new(config: RunConfig, interrupt: &Interrupt) -> Result<Self, StoreError> {
        let store = Store::create(&config.store_folder)?;
        Ok(Self { config, interrupt: interrupt.clone(), store })
    }

    /// What it tests.
    pub fn config(&self) -> &RunConfig {
        &self.config
    }

    /// Returns the store, so that the caller can record how its command ended.
    pub fn into_store(self) -> Store {
        self.store
    }

    /// Sweeps each scenario.
    pub fn sweep(&mut self, sweep: &Sweep, observer: &mut dyn Observer) -> TestResults {
        self.sweep_with_tables(sweep, observer, || None)
    }

    /// Like [`Self::sweep`], for a comparison. `next_table` is called for each scenario, and gives the builder that
    /// scores its runs.
    pub(crate) fn sweep_with_tables(
        &mut self,
        sweep: &Sweep,
        observer: &mut dyn Observer,
        mut next_table: impl FnMut() -> Option<RunTableBuilder>,
    ) -> TestResults {
        let mut results = self.test_each_scenario(observer, |context, result| {
            result.table_builder = next_table();
            sweep.execute(context, result)?;
            Ok(())
        });
        self.require_invariants(&mut results);
        self.require_a_requested_kind(&mut results);
        results
    }

    /// Makes only the runs of `whole` that belong to `shard`, and marks them in the store for a later merge.
    pub fn sweep_shard(&mut self, whole: &Sweep, shard: Shard, observer: &mut dyn Observer) -> TestResults {
        let range = shard.range(whole.runs);
        let part = Sweep {
            first_seed: Seed(whole.first_seed.0 + range.start),
            runs: range.end - range.start,
            ..*whole
        };
        let mut sweep_ids = Vec::new();
        let mut results = self.test_each_scenario(observer, |context, result| {
            sweep_ids.push(part.execute(context, result)?);
            Ok(())
        });
        results.is_one_shard = true;
        if !results.notes.is_empty() {
            return results;
        }

        let requested = self.config.requested_kinds;
        for (id, result) in sweep_ids.into_iter().zip(&results.scenarios) {
            let finished = FinishedShard {
                shard,
                first_seed: whole.first_seed,
                runs: whole.runs,
                has_extra_fault_free_run: result.fault_free.is_some(),
                // A requested kind or a required invariant need only turn up somewhere in the whole sweep, so the merge judges these.
                struck: (requested != KindSet::default()).then(|| result.any_struck(requested)),
                required: self
                    .config
                    .required_invariants
                    .iter()
                    .map(|name| (name.clone(), result.has_exercised(name)))
                    .collect(),
                network: Some(describe_network(&self.config.isolation, result.scenario.spec().isolate)),
            };
            if let Err(error) = self.store.finish_shard(id, &finished) {
                results.notes.push(error.to_string());
            }
        }
        results
    }

    /// Searches each scenario. It fails only if a corpus cannot be read, which it finds before any run is paid for.
    pub fn fuzz(&mut self, fuzz: &Fuzz, observer: &mut dyn Observer) -> Result<TestResults, RunError> {
        for scenario in &self.config.scenarios {
            fuzz.read_corpus(scenario)?;
        }
        let mut results = self.test_each_scenario(observer, |context, result| {
            let store = SearchStore::new(context.store, &context.config.agent_label);
            fuzz.execute(context.pool, store, context.observer, result)
        });
        self.require_invariants(&mut results);
        self.require_a_requested_kind(&mut results);
        Ok(results)
    }

    /// Has `test` fill in a result for each scenario, until it returns an error.
    fn test_each_scenario(
        &mut self,
        observer: &mut dyn Observer,
        mut test: impl FnMut(SweepContext<'_>, &mut ScenarioResult) -> Result<(), RunError>,
    ) -> TestResults {
        let Self { config, interrupt, store } = self;
        let mut results = TestResults::default();
        if let Err(error) = store.start_command(&config.agent_label, &config.agent_args) {
            results.notes.push(format!("Nothing was run: {error}"));
            return results;
        }
        let pool_config = PoolConfig::new(&config.agent, config.jobs, interrupt)
            .with_guard(config.guard_command.as_deref())
            .with_grader(config.grader.as_ref())
            .with_surroundings(&config.surroundings)
            .with_connection_check(config.check_connection.then(ConnectionCheck::default).as_ref());

        // One pool serves every scenario, so that a warm agent starts only once for each job.
        let ((), late_call) = Pool::scope(&pool_config, |pool| {
            for scenario in &config.scenarios {
                let mut result = ScenarioResult::new(scenario);
                result.network.is_isolated = config.isolation.always || scenario.spec().isolate;
                let outcome = test(SweepContext { config, pool, store, observer }, &mut result);
                if let AgentUnderTest::External(agent) = &config.agent {
                    result.models.meter = agent.models.take_meter();
                    result.fault_modes = Some(agent.fault_modes());
                    result.unobserved = agent.unobserved_behaviour();
                    result.network.keeps_files = agent.is_warm();
                }
                let summary = ScenarioSummary::of(&result, config.drawn_kinds());
                store.add_summary(&config.agent_label, &Summary::Scenario(Box::new(summary)));
                observer.scenario_finished(&result);
                results.scenarios.push(result);
                if let Err(error) = outcome {
                    results.notes.push(describe_early_stop(&error));
                    break;
                }
            }
            // In a comparison, a release with violations can still pass as no worse than its baseline.
            let is_compared = results.scenarios.iter().any(|result| result.table_builder.is_some());
            if results.verdict() != Verdict::Passed && !is_compared {
                pool.skip_late_call_watch();
            }
        });
        if let Some(late_call) = late_call {
            results.notes.push(late_call.to_string());
        }
        results
    }

    /// Adds a note for each required invariant that no run has exercised, unless the test was cut short anyway.
    fn require_invariants(&self, results: &mut TestResults) {
        if results.notes.is_empty() {
            let is_exercised = |name: &str| results.scenarios.iter().any(|result| result.has_exercised(name));
            let unexercised = self.config.required_invariants.iter().filter(|name| !is_exercised(name));
            results.notes = unexercised.map(|name| unexercised_note(name)).collect();
        }
    }

    /// Adds a note if the user asked for certain kinds of fault and none of them struck, since that tests nothing.
    fn require_a_requested_kind(&self, results: &mut TestResults) {
        let requested = self.config.requested_kinds;
        let Some(first) = requested.iter().next() else { return };
        if !results.scenarios.iter().any(|result| result.any_struck(requested)) {
            results.notes.push(format!(
                "No kind named in --faults ever struck: {} strikes {}. Try more --runs, or another scenario.",
                first.name(),
                first.where_it_strikes()
            ));
        }
    }
}

fn describe_early_stop(error: &RunError) -> String {
    match error {
        RunError::Harness(HarnessError::Interrupted) => {
            "Interrupted. The finished runs are stored.".to_owned()
        }
        other => format!("Stopped early, with the runs above stored: {other}"),
    }
}
