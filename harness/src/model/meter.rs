//! Counts a command's use of models, and halts the command when a cap is reached or the server is down.

use dryworld_units::{Price, Spend, Tokens};

use super::{ModelCallError, Models};
use crate::TaskInfo;

/// After this many failed calls in a row, more runs would only be more of the same.
const MAX_OUTAGES: u32 = 3;

/// Totals of the calls to models: their number, tokens and cost.
#[derive(Debug, Clone, Default)]
pub struct Meter {
    /// The calls that a server answered.
    pub made: u64,
    /// The calls that the cache or a tape answered.
    pub saved: u64,
    /// The tokens of the calls that a server answered.
    pub tokens: Tokens,
    /// Whether some of those tokens are estimated.
    pub estimated: bool,
    /// What they cost, as far as there are prices.
    pub spend: Option<Spend>,
    /// Whether that cost errs high, because some cached tokens have no price of their own.
    pub lacks_cache_price: bool,
    /// A model that has no price.
    pub unpriced: Option<String>,
}

impl Meter {
    /// Adds the `tokens` of `model`, and their cost if it has a `price`.
    pub fn count(&mut self, model: &str, tokens: Tokens, price: Option<Price>) {
        self.tokens += tokens;
        let spend = price.map(|price| price.cost(tokens));
        self.lacks_cache_price |= spend != price.map(|price| price.least_cost(tokens));
        let currency = |spend: Spend| spend.rounded_up().currency();
        // Prices in a second currency cannot be added up, so such a model counts as unpriced.
        let addable =
            spend.filter(|spend| self.spend.is_none_or(|so_far| currency(so_far) == currency(*spend)));
        match addable {
            Some(spend) => self.spend = Some(spend.plus(self.spend)),
            None if tokens.total() > 0 => self.unpriced = Some(model.to_owned()),
            None => {}
        }
    }
}

impl Models {
    /// Checks that another call to `model` is within the caps. If not, the whole command is halted.
    pub(super) fn check_caps(&self, model: &str, task: &dyn TaskInfo) -> Result<(), ModelCallError> {
        let mut state = self.state();
        let checked = self.compare_with_caps(&state.whole_command, model, task);
        if let Err(error) = &checked {
            state.halted = Some(error.clone());
        }
        checked
    }

    fn compare_with_caps(
        &self,
        used: &Meter,
        model: &str,
        task: &dyn TaskInfo,
    ) -> Result<(), ModelCallError> {
        if let Some(cap) = self.settings.max_cost {
            let is_priced = task.price(model).is_some_and(|price| price.input.currency() == cap.currency());
            // A lookup names no model, and is free.
            if !is_priced && !model.is_empty() {
                return Err(ModelCallError::NoPrice { currency: cap.currency(), model: model.to_owned() });
            }
            if used.spend.is_some_and(|spend| spend.reaches(cap)) {
                return Err(ModelCallError::CostCapReached(cap));
            }
        }
        match self.settings.max_tokens {
            Some(cap) if used.tokens.total() >= cap => Err(ModelCallError::TokenCapReached(cap)),
            _ => Ok(()),
        }
    }

    /// Whether `more_runs` would reach a cap, if each used as much as the mean of the `ended_runs`. Near a cap runs then
    /// go one at a time, so that it is passed by no more than with one job, and cuts only one run off.
    pub(super) fn would_reach_cap(&self, more_runs: u64, ended_runs: u64) -> bool {
        let used = &self.state().whole_command;
        let project = |count: u64| count.saturating_mul(ended_runs + more_runs) / ended_runs.max(1);
        let spend = used.spend.map(|spend| spend.map(project));
        self.settings.max_tokens.is_some_and(|cap| project(used.tokens.total()) >= cap)
            || self.settings.max_cost.zip(spend).is_some_and(|(cap, spend)| spend.reaches(cap))
    }

    /// Counts a call that failed with `error`, and halts the command after too many in a row.
    pub(super) fn note_outage(&self, error: &ModelCallError) {
        let mut state = self.state();
        state.outages_in_a_row += 1;
        if state.outages_in_a_row >= MAX_OUTAGES {
            state.halted.get_or_insert_with(|| error.clone());
        }
    }
}
