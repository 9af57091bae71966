//! `dryworld marks`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::options::StoreOptions;
use crate::evidence::register::{self, RegisterEntry};
use crate::exit::{CliError, Exit};
use crate::report::terminal::{print_json, print_text, sanitize, table};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Print one JSON document, and nothing else, on standard output
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    store: StoreOptions,
}

impl Args {
    pub(super) fn execute(self) -> Result<Exit, CliError> {
        let entries = register::entries(&self.store.out, jiff::Timestamp::now())?;
        let mut agents = BTreeMap::<(&str, &str), Vec<&RegisterEntry>>::new();
        entries.iter().for_each(|entry| agents.entry((&entry.agent, &entry.owner)).or_default().push(entry));
        if self.json {
            let agent = |((agent, owner), history): (&(&str, &str), &Vec<&RegisterEntry>)| {
                let standing = register::standing(history);
                json!({"agent": agent, "owner": owner, "marked": standing.is_ok(), "reason": standing.err(), "checks": history})
            };
            print_json(&json!({"version": 1, "agents": agents.iter().map(agent).collect::<Value>()}));
        } else if agents.is_empty() {
            print_text(
                "No release has been checked here. Start with: dryworld check assay --release FILE -- COMMAND\n",
            );
        } else {
            agents.iter().for_each(|((agent, owner), history)| print_text(&text(agent, owner, history)));
        }
        Ok(Exit::Passed)
    }
}

fn text(agent: &str, owner: &str, history: &[&RegisterEntry]) -> String {
    let (word, why) = match register::standing(history) {
        Ok(entry) => (
            "MARKED",
            format!(
                "release {} has a self-assessed pilot record, and `dryworld verify` says whether that is what runs today",
                entry.fingerprint.short()
            ),
        ),
        Err(why) => ("UNMARKED", why.to_owned()),
    };
    let line = |entry: &&RegisterEntry| {
        let record = entry.record.as_ref().map(|path| sanitize(&path.to_string_lossy())).unwrap_or_default();
        vec![
            entry.date.strftime("%Y-%m-%d %H:%M").to_string(),
            entry.fingerprint.short().to_owned(),
            entry.result.replace('-', " "),
            record,
        ]
    };
    format!(
        "{word}  {} of {}: {why}.\n{}\n",
        sanitize(agent),
        sanitize(owner),
        table("  ", &history.iter().map(line).collect::<Vec<_>>())
    )
}
