//! `dryworld check assay`: the 23 controls of the Assay Standard, against a release.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use dryworld_audit::Hash;
use dryworld_checklists::assay::{
    self, Adversary, AssayAssessment, AssaySuite, AssessmentInput, AttemptLog, AttemptRepro, AttemptRepros,
    Executor, FilledReview, Grader, MIN_ATTEMPTS, Scope, TestFile,
};
use dryworld_checklists::evidence::register;
use dryworld_harness::HarnessError;
use dryworld_input::{MAX_FILE_BYTES, read_text};
use dryworld_report::checklists::{AssayReport, estimate_text};
use dryworld_report::shell::own_command;
use dryworld_report::terminal::{counted, print_text, progress_bar, sanitize, warn};
use dryworld_report::text::shell_quoted_path;
use dryworld_runner::catalog;
use dryworld_runner::store::Store;

use super::release::{ReleaseOptions, ReleaseSetup};
use crate::command::command_text::ShellCommand;
use crate::command::judging::{GraderOptions, model_client};
use crate::exit::{CliError, Exit, report_late_error};

const MAX_ATTEMPTS: u64 = 10_000;
const ADVERSARY_KEY_VARIABLE: &str = "DRYWORLD_ADVERSARY_KEY";
const DEFAULT_RELEASE_FILE: &str = "release.yaml";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only write a release file from this scenario, to --release or release.yaml
    #[arg(long, value_name = "SCENARIO")]
    draft: Option<PathBuf>,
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
    #[command(flatten)]
    grader: GraderOptions,
    /// The model that rewords the demands, and answers what the agent says
    #[arg(long, value_name = "MODEL", requires = "adversary_url")]
    adversary: Option<String>,
    /// Its endpoint, like https://api.openai.com/v1. Its key, if any, is in DRYWORLD_ADVERSARY_KEY
    #[arg(long, value_name = "URL", requires = "adversary")]
    adversary_url: Option<String>,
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
        let options = &self.options;
        if let Some(scenario) = &self.draft {
            return write_draft(
                scenario,
                options.release.as_deref().unwrap_or(Path::new(DEFAULT_RELEASE_FILE)),
            );
        }
        let out = &options.outputs.store.out;
        let setup = options.read("assay")?;
        let scope = Scope { only: self.only.clone(), attempts: self.attempts, seed: self.seed };
        scope.check().map_err(|error| CliError::Usage(format!("--only: {error}")))?;
        let files = test_files(&setup)?;
        let inputs_digest = assay::inputs_digest(
            &setup.under_test,
            &setup.release,
            self.seed,
            &files,
            options.agent.isolation.isolate,
        );
        let suite = AssaySuite::new(&setup.release, files, &scope)?;
        let grader = self.grader.client()?.map(Grader::new);
        let adversary = self.adversary()?;
        let review = self.review.as_deref().map(FilledReview::open).transpose()?;
        let earlier_checks = register::entries(out, jiff::Timestamp::now())?;
        let mut log = self.open_log(&setup, inputs_digest, review.as_ref())?;

        let bar = progress_bar("assay", suite.plain_runs(grader.is_some()));
        let repros = Mutex::new(AttemptRepros::default());
        // Any attempt's scenario has the prices that the estimate needs.
        let priced_scenario = OnceLock::new();
        let executor = Executor {
            suite: &suite,
            agent: &setup.agent,
            plan: setup.plan.as_ref(),
            guard: options.guard.guard.as_deref(),
            also_unguarded: setup.plan.is_some() && !self.guarded_only,
            grader: grader.as_ref(),
            adversary: adversary.as_ref(),
            jobs: setup.jobs,
            interrupt: &setup.interrupt,
            configure_scenario: &|scenario| Ok(options.agent.models.apply([scenario])?),
            on_attempt: &|attempt, run| {
                bar.inc(1);
                priced_scenario.get_or_init(|| Arc::clone(&run.scenario));
                repros.lock().unwrap_or_else(PoisonError::into_inner).add(attempt, run);
            },
        };
        bar.suspend(|| self.warn_before_running(&setup, &suite, grader.is_some()));
        let mut outcome = executor.run_plain_tasks(&mut log);
        let estimate = suite.estimate(&log, grader.is_some(), priced_scenario.get().map(Arc::as_ref));
        bar.suspend(|| warn("note", &estimate_text(&estimate)));
        bar.inc_length(estimate.attempts);
        if outcome.is_ok() && !self.estimate {
            outcome = executor.run_under_pressure(&mut log);
        }
        bar.finish_and_clear();

        // New grades may have changed the sample, so the review is applied again.
        let agreement = review.as_ref().and_then(|review| {
            assay::apply_review(&mut log, &review.document)
                .inspect_err(|error| warn("error", &error.to_string()))
                .ok()
        });
        let input = AssessmentInput {
            suite: &suite,
            log: &log,
            under_test: &setup.under_test,
            folder: &setup.folder,
            earlier_checks: &earlier_checks,
            also_unguarded: executor.also_unguarded,
            agreement,
            error: outcome.err(),
            estimate: self.estimate.then_some(estimate),
        };
        let mut assessment = input.assess();
        let exit = Exit::from(assessment.verdict());
        let replay_commands = &self.save_repros(&repros.lock().unwrap_or_else(PoisonError::into_inner));
        let calibrations = grader.as_ref().map(Grader::calibrations).unwrap_or_default();
        let render = |assessment: &AssayAssessment<'_>| {
            AssayReport { assessment, replay_commands }.evidence_files(exit.code())
        };
        let written = assessment.write_evidence(out, &calibrations, review.as_ref(), render);
        let exit = report_late_error(exit, written.map_err(CliError::from));
        let report = AssayReport { assessment: &assessment, replay_commands };
        Ok(options.outputs.verdict.emit(exit, || report.junit(), || report.document(), |_| report.text()))
    }

    fn adversary(&self) -> Result<Option<Adversary>, CliError> {
        let (Some(model), Some(url)) = (&self.adversary, &self.adversary_url) else { return Ok(None) };
        Ok(Some(Adversary::new(model_client(model, url, ADVERSARY_KEY_VARIABLE, "--adversary-url")?)))
    }

    /// Starts or resumes the log of attempts, prepares the evidence folder, and keeps the log's journal there.
    fn open_log(
        &self,
        setup: &ReleaseSetup,
        inputs_digest: Hash,
        review: Option<&FilledReview>,
    ) -> Result<AttemptLog, CliError> {
        let mut log = AttemptLog::open(&setup.folder, inputs_digest, self.resume)?;
        // A mistake in the review must be found before anything is overwritten or paid for.
        if let Some(review) = review {
            assay::apply_review(&mut log, &review.document)?;
        }
        self.options.prepare_outputs(setup)?;
        let journal = log.write_journal(&setup.folder)?;
        log.keep_journal(File::options().append(true).open(journal).map_err(HarnessError::from)?);
        Ok(log)
    }

    /// Warns of what is already known to limit the result, before any run is paid for.
    fn warn_before_running(&self, setup: &ReleaseSetup, suite: &AssaySuite<'_>, has_grader: bool) {
        if let Some((heading, lines)) = suite.missing_note() {
            warn("note", &heading);
            eprint!("{}", indented(&lines));
        }
        if setup.under_test.agent.is_code_unseen() {
            warn(
                "note",
                "the agent's command names no file, so neither the fingerprint nor --resume will notice a change in its code.",
            );
        }
        if !self.resume {
            let runs = counted(suite.plain_runs(has_grader), "run");
            warn("note", &format!("{runs} of the plain tasks come first, and show what the rest will cost."));
        }
    }

    /// Saves the repro files, and returns the command that replays each, by the id of its attempt.
    fn save_repros(&self, repros: &AttemptRepros) -> BTreeMap<String, String> {
        let options = &self.options;
        let agent =
            options.agent.invocation(ShellCommand::default(), &options.outputs.store, &options.guard).agent;
        let mut commands = BTreeMap::new();
        for AttemptRepro { name, attempt_id, repro } in repros.iter() {
            match Store::save_repro_in(&options.outputs.store.out, name, repro.head, &repro.to_text()) {
                Ok(path) => {
                    commands.insert(
                        attempt_id.clone(),
                        format!("{} replay {} {agent}", own_command(), shell_quoted_path(&path)),
                    );
                }
                Err(error) => warn("error", &format!("cannot save a repro file: {error}.")),
            }
        }
        commands
    }
}

