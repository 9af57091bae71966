//! `dryworld check`: one module for each checklist, and what they share.

mod air;
mod assay;
mod release;
mod sandbox;

use std::path::PathBuf;

use dryworld_audit::without_known_keys;
use dryworld_checklists::evidence::{EvidenceError, EvidenceFolder, Subjects, keys};

use super::agent::AgentOptions;
use super::command_text::Argument;
use super::model::SCENARIO_FLAGS;
use super::options::{GuardOptions, StoreOptions, VerdictOptions, hide_args};
use crate::exit::{CliError, Exit};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(subcommand)]
    checklist: Checklist,
}

#[derive(clap::Subcommand)]
enum Checklist {
    /// Test a plan and its guard against the twelve governance cases
    #[command(mut_args(hide_args(SCENARIO_FLAGS)))]
    Sandbox(Box<sandbox::Args>),
    /// Test a release of your agent against the 23 controls of the Assay Standard
    Assay(Box<assay::Args>),
    /// Test an agent against the 29 checks of the AIR checklist
    Air(Box<air::Args>),
}

impl Args {
    pub(super) fn execute(self) -> Result<Exit, CliError> {
        match self.checklist {
            Checklist::Sandbox(args) => args.execute(),
            Checklist::Assay(args) => args.execute(),
            Checklist::Air(args) => args.execute(),
        }
    }
}

/// Where the results of a check go.
#[derive(clap::Args)]
#[command(mut_arg("junit", |junit| junit.help("Write JUnit XML here, as well as in the evidence folder")))]
struct Outputs {
    /// The evidence folder [default: OUT/evidence/CHECKLIST]
    #[arg(long, value_name = "DIR")]
    evidence: Option<PathBuf>,
    /// Sign the evidence with this secret key (see `dryworld keygen`)
    #[arg(long, value_name = "FILE")]
    sign: Option<PathBuf>,
    #[command(flatten)]
    verdict: VerdictOptions,
    #[command(flatten)]
    store: StoreOptions,
}

impl Outputs {
    /// The evidence folder for a check of `subjects` with `checklist`. This reads the signing key, and writes nothing.
    fn evidence_folder(&self, checklist: &str, subjects: Subjects) -> Result<EvidenceFolder, CliError> {
        let path = self.evidence.clone().unwrap_or_else(|| self.store.out.join("evidence").join(checklist));
        let key = self.sign.as_deref().map(keys::read).transpose()?;
        Ok(EvidenceFolder { path, subjects, key })
    }
}

/// Sets the plan, the guard and the agent in `subjects`, where the flags name them. Secrets in commands are left out.
///
/// Evidence of the first release may have a secret in a command. If the flags name that same command, it stays as it is,
/// so that its digest still matches.
pub(super) fn name_subjects(subjects: &mut Subjects, guard: &GuardOptions, agent: &AgentOptions) {
    if let Some(plan) = &guard.plan {
        subjects.plan = Some(plan.clone());
    }
    if let Some(command) = &guard.guard
        && subjects.guard_command != Some(without_known_keys(command))
    {
        subjects.guard_command = Some(without_known_keys(&Argument::of_text(command).with_secrets_hidden()));
    }
    let label = agent.label();
    if label.is_empty()
        || (!agent.is_built_in() && subjects.agent_command == Some(agent.first_release_label()))
    {
        return;
    }
    if agent.is_built_in() {
        subjects.built_in_agent = Some(label);
        subjects.agent_command = None;
    } else {
        subjects.built_in_agent = None;
        subjects.agent_command = Some(label);
    }
}

impl From<EvidenceError> for CliError {
    fn from(error: EvidenceError) -> Self {
        match error {
            EvidenceError::Input(error) => Self::Input(error),
            EvidenceError::BadPath(..)
            | EvidenceError::CannotArchive(..)
            | EvidenceError::NoJournal(_)
            | EvidenceError::JournalTooOld
            | EvidenceError::UnfinishedJournal(_) => Self::Usage(error.to_string()),
            EvidenceError::Write(..) | EvidenceError::Manifest(_) | EvidenceError::NoRandomness(_) => {
                Self::NotJudged(error.to_string())
            }
            EvidenceError::JournalEdited(_) => Self::Tampered(error.to_string()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The agent's command in `Subjects` that had the `stored` one, once the flags have named `words`.
    fn named_after(stored: Option<&str>, words: &str) -> String {
        let mut subjects = Subjects { agent_command: stored.map(str::to_owned), ..Subjects::default() };
        let agent =
            AgentOptions { command: words.split(' ').map(Into::into).collect(), ..AgentOptions::default() };
        name_subjects(&mut subjects, &GuardOptions::default(), &agent);
        subjects.agent_command.unwrap()
    }

    #[test]
    fn a_command_is_spelled_as_stored_digests_need() {
        let with_key = "agent --api-key sk-abcdefghijklmnopqrstuvwxyz mode=fast";
        assert_eq!(named_after(None, with_key), "agent --api-key [redacted] 'mode=fast'");
        let first_release = "agent --password hunter2";
        assert_eq!(named_after(None, first_release), "agent --password HIDDEN");
        assert_eq!(named_after(Some(first_release), first_release), first_release);
        assert_eq!(named_after(Some(first_release), "other --password hunter2"), "other --password HIDDEN");
    }
}
