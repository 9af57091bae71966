//! `dryworld list`.

use std::path::Path;

use clap::ValueEnum;
use dryworld_sim::{FaultKind, built_in_invariants};
use dryworld_world::{Tool, built_in_tools};
use serde_json::{Value, json};

use super::options::StoreOptions;
use crate::catalog;
use crate::exit::{CliError, Exit};
use crate::report::terminal::{clipped, print_json, print_text, table};
use crate::store::{Store, StoreError};

const MAX_CELL: usize = 110;

#[derive(clap::Args)]
pub(super) struct Args {
    /// What to list [default: scenarios, agents and runs]
    what: Option<Topic>,
    /// How many stored runs, newest first
    #[arg(long, value_name = "N", default_value_t = 20)]
    limit: u32,
    /// Only the stored runs that failed or were not judged
    #[arg(long)]
    not_passed: bool,
    /// Print one JSON document, and nothing else, on standard output
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    store: StoreOptions,
}

#[derive(Clone, Copy, ValueEnum)]
enum Topic {
    Runs,
    Scenarios,
    Agents,
    Faults,
    Invariants,
    Tools,
}

impl Topic {
    /// Its key in the JSON document, its heading, and the fields that its table shows.
    fn layout(self) -> (&'static str, &'static str, &'static [&'static str]) {
        match self {
            Self::Runs => (
                "runs",
                "Stored runs, newest first",
                &["id", "scenario", "seed", "verdict", "violations", "agent"],
            ),
            Self::Scenarios => ("scenarios", "Built-in scenarios", &["name", "task"]),
            Self::Agents => ("agents", "Built-in agents", &["name", "caught_by", "about"]),
            Self::Faults => ("faults", "Faults", &["name", "about"]),
            Self::Invariants => ("invariants", "Invariants", &["name", "holds_when"]),
            Self::Tools => ("tools", "Tools (--json gives their schemas)", &["name", "description"]),
        }
    }
}

impl Args {
    pub(super) fn execute(self) -> Result<Exit, CliError> {
        let topics =
            self.what.map_or(vec![Topic::Scenarios, Topic::Agents, Topic::Runs], |topic| vec![topic]);
        let (mut document, mut sections) = (json!({"version": 1}), Vec::new());
        for topic in topics {
            let ((key, heading, fields), entries) = (topic.layout(), self.entries(topic)?);
            let names = fields.iter().map(|field| field.to_uppercase().replace('_', " ")).collect();
            let rows = entries.iter().map(|entry| fields.iter().map(|field| cell(&entry[field])).collect());
            let body = if entries.is_empty() {
                "  none\n".to_owned()
            } else {
                table("  ", &[names].into_iter().chain(rows).collect::<Vec<_>>())
            };
            sections.push(format!("{heading}:\n{body}"));
            document[key] = entries.into();
        }
        if self.json {
            print_json(&document);
        } else {
            print_text(&sections.join("\n"));
        }
        Ok(Exit::Passed)
    }

    fn entries(&self, topic: Topic) -> Result<Vec<Value>, CliError> {
        Ok(match topic {
            Topic::Runs => match Store::open(&self.store.out) {
                Err(StoreError::Empty(_)) => Vec::new(),
                store => {
                    store?.latest(self.limit, self.not_passed)?.iter().map(|listed| json!(listed)).collect()
                }
            },
            Topic::Scenarios => {
                let entry = |name| {
                    catalog::load(Path::new(name))
                        .map(|scenario| json!({"name": name, "task": scenario.task()}))
                };
                catalog::built_in_names().into_iter().map(entry).collect::<Result<_, _>>()?
            }
            Topic::Agents => {
                let entry =
                    |dryworld_agents::AgentInfo { name, about, caught_by }| json!({"name": name, "about": about, "caught_by": caught_by});
                dryworld_agents::built_in_agents().into_iter().map(entry).collect()
            }
            Topic::Faults => FaultKind::all()
                .map(|kind| json!({"name": kind.name(), "about": kind.about(), "strikes": kind.where_it_strikes()}))
                .collect(),
            Topic::Invariants => built_in_invariants()
                .map(|(name, about)| json!({"name": name, "holds_when": about}))
                .collect(),
            Topic::Tools => built_in_tools().iter().map(Tool::listing).collect(),
        })
    }
}

fn cell(value: &Value) -> String {
    match value {
        Value::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join(", "),
        other => clipped(other.as_str().unwrap_or_default(), MAX_CELL),
    }
}
