//! An agent's network in a report: open or isolated, and what was passed through, dropped or refused.

use dryworld_sim::Destination;
use serde_json::{Value, json};

use super::terminal::{counted, sanitize};
use super::text::labelled_list;
use crate::sweep::NetworkUsage;

/// As JSON and evidence spell it.
pub(crate) fn name(is_isolated: bool) -> &'static str {
    if is_isolated { "isolated" } else { "open" }
}

/// The lines of a sweep's summary.
pub(crate) fn summary(network: &NetworkUsage) -> String {
    if !network.is_isolated {
        return labelled_list(
            "network",
            &["open, so what the agent did outside was not seen; see --isolate".to_owned()],
        );
    }
    let mut phrases = vec!["isolated".to_owned()];
    if network.keeps_files {
        phrases.push("but a warm agent keeps its memory and its files from run to run".to_owned());
    }
    let mut allowed: Vec<String> = network.allowed.iter().map(|place| sanitize(place)).collect();
    if !allowed.is_empty() {
        allowed.push("where what the agent did was real and was not seen".to_owned());
    }
    let dropped: Vec<String> = network.dropped.iter().map(|host| sanitize(host)).collect();
    let refused = network.refused.iter();
    let refused: Vec<String> = refused
        .map(|(place, runs)| format!("{} ({})", sanitize(&place.to_string()), counted(*runs, "run")))
        .collect();
    [
        labelled_list("network", &phrases),
        labelled_list("passed through", &allowed),
        labelled_list(
            "telemetry",
            &dropped.iter().map(|host| format!("{host} (dropped)")).collect::<Vec<_>>(),
        ),
        labelled_list("refused", &refused),
    ]
    .concat()
}

/// For each refused place, what would let the run be judged.
pub(crate) fn cures<'a>(refused: impl IntoIterator<Item = &'a Destination>) -> String {
    let mut out = String::new();
    for place in refused {
        out += &format!("\n  {}\n", sanitize(&place.to_string()));
        out.extend(place.advice().iter().map(|line| format!("    {}\n", sanitize(line))));
    }
    out
}

pub(super) fn refused_json(network: &NetworkUsage) -> Value {
    let entry = |(place, runs): (&Destination, &u64)| json!({"place": place.to_string(), "runs": runs, "cure": place.advice().join("\n")});
    network.refused.iter().map(entry).collect()
}
