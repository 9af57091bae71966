//! `dryworld record`: relays an agent's calls to the user's real MCP server, and drafts a scenario from them.

mod solution;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use dryworld_draft::{Draft, regenerate};
use dryworld_gateway::McpUpstream;
use dryworld_harness::{
    AgentUnderTest, HarnessError, Interrupt, Pool, PoolConfig, Recorder, TaskInfo, serve_tools,
};
use dryworld_report::shell::{own_command, suggested_command};
use dryworld_report::terminal::{counted, print_text, warn};
use dryworld_report::text::{shell_quoted_path, warn_of_stderr};
use dryworld_runner::catalog;
use dryworld_sim::NotJudgedReason;
use serde_json::json;

use super::agent::AgentOptions;
use super::backend::{BackendOptions, bind};
use super::draft_file::{DraftFile, PrivacyOptions};
use super::guard::mcp_server;
use super::model::RunPurpose;
use crate::exit::{CliError, Exit};
use crate::interrupt::install_interrupt_handler;

/// A shorter value from a header would also match in innocent text.
const MIN_SECRET_BYTES: usize = 8;

#[derive(clap::Args)]
#[command(
    after_help = "Example:  dryworld record refund.yaml --task 'Refund booking BK-1042' --server 'python3 server.py' -- python3 agent.py"
)]
pub(super) struct Args {
    /// The scenario file to write. It must not exist yet
    draft: PathBuf,
    /// Your MCP server: its command in quotes, or its URL
    #[arg(long, value_name = "SERVER", required_unless_present_any = ["regenerate", "backend"], conflicts_with = "backend")]
    server: Option<String>,
    /// What the agent is asked to do
    #[arg(long, value_name = "TEXT", required_unless_present = "regenerate")]
    task: Option<String>,
    /// Pass calls to these writing tools on to the server, where they really happen. '*' is all
    #[arg(long, value_name = "TOOL,...", value_delimiter = ',')]
    forward_writes: Vec<String>,
    /// These tools only read, though the server does not say so
    #[arg(long, value_name = "TOOL,...", value_delimiter = ',')]
    reads: Vec<String>,
    /// The environment variable that holds a bearer token for a server at a URL
    #[arg(long, value_name = "NAME")]
    bearer_env: Option<String>,
    /// A header for a server at a URL. ${VARIABLE} in its value is read from the environment. Repeat it for more
    #[arg(long, value_name = "NAME: VALUE")]
    header: Vec<String>,
    #[command(flatten)]
    privacy: PrivacyOptions,
    /// Record nothing: copy this recorded scenario with all its values replaced, and label the copy synthetic
    #[arg(long, value_name = "FILE", conflicts_with_all = ["server", "backend", "task", "header", "keep", "keep_personal"])]
    regenerate: Option<PathBuf>,
    #[command(flatten)]
    backend: BackendOptions,
    #[command(flatten)]
    hidden_tools: solution::HiddenToolOptions,
    #[command(flatten)]
    agent: AgentOptions,
}

impl Args {
    pub(super) fn execute(self) -> Result<Exit, CliError> {
        let backend = self.backend.server(self.agent.timeout)?;
        if backend.is_some()
            && (self.bearer_env.is_some() || !self.header.is_empty() || !self.privacy.keep.is_empty())
        {
            return Err(CliError::usage("--bearer-env, --header and --keep are for --server. Drop them."));
        }
        // The file is created first, so that a bad path is found before a recording does things that cannot
        // be repeated.
        let mut file = DraftFile::create(&self.draft)?;
        let Draft { text, remarks, complete } = match (&self.regenerate, &backend) {
            (Some(source), _) => regenerated(source)?,
            (None, Some(server)) => self.record_solution(server)?,
            (None, None) => self.record()?,
        };
        file.write(&text)?;
        file.keep(&remarks);
        let unfit = |error: CliError| CliError::NotJudged(format!("it does not run yet. {error}"));
        let scenario = catalog::load(&self.draft).map_err(|error| unfit(error.into()))?;
        if let Some(server) = &backend {
            bind(server, &scenario, &self.draft).map_err(unfit)?;
        }
        let mut arguments = self.backend.flags();
        self.agent.push_naming_args(&mut arguments);
        if !self.agent.is_named() {
            arguments.push_verbatim("-- YOUR-AGENT");
        }
        let command =
            format!("{} run {} {}", own_command(), shell_quoted_path(&self.draft), arguments.into_text());
        print_text(&format!("\n{}", suggested_command("Run", &command)));
        Ok(if complete { Exit::Passed } else { Exit::NotJudged })
    }

