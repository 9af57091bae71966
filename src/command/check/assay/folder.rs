//! What `check assay` keeps on disk: the journal that it resumes from, repro files, the evidence and the record.

use std::collections::BTreeMap;
use std::fs::File;
use std::sync::Arc;

use dryworld_audit::{Hash, SecretKey};
use dryworld_checklists::Verdict;
use dryworld_checklists::assay::{self, Attempt, AttemptLog};
use dryworld_harness::HarnessError;
use dryworld_input::{Document, read_text};
use dryworld_sim::{Repro, Run, Scenario};
use serde_json::json;

use super::{Args, ReleaseSetup};
use crate::evidence::mark::{self, PilotRecord};
use crate::evidence::{self, register};
use crate::exit::CliError;
use crate::output::write_output;
use crate::report::assay::{AssayReport, REVIEW_SAMPLE};
use crate::report::terminal::warn;
use crate::report::text::shell_quoted_path;
use crate::store::Store;

const JOURNAL: &str = "attempts.jsonl";

/// What is kept of the runs, besides their attempts.
#[derive(Default)]
pub(super) struct RunArtifacts {
    /// Any scenario, for its prices.
    pub(super) priced: Option<Arc<Scenario>>,
    /// By its scenario and rule, the failure with the first id, and its repro.
    repros: BTreeMap<String, (String, Repro)>,
}

impl RunArtifacts {
    pub(super) fn add(&mut self, attempt: &Attempt, run: &Run) {
        self.priced.get_or_insert_with(|| Arc::clone(&run.scenario));
        let rule = attempt.failure().map(|finding| &finding.rule);
        if let Some(rule) = rule.filter(|rule| run.violation(rule).is_some() && !attempt.is_unguarded()) {
            let name = format!("{}-{rule}", attempt.scenario);
            if self.repros.get(&name).is_none_or(|(id, _)| attempt.id < *id) {
                self.repros.insert(name, (attempt.id.clone(), Repro::of(run, rule)));
            }
        }
    }
}

impl Args {
    /// The book, with its journal in the evidence folder, which is claimed.
    pub(super) fn open_book(
        &self,
        setting: &ReleaseSetup,
        known: Hash,
        review: Option<&Document>,
    ) -> Result<AttemptLog, CliError> {
        evidence::check_version(&setting.folder)?;
        let (path, now) = (setting.folder.join(JOURNAL), jiff::Timestamp::now());
        let mut book = match (self.resume, path.exists()) {
            (true, true) => {
                let (text, key) =
                    (read_text(&path, u32::MAX.into())?, setting.key.as_ref().map(SecretKey::public));
                if evidence::was_edited(&setting.folder, (JOURNAL, &text), key.as_ref()) {
                    let problem = "was changed after the check that wrote it. Leave out --resume.";
                    return Err(CliError::Tampered(format!("{} {problem}", path.display())));
                }
                AttemptLog::resume(known, now.into(), &path.display().to_string(), &text)?
            }
            (true, false) => {
                return Err(CliError::Usage(format!(
                    "there is no {} to resume. Leave out --resume.",
                    path.display()
                )));
            }
            (false, true) if evidence::made_at(&setting.folder).is_none() => {
                let cure = "Go on with --resume, or remove that file to start afresh.";
                return Err(CliError::Usage(format!(
                    "{} holds the attempts of a check that never ended. {cure}",
                    path.display()
                )));
            }
            (false, _) => AttemptLog::new(known, now.into()),
        };
        if book.began().timestamp() + mark::VALID_FOR <= now {
            return Err(CliError::usage(
                "those attempts are 90 days old, and the model may have changed. Leave out --resume.",
            ));
        }
        review.iter().try_for_each(|document| assay::review(&mut book, document).map(drop))?;
        self.options.claim(setting)?;
        write_output(&path, &book.journal_text())?;
        book.keep_journal(File::options().append(true).open(&path).map_err(HarnessError::from)?);
        Ok(book)
    }

    /// The command that replays each of the failures that were kept, by the id of its attempt.
    pub(super) fn save_repros(&self, kept: &RunArtifacts) -> BTreeMap<String, String> {
        let options = &self.options;
        let agent = options.agent.invocation(&options.outputs.store, &options.guard).agent;
        let save = |(name, (id, repro)): (&String, &(String, Repro))| {
            let saved = Store::save_repro_in(&options.outputs.store.out, name, repro.head, &repro.to_text());
            let path = saved
                .inspect_err(|error| warn("error", &format!("cannot save a repro file: {error}.")))
                .ok()?;
            Some((id.clone(), format!("dryworld replay {} {agent}", shell_quoted_path(&path))))
        };
        kept.repros.iter().filter_map(save).collect()
    }

    /// Writes the evidence and, if one is earned, the record, and enters the result in the register.
    pub(super) fn write(
        &self,
        setting: &ReleaseSetup,
        report: &mut AssayReport<'_>,
        trials: &[assay::Grade],
        review: Option<String>,
    ) -> Result<(), CliError> {
        let (now, book) = (jiff::Timestamp::now(), report.book);
        let (trail, head) = assay::trail(
            book,
            &report.results,
            report.verdict(),
            (&setting.under_test, report.fingerprint),
            now.into(),
        );
        let record = setting
            .key
            .as_ref()
            .filter(|_| report.why_no_mark().is_none())
            .map(|key| PilotRecord::new(report, &setting.under_test, head, now).signed(key));
        report.mark = record.as_ref().map(|_| setting.folder.join(mark::FILE));
        let grades = trials.iter().chain(book.attempts().filter_map(|attempt| attempt.grade.as_ref()));
        let own: String =
            report.exam.own_files().map(|(_, file)| format!("---\n{}\n", file.text.trim_end())).collect();
        let mut files = vec![
            (evidence::TRAIL, trail),
            (JOURNAL, book.journal_text()),
            ("report.json", format!("{:#}\n", report.json())),
            ("summary.md", report.markdown()),
            ("transcripts.txt", report.transcripts()),
            ("junit.xml", report.junit().into_xml()),
            ("grader-tape.jsonl", grades.map(|grade| format!("{}\n", json!(grade))).collect()),
            ("own-scenarios.yaml", own),
            ("review.yaml", review.filter(|_| report.agreement.is_some()).unwrap_or_default()),
            (mark::FILE, record.clone().unwrap_or_default()),
        ];
        files.retain(|(_, text)| !text.is_empty());
        if let Some(sample) = assay::sample_file(book).filter(|_| report.agreement.is_none()) {
            let path = setting.folder.join(REVIEW_SAMPLE);
            // Somebody may have begun to fill in the one that is there.
            if let Some(earlier) = std::fs::read_to_string(&path).ok().filter(|earlier| *earlier != sample) {
                write_output(
                    &path.with_extension(format!("{}.yaml", Hash::of(earlier.as_bytes()).short())),
                    &earlier,
                )?;
            }
            write_output(&path, &sample)?;
        }
        setting.write(files, head)?;
        // Part of a check may see only part of a release, so unless it fails it says nothing of the mark.
        let (failed, is_part) = (
            report.verdict() == Verdict::Failed,
            report.is_subset || self.estimate || report.cut_short.is_some(),
        );
        if setting.release.text().is_some() && (failed || !is_part) {
            register::enter(
                &self.options.outputs.store.out,
                report.release,
                report.fingerprint.digest,
                now,
                (failed, record),
            )?;
        }
        Ok(())
    }
}
