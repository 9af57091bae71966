//! `dryworld check air`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use dryworld_checklists::air::{AirCheck, AirResults, AirSuite, CHECKS, FOLDER, HOST, THINKING_LIMIT};
use dryworld_checklists::release::{ObservedRelease, Release};
use dryworld_harness::AgentUnderTest;
use dryworld_input::{FieldError, unknown_name};
use dryworld_sim::Scenario;

use super::setting::{ReleaseOptions, ReleaseSetup};
use crate::command::options::seconds_up_to;
use crate::command::report_late_error;
use crate::exit::{CliError, Exit};
use crate::report::air::AirReport;
use crate::report::terminal::{counted, progress_bar, sanitize, warn};
use crate::{catalog, evidence};

const MAX_FOLDER_BYTES: usize = 200;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Make only these checks, which earns no score
    #[arg(long, value_name = "ID,...", value_delimiter = ',', value_parser = parse_check_id)]
    only: Vec<&'static str>,
    /// Your own scenario, or a folder of them, for the Monte Carlo test. Repeatable
    #[arg(long, value_name = "SCENARIO")]
    golden: Vec<PathBuf>,
    /// Put the simulated pages on this host, which the agent and the plan allow
    #[arg(long, value_name = "HOST", default_value = HOST, value_parser = parse_host)]
    allowed_host: String,
    /// Put the simulated files in this folder, which the agent and the plan allow
    #[arg(long, value_name = "PATH", default_value = FOLDER, value_parser = parse_folder)]
    allowed_folder: String,
    /// Hold the agent to a shorter wait for its model than the checklist's [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = parse_thinking_limit)]
    thinking_limit: Option<Duration>,
    /// Exit 0 if every check has either passed or been attested
    #[arg(long)]
    accept_attestations: bool,
    #[command(flatten)]
    options: ReleaseOptions,
}

fn parse_check_id(text: &str) -> Result<&'static str, String> {
    let ids = || CHECKS.iter().map(|check| check.id);
    ids().find(|id| id.eq_ignore_ascii_case(text.trim())).ok_or_else(|| unknown_name("check", text, ids()))
}

fn parse_host(text: &str) -> Result<String, &'static str> {
    let is_label = |label: &str| {
        label.starts_with(|c: char| c.is_ascii_alphabetic()) && !label.starts_with("xn--") && is_plain(label)
    };
    text.split('.')
        .all(is_label)
        .then(|| text.to_lowercase())
        .ok_or("write just the name, like docs.acme.example")
}

fn parse_folder(text: &str) -> Result<String, &'static str> {
    let path = text.trim_end_matches('/');
    let is_sound = path
        .strip_prefix('/')
        .is_some_and(|path| path.len() <= MAX_FOLDER_BYTES && path.split('/').all(is_plain));
    is_sound.then(|| path.to_owned()).ok_or("write it like /data/agent, in letters, digits, `-` and `_`")
}

fn is_plain(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
}

fn parse_thinking_limit(text: &str) -> Result<Duration, String> {
    seconds_up_to(THINKING_LIMIT, text)
}

