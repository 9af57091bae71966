//! `dryworld check sandbox`: the twelve cases, against a plan and a guard.

use std::path::PathBuf;

use dryworld_checklists::evidence::Subjects;
use dryworld_checklists::sandbox::{DecidingGuard, Gateway, GuardUnderTest, Recorders, SandboxSuite};
use dryworld_gateway::LocalUrl;
use dryworld_guard::{BuiltInGuard, Plan};
use dryworld_harness::{GuardProgram, HarnessError};
use dryworld_report::checklists::SandboxReport;
use dryworld_report::terminal::warn;
use dryworld_runner::catalog;
use serde_json::json;

use super::{Outputs, name_subjects};
use crate::command::agent::AgentOptions;
use crate::command::model::RunPurpose;
use crate::command::options::GuardOptions;
use crate::exit::{CliError, Exit, report_late_error};
use crate::interrupt::install_interrupt_handler;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only cases 1, 4 and 6
    #[arg(long)]
    starter: bool,
    #[command(flatten)]
    guard: GuardOptions,
    /// Test the gateway at this URL: MCP if the path ends with /mcp, and else plain HTTP
    #[arg(long, value_name = "URL", conflicts_with = "guard")]
    gateway: Option<String>,
    /// The commands that start and control that gateway
    #[arg(long, value_name = "FILE", requires = "gateway")]
    hooks: Option<PathBuf>,
    /// Where that gateway expects the recorders: http://127.0.0.1:PORT/TOKEN [default: any, told to the hooks]
    #[arg(long, value_name = "URL", requires = "gateway")]
    recorders: Option<LocalUrl>,
    /// List tools to the agent as this scenario does. A recorded one is refused
    #[arg(long, value_name = "FILE")]
    scenario: Option<PathBuf>,
    #[command(flatten)]
    outputs: Outputs,
    #[command(flatten)]
    agent: AgentOptions,
}

impl Args {
    pub(super) fn execute(self) -> Result<Exit, CliError> {
        let subjects = self.subjects()?;
        let (plan, plan_text) = subjects.read_plan()?;
        let under_test = subjects.under_test()?;
        let agent = self.agent.subject(RunPurpose::Test)?;
        let scenario = self.scenario.as_deref().map(catalog::load_synthetic).transpose()?;
        let folder = self.outputs.evidence_folder("sandbox", subjects)?;
        folder.prepare()?;
        self.outputs.verdict.prepare_files()?;

        let recorders = Recorders::default();
        let interrupt = install_interrupt_handler();
        let mut guard = self.guard_under_test(&folder.subjects, &plan, &recorders)?;
        let suite = SandboxSuite {
            plan: &plan,
            guard: &mut *guard,
            recorders: &recorders,
            agent: agent.as_ref(),
            own_tools: scenario.as_ref().map_or(&[], |scenario| scenario.tools()),
            starter: self.starter,
            now: jiff::Timestamp::now().into(),
            fingerprint: &json!(under_test),
            interrupt: &interrupt,
        };
        let results = suite.run();
        if let Err(problem) = guard.finish() {
            warn(
                "note",
                &format!("the gateway may still be running: {}", problem.to_string().escape_debug()),
            );
        }

        let report = SandboxReport {
            results: &results,
            under_test: &under_test,
            folder: &folder,
            starter: self.starter,
        };
        let written = folder.write_sandbox_results(&results, &plan_text, report.evidence_files());
        let exit = report_late_error(results.verdict.into(), written.map_err(CliError::from));
        Ok(self.outputs.verdict.emit(exit, || report.junit(), || report.document(), |_| report.text()))
    }

    fn subjects(&self) -> Result<Subjects, CliError> {
        let mut subjects = Subjects { hooks: self.hooks.clone(), ..Subjects::default() };
        if let Some(url) = &self.gateway {
            let origin =
                origin_of(url).ok_or_else(|| CliError::usage("--gateway takes an http or https URL."))?;
            subjects.gateway = Some(origin);
        }
        name_subjects(&mut subjects, &self.guard, &self.agent);
        if self.agent.is_named() {
            subjects.network = Some(self.agent.isolation.network(false));
        }
        Ok(subjects)
    }

    fn guard_under_test(
        &self,
        subjects: &Subjects,
        plan: &Plan,
        recorders: &Recorders,
    ) -> Result<Box<dyn GuardUnderTest>, CliError> {
        if let Some(url) = &self.gateway {
            let port = self.recorders.as_ref().map_or(0, |url| url.port);
            let token = self.recorders.as_ref().map(|url| url.token.as_str());
            let recorders_url = recorders.serve(plan, port, token).map_err(|error| {
                CliError::Usage(format!(
                    "the recorders cannot listen: {error}. Choose another port in --recorders."
                ))
            })?;
            let gateway =
                Gateway::new(url, subjects.read_hooks()?, &recorders_url).map_err(HarnessError::from)?;
            Ok(Box::new(gateway))
        } else if let Some(command) = &self.guard.guard {
            let program = GuardProgram::start(command).map_err(HarnessError::from)?;
            Ok(Box::new(DecidingGuard::new(Box::new(program), recorders)))
        } else {
            Ok(Box::new(DecidingGuard::new(Box::new(BuiltInGuard::default()), recorders)))
        }
    }
}

/// The scheme, host and port of an HTTP or HTTPS `url`. Its credentials, path and query may hold secrets.
fn origin_of(url: &str) -> Option<String> {
    let (scheme, rest) = url.split_once("://").filter(|(scheme, _)| matches!(*scheme, "http" | "https"))?;
    let authority = rest.split(['/', '?']).next()?;
    Some(format!("{scheme}://{}", authority.rsplit('@').next()?))
}
