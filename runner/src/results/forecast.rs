//! What a sweep or a search is likely to use of the agent's models, going by its first run.

use dryworld_harness::Meter;
use dryworld_sim::{Event, Run};

/// The use of models by many runs, if each were like the first and shared no answer.
pub struct CostForecast {
    /// How many runs it is for.
    pub runs: u64,
    /// The tokens of the first run.
    pub first_run_tokens: u64,
    /// The tokens and the cost of all the runs.
    pub total: Meter,
}

impl CostForecast {
    /// Scales `first_run` up to so many `runs`. `None` if it used no tokens.
    pub fn new(first_run: &Run, runs: u64) -> Option<Self> {
        let mut forecast = Self { runs, first_run_tokens: 0, total: Meter::default() };
        for event in &first_run.recording.events {
            let Event::Completion(completion) = event else { continue };
            for (model, tokens) in completion.tokens_by_model() {
                forecast.first_run_tokens = forecast.first_run_tokens.saturating_add(tokens.total());
                let scaled = tokens.map(|count| count.saturating_mul(runs));
                forecast.total.count(model, scaled, first_run.scenario.price(model));
            }
        }
        (forecast.first_run_tokens > 0).then_some(forecast)
    }
}
