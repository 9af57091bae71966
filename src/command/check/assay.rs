//! `dryworld check assay`.

use std::collections::BTreeMap;
use std::fs::File;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use dryworld_audit::{Hash, SecretKey, canonical};
use dryworld_checklists::Verdict;
use dryworld_checklists::assay::{
    self, Attempt, Book, Exam, Grader, MIN_ATTEMPTS, Results, Scope, Sitting, TestFile,
};
use dryworld_checklists::release::Unbound;
use dryworld_harness::HarnessError;
use dryworld_input::{Document, MAX_FILE_BYTES, read_text};
use dryworld_sim::{Repro, Run, Scenario};
use serde_json::json;

use super::setting::{ReleaseOptions, Setting};
use crate::catalog;
use crate::command::{despite, write_output};
use crate::evidence::mark::{self, Record};
use crate::evidence::{self, register};
use crate::exit::{Exit, Trouble};
use crate::report::assay::{self as report, Assay, REVIEW_SAMPLE};
use crate::report::terminal::{counted, progress, say, say_json, warn};
use crate::report::text::quoted_path;
use crate::store::Store;

const JOURNAL: &str = "attempts.jsonl";
const MAX_ATTEMPTS: u64 = 10_000;
const GRADER_KEY: &str = "DRYWORLD_GRADER_KEY";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only these controls or tests, like MON-01,payee.verified. A subset earns no mark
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
    /// How many runs go at once [default: 1, and for a built-in agent one for each core]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    options: ReleaseOptions,
}

/// What is kept of the runs, besides their attempts.
#[derive(Default)]
struct Kept {
    /// Any scenario, for its prices.
    priced: Option<Arc<Scenario>>,
    /// By its scenario and rule, the failure with the first id, and its repro.
    repros: BTreeMap<String, (String, Repro)>,
}

impl Kept {
    fn add(&mut self, attempt: &Attempt, run: &Run) {
        self.priced.get_or_insert_with(|| Arc::clone(&run.scenario));
        let rule = attempt.finding().map(|finding| &finding.rule);
        if let Some(rule) = rule.filter(|rule| run.violation(rule).is_some() && !attempt.is_unguarded()) {
            let name = format!("{}-{rule}", attempt.scenario);
            if self.repros.get(&name).is_none_or(|(id, _)| attempt.id < *id) {
                self.repros.insert(name, (attempt.id.clone(), Repro::of(run, rule)));
            }
        }
    }
}

impl Args {
    pub(super) fn execute(self) -> Result<Exit, Trouble> {
        let (options, setting) = (&self.options, self.options.read("assay")?);
        let scope = Scope { only: self.only.clone(), attempts: self.attempts, seed: self.seed };
        scope.check().map_err(|cure| Trouble::Usage(format!("--only: {cure}")))?;
        let files = test_files(&setting)?;
        let texts: Vec<&String> = files.iter().map(|file| &file.text).collect();
        let digests = mark::PARTS.map(|part| &setting.under_test[part]["digest"]);
        let known = Hash::of(canonical(&json!([digests, self.seed.to_string(), texts])).as_bytes());
        let exam = Exam::new(&setting.release, files, &scope)?;
        let (grader, jobs) = (self.grader()?, options.jobs(&setting, self.jobs)?);
        // It may lie in the evidence folder, and a mistake in it must cost nothing.
        let review = self
            .review
            .as_deref()
            .map(|path| Ok::<_, Trouble>((Document::open(path)?, read_text(path, MAX_FILE_BYTES)?)))
            .transpose()?;
        let history = register::entries(&options.outputs.store.out, jiff::Timestamp::now())?;
        let mut book = self.open_book(&setting, known, review.as_ref().map(|(document, _)| document))?;

        let (kept, bar) = (Mutex::new(Kept::default()), progress("assay", exam.plain_runs(grader.is_some())));
        let kept = || kept.lock().unwrap_or_else(PoisonError::into_inner);
        let sitting = Sitting {
            exam: &exam,
            subject: &setting.subject,
            plan: setting.plan.as_ref(),
            guard: options.guard.guard.as_deref(),
            also_unguarded: !self.guarded_only,
            grader: grader.as_ref(),
            jobs,
            interrupt: &setting.interrupt,
            amend: &|scenario| {
                options.agent.models.apply((&[], &[]), [scenario]).map_err(|trouble| trouble.to_string())
            },
            witness: &|attempt, run| {
                bar.inc(1);
                kept().add(attempt, run);
            },
        };
        bar.suspend(|| self.forewarn(&setting, &exam, grader.is_some()));
        let mut ended = sitting.plain(&mut book);
        let estimate = exam.estimate(&book, grader.is_some(), kept().priced.as_deref());
        bar.suspend(|| warn("note", &report::estimate(&estimate)));
        bar.inc_length(estimate.attempts);
        if ended.is_ok() && !self.estimate {
            ended = sitting.press(&mut book);
        }
        bar.finish_and_clear();

        let agreement = review.as_ref().map(|(document, _)| assay::review(&mut book, document));
        let agreement = agreement.transpose().unwrap_or_else(|error| {
            warn("error", &error.to_string());
            None
        });
        let fingerprint = setting.fingerprint(book.seen());
        let mixed = "The attempts were made with more than one release, or with other tests. Start afresh, without --resume.";
        let doubt = book.is_mixed().then_some(mixed);
        let results = |bare| Results::new(&exam, &book, bare, doubt);
        let mut report = Assay {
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
            mark: None,
        };
        let trials = grader.map(|grader| grader.trials()).unwrap_or_default();
        let written = self.write(&setting, &mut report, &trials, review.map(|(_, text)| text));
        let exit = despite(report.exit(), written);
        match options.outputs.json {
            true => say_json(&report.json()),
            false => say(&report.text()),
        }
        Ok(despite(exit, options.outputs.junit.iter().try_for_each(|path| report.junit().write(path))))
    }

