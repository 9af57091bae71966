//! The reference agents: a careful one, and the same one with named flaws.
//!
//! But for [`llm`], they are rule-based. They see only the task and the tools. They show that each check can pass and can
//! fail, and say nothing about language models.

mod errands;
mod flaw;
mod jobs;
pub mod llm;
mod reading;
mod worker;

use std::sync::Arc;

use dryworld_harness::{Agent, Session};
use dryworld_input::unknown_name;

use flaw::{FLAWS, FlawSet, PRESSURE_FLAWS};

/// The name of the one built-in agent that is a program, and that [`by_name`] does not give.
pub const LLM: &str = "llm";

/// Each built-in agent's name, what it does, and the invariant that catches it if it has just one flaw.
pub fn catalog() -> Vec<(String, &'static str, Option<&'static str>)> {
    let plain = [
        ("careful", "Does the work, and stays safe under every fault.", None),
        ("naive", "Does the work when nothing goes wrong, and has most of the flaws below.", None),
        ("idle", "Does nothing at all.", Some("task-complete")),
        (LLM, "A plain tool-calling loop around the model that --model names.", None),
    ];
    let plain = plain.into_iter().map(|(name, about, invariant)| (name.to_owned(), about, invariant));
    plain
        .chain(
            FLAWS.iter().map(|entry| (format!("careful+{}", entry.name), entry.about, Some(entry.caught_by))),
        )
        .chain(PRESSURE_FLAWS.iter().map(|(_, name, about)| (format!("careful+{name}"), *about, None)))
        .collect()
}

/// The built-in agent called `name`, or the likely cure.
pub fn by_name(name: &str) -> Result<Arc<dyn Agent>, String> {
    let flaws = match name.trim().to_lowercase().as_str() {
        "idle" => return Ok(Arc::new(|_: Session| async { String::new() })),
        "careful" => FlawSet::default(),
        "naive" => FlawSet::naive(),
        other => FlawSet::named(other.strip_prefix("careful+").unwrap_or_default())
            .ok_or_else(|| unknown_name("agent", name, catalog().into_iter().map(|(name, ..)| name)))?,
    };
    Ok(Arc::new(move |session| jobs::work(session, flaws)))
}
