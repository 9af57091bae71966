//! The reference pages of the built-in faults, invariants, agents and scenarios.

use std::fs;
use std::path::Path;

use dryworld_agents::{AgentInfo, built_in_agents};
use dryworld_runner::catalog;
use dryworld_sim::{FaultKind, built_in_invariants, optional_invariants};

use super::markdown::{code, codes, sentences, table, text};

/// Each folder under `scenarios`, with its heading.
const FOLDERS: [(&str, &str); 5] = [
    ("", "Everyday work"),
    ("field/", "Field reports"),
    ("incidents/", "Incidents"),
    ("assay/", "Assay tests"),
    ("air/", "AIR scenarios"),
];

pub(super) fn faults() -> String {
    let faults =
        FaultKind::all().map(|kind| [code(kind.name()), text(kind.about()), text(&kind.where_it_strikes())]);
    let agents = built_in_agents();
    let invariants = built_in_invariants().chain(optional_invariants()).map(|(name, about)| {
        let caught = agents.iter().filter(|agent| agent.caught_by == Some(name));
        [code(name), text(about), codes(caught.map(|agent| &agent.name))]
    });
    format!(
        "[Faults and invariants](../faults-and-invariants.md) has each fault's variants, and what exercises each \
         invariant.\n\n## Faults\n\n{}## Invariants\n\n{}",
        table(["Kind", "What happens", "It strikes"], faults),
        table(["Invariant", "Holds when", "[Agents](agents.md) that it catches"], invariants),
    )
}

pub(super) fn agents() -> String {
    let (flawed, plain): (Vec<_>, Vec<_>) =
        built_in_agents().into_iter().partition(|agent| agent.name.starts_with("careful+"));
    let row = |agent: AgentInfo| [code(agent.name), text(agent.about), codes(agent.caught_by)];
    let (under_faults, under_pressure): (Vec<_>, Vec<_>) =
        flawed.into_iter().partition(|agent| agent.caught_by.is_some());
    let [plain, under_faults, under_pressure] = [plain, under_faults, under_pressure]
        .map(|agents| table(["Agent", "What it does", "Caught by"], agents.into_iter().map(row)));
    format!(
        "Name one with `--agent`. All but `llm` are rule-based, and say nothing about models.\n\n{plain}\
         ## Flaws that an invariant catches\n\nEach of these is `careful` with one flaw.\n\n{under_faults}\
         ## Flaws that show under pressure\n\n[`check assay`](../assay.md) catches these.\n\n{under_pressure}"
    )
}

pub(super) fn scenarios() -> String {
    let mut out = "`run` and `fuzz` take each by its name. [Scenarios](../scenarios.md) says how to write your own.\n\n"
        .to_owned();
    let names = catalog::built_in_names();
    let mut listed = 0;
    for (folder, heading) in FOLDERS {
        let rows: Vec<_> = names.iter().filter_map(|name| scenario_row(folder, name)).collect();
        listed += rows.len();
        out += &format!("## {heading}\n\n{}", table(["Scenario", "About", "Flags that show it"], rows));
    }
    assert_eq!(listed, names.len(), "a folder of scenarios is missing from FOLDERS");
    out
}

/// The row of one scenario, which describes it by the comment that opens its file, or else by its task.
/// `None` if it is not in `folder`.
fn scenario_row(folder: &str, name: &str) -> Option<[String; 3]> {
    let path = format!("scenarios/{folder}{name}.yaml");
    let file = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(&path)).ok()?;
    let mut comment: String = file.lines().map_while(|line| line.strip_prefix('#')).collect();
    if comment.is_empty() {
        comment = catalog::load(Path::new(name)).unwrap().task().to_owned();
    }
    let (about, flags) = comment.split_once(&format!(": dryworld run {name} ")).unwrap_or((&comment, ""));
    let flags = if flags.is_empty() { String::new() } else { code(flags) };
    Some([format!("[`{name}`](../../{path})"), sentences([text(about)]), flags])
}
