//! An agent's network in words: open or isolated, and what was passed through, dropped or refused.

use dryworld_runner::results::NetworkUsage;
use dryworld_sim::Destination;

use super::labelled_list;
use crate::terminal::{counted, sanitize};

/// The lines about the network in a summary.
pub fn summary(network: &NetworkUsage) -> String {
    if !network.is_isolated {
        let open = "open, so what the agent did outside was not seen; see --isolate";
        return labelled_list("network", &[open.to_owned()]);
    }
    let mut state = vec!["isolated".to_owned()];
    if network.keeps_files {
        state.push("but a warm agent keeps its memory and its files from run to run".to_owned());
    }
    let mut allowed: Vec<String> = network.allowed.iter().map(|destination| sanitize(destination)).collect();
    if !allowed.is_empty() {
        allowed.push("where what the agent did was real and was not seen".to_owned());
    }
    let dropped: Vec<String> =
        network.dropped.iter().map(|host| format!("{} (dropped)", sanitize(host))).collect();
    let refused: Vec<String> = network
        .refused
        .iter()
        .map(|(destination, runs)| {
            format!("{} ({})", sanitize(&destination.to_string()), counted(*runs, "run"))
        })
        .collect();
    labelled_list("network", &state)
        + &labelled_list("passed through", &allowed)
        + &labelled_list("telemetry", &dropped)
        + &labelled_list("refused", &refused)
}

/// Each refused destination, with what the user can do so that the run can be judged.
pub fn advice<'a>(refused: impl IntoIterator<Item = &'a Destination>) -> String {
    let mut out = String::new();
    for destination in refused {
        out += &format!("\n  {}\n", sanitize(&destination.to_string()));
        for line in destination.advice() {
            out += &format!("    {}\n", sanitize(&line));
        }
    }
    out
}
