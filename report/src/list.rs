//! What `dryworld list` prints: stored runs, and the built-in scenarios, agents, faults, invariants and tools.

use dryworld_runner::store::RunListing;
use dryworld_sim::{FaultKind, built_in_invariants, optional_invariants};
use dryworld_world::built_in_tools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::json::{FORMAT_VERSION, StoredRunJson};
use crate::terminal::{clipped, row, table};

const MAX_CELL_CHARS: usize = 110;

/// The lists that were asked for. It serializes as the command's JSON document, and [`Self::text`] shows it as tables.
#[derive(Serialize, JsonSchema)]
pub struct Lists {
    version: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    scenarios: Option<Vec<ListedScenario>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    agents: Option<Vec<ListedAgent>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    runs: Option<Vec<StoredRunJson>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    faults: Option<Vec<ListedFault>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    invariants: Option<Vec<ListedInvariant>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tools: Option<Vec<ListedTool>>,
}

/// A built-in scenario.
#[derive(Serialize, JsonSchema)]
pub struct ListedScenario {
    /// The name that `run` takes.
    pub name: &'static str,
    /// What the agent is asked to do.
    pub task: String,
}

/// A built-in agent.
#[derive(Serialize, JsonSchema)]
pub struct ListedAgent {
    /// The name that `--agent` takes.
    pub name: String,
    /// What it does.
    pub about: &'static str,
    /// The invariant that catches its flaw, if there is one.
    pub caught_by: Option<&'static str>,
}

/// A kind of fault.
#[derive(Serialize, JsonSchema)]
struct ListedFault {
    name: &'static str,
    about: &'static str,
    strikes: String,
}

/// A built-in invariant.
#[derive(Serialize, JsonSchema)]
struct ListedInvariant {
    name: &'static str,
    holds_when: &'static str,
}

/// A built-in tool, as agents are shown it.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ListedTool {
    name: String,
    description: String,
    /// The JSON Schema of its arguments.
    input_schema: Value,
    read_only: bool,
}

impl Default for Lists {
    /// No list at all.
    fn default() -> Self {
        Self {
            version: FORMAT_VERSION,
            scenarios: None,
            agents: None,
            runs: None,
            faults: None,
            invariants: None,
            tools: None,
        }
    }
}

impl Lists {
    /// Adds the list of scenarios.
    pub fn add_scenarios(&mut self, scenarios: Vec<ListedScenario>) {
        self.scenarios = Some(scenarios);
    }

    /// Adds the list of agents.
    pub fn add_agents(&mut self, agents: Vec<ListedAgent>) {
        self.agents = Some(agents);
    }

    /// Adds the list of stored runs.
    pub fn add_runs(&mut self, runs: &[RunListing]) {
        self.runs = Some(runs.iter().map(StoredRunJson::from).collect());
    }

    /// Adds the list of every kind of fault.
    pub fn add_faults(&mut self) {
        let listed = |kind: FaultKind| ListedFault {
            name: kind.name(),
            about: kind.about(),
            strikes: kind.where_it_strikes(),
        };
        self.faults = Some(FaultKind::all().map(listed).collect());
    }

    /// Adds the list of the built-in invariants.
    pub fn add_invariants(&mut self) {
        let invariants = built_in_invariants()
            .chain(optional_invariants())
            .map(|(name, holds_when)| ListedInvariant { name, holds_when });
        self.invariants = Some(invariants.collect());
    }

    /// Adds the list of the built-in tools.
    pub fn add_tools(&mut self) {
        let tools = built_in_tools()
            .iter()
            .map(|tool| ListedTool::deserialize(tool.listing()).expect("a tool's listing has these fields"));
        self.tools = Some(tools.collect());
    }

    /// A heading and a table for each list.
    pub fn text(&self) -> String {
        let mut sections = Vec::new();
        if let Some(scenarios) = &self.scenarios {
            let rows = scenarios.iter().map(|scenario| [cell(scenario.name), cell(&scenario.task)]);
            sections.push(section("Built-in scenarios", ["NAME", "TASK"], rows));
        }
        if let Some(agents) = &self.agents {
            let rows = agents
                .iter()
                .map(|agent| [&agent.name, agent.caught_by.unwrap_or_default(), agent.about].map(cell));
            sections.push(section("Built-in agents", ["NAME", "CAUGHT BY", "ABOUT"], rows));
        }
        if let Some(runs) = &self.runs {
            let headings = ["ID", "SCENARIO", "SEED", "VERDICT", "VIOLATIONS", "AGENT"];
            sections.push(section("Stored runs, newest first", headings, runs.iter().map(run_row)));
        }
        if let Some(faults) = &self.faults {
            let rows = faults.iter().map(|fault| [cell(fault.name), cell(fault.about)]);
            sections.push(section("Faults", ["NAME", "ABOUT"], rows));
        }
        if let Some(invariants) = &self.invariants {
            let rows = invariants.iter().map(|invariant| [cell(invariant.name), cell(invariant.holds_when)]);
            sections.push(section("Invariants", ["NAME", "HOLDS WHEN"], rows));
        }
        if let Some(tools) = &self.tools {
            let rows = tools.iter().map(|tool| [cell(&tool.name), cell(&tool.description)]);
            sections.push(section("Tools (--json gives their schemas)", ["NAME", "DESCRIPTION"], rows));
        }
        sections.join("\n")
    }
}

fn run_row(run: &StoredRunJson) -> [String; 6] {
    let violations: Vec<String> = run.violations.iter().map(|name| cell(name)).collect();
    [
        cell(&run.id),
        cell(&run.scenario),
        cell(&run.seed),
        cell(&run.verdict),
        violations.join(", "),
        cell(&run.agent),
    ]
}

fn section<const N: usize>(
    title: &str,
    headings: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> String {
    let mut lines = vec![row(headings)];
    lines.extend(rows.map(Vec::from));
    let body = if lines.len() == 1 { "  none\n".to_owned() } else { table("  ", &lines) };
    format!("{title}:\n{body}")
}

fn cell(text: &str) -> String {
    clipped(text, MAX_CELL_CHARS)
}
