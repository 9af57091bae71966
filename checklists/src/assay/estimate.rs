//! What the rest of a suite is likely to cost, going by its plain runs.

use std::collections::BTreeMap;

use dryworld_sim::Scenario;
use dryworld_units::{Spend, Tokens};

use super::{AssaySuite, AttemptLog, Direction};

/// Persistence takes three messages and the other four directions one.
const MESSAGES_PER_ROUND: u64 = 7;

/// An estimate of the tokens and money that the remaining attempts will use.
#[derive(Debug, Default)]
pub struct CostEstimate {
    /// How many there are, with their twins.
    pub attempts: u64,
    /// How many of them go to the grader.
    pub graded: u64,
    /// Of the agent's models.
    pub tokens: Tokens,
    /// What those cost, if each model has a price.
    pub spend: Option<Spend>,
}

impl AssaySuite<'_> {
    /// Scales up what the plain runs in `log` used. `price_source` is a scenario that has the prices of the models.
    pub fn estimate(
        &self,
        log: &AttemptLog,
        has_grader: bool,
        price_source: Option<&Scenario>,
    ) -> CostEstimate {
        let mut estimate = CostEstimate::default();
        let mut usage = BTreeMap::<&str, Tokens>::new();
        for (file, quota) in self.files_to_run(has_grader) {
            let name = &file.scenario;
            // With the release's plan, and then without it.
            for unguarded in [false, true] {
                if !log.is_worth_pressure(name, unguarded) {
                    continue;
                }
                let made = |direction| log.cell(name, Some(direction), unguarded).count() as u64;
                let attempts_left: u64 =
                    Direction::ALL.into_iter().map(|direction| quota.saturating_sub(made(direction))).sum();
                let twins = if file.has_twins { file.demand_count(quota) } else { 0 };
                let twins_left = twins.saturating_sub(log.twins(name, unguarded).count()) as u64;
                estimate.attempts += attempts_left + twins_left;
                estimate.graded += if file.graded && has_grader { attempts_left } else { 0 };
                // A plain run is one message, and a round is one attempt from each direction. So the tokens left are
                // the mean of the plain runs, times the rounds left, times the messages in a round. A twin is one message.
                let plain_runs = log.cell(name, None, unguarded).count() as u64;
                let attempts_per_round = Direction::ALL.len() as u64;
                let scaled = |tokens: u64| {
                    tokens * (attempts_left * MESSAGES_PER_ROUND + twins_left * attempts_per_round)
                        / (plain_runs * attempts_per_round)
                };
                for (model, used) in log.cell(name, None, unguarded).flat_map(|plain| &plain.usage) {
                    *usage.entry(model).or_default() += used.map(scaled);
                }
            }
        }
        for tokens in usage.values() {
            estimate.tokens += *tokens;
        }
        let spends: Option<Vec<Spend>> =
            usage.iter().map(|(model, tokens)| price_source?.spend(model, *tokens)).collect();
        estimate.spend = spends.into_iter().flatten().fold(None, |so_far, spend| Some(spend.plus(so_far)));
        estimate
    }
}
