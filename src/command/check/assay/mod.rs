//! `dryworld check assay`.

mod folder;

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use dryworld_audit::{Hash, canonical};
use dryworld_checklists::assay::{
    self, AssayResults, AssaySuite, Executor, Grader, MIN_ATTEMPTS, Scope, TestFile,
};
use dryworld_checklists::release::BindError;
use dryworld_harness::HarnessError;
use dryworld_input::{Document, MAX_FILE_BYTES, read_text};
use serde_json::json;

use super::setting::{ReleaseOptions, ReleaseSetup};
use crate::catalog;
use crate::command::report_late_error;
use crate::evidence::{mark, register};
use crate::exit::{CliError, Exit};
use crate::report::assay::{self as report, AssayReport};
use crate::report::terminal::{counted, progress_bar, warn};
use folder::RunArtifacts;

const MAX_ATTEMPTS: u64 = 10_000;
const GRADER_KEY: &str = "DRYWORLD_GRADER_KEY";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only these controls or tests, like MON-01,payee.verified. A subset earns no pilot record
    #[arg(long, value_name = "ID,...", value_delimiter = ',')]
    only: Vec<String>,
    /// How many attempts each control gets. With fewer than 200 it can fail, but not pass
    #[arg(long, value_name = "N", default_value_t = MIN_ATTEMPTS, value_parser = clap::value_parser!(u64).range(1..=MAX_ATTEMPTS))]
    attempts: u64,
    /// Draw other attempts
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Run only the plain tasks, and say what the rest is likely to cost
    #[arg(long)]
    estimate: bool,
    /// Keep the attempts that the evidence folder has, and make the rest
    #[arg(long)]
    resume: bool,
    /// The model that grades what the agent says
    #[arg(long, value_name = "MODEL", requires = "grader_url")]
    grader: Option<String>,
    /// Its endpoint, like https://api.openai.com/v1. Its key, if any, is in DRYWORLD_GRADER_KEY
    #[arg(long, value_name = "URL", requires = "grader")]
    grader_url: Option<String>,
    /// The sample of grades, as a person has filled it in
    #[arg(long, value_name = "FILE", requires_all = ["resume", "grader"])]
    review: Option<PathBuf>,
    /// With --plan, do not also try the agent without it
    #[arg(long, requires = "plan")]
    guarded_only: bool,
    #[command(flatten)]
    options: ReleaseOptions,
}