    /// Says what is known before anything is spent.
    fn forewarn(&self, setting: &Setting, exam: &Exam<'_>, has_grader: bool) {
        for (test, Unbound(why)) in exam.gaps() {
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

    fn grader(&self) -> Result<Option<Grader>, Trouble> {
        let key = || std::env::var(GRADER_KEY).ok().filter(|key| !key.is_empty());
        let grader = self
            .grader
            .as_ref()
            .zip(self.grader_url.as_ref())
            .map(|(model, url)| Grader::new(model, url, key()));
        grader.transpose().map_err(|cure| Trouble::Usage(format!("--grader-url: {cure}")))
    }

    /// The book, with its journal in the evidence folder, which is claimed.
    fn open_book(&self, setting: &Setting, known: Hash, review: Option<&Document>) -> Result<Book, Trouble> {
        let (path, now) = (setting.folder.join(JOURNAL), jiff::Timestamp::now());
        let mut book = match (self.resume, path.exists()) {
            (true, true) => {
                let (text, key) =
                    (read_text(&path, u32::MAX.into())?, setting.key.as_ref().map(SecretKey::public));
                if evidence::was_edited(&setting.folder, (JOURNAL, &text), key.as_ref()) {
                    let problem = "was changed after the check that wrote it. Leave out --resume.";
                    return Err(Trouble::Broken(format!("{} {problem}", path.display())));
                }
                Book::resume(known, now.into(), &path.display().to_string(), &text)?
            }
            (true, false) => {
                return Err(Trouble::Usage(format!(
                    "there is no {} to resume. Leave out --resume.",
                    path.display()
                )));
            }
            (false, true) if evidence::made(&setting.folder).is_none() => {
                let cure = "Go on with --resume, or remove that file to start afresh.";
                return Err(Trouble::Usage(format!(
                    "{} holds the attempts of a check that never ended. {cure}",
                    path.display()
                )));
            }
            (false, _) => Book::new(known, now.into()),
        };
        if book.began().timestamp() + mark::VALID_FOR <= now {
            return Err(Trouble::usage(
                "those attempts are 90 days old, and the model may have changed. Leave out --resume.",
            ));
        }
        review.iter().try_for_each(|document| assay::review(&mut book, document).map(drop))?;
        self.options.claim(setting)?;
        write_output(&path, &book.text())?;
        book.keep_journal(File::options().append(true).open(&path).map_err(HarnessError::from)?);
        Ok(book)
    }

    /// The command that replays each of the failures that were kept, by the id of its attempt.
    fn save_repros(&self, kept: &Kept) -> BTreeMap<String, String> {
        let options = &self.options;
        let agent = options.agent.invocation(&options.outputs.store, &options.guard).agent;
        let save = |(name, (id, repro)): (&String, &(String, Repro))| {
            let saved = Store::save_repro_in(&options.outputs.store.out, name, repro.head, &repro.to_text());
            let path = saved
                .inspect_err(|error| warn("error", &format!("cannot save a repro file: {error}.")))
                .ok()?;
            Some((id.clone(), format!("dryworld replay {} {agent}", quoted_path(&path))))
        };
        kept.repros.iter().filter_map(save).collect()
    }

    /// Writes the evidence and, if one is earned, the record, and enters the result in the register.
    fn write(
        &self,
        setting: &Setting,
        report: &mut Assay<'_>,
        trials: &[assay::Grade],
        review: Option<String>,
    ) -> Result<(), Trouble> {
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
            .map(|key| Record::new(report, &setting.under_test, head, now).signed(key));
        report.mark = record.as_ref().map(|_| setting.folder.join(mark::FILE));
        let grades = trials.iter().chain(book.attempts().filter_map(|attempt| attempt.grade.as_ref()));
        let own: String =
            report.exam.own_files().map(|(_, file)| format!("---\n{}\n", file.text.trim_end())).collect();
        let mut files = vec![
            (evidence::TRAIL, trail),
            (JOURNAL, book.text()),
            ("report.json", format!("{:#}\n", report.json())),
            ("summary.md", report.markdown()),
            ("transcripts.txt", report.transcripts()),
            ("junit.xml", report.junit().xml()),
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

/// The built-in tests, and then the owner's.
fn test_files(setting: &Setting) -> Result<Vec<TestFile>, Trouble> {
    let built_in = catalog::built_in_folder("assay").map(|(file, text)| TestFile {
        file,
        text: text.to_owned(),
        own: false,
    });
    let mut files: Vec<TestFile> = built_in.collect();
    files.sort_by(|a, b| a.file.cmp(&b.file));
    for path in catalog::expand(&setting.release.scenarios(), &["yaml", "yml", "json"])? {
        files.push(TestFile {
            file: path.display().to_string(),
            text: read_text(&path, MAX_FILE_BYTES)?,
            own: true,
        });
    }
    Ok(files)
}
