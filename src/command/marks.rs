//! `dryworld marks`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::options::StoreOptions;
use crate::evidence::register::{self, Entry};
use crate::exit::{Exit, Trouble};
use crate::report::terminal::{safe, say, say_json, table};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Print one JSON document, and nothing else, on standard output
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    store: StoreOptions,
}

impl Args {
    pub(super) fn execute(self) -> Result<Exit, Trouble> {
        let entries = register::entries(&self.store.out, jiff::Timestamp::now())?;
        let mut agents = BTreeMap::<(&str, &str), Vec<&Entry>>::new();
        entries.iter().for_each(|entry| agents.entry((&entry.agent, &entry.owner)).or_default().push(entry));
        if self.json {
            let agent = |((agent, owner), history): (&(&str, &str), &Vec<&Entry>)| {
                let standing = register::standing(history);
                json!({"agent": agent, "owner": owner, "marked": standing.is_ok(), "reason": standing.err(), "checks": history})
            };
            say_json(&json!({"version": 1, "agents": agents.iter().map(agent).collect::<Value>()}));
        } else if agents.is_empty() {
            say(
                "No release has been checked here. Start with: dryworld check assay --release FILE -- COMMAND\n",
            );
        } else {
            agents.iter().for_each(|((agent, owner), history)| say(&text(agent, owner, history)));
        }
        Ok(Exit::Held)
    }
}

fn text(agent: &str, owner: &str, history: &[&Entry]) -> String {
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
    let line = |entry: &&Entry| {
        let record = entry.record.as_ref().map(|path| safe(&path.to_string_lossy())).unwrap_or_default();
        vec![
            entry.date.strftime("%Y-%m-%d %H:%M").to_string(),
            entry.fingerprint.short().to_owned(),
            entry.result.replace('-', " "),
            record,
        ]
    };
    format!(
        "{word}  {} of {}: {why}.\n{}\n",
        safe(agent),
        safe(owner),
        table("  ", &history.iter().map(line).collect::<Vec<_>>())
    )
}
