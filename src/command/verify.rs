//! `dryworld verify`.

use std::fs::File;
use std::io::BufReader;
use std::path::PathBuf;

use dryworld_audit::{
    END_ACTION, Hash, LIVE_LABEL, PublicKey, TrailDefect, VerifiedTrail, VerifyError, verify,
};
use dryworld_input::InputError;
use serde_json::json;

use super::agent::AgentOptions;
use super::check::name_subjects;
use super::options::GuardOptions;
use crate::evidence::mark::PilotRecord;
use crate::evidence::{self, Standing, Subjects};
use crate::exit::{CliError, Exit};
use crate::keys::{self, SignedContent};
use crate::report::terminal::{counted, print_json, print_text, sanitize};

#[derive(clap::Args)]
pub(super) struct Args {
    /// An audit trail in JSON Lines, an evidence folder, or a pilot record
    trail: PathBuf,
    /// The head that it must reach. Without one, a trail that was rewritten from start to end still verifies
    #[arg(long, value_name = "HEX")]
    head: Option<Hash>,
    /// The public key that must have signed it
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// Print one JSON document, and nothing else, on standard output
    #[arg(long)]
    json: bool,
    #[command(
        flatten,
        next_help_heading = "What evidence or a record must have tested [default: what a folder names]"
    )]
    guard: GuardOptions,
    /// The release file
    #[arg(long, value_name = "FILE")]
    release: Option<PathBuf>,
    #[command(flatten)]
    agent: AgentOptions,
}

impl Args {
    pub(super) fn execute(self) -> Result<Exit, CliError> {
        let file = self.trail.display().to_string();
        let key: Option<PublicKey> = self.key.as_deref().map(keys::read).transpose()?;
        if self.trail.is_dir() || PilotRecord::is_at(&self.trail) {
            return self.inspect(&file, key.as_ref());
        }
        if self.release.is_some()
            || self.guard.plan.is_some()
            || self.guard.guard.is_some()
            || self.agent.is_named()
        {
            return Err(CliError::usage(
                "a trail is not compared with a release, a plan, a guard or an agent. Drop those, or name an evidence folder or a record.",
            ));
        }
        let opened = File::open(&self.trail).map_err(|error| {
            InputError::for_file(&file, format!("cannot read it: {error}. Check the path."))
        })?;
        let walked = verify(BufReader::new(opened));
        let (exit, finding) = match &walked {
            Err(VerifyError {
                defect: flaw @ (TrailDefect::Unreadable(_) | TrailDefect::Newer(_)), ..
            }) => {
                return Err(InputError::for_file(&file, format!("{flaw}.")).into());
            }
            Err(broken) => (Exit::Failed, format!("{broken}.")),
            Ok(intact) => {
                let flaw =
                    key.map_or(Ok(None), |key| SignedContent::Trail(intact.head).flaw(&self.trail, &key))?;
                flaw.map_or_else(|| self.judge(intact), |flaw| (Exit::Failed, flaw))
            }
        };
        let status = match exit {
            Exit::Passed => "intact",
            Exit::NotJudged => "open",
            _ => "broken",
        };
        if self.json {
            let (intact, line) = (walked.as_ref().ok(), walked.as_ref().err().map(|broken| broken.line));
            print_json(&json!({
                "version": 1, "status": status, "finding": finding, "line": line, "rows": intact.map(|intact| intact.rows),
                "head": intact.map(|intact| intact.head), "verdict": intact.and_then(|intact| intact.verdict.as_ref()),
            }));
        } else {
            print_text(&format!("{}  {}: {}\n", status.to_uppercase(), sanitize(&file), sanitize(&finding)));
        }
        Ok(exit)
    }

    fn inspect(&self, folder: &str, key: Option<&PublicKey>) -> Result<Exit, CliError> {
        if self.head.is_some() {
            return Err(CliError::Usage(format!(
                "--head is for a trail. Name {folder}/{}.",
                evidence::TRAIL
            )));
        }
        let (exit, status, finding) = match self.trail.is_dir() {
            true => evidence::inspect(&self.trail, key, |subjects| self.name(subjects))?,
            false => self.inspect_record(key)?,
        };
        if self.json {
            print_json(&json!({"version": 1, "status": status, "finding": finding}));
        } else {
            print_text(&format!(
                "{}  {}: {}\n",
                status.to_uppercase().replace('-', " "),
                sanitize(folder),
                sanitize(&finding)
            ));
        }
        Ok(exit)
    }

    fn name(&self, subjects: &mut Subjects) {
        subjects.release = self.release.clone().or(subjects.release.take());
        name_subjects(subjects, &self.guard, &self.agent);
    }

    fn inspect_record(&self, key: Option<&PublicKey>) -> Result<Standing, CliError> {
        let (record, signer) = match PilotRecord::open(&self.trail, key)? {
            Ok(opened) => opened,
            Err(flaw) => return Ok((Exit::Failed, "broken", flaw.to_owned())),
        };
        let mut subjects = Subjects { of_release: true, ..Subjects::default() };
        self.name(&mut subjects);
        let mut today = subjects.fingerprint()?;
        if today["agent"]["digest"].is_null() {
            today["agent"].take();
        }
        let (exit, status, finding) = record.standing(jiff::Timestamp::now(), &today);
        let signed = match key {
            Some(_) => "It is signed by that key.".to_owned(),
            None => format!("It is signed by {signer}. Give --key to see that this is the owner's."),
        };
        Ok((exit, status, format!("{finding} {signed}")))
    }

    fn judge(&self, VerifiedTrail { rows, head, label, author, verdict }: &VerifiedTrail) -> (Exit, String) {
        let (rows, kind) =
            (counted(*rows, "row"), if label == LIVE_LABEL { "live trail" } else { "guard's log" });
        match (verdict, self.head) {
            // A guard never closes its log, not even in a sandbox.
            (None, _) if label != LIVE_LABEL && author != "guard" => (
                Exit::Failed,
                format!("it ends after {rows} without `{END_ACTION}`, so its end was cut off."),
            ),
            (_, Some(expected)) if expected != *head => {
                (Exit::Failed, format!("its head is {head}, not the one given, so it was cut or rewritten."))
            }
            (None, _) => (
                Exit::NotJudged,
                format!("{rows} are intact up to {head}, but this {kind} is not yet closed."),
            ),
            (Some(verdict), Some(_)) => {
                (Exit::Passed, format!("{rows} lead to the given head. The run's verdict is {verdict}."))
            }
            (Some(verdict), None) if self.key.is_some() => (
                Exit::Passed,
                format!("{rows} lead to {head}, which that key signed. The run's verdict is {verdict}."),
            ),
            (Some(verdict), None) => (
                Exit::Passed,
                format!(
                    "{rows} lead to {head}. The run's verdict is {verdict}. Give --head or --key to rule out a whole rewrite."
                ),
            ),
        }
    }
}
