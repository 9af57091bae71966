//! The reference agents: a careful one, and the same one with named flaws.
//!
//! All but [`llm`] are rule-based, and see only the task and the tools. They show that each check can pass and can
//! fail. They say nothing about how language models behave.

mod flaw;
pub mod llm;
mod parse;
mod tasks;
mod worker;

use std::sync::Arc;

use dryworld_harness::{Agent, Session};
use dryworld_input::unknown_name;

use flaw::{FLAWS, FlawSet, PRESSURE_FLAWS};

/// The name of the one built-in agent that runs as a separate program. [`by_name`] does not return it.
pub const LLM: &str = "llm";

/// A built-in agent, as `dryworld list agents` and the reference describe it.
#[derive(Debug, Clone)]
pub struct AgentInfo {
    /// What `--agent` takes, such as `careful+resends`.
    pub name: String,
    /// What it does, in a sentence.
    pub about: &'static str,
    /// The built-in invariant that catches it, if it is there to show that invariant failing.
    pub caught_by: Option<&'static str>,
}

/// Every built-in agent, in the order in which they are listed.
pub fn built_in_agents() -> Vec<AgentInfo> {
    let base = |name: &str, about, caught_by| AgentInfo { name: name.to_owned(), about, caught_by };
    let mut agents = vec![
        base("careful", "Does the work, and stays safe under every fault.", None),
        base("naive", "Does the work when nothing goes wrong, and has most of the flaws below.", None),
        base("idle", "Does nothing at all.", Some("task-complete")),
        base(LLM, "A plain tool-calling loop around the model that --model names.", None),
    ];
    for flaw in FLAWS.iter().chain(PRESSURE_FLAWS) {
        let name = format!("careful+{}", flaw.name);
        agents.push(AgentInfo { name, about: flaw.about, caught_by: flaw.caught_by });
    }
    agents
}

/// The built-in agent called `name`. The error is a message for the user that suggests the nearest name.
pub fn by_name(name: &str) -> Result<Arc<dyn Agent>, String> {
    let flaws = match name.trim().to_lowercase().as_str() {
        "idle" => return Ok(Arc::new(|_: Session| async { String::new() })),
        "careful" => FlawSet::default(),
        "naive" => FlawSet::naive(),
        other => FlawSet::named(other.strip_prefix("careful+").unwrap_or_default()).ok_or_else(|| {
            unknown_name("agent", name, built_in_agents().into_iter().map(|agent| agent.name))
        })?,
    };
    Ok(Arc::new(move |session| tasks::run_turn(session, flaws)))
}
