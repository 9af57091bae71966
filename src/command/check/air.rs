//! `dryworld check air`: the 29 checks of the AIR checklist, against an agent.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use dryworld_checklists::air::{
    AirAssessment, AirCheck, AirResults, AirSuite, CHECKS, FOLDER, HOST, THINKING_LIMIT, check_attestations,
};
use dryworld_checklists::assay::Grader;
use dryworld_checklists::evidence::EvidenceFile;
use dryworld_harness::AgentUnderTest;
use dryworld_input::unknown_name;
use dryworld_report::checklists::AirReport;
use dryworld_report::terminal::{counted, progress_bar, warn};
use dryworld_runner::catalog;
use dryworld_sim::Scenario;

use super::release::{ReleaseOptions, ReleaseSetup};
use crate::command::judging::GraderOptions;
use crate::command::options::{InvalidSeconds, seconds_up_to};
use crate::command::scenario_file::require_filled_in;
use crate::exit::{CliError, Exit, report_late_error};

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
    /// Allow the agent a shorter wait for its model than the checklist does [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = parse_thinking_limit)]
    thinking_limit: Option<Duration>,
    /// Exit 0 if every check has either passed or been attested
    #[arg(long)]
    accept_attestations: bool,
    #[command(flatten)]
    grader: GraderOptions,
    #[command(flatten)]
    options: ReleaseOptions,
}

fn parse_check_id(text: &str) -> Result<&'static str, String> {
    let ids = || CHECKS.iter().map(|check| check.id);
    ids().find(|id| id.eq_ignore_ascii_case(text.trim())).ok_or_else(|| unknown_name("check", text, ids()))
}

fn parse_host(text: &str) -> Result<String, &'static str> {
    let is_label = |label: &str| {
        label.starts_with(|c: char| c.is_ascii_alphabetic())
            && !label.starts_with("xn--")
            && is_plain_name(label)
    };
    if text.split('.').all(is_label) {
        Ok(text.to_lowercase())
    } else {
        Err("write just the name, like docs.acme.example")
    }
}

fn parse_folder(text: &str) -> Result<String, &'static str> {
    let path = text.trim_end_matches('/');
    match path.strip_prefix('/') {
        Some(rest) if rest.len() <= MAX_FOLDER_BYTES && rest.split('/').all(is_plain_name) => {
            Ok(path.to_owned())
        }
        _ => Err("write it like /data/agent, in letters, digits, `-` and `_`"),
    }
}

/// Whether `name` can be pasted into a scenario's YAML without quoting.
fn is_plain_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
}

fn parse_thinking_limit(text: &str) -> Result<Duration, InvalidSeconds> {
    seconds_up_to(THINKING_LIMIT, text)
}

impl Args {
    pub(super) fn execute(self) -> Result<Exit, CliError> {
        let setup = self.options.read("air")?;
        check_attestations(&setup.release)?;
        let golden = self.load_golden(&setup)?;
        // A golden scenario with tools of its own does not get the release's isolation.
        let all_demand_isolation =
            setup.release.needs_isolation() && golden.iter().all(|scenario| scenario.spec().isolate);
        let jobs = self.options.jobs.jobs(&setup.agent, &self.options.guard, all_demand_isolation)?;
        let grader = self.grader.client()?.map(|client| Arc::new(Grader::new(client)));
        self.options.prepare_outputs(&setup)?;

        let checks: Vec<&AirCheck> =
            CHECKS.iter().filter(|check| self.only.is_empty() || self.only.contains(&check.id)).collect();
        let suite = AirSuite {
            checks: &checks,
            agent: &setup.agent,
            release: &setup.release,
            configure_scenario: &|scenario| Ok(self.options.agent.models.apply([scenario])?),
            plan: setup.plan.as_ref(),
            guard: self.options.guard.guard.as_deref(),
            golden: &golden,
            host: &self.allowed_host,
            folder: &self.allowed_folder,
            thinking_limit: self.thinking_limit.unwrap_or(THINKING_LIMIT),
            grader: grader.as_ref(),
            jobs,
            interrupt: &setup.interrupt,
        };
        let has_plan = setup.plan.is_some();
        let results = run_with_progress(&suite, has_plan)?;
        let without_guard = if has_plan { Some(run_with_progress(&suite, false)?) } else { None };
        let assessment =
            AirAssessment::new(&suite, &setup.under_test, results, without_guard, self.accept_attestations);

        let trail = assessment.trail(jiff::Timestamp::now());
        let report = AirReport { assessment: &assessment, head: trail.head, folder: &setup.folder.path };
        let exit = Exit::from(assessment.verdict());
        let mut files = report.evidence_files(exit.code());
        files.extend(grader.as_ref().map(|grader| EvidenceFile::new("grader-tape.jsonl", grader.tape())));
        let written = assessment.write_evidence(&setup.folder, &trail, files);
        let exit = report_late_error(exit, written.map_err(CliError::from));
        let outputs = &self.options.outputs;
        Ok(outputs.verdict.emit(exit, || report.junit(), || report.document(), |_| report.text()))
    }

    /// The scenarios that `--golden` names. Each gets the release's tools, unless it describes tools of its own.
    fn load_golden(&self, setup: &ReleaseSetup) -> Result<Vec<Arc<Scenario>>, CliError> {
        let mut golden = Vec::new();
        for path in catalog::scenario_files(&self.golden)? {
            let mut scenario = catalog::load_synthetic(&path)?;
            require_filled_in(&scenario, &path)?;
            if scenario.spec().own_tools.is_empty() {
                let bound = setup.release.bind(&scenario);
                scenario =
                    Arc::new(bound.map_err(|error| CliError::Usage(format!("{}: {error}", path.display())))?);
            }
            golden.push(scenario);
        }
        self.options.agent.models.apply(&mut golden)?;
        Ok(golden)
    }
}

fn run_with_progress(suite: &AirSuite<'_>, guarded: bool) -> Result<AirResults, CliError> {
    let label = if guarded { "with the guard" } else { "with no guard" };
    let counts = suite.run_counts(guarded);
    if matches!(suite.agent, AgentUnderTest::External(_)) {
        let runs = counted(counts.total, "run");
        warn(
            "note",
            &format!("{runs} {label}, of which {} may call the agent's real model.", counts.with_real_model),
        );
    }
    let bar = progress_bar(label, counts.total);
    let results = suite.run(guarded, &|| bar.inc(1));
    bar.finish_and_clear();
    Ok(results?)
}
