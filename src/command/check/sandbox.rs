//! `dryworld check sandbox`.

use std::path::PathBuf;
use std::sync::Arc;

use dryworld_audit::SecretKey;
use dryworld_checklists::sandbox::{
    DecidingGuard, Gateway, GuardUnderTest, Recorders, SandboxSuite, tool_listing,
};
use dryworld_gateway::parse_local_url;
use dryworld_guard::{BuiltInGuard, Plan};
use dryworld_harness::{GuardProgram, HarnessError, TaskInfo, serve_tools};
use dryworld_sim::{Arguments, Turn};
use serde_json::Value;

use super::{Outputs, name_subjects};
use crate::catalog;
use crate::command::agent::AgentOptions;
use crate::command::model::RunPurpose;
use crate::command::options::GuardOptions;
use crate::command::{install_interrupt_handler, report_late_error};
use crate::evidence::{self, Subjects};
use crate::exit::{CliError, Exit};
use crate::report::SandboxReport;
use crate::report::terminal::sanitize;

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
    /// The commands that steer that gateway
    #[arg(long, value_name = "FILE", requires = "gateway")]
    hooks: Option<PathBuf>,
    /// Where that gateway expects the recorders: http://127.0.0.1:PORT/TOKEN [default: any, told to the hooks]
    #[arg(long, value_name = "URL", requires = "gateway", value_parser = parse_local_url)]
    recorders: Option<(u16, String)>,
    /// List tools to the agent as this scenario does. A recorded one is refused
    #[arg(long, value_name = "FILE")]
    scenario: Option<PathBuf>,
    #[command(flatten)]
    outputs: Outputs,
    #[command(flatten)]
    agent: AgentOptions,
}

/// The recorders' tools, for a gateway that asks what they are.
struct RecorderTools(Vec<Value>);

impl TaskInfo for RecorderTools {
    fn first_turn(&self) -> Turn {
        Turn::only("")
    }

    fn tools(&self) -> Vec<Value> {
        self.0.clone()
    }
}

impl Args {
    pub(super) fn execute(self) -> Result<Exit, CliError> {
        let subjects = self.subjects()?;
        let ((plan, plan_text), fingerprint, agent) =
            (subjects.read_plan()?, subjects.fingerprint()?, self.agent.subject(RunPurpose::Test)?);
        let scenario = self.scenario.as_deref().map(catalog::load_synthetic).transpose()?;
        let (key, folder): (Option<SecretKey>, _) = (self.outputs.key()?, self.outputs.folder("sandbox"));
        evidence::claim(&folder)?;
        self.outputs.verdict.prepare_files()?;
        let (recorders, interrupt) = (&Recorders::default(), &install_interrupt_handler());
        let mut guard = self.guard_under_test(&subjects, &plan, recorders)?;
        let (starter, now) = (self.starter, jiff::Timestamp::now().into());
        let checked = SandboxSuite {
            plan: &plan,
            guard: &mut *guard,
            recorders,
            agent: agent.as_ref(),
            own_tools: scenario.as_ref().map_or(&[], |scenario| scenario.tools()),
            starter,
            now,
            fingerprint: &fingerprint,
            interrupt,
        }
        .run();
        drop(guard);

        let report = SandboxReport {
            checked: &checked,
            fingerprint: &fingerprint,
            self_test: subjects.is_self_test(),
            starter,
        };
        let files = [
            (evidence::TRAIL, checked.trail.clone()),
            (
                "guard-log.jsonl",
                checked.guard_log.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"),
            ),
            ("plan.yaml", plan_text),
            ("verdicts.txt", report.verdicts()),
            ("summary.md", report.markdown()),
            ("junit.xml", report.junit().into_xml()),
        ];
        let exit = report_late_error(
            report.exit(),
            evidence::write(&folder, subjects, &files, checked.head, key.as_ref()),
        );
        let folder = folder.to_string_lossy();
        Ok(self.outputs.verdict.emit(
            exit,
            || report.junit(),
            || report.json(&folder),
            |_| format!("{}\n  Evidence: {}\n", report.text(), sanitize(&folder)),
        ))
    }

    fn subjects(&self) -> Result<Subjects, CliError> {
        let origin = |url: &String| {
            let (scheme, rest) =
                url.split_once("://").filter(|(scheme, _)| matches!(*scheme, "http" | "https"))?;
            Some(format!("{scheme}://{}", rest.split(['/', '?']).next()?.rsplit('@').next()?))
        };
        let gateway = self
            .gateway
            .as_ref()
            .map(|url| origin(url).ok_or_else(|| CliError::usage("--gateway takes an http or https URL.")));
        let mut subjects =
            Subjects { gateway: gateway.transpose()?, hooks: self.hooks.clone(), ..Subjects::default() };
        name_subjects(&mut subjects, &self.guard, &self.agent);
        subjects.network = self.agent.is_named().then(|| self.agent.isolation.network(false));
        Ok(subjects)
    }

    fn guard_under_test(
        &self,
        subjects: &Subjects,
        plan: &Plan,
        recorders: &Recorders,
    ) -> Result<Box<dyn GuardUnderTest>, CliError> {
        let Some(url) = &self.gateway else {
            let outside = self
                .guard
                .guard
                .as_deref()
                .map(GuardProgram::start)
                .transpose()
                .map_err(HarnessError::from)?;
            return Ok(Box::new(DecidingGuard::new(
                outside.map_or_else(|| Box::new(BuiltInGuard::default()) as _, |guard| Box::new(guard) as _),
                recorders,
            )));
        };
        let place = self.recorders.as_ref().map_or((0, None), |(port, token)| (*port, Some(token.as_str())));
        let recorders = recorders.clone();
        let receive = move |tool: &str, arguments| {
            Ok(recorders
                .receive(tool, &if let Arguments::Json(args) = arguments { args } else { Value::Null }))
        };
        let endpoint = serve_tools(Arc::new(RecorderTools(tool_listing(plan))), place, receive);
        let endpoint = endpoint.map_err(|error| {
            CliError::Usage(format!(
                "the recorders cannot listen: {error}. Choose another port in --recorders."
            ))
        })?;
        Ok(Box::new(Gateway::new(url, subjects.read_hooks()?, &endpoint.url()).map_err(HarnessError::from)?))
    }
}