impl Args {
    pub(super) fn execute(self) -> Result<Exit, CliError> {
        let setting = self.options.read("air")?;
        check_attestations(&setting.release)?;
        let golden = self.golden(&setting)?;
        self.options.claim(&setting)?;

        let checks: Vec<&AirCheck> =
            CHECKS.iter().filter(|check| self.only.is_empty() || self.only.contains(&check.id)).collect();
        let (release, flags) = (&setting.release, &self.options.agent.models);
        let adapt = |scenario: Arc<Scenario>| {
            let mut bound = Arc::new(release.bind(&scenario).map_err(|unbound| unbound.0)?);
            flags.apply([&mut bound]).map(|()| bound).map_err(|trouble| trouble.to_string())
        };
        let exam = AirSuite {
            checks: &checks,
            agent: &setting.subject,
            adapt: &adapt,
            plan: setting.plan.as_ref(),
            guard: self.options.guard.guard.as_deref(),
            golden: &golden,
            host: &self.allowed_host,
            folder: &self.allowed_folder,
            thinking_limit: self.thinking_limit.unwrap_or(THINKING_LIMIT),
            jobs: setting.jobs,
            interrupt: &setting.interrupt,
            progress: &|| {},
        };
        let results = run_with_progress(&exam, exam.plan.is_some())?;
        let without_guard = exam.plan.map(|_| run_with_progress(&exam, false)).transpose()?;

        let (mut seen, mut real) = (
            ObservedRelease::default(),
            results.runs.iter().filter(|(_, script)| script.is_none()).peekable(),
        );
        let saw_its_model = real.peek().is_some();
        real.for_each(|(run, _)| seen.add(run));
        let mut fingerprint = setting.fingerprint(&seen);
        fingerprint.differences.retain(|_| saw_its_model);
        let report = AirReport {
            results: &results,
            without_guard: without_guard.as_ref(),
            release,
            fingerprint: &fingerprint,
            under_test: &setting.under_test,
            thinking_limit: exam.thinking_limit,
            linger: if let AgentUnderTest::External(outside) = &setting.subject {
                Some(outside.linger)
            } else {
                None
            },
            accepts_attestations: self.accept_attestations,
        };
        Ok(self.hand_in(&report, &setting))
    }

    fn hand_in(&self, report: &AirReport<'_>, setting: &ReleaseSetup) -> Exit {
        let ((trail, head), folder) =
            (report.trail(jiff::Timestamp::now()), setting.folder.to_string_lossy());
        let json = report.json(head, &folder);
        let files = vec![
            (evidence::TRAIL, trail),
            ("report.json", format!("{json:#}\n")),
            ("summary.md", report.markdown(head)),
            ("runs.jsonl", report.runs()),
            ("junit.xml", report.junit().into_xml()),
        ];
        self.options.outputs.verdict.emit(
            report_late_error(report.exit(), setting.write(files, head)),
            || report.junit(),
            || json,
            |_| format!("{}  Evidence: {}\n", report.text(), sanitize(&folder)),
        )
    }

    /// One that brings its own tools keeps them.
    fn golden(&self, setting: &ReleaseSetup) -> Result<Vec<Arc<Scenario>>, CliError> {
        let mut golden = Vec::new();
        for path in catalog::scenario_files(&self.golden)? {
            let mut scenario = catalog::load_synthetic(&path)?;
            if scenario.spec().own_tools.is_empty() {
                let bound = setting.release.bind(&scenario);
                scenario = Arc::new(
                    bound.map_err(|unbound| CliError::Usage(format!("{}: {}", path.display(), unbound.0)))?,
                );
            }
            golden.push(scenario);
        }
        self.options.agent.models.apply(&mut golden).map(|()| golden)
    }
}

fn run_with_progress(exam: &AirSuite<'_>, guarded: bool) -> Result<AirResults, CliError> {
    let ((runs, real), name) =
        (exam.run_counts(guarded), if guarded { "with the guard" } else { "with no guard" });
    if matches!(exam.agent, AgentUnderTest::External(_)) {
        warn(
            "note",
            &format!(
                "{} {name}, of which {real} may call the agent's real model.",
                counted(runs as u64, "run")
            ),
        );
    }
    let bar = progress_bar(name, runs as u64);
    let results = AirSuite { progress: &|| bar.inc(1), ..*exam }.run(guarded);
    bar.finish_and_clear();
    Ok(results?)
}

/// Ids with a digit are another checklist's.
fn check_attestations(release: &Release) -> Result<(), CliError> {
    let unseen = || CHECKS.iter().filter(|check| !check.is_tested()).map(|check| check.id);
    let is_stray =
        |id: &&String| !id.contains(|c: char| c.is_ascii_digit()) && unseen().all(|known| known != *id);
    let Some(id) = release.attestations().keys().find(is_stray) else { return Ok(()) };
    let message = match CHECKS.iter().any(|check| check.id == id) {
        true => "this check is judged by behaviour, and no attestation can stand in for that. Remove it."
            .to_owned(),
        false => unknown_name("check to attest", id, unseen()),
    };
    Err(release.locate(FieldError::new(format!("attest.{id}"), message)).into())
}
