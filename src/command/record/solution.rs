//! `dryworld record --backend`: runs the agent once on the user's test server, and drafts a scenario whose `solution` is what it did.

use std::path::Path;
use std::sync::Arc;

use dryworld_draft::{Draft, Privacy};
use dryworld_harness::{BackendServer, Credentials, Pool, PoolConfig, Surroundings};
use dryworld_input::Json;
use dryworld_report::terminal::{counted, print_text};
use dryworld_report::text::warn_of_stderr;
use dryworld_sim::{BackendSpec, Faults, Run, Scenario, Seed};
use serde_json::{Value, json};

use super::Args;
use crate::command::backend::{bind, bind_error};
use crate::command::model::RunPurpose;
use crate::exit::CliError;
use crate::interrupt::install_interrupt_handler;

/// The flags that become the draft's `backend`.
#[derive(clap::Args)]
#[command(next_help_heading = "Your own world")]
pub(super) struct HiddenToolOptions {
    /// The backend's tool or request that returns its state [default: a tool called state]
    #[arg(long, value_name = "TOOL", requires = "backend")]
    state: Option<String>,
    /// Its tool or request that restores the first state [default: a tool called reset]
    #[arg(long, value_name = "TOOL", requires = "backend")]
    reset: Option<String>,
    /// Its tool or request that judges a run [default: a tool called judge]
    #[arg(long, value_name = "TOOL", requires = "backend")]
    judge: Option<String>,
    /// The arguments of that reset, as a JSON object
    #[arg(long, value_name = "JSON", requires = "backend", value_parser = |text: &str| serde_json::from_str::<Value>(text))]
    with: Option<Value>,
}

impl Args {
    pub(super) fn record_solution(&self, server: &Arc<BackendServer>) -> Result<Draft, CliError> {
        let spec = self.backend_spec(server)?;
        let reads: Vec<Value> =
            self.reads.iter().map(|name| json!({"name": name, "read_only": true})).collect();
        let blank = json!({"version": 1, "name": "recording", "task": self.task, "backend": spec, "own_tools": reads, "solution": []});
        let blank = serde_json::from_value(blank).expect("it has a scenario's keys");
        let blank = Scenario::new(blank, None).map_err(|error| CliError::Usage(error.to_string()))?;
        let run = self.run_once(&bind(server, &blank, Path::new("record"))?, server)?;

        let recorded =
            run.recording.backend.as_deref().filter(|recorded| recorded.accepted_calls().next().is_some());
        let problem = match recorded {
            _ if !run.conclusive => "the run was not seen to its end",
            _ if run.exited_with_error() => "the agent exited with an error",
            None => "the backend accepted no call from the agent",
            Some(recorded) => {
                print_text(&format!(
                    "Recorded {}. ",
                    counted(recorded.accepted_calls().count() as u64, "call")
                ));
                let known_secrets =
                    Credentials::find(std::env::vars_os(), &[]).secrets().map(|(secret, _)| secret).collect();
                // The solution must name the backend's own records, so no personal detail can be replaced.
                let privacy = Privacy { known_secrets, kept_fields: Vec::new(), keeps_personal: true };
                let name = self.draft.file_stem().unwrap_or_default().to_string_lossy();
                return Ok(Draft::from_backend_run(&name, &run.scenario, recorded, &privacy));
            }
        };
        warn_of_stderr(&run.stderr);
        let reason = run.not_judged_reason.map(|reason| format!(" {reason}")).unwrap_or_default();
        Err(CliError::NotJudged(format!("{problem}, so there is no successful run to draft from.{reason}")))
    }

    /// The flags' values. Where one is left out, a tool that has the flag's name is taken.
    fn backend_spec(&self, server: &Arc<BackendServer>) -> Result<BackendSpec, CliError> {
        let names = server.tool_names().map_err(|error| bind_error(error, "record", Path::new("record")))?;
        let tool = |given: &Option<String>, default: &str| {
            given.clone().or_else(|| names.iter().find(|name| *name == default).cloned())
        };
        let HiddenToolOptions { state, reset, judge, with } = &self.hidden_tools;
        let spec = BackendSpec {
            state: tool(state, "state"),
            reset: tool(reset, "reset"),
            judge: tool(judge, "judge"),
            with: with.clone().map(Json),
            ..BackendSpec::default()
        };
        if server.is_shared() && spec.reset.is_none() {
            return Err(CliError::usage(
                "a backend at a URL cannot be started afresh for each run. Name what resets it with --reset.",
            ));
        }
        Ok(spec)
    }

    fn run_once(&self, scenario: &Arc<Scenario>, server: &Arc<BackendServer>) -> Result<Run, CliError> {
        let agent = self.agent.build_agent(RunPurpose::Test, scenario.spec().isolate)?;
        let agent =
            agent.ok_or_else(|| CliError::usage("with --backend, name the agent to record after `--`."))?;
        let surroundings = Surroundings { backend: Some(Arc::clone(server)), user: None };
        let config =
            PoolConfig::new(&agent, 1, &install_interrupt_handler()).with_surroundings(&surroundings);
        let (run, _) = Pool::scope(&config, |pool| {
            // A recording has no verdict that a late call could change.
            pool.skip_late_call_watch();
            pool.runner().run(scenario, Seed(0), &Faults::Required(Vec::new()))
        });
        Ok(run?)
    }
}
