//! `dryworld list`: lists the stored runs, or what is built in.

use std::path::Path;

use clap::ValueEnum;
use dryworld_agents::{AgentInfo, built_in_agents};
use dryworld_report::list::{ListedAgent, ListedScenario, Lists};
use dryworld_report::terminal::{print_json, print_text};
use dryworld_runner::catalog;
use dryworld_runner::store::{RunListing, Store, StoreError};

use super::options::StoreOptions;
use crate::exit::{CliError, Exit};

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

/// A kind of thing that can be listed.
#[derive(Clone, Copy, ValueEnum)]
enum Topic {
    Runs,
    Scenarios,
    Agents,
    Faults,
    Invariants,
    Tools,
}

impl Args {
    pub(super) fn execute(self) -> Result<Exit, CliError> {
        let topics = match self.what {
            Some(topic) => vec![topic],
            None => vec![Topic::Scenarios, Topic::Agents, Topic::Runs],
        };
        let mut lists = Lists::default();
        for topic in topics {
            match topic {
                Topic::Runs => lists.add_runs(&self.stored_runs()?),
                Topic::Scenarios => lists.add_scenarios(scenarios()?),
                Topic::Agents => lists.add_agents(agents()),
                Topic::Faults => lists.add_faults(),
                Topic::Invariants => lists.add_invariants(),
                Topic::Tools => lists.add_tools(),
            }
        }
        if self.json {
            print_json(&lists);
        } else {
            print_text(&lists.text());
        }
        Ok(Exit::Passed)
    }

    fn stored_runs(&self) -> Result<Vec<RunListing>, StoreError> {
        match Store::open(&self.store.out) {
            Ok(store) => store.latest(self.limit, self.not_passed),
            Err(StoreError::Empty(_)) => Ok(Vec::new()),
            Err(error) => Err(error),
        }
    }
}

fn scenarios() -> Result<Vec<ListedScenario>, CliError> {
    let mut listed = Vec::new();
    for name in catalog::built_in_names() {
        listed.push(ListedScenario { name, task: catalog::load(Path::new(name))?.task().to_owned() });
    }
    Ok(listed)
}

fn agents() -> Vec<ListedAgent> {
    let listed = |AgentInfo { name, about, caught_by }| ListedAgent { name, about, caught_by };
    built_in_agents().into_iter().map(listed).collect()
}
