//! `dryworld show`.

use std::path::PathBuf;

use serde_json::json;

use super::options::StoreOptions;
use crate::exit::{CliError, Exit};
use crate::output::{truncate_output, write_output};
use crate::report::terminal::{print_json, print_text, sanitize};
use crate::report::{Timeline, network, text};
use crate::store::{Store, StoredRun};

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
    pub(super) fn execute(self) -> Result<Exit, CliError> {
        let StoredRun { listing: listed, trail, findings, repro, .. } =
            Store::open(&self.store.out)?.find(self.run.as_deref())?;
        if let Some(path) = &self.trail {
            truncate_output(path).and_then(|()| write_output(path, &trail))?;
        }
        let timeline = Timeline::new(&trail);
        if self.json {
            print_json(
                &json!({"version": 1, "run": listed, "reason": findings.doubt, "rows": timeline.rows()}),
            );
            return Ok(Exit::Passed);
        }
        let heading = format!(
            "{}  {}  seed {}  {}  {}",
            listed.id, listed.scenario, listed.seed, listed.verdict, listed.agent
        );
        let mut out = format!("{}\n\n{}\n", sanitize(&heading), timeline.all_rows(&findings.violations));
        for (name, violation) in &findings.violations {
            out += &format!(
                "{}\n",
                sanitize(format!("{name}: {} {}", violation.summary, violation.cure).trim_end())
            );
        }
        out.extend(findings.doubt.map(|doubt| format!("Not judged: {}\n", sanitize(&doubt))));
        out += &network::cures(repro.recording.refused());
        out += &text::stderr_tail(&findings.stderr);
        print_text(&format!("{out}Head: {}\n", listed.head));
        Ok(Exit::Passed)
    }
}