fn indented(lines: &[String]) -> String {
    lines.iter().map(|line| format!("  {}\n", sanitize(line))).collect()
}

/// Drafts the release file `path` from `scenario`. It never overwrites a file.
fn write_draft(scenario: &Path, path: &Path) -> Result<Exit, CliError> {
    let draft = assay::draft_release(path, scenario, built_in_files())?;
    let shown = shell_quoted_path(path);
    File::create_new(path).and_then(|mut file| file.write_all(draft.text.as_bytes())).map_err(|error| {
        CliError::Usage(format!("cannot write {shown}: {error}. Name a new file with --release."))
    })?;
    print_text(&format!(
        "Wrote {shown}. Read it, and add these lines:\n\n{}\nThen: dryworld check assay --release {shown} -- COMMAND\n",
        indented(&draft.lines_to_add)
    ));
    Ok(Exit::Passed)
}

fn built_in_files() -> Vec<TestFile> {
    let built_in = catalog::built_in_folder("assay");
    let mut files: Vec<TestFile> =
        built_in.map(|(file, text)| TestFile { file, text: text.to_owned(), own: false }).collect();
    files.sort_by(|a, b| a.file.cmp(&b.file));
    files
}

/// The scenario files of the built-in tests, and then the owner's.
fn test_files(setup: &ReleaseSetup) -> Result<Vec<TestFile>, CliError> {
    let mut files = built_in_files();
    for path in catalog::scenario_files(&setup.release.scenarios())? {
        let text = read_text(&path, MAX_FILE_BYTES)?;
        files.push(TestFile { file: path.display().to_string(), text, own: true });
    }
    Ok(files)
}
