//! The use of language models, in words.

use dryworld_runner::results::ModelUsage;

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
