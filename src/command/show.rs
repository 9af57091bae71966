//! `dryworld show`.

use std::path::PathBuf;

use serde_json::json;

use super::options::StoreOptions;
use crate::exit::{Exit, Trouble};
use crate::output::{claim_output, write_output};
use crate::report::terminal::{safe, say, say_json};
use crate::report::{Timeline, network, text};
use crate::store::{Store, Stored};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A run's id, or the start of it [default: the last command's last failure, or else its last run]
    run: Option<String>,
    /// Print one JSON document, and nothing else, on standard output
    #[arg(long)]
    json: bool,
    /// Also write its audit trail
    #[arg(long, value_name = "FILE")]
    trail: Option<PathBuf>,
    #[command(flatten)]
    store: StoreOptions,
}

impl Args {
    /// Showing a run judges nothing, so this succeeds whatever the run's verdict.
    pub(super) fn execute(self) -> Result<Exit, Trouble> {
        let Stored { listed, trail, findings, repro, .. } =
            Store::open(&self.store.out)?.find(self.run.as_deref())?;
        if let Some(path) = &self.trail {
            claim_output(path).and_then(|()| write_output(path, &trail))?;
        }
        let timeline = Timeline::new(&trail);
        if self.json {
            say_json(
                &json!({"version": 1, "run": listed, "reason": findings.doubt, "rows": timeline.rows()}),
            );
            return Ok(Exit::Held);
        }
        let heading = format!(
            "{}  {}  seed {}  {}  {}",
            listed.id, listed.scenario, listed.seed, listed.verdict, listed.agent
        );
        let mut out = format!("{}\n\n{}\n", safe(&heading), timeline.whole(&findings.violations));
        for (name, violation) in &findings.violations {
            out += &format!(
                "{}\n",
                safe(format!("{name}: {} {}", violation.summary, violation.cure).trim_end())
            );
        }
        out.extend(findings.doubt.map(|doubt| format!("Not judged: {}\n", safe(&doubt))));
        out += &network::cures(repro.recording.refused());
        out += &text::stderr(&findings.stderr);
        say(&format!("{out}Head: {}\n", listed.head));
        Ok(Exit::Held)
    }
}
