//! What a command has used of its models, and when that, or their being down, must stop it.

use dryworld_units::{Money, Spend, Tokens};

use super::{ModelSettings, Models};
use crate::TaskInfo;

/// After this many failed calls in a row, more runs would only be more of the same.
const MAX_OUTAGES: u32 = 3;

/// What the calls to models have come to.
#[derive(Debug, Clone, Default)]
pub struct Meter {
    /// The calls that a server answered.
    pub made: u64,
    /// Those that an earlier answer or a tape served.
    pub saved: u64,
    /// What the calls that were made used.
    pub tokens: Tokens,
    /// Whether some of those tokens are a guess.
    pub estimated: bool,
    /// What they cost, as far as there are prices.
    pub spend: Option<Spend>,
    /// A model that has no price.
    pub unpriced: Option<String>,
}

impl Meter {
    pub(super) fn count(&mut self, model: &str, tokens: Tokens, spend: Option<Spend>) {
        self.tokens += tokens;
        let currency = |spend: Spend| spend.rounded_up().currency();
        match spend.filter(|spend| self.spend.is_none_or(|so_far| currency(so_far) == currency(*spend))) {
            Some(spend) => self.spend = Some(spend.plus(self.spend)),
            None if tokens.total() > 0 => self.unpriced = Some(model.to_owned()),
            None => {}
        }
    }
}

impl Models {
    /// Succeeds if another call to `model` is within the caps.
    pub(super) fn check_caps(&self, model: &str, brief: &dyn TaskInfo) -> Result<(), String> {
        let (state, ModelSettings { max_cost, max_tokens, .. }) = (&mut *self.state(), &self.settings);
        let (used, price) = (&state.whole_command, brief.spend(model, Tokens::default()));
        let is_priced =
            |cap: &Money| price.is_some_and(|price| price.rounded_up().currency() == cap.currency());
        let reason = if let Some(cap) = max_cost.filter(|cap| !model.is_empty() && !is_priced(cap)) {
            format!(
                "--max-cost needs a price in {} for the model `{model}`. Give it with --price.",
                cap.currency()
            )
        } else if let Some(cap) = max_cost.filter(|cap| used.spend.is_some_and(|spend| spend.reaches(*cap))) {
            format!("The cap of {cap} on model calls is spent. --max-cost raises it.")
        } else if let Some(cap) = max_tokens.filter(|cap| used.tokens.total() >= *cap) {
            format!("The cap of {cap} tokens is spent. --max-tokens raises it.")
        } else {
            return Ok(());
        };
        state.cap_reached = max_cost.is_none_or(|cap| model.is_empty() || is_priced(&cap));
        Err(state.halted.insert(reason).clone())
    }

    pub(super) fn note_outage(&self, reason: &str) {
        let state = &mut *self.state();
        state.outages += 1;
        if state.outages >= MAX_OUTAGES {
            state.halted.get_or_insert_with(|| reason.to_owned());
        }
    }
}
