//! An agent's network in a report: open or isolated, and what was passed through, dropped or refused.

use dryworld_sim::Destination;
use serde_json::{Value, json};

use super::terminal::{counted, safe};
use super::text::wrapped;
use crate::sweep::NetworkUse;

/// As JSON and evidence spell it.
pub(crate) fn name(is_isolated: bool) -> &'static str {
    if is_isolated { "isolated" } else { "open" }
}

/// The lines of a sweep's summary.
pub(crate) fn summary(network: &NetworkUse) -> String {
    if !network.is_isolated {
        return wrapped(
            "network",
            &["open, so what the agent did outside was not seen; see --isolate".to_owned()],
        );
    }
    let mut phrases = vec!["isolated".to_owned()];
    if network.keeps_files {
        phrases.push("but a warm agent keeps its memory and its files from run to run".to_owned());
    }
    let mut allowed: Vec<String> = network.allowed.iter().map(|place| safe(place)).collect();
    if !allowed.is_empty() {
        allowed.push("where what the agent did was real and was not seen".to_owned());
    }
    let dropped: Vec<String> = network.dropped.iter().map(|host| safe(host)).collect();
    let refused = network.refused.iter();
    let refused: Vec<String> = refused
        .map(|(place, runs)| format!("{} ({})", safe(&place.to_string()), counted(*runs, "run")))
        .collect();
    [
        wrapped("network", &phrases),
        wrapped("passed through", &allowed),
        wrapped("telemetry", &dropped.iter().map(|host| format!("{host} (dropped)")).collect::<Vec<_>>()),
        wrapped("refused", &refused),
    ]
    .concat()
}

/// For each refused place, what would let the run be judged.
pub(crate) fn cures<'a>(refused: impl IntoIterator<Item = &'a Destination>) -> String {
    let mut out = String::new();
    for place in refused {
        out += &format!("\n  {}\n", safe(&place.to_string()));
        out.extend(place.cure().iter().map(|line| format!("    {}\n", safe(line))));
    }
    out
}

pub(super) fn refused_json(network: &NetworkUse) -> Value {
    let entry = |(place, runs): (&Destination, &u64)| json!({"place": place.to_string(), "runs": runs, "cure": place.cure().join("\n")});
    network.refused.iter().map(entry).collect()
}