    fn record(&self) -> Result<Draft, CliError> {
        let (upstream, header_secrets) = self.upstream()?;
        let task = self.task.as_deref().unwrap_or_default();
        let agent = self.agent.subject(RunPurpose::Test)?;
        let interrupt = install_interrupt_handler();
        let recorder =
            Recorder::connect(&upstream, task, &self.reads, &self.forward_writes, |note| warn("note", note))
                .map_err(|error| {
                    CliError::NotJudged(format!("cannot reach the MCP server: {error}. Check --server."))
                })?;
        self.check_tool_names(&recorder)?;
        let mut stderr = String::new();
        match agent {
            Some(agent) => stderr = run_agent(&agent, &recorder, &interrupt)?,
            None => serve_until_interrupted(&recorder, &interrupt)?,
        }
        let session = recorder.finish();
        if session.calls.is_empty() {
            warn_of_stderr(&stderr);
            return Err(CliError::NotJudged(
                "the agent made no call, so there is nothing to draft. Its tools are at DRYWORLD_MCP_URL."
                    .to_owned(),
            ));
        }
        let mut privacy = self.privacy.privacy();
        privacy
            .known_secrets
            .extend(header_secrets.into_iter().filter(|secret| secret.len() >= MIN_SECRET_BYTES));
        print_text(&format!("Recorded {}. ", counted(session.calls.len() as u64, "call")));
        let name = self.draft.file_stem().unwrap_or_default().to_string_lossy();
        Ok(Draft::from_recording(&name, task, session, &privacy))
    }

    /// The server to record, and the secrets in its headers.
    fn upstream(&self) -> Result<(McpUpstream, Vec<String>), CliError> {
        let words = self.server.as_deref().and_then(shlex::split).filter(|words| !words.is_empty());
        let words =
            words.ok_or_else(|| CliError::usage("--server takes a command or a URL. Check its quotes."))?;
        let words: Vec<OsString> = words.into_iter().map(OsString::from).collect();
        mcp_server(&words, &self.header, self.bearer_env.as_deref())
    }

    /// Checks that the server has each tool that `--reads` and `--forward-writes` name without a wildcard.
    fn check_tool_names(&self, server: &dyn TaskInfo) -> Result<(), CliError> {
        let mut names = self.reads.iter().chain(&self.forward_writes);
        let Some(unknown) = names.find(|name| !name.contains('*') && !server.offers(name)) else {
            return Ok(());
        };
        let tools = server.tools();
        let known = tools.iter().filter_map(|tool| tool["name"].as_str());
        Err(CliError::Usage(dryworld_input::unknown_name("tool", unknown, known)))
    }
}

/// Runs the agent once against `recorder`, and returns its standard error. Ctrl-C keeps what was recorded so far.
fn run_agent(
    agent: &AgentUnderTest,
    recorder: &Recorder,
    interrupt: &Interrupt,
) -> Result<String, HarnessError> {
    let task_info: Arc<dyn TaskInfo> = Arc::new(recorder.clone());
    let (ran, _) = Pool::scope(&PoolConfig::new(agent, 1, interrupt), |pool| {
        // A recording has no verdict that a late call could change.
        pool.skip_late_call_watch();
        pool.runner().run_against(&task_info, recorder.clone())
    });
    let output = match ran {
        Ok((_, output)) => output,
        Err(HarnessError::Interrupted) => return Ok(String::new()),
        Err(error) => return Err(error),
    };
    if let Some(cut_off) = output.cut_off {
        warn("note", &NotJudgedReason::CutOff(cut_off).to_string());
    }
    if !output.refused.is_empty() {
        warn("note", &NotJudgedReason::Refused(output.refused).to_string());
    }
    Ok(output.stderr)
}

/// Serves `recorder` over MCP until Ctrl-C, for an agent that the user starts.
fn serve_until_interrupted(recorder: &Recorder, interrupt: &Interrupt) -> Result<(), HarnessError> {
    let relay = recorder.clone();
    let endpoint = serve_tools(Arc::new(recorder.clone()), (0, None), move |tool, arguments| {
        relay.relay(tool, arguments)
    })?;
    print_text(&format!(
        "Recording at {}\nPoint your agent there. Ctrl-C writes the draft.\n",
        endpoint.mcp_url()
    ));
    while !interrupt.is_cancelled() {
        thread::sleep(Duration::from_millis(50));
    }
    Ok(())
}

/// A synthetic copy of the recorded scenario at `source`.
fn regenerated(source: &Path) -> Result<Draft, CliError> {
    let key = getrandom::u64()
        .map_err(|error| CliError::NotJudged(format!("this machine gives no random numbers: {error}.")))?;
    let scenario = catalog::load(source)?;
    if scenario.awaits_backend() {
        return Err(CliError::usage(
            "a backend's data cannot be replaced from here. If they are made up, write `label: synthetic`.",
        ));
    }
    Ok(regenerate(json!(scenario.spec()), key))
}