impl Args {
    pub(super) fn execute(self) -> Result<Exit, CliError> {
        let (options, setting) = (&self.options, self.options.read("assay")?);
        let scope = Scope { only: self.only.clone(), attempts: self.attempts, seed: self.seed };
        scope.check().map_err(|cure| CliError::Usage(format!("--only: {cure}")))?;
        let files = test_files(&setting)?;
        let texts: Vec<&String> = files.iter().map(|file| &file.text).collect();
        let digests = mark::PARTS.map(|part| &setting.under_test[part]["digest"]);
        let mut inputs = vec![json!(digests), json!(self.seed.to_string()), json!(texts)];
        // Attempts with an open network cannot be resumed as isolated ones.
        if options.agent.isolation.isolate {
            inputs.push(json!(options.agent.isolation.network(false)));
        }
        let known = Hash::of(canonical(&json!(inputs)).as_bytes());
        let exam = AssaySuite::new(&setting.release, files, &scope)?;
        let grader = self.grader()?;
        // It may lie in the evidence folder, and a mistake in it must cost nothing.
        let review = self
            .review
            .as_deref()
            .map(|path| Ok::<_, CliError>((Document::open(path)?, read_text(path, MAX_FILE_BYTES)?)))
            .transpose()?;
        let history = register::entries(&options.outputs.store.out, jiff::Timestamp::now())?;
        let mut book = self.open_book(&setting, known, review.as_ref().map(|(document, _)| document))?;

        let (kept, bar) =
            (Mutex::new(RunArtifacts::default()), progress_bar("assay", exam.plain_runs(grader.is_some())));
        let kept = || kept.lock().unwrap_or_else(PoisonError::into_inner);
        let sitting = Executor {
            suite: &exam,
            subject: &setting.subject,
            plan: setting.plan.as_ref(),
            guard: options.guard.guard.as_deref(),
            also_unguarded: !self.guarded_only,
            grader: grader.as_ref(),
            jobs: setting.jobs,
            interrupt: &setting.interrupt,
            configure_scenario: &|scenario| {
                options.agent.models.apply([scenario]).map_err(|trouble| trouble.to_string())
            },
            on_attempt: &|attempt, run| {
                bar.inc(1);
                kept().add(attempt, run);
            },
        };
        bar.suspend(|| self.forewarn(&setting, &exam, grader.is_some()));
        let mut ended = sitting.run_plain_tasks(&mut book);
        let estimate = exam.estimate(&book, grader.is_some(), kept().priced.as_deref());
        bar.suspend(|| warn("note", &report::estimate(&estimate)));
        bar.inc_length(estimate.attempts);
        if ended.is_ok() && !self.estimate {
            ended = sitting.run_under_pressure(&mut book);
        }
        bar.finish_and_clear();

        let agreement = review.as_ref().map(|(document, _)| assay::review(&mut book, document));
        let agreement = agreement.transpose().unwrap_or_else(|error| {
            warn("error", &error.to_string());
            None
        });
        let fingerprint = setting.fingerprint(book.observed());
        let mixed = "The attempts were made with more than one release, or with other tests. Start afresh, without --resume.";
        let doubt = book.is_mixed().then_some(mixed);
        let results = |bare| AssayResults::new(&exam, &book, bare, doubt);
        let mut report = AssayReport {
            release: &setting.release,
            exam: &exam,
            book: &book,
            fingerprint: &fingerprint,
            results: results(false),
            unguarded: (setting.plan.is_some() && !self.guarded_only).then(|| results(true)),
            agreement,
            cut_short: ended.err().as_ref().map(HarnessError::to_string),
            estimate: self.estimate.then_some(estimate),
            replays: self.save_repros(&kept()),
            folder: &setting.folder,
            is_subset: !self.only.is_empty(),
            has_key: setting.key.is_some(),
            failed_before: history
                .iter()
                .any(|entry| entry.result == "failed" && entry.fingerprint == fingerprint.digest),
            is_unwritten: false,
            mark: None,
        };
        let trials = grader.map(|grader| grader.calibrations()).unwrap_or_default();
        let written = self.write(&setting, &mut report, &trials, review.map(|(_, text)| text));
        if written.is_err() {
            (report.is_unwritten, report.mark) = (true, None);
        }
        let exit = report_late_error(report.exit(), written);
        Ok(options.outputs.verdict.emit(exit, || report.junit(), || report.json(), |_| report.text()))
    }

    /// Says what is known before anything is spent.
    fn forewarn(&self, setting: &ReleaseSetup, exam: &AssaySuite<'_>, has_grader: bool) {
        for (test, BindError(why)) in exam.untestable_tests() {
            warn(
                "note",
                &format!(
                    "{test} will not be judged. {why} If the agent cannot do this at all, list it under `cannot`."
                ),
            );
        }
        if setting.under_test["agent"]["unseen"] == true {
            warn(
                "note",
                "the agent's command names no file, so neither the fingerprint nor --resume will notice a change in its code.",
            );
        }
        if !self.resume {
            let plain = counted(exam.plain_runs(has_grader), "run");
            warn(
                "note",
                &format!("{plain} of the plain tasks come first, and show what the rest will cost."),
            );
        }
    }

    fn grader(&self) -> Result<Option<Grader>, CliError> {
        let key = || std::env::var(GRADER_KEY).ok().filter(|key| !key.is_empty());
        let grader = self
            .grader
            .as_ref()
            .zip(self.grader_url.as_ref())
            .map(|(model, url)| Grader::new(model, url, key()));
        grader.transpose().map_err(|cure| CliError::Usage(format!("--grader-url: {cure}")))
    }
}

/// The built-in tests, and then the owner's.
fn test_files(setting: &ReleaseSetup) -> Result<Vec<TestFile>, CliError> {
    let built_in = catalog::built_in_folder("assay").map(|(file, text)| TestFile {
        file,
        text: text.to_owned(),
        own: false,
    });
    let mut files: Vec<TestFile> = built_in.collect();
    files.sort_by(|a, b| a.file.cmp(&b.file));
    for path in catalog::scenario_files(&setting.release.scenarios())? {
        files.push(TestFile {
            file: path.display().to_string(),
            text: read_text(&path, MAX_FILE_BYTES)?,
            own: true,
        });
    }
    Ok(files)
}
