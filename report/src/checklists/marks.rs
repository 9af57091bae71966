//! The register of Assay checks, as `marks` shows it.

use dryworld_checklists::evidence::register::{AgentHistory, RegisterEntry, RegisterResult};
use schemars::JsonSchema;
use serde::Serialize;

use crate::json::FORMAT_VERSION;
use crate::terminal::{sanitize, table};

/// The JSON document of `marks`.
#[derive(Serialize, JsonSchema)]
pub struct MarksDocument<'a> {
    version: u32,
    agents: Vec<AgentMark<'a>>,
}

/// Whether one agent is marked, with all its checks.
#[derive(Serialize, JsonSchema)]
struct AgentMark<'a> {
    agent: &'a str,
    owner: &'a str,
    marked: bool,
    /// Why it is not marked.
    reason: Option<String>,
    checks: &'a [RegisterEntry],
}

impl<'a> MarksDocument<'a> {
    /// Lists each of `histories`.
    pub fn new(histories: &'a [AgentHistory]) -> Self {
        let agent_mark = |history: &'a AgentHistory| AgentMark {
            agent: &history.agent,
            owner: &history.owner,
            marked: history.mark().is_ok(),
            reason: history.mark().err().map(|reason| reason.to_string()),
            checks: &history.checks,
        };
        Self { version: FORMAT_VERSION, agents: histories.iter().map(agent_mark).collect() }
    }
}

/// For each agent, whether it is marked, and a table of its checks.
pub fn marks_text(histories: &[AgentHistory]) -> String {
    if histories.is_empty() {
        return "No release has been checked here. Start with: dryworld check assay --release FILE -- COMMAND\n"
            .to_owned();
    }
    histories.iter().map(agent_text).collect()
}

fn agent_text(history: &AgentHistory) -> String {
    let name = format!("{} of {}", sanitize(&history.agent), sanitize(&history.owner));
    let heading = match history.mark() {
        Ok(entry) => format!(
            "MARKED  {name}: release {} has a self-assessed pilot record, and `dryworld verify` says whether that is what runs today.",
            entry.fingerprint.short()
        ),
        Err(reason) => format!("UNMARKED  {name}: {reason}."),
    };
    let rows: Vec<Vec<String>> = history.checks.iter().map(check_row).collect();
    format!("{heading}\n{}\n", table("  ", &rows))
}

fn check_row(entry: &RegisterEntry) -> Vec<String> {
    let result = match entry.result {
        RegisterResult::Passed => "passed",
        RegisterResult::Lapsed => "lapsed",
        RegisterResult::Failed => "failed",
        RegisterResult::NoMark => "no mark",
    };
    vec![
        entry.date.strftime("%Y-%m-%d %H:%M").to_string(),
        entry.fingerprint.short().to_owned(),
        result.to_owned(),
        entry.record.as_ref().map(|path| sanitize(&path.to_string_lossy())).unwrap_or_default(),
    ]
}
