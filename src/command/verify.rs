//! `dryworld verify`.

use std::fs::File;
use std::io::BufReader;
use std::path::PathBuf;

use dryworld_audit::{Break, END, Flaw, Hash, Intact, LIVE, verify};
use dryworld_input::InputError;
use serde_json::json;

use crate::exit::{Exit, Trouble};
use crate::report::terminal::{counted, safe, say, say_json};

#[derive(clap::Args)]
pub(super) struct Args {
    /// An audit trail, in JSON Lines
    trail: PathBuf,
    /// The head that it must reach. Without one, a trail that was rewritten from start to end still verifies
    #[arg(long, value_name = "HEX")]
    head: Option<Hash>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

impl Args {
    pub(super) fn execute(self) -> Result<Exit, Trouble> {
        let file = self.trail.display().to_string();
        let opened = File::open(&self.trail)
            .map_err(|error| InputError::whole(&file, format!("cannot read it: {error}. Check the path.")))?;
        let walked = verify(BufReader::new(opened));
        let (exit, finding) = match &walked {
            Err(Break { flaw: flaw @ (Flaw::Unreadable(_) | Flaw::Newer(_)), .. }) => {
                return Err(InputError::whole(&file, format!("{flaw}.")).into());
            }
            Err(broken) => (Exit::Violated, format!("{broken}.")),
            Ok(intact) => self.judge(intact),
        };
        let status = match exit {
            Exit::Held => "intact",
            Exit::NotJudged => "open",
            _ => "broken",
        };
        if self.json {
            let (intact, line) = (walked.as_ref().ok(), walked.as_ref().err().map(|broken| broken.line));
            say_json(&json!({
                "version": 1, "status": status, "finding": finding, "line": line, "rows": intact.map(|intact| intact.rows),
                "head": intact.map(|intact| intact.head), "verdict": intact.and_then(|intact| intact.verdict.as_ref()),
            }));
        } else {
            say(&format!("{}  {}: {}\n", status.to_uppercase(), safe(&file), safe(&finding)));
        }
        Ok(exit)
    }

    fn judge(&self, Intact { rows, head, label, verdict }: &Intact) -> (Exit, String) {
        let rows = counted(*rows, "row");
        match (verdict, self.head) {
            (None, _) if label != LIVE => {
                (Exit::Violated, format!("it ends after {rows} without `{END}`, so its end was cut off."))
            }
            (_, Some(expected)) if expected != *head => (
                Exit::Violated,
                format!("its head is {head}, not the one given, so it was cut or rewritten."),
            ),
            (None, _) => (
                Exit::NotJudged,
                format!("{rows} are intact up to {head}, but this live trail is not yet closed."),
            ),
            (Some(verdict), Some(_)) => {
                (Exit::Held, format!("{rows} lead to the given head. The run's verdict is {verdict}."))
            }
            (Some(verdict), None) => (
                Exit::Held,
                format!(
                    "{rows} lead to {head}. The run's verdict is {verdict}. Give --head to rule out a whole rewrite."
                ),
            ),
        }
    }
}
