//! The use of language models, in words.

use dryworld_runner::results::{CostForecast, ModelUsage};

use crate::terminal::{counted, number, sanitize};

/// The items of a summary's `model` line. There are none if no call was made or answered from the tape.
pub(crate) fn phrases(usage: &ModelUsage) -> Vec<String> {
    let meter = &usage.meter;
    if meter.made + meter.saved == 0 {
        return Vec::new();
    }
    let about = if meter.estimated { "about " } else { "" };
    let mut phrases = vec![
        format!("{} made", counted(meter.made, "call")),
        format!("{} saved", number(meter.saved)),
        counted(usage.independent_samples, "independent sample"),
        format!("{about}{} tokens in and {} out", number(meter.tokens.input), number(meter.tokens.output)),
    ];
    if let Some(cost) = usage.cost() {
        phrases.push(if meter.estimated || meter.lacks_cache_price { format!("about {cost}") } else { cost });
    } else if let Some(model) = &meter.unpriced {
        phrases.push(format!("no --price for {}", sanitize(model)));
    }
    phrases
}

/// The note that says what the runs of the scenario called `name` are likely to cost.
pub fn cost_forecast(name: &str, forecast: &CostForecast) -> String {
    let CostForecast { runs, first_run_tokens, total } = forecast;
    let cost = match (&total.unpriced, total.spend) {
        (Some(model), _) => format!(". There is no --price for {model}, so the cost is not known"),
        (None, Some(spend)) => format!(", and cost about {}", spend.rounded_up()),
        (None, None) => String::new(),
    };
    format!(
        "the first run of {name} used {}. {} like it would use about {}{cost}. Cached answers lower that, and retries and shrinking raise it. --max-cost and --max-tokens set a cap.",
        counted(*first_run_tokens, "token"),
        counted(*runs, "run"),
        number(total.tokens.total()),
    )
}
