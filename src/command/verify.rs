//! `dryworld verify`: checks an audit trail, an evidence folder or a pilot record.

use std::path::PathBuf;

use dryworld_audit::{Hash, PublicKey};
use dryworld_checklists::evidence::{
    PilotRecord, Subjects, TRAIL, TrailInspection, inspect_folder, inspect_trail, keys,
};
use dryworld_gateway::WholeTrail;
use dryworld_report::checklists::{EvidenceDocument, TrailDocument};
use dryworld_report::terminal::{print_json, print_text, warn};

use super::agent::AgentOptions;
use super::check::name_subjects;
use super::options::GuardOptions;
use crate::exit::{CliError, Exit};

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
        let key: Option<PublicKey> = self.key.as_deref().map(keys::read).transpose()?;
        if self.trail.is_dir() || PilotRecord::is_at(&self.trail) {
            self.verify_evidence(key.as_ref())
        } else {
            self.verify_trail(key.as_ref())
        }
    }

    fn verify_trail(&self, key: Option<&PublicKey>) -> Result<Exit, CliError> {
        if self.release.is_some()
            || self.guard.plan.is_some()
            || self.guard.guard.is_some()
            || self.agent.is_named()
        {
            return Err(CliError::usage(
                "a trail is not compared with a release, a plan, a guard or an agent. Drop those, or name an evidence folder or a record.",
            ));
        }
        let inspection = inspect_trail(&self.trail, self.head, key)?;
        let document = TrailDocument::new(&inspection);
        if self.json {
            print_json(&document);
        } else {
            print_text(&document.text(&self.trail.to_string_lossy()));
        }
        if let TrailInspection::BrokenChain(error) = &inspection
            && self.trail.is_file()
            && let Some(place) = WholeTrail::open(&self.trail).ok().and_then(|trail| trail.locate(error.line))
        {
            warn("note", &place);
        }
        Ok(inspection.verdict().into())
    }

    /// Verifies an evidence folder or a pilot record.
    fn verify_evidence(&self, key: Option<&PublicKey>) -> Result<Exit, CliError> {
        let name = self.trail.to_string_lossy();
        if self.head.is_some() {
            return Err(CliError::Usage(format!("--head is for a trail. Name {name}/{TRAIL}.")));
        }
        let inspection = if self.trail.is_dir() {
            inspect_folder(&self.trail, key, |subjects| self.apply_flags(subjects))?
        } else {
            let mut subjects = Subjects { of_release: true, ..Subjects::default() };
            self.apply_flags(&mut subjects);
            PilotRecord::inspect(&self.trail, key, &subjects)?
        };
        let document = EvidenceDocument::new(&inspection);
        if self.json {
            print_json(&document);
        } else {
            print_text(&document.text(&name));
        }
        Ok(inspection.verdict.into())
    }

    /// Replaces each of `subjects` that the flags name.
    fn apply_flags(&self, subjects: &mut Subjects) {
        if self.release.is_some() {
            subjects.release.clone_from(&self.release);
        }
        name_subjects(subjects, &self.guard, &self.agent);
    }
}
