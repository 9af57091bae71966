//! What a sweep had of its model.

use std::collections::HashSet;

use dryworld_harness::Meter;
use dryworld_sim::{Event, Run};
use serde_json::{Value, json};

use crate::report::terminal::{counted, number, sanitize};

#[derive(Default)]
pub(crate) struct ModelUsage {
    /// It covers the runs that are counted apart too, since those cost money all the same.
    pub(crate) meter: Meter,
    /// Whether any run called a model.
    pub(crate) called: bool,
    /// The runs whose every answer no earlier run had.
    independent_samples: u64,
    seen_samples: HashSet<u64>,
}

impl ModelUsage {
    /// Runs must come in order, so that the count does not depend on which of two asked first.
    pub(crate) fn count(&mut self, run: &Run, weight: u64) {
        self.called =
            self.called || run.recording.events.iter().any(|event| matches!(event, Event::Prompt { .. }));
        let new = run.model_answer_ids.iter().filter(|sample| self.seen_samples.insert(**sample)).count();
        self.independent_samples += if new > 0 && new == run.model_answer_ids.len() { weight } else { 0 };
    }

    fn cost(&self) -> Option<String> {
        self.meter.spend.filter(|_| self.meter.unpriced.is_none()).map(|spend| spend.to_string())
    }

    pub(crate) fn to_json(&self) -> Value {
        let Meter { made, saved, tokens, estimated, .. } = &self.meter;
        json!({
            "calls_made": made, "calls_saved": saved, "independent_samples": self.independent_samples,
            "tokens": tokens, "tokens_estimated": estimated, "cost": self.cost(),
        })
    }

    /// The items of the summary's line, if there is anything to say.
    pub(crate) fn phrases(&self) -> Vec<String> {
        let Meter { made, saved, tokens, estimated, unpriced, .. } = &self.meter;
        let cost =
            self.cost().or(unpriced.as_ref().map(|model| format!("no --price for {}", sanitize(model))));
        let phrases = [
            format!("{} made", counted(*made, "call")),
            format!("{} saved", number(*saved)),
            counted(self.independent_samples, "independent sample"),
            format!(
                "{}{} tokens in and {} out",
                if *estimated { "about " } else { "" },
                number(tokens.input),
                number(tokens.output)
            ),
        ];
        phrases.into_iter().chain(cost).filter(|_| made + saved > 0).collect()
    }
}
