//! `dryworld guard`: the proxy, and the owner's orders to it.

mod orders;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Arc;

use dryworld_gateway::{
    AgentTransport, GuardProxy, GuardTrail, Listening, McpUpstream, TrailFileError, parse_local_url,
};
use dryworld_guard::{Caller, GuardRow, Plan};

use super::install_interrupt_handler;
use super::model::servers;
use crate::catalog;
use crate::exit::{CliError, Exit};
use crate::report::terminal::{print_text, warn};

#[derive(clap::Args)]
#[command(
    after_help = "Example:  dryworld guard --plan plan.yaml --identity agent:acme/files --workload tidy -- npx mcp-server-filesystem /work"
)]
pub(super) struct Args {
    #[command(subcommand)]
    order: Option<orders::OrderCommand>,
    /// The agent's plan. Required
    #[arg(long, value_name = "FILE", global = true)]
    plan: Option<PathBuf>,
    /// The folder of the trail, which is all the guard's state. Guards that share it share a stop
    #[arg(long, value_name = "DIR", default_value = ".dryworld/guard", global = true)]
    state: PathBuf,
    /// Who the agent is: agent:OWNER/NAME. Without it, every call is parked
    #[arg(long, value_name = "IDENTITY")]
    identity: Option<String>,
    /// The job that the agent is running
    #[arg(long, value_name = "NAME")]
    workload: Option<String>,
    /// Where it is running
    #[arg(long, value_name = "NAME")]
    location: Option<String>,
    /// Serve at http://127.0.0.1:PORT/TOKEN/mcp, and not on standard input and output
    #[arg(long, value_name = "URL", value_parser = parse_local_url)]
    listen: Option<(u16, String)>,
    /// Serve the model proxy too, or alone, at http://127.0.0.1:PORT/TOKEN
    #[arg(long, value_name = "URL", value_parser = parse_local_url)]
    models: Option<(u16, String)>,
    /// The real model endpoint, like http://127.0.0.1:8080/v1 [default: where the environment points]
    #[arg(long, value_name = "URL", requires = "models")]
    upstream: Option<String>,
    /// The environment variable that holds a bearer token for a server at a URL
    #[arg(long, value_name = "NAME")]
    bearer_env: Option<String>,
    /// A shell command to run for each alert, request for approval, parked call and loop, with it in $DRYWORLD_NOTICE
    #[arg(long, value_name = "COMMAND")]
    notify: Option<String>,
    /// The real MCP server: a command, or a URL
    #[arg(last = true, value_name = "SERVER")]
    server: Vec<OsString>,
}

impl From<TrailFileError> for CliError {
    fn from(error: TrailFileError) -> Self {
        let message = format!("{error}.");
        match error {
            TrailFileError::Io(..) => Self::NotJudged(message),
            TrailFileError::Newer(..) => Self::Usage(message),
            _ => Self::Tampered(message),
        }
    }
}

impl Args {
    pub(super) fn execute(self) -> Result<Exit, CliError> {
        let plan = catalog::load_plan(
            self.plan.as_deref().ok_or_else(|| CliError::usage("name the plan with --plan FILE."))?,
        )?;
        match self.order {
            Some(order) => order.execute(&plan, &self.state),
            None => self.serve(&plan),
        }
    }

    fn serve(self, plan: &Arc<Plan>) -> Result<Exit, CliError> {
        let front = self
            .listen
            .clone()
            .map_or(AgentTransport::Stdio, |(port, token)| AgentTransport::Http(port, token));
        let tools = match (self.server.is_empty(), &self.models, &self.listen) {
            (true, Some(_), None) => None,
            _ => Some((mcp_server(&self.server, self.bearer_env.as_deref())?, front)),
        };
        let on_stdio = matches!(tools, Some((_, AgentTransport::Stdio)));
        let models = self
            .models
            .map(|place| servers(self.upstream.as_deref()).map(|servers| (servers, place)))
            .transpose()?;
        let caller = Caller {
            identity: self.identity.filter(|identity| !identity.is_empty()),
            workload: self.workload,
            location: self.location,
        };
        let (spec, expected) = (plan.spec(), plan.caller());
        let in_place = spec.locations.is_empty()
            || spec.locations.iter().any(|location| Some(location) == caller.location.as_ref());
        if (&caller.identity, &caller.workload) != (&expected.identity, &expected.workload) || !in_place {
            let location =
                expected.location.map(|location| format!(" --location {location}")).unwrap_or_default();
            warn(
                "note",
                &format!(
                    "every call will be blocked. The plan expects --identity {} --workload {}{location}.",
                    spec.agent, spec.workload
                ),
            );
        }
        let journal = GuardTrail::open(&self.state, plan)?;
        let notify = Box::new(move |entry: &GuardRow| notify(entry, self.notify.as_deref()));
        let ready = |listening| match listening {
            Listening::Tools(url) => print_text(&format!("{url}\n")),
            // Standard output may be the agent's connection.
            Listening::Models(_) if on_stdio => {}
            Listening::Models([openai, anthropic]) => {
                print_text(&format!("OPENAI_BASE_URL={openai} ANTHROPIC_BASE_URL={anthropic}\n"))
            }
        };
        let served = GuardProxy { trail: journal, caller, tools, models, notify }
            .serve(&install_interrupt_handler(), ready);
        served.map(|()| Exit::Passed).map_err(CliError::NotJudged)
    }
}

/// The MCP server that `words` name: a command, or a URL whose token is in the variable `bearer_env`.
pub(super) fn mcp_server(words: &[OsString], bearer_env: Option<&str>) -> Result<McpUpstream, CliError> {
    let bearer = |name: &str| {
        std::env::var(name)
            .map_err(|_| CliError::Usage(format!("--bearer-env names {name}, which is not set.")))
    };
    match words {
        [] => Err(CliError::usage("name the MCP server after `--`: its command, or its URL.")),
        [only] if ["http://", "https://"].iter().any(|scheme| only.to_string_lossy().starts_with(scheme)) => {
            Ok(McpUpstream::Url(only.to_string_lossy().into_owned(), bearer_env.map(bearer).transpose()?))
        }
        command => Ok(McpUpstream::Command(command.to_vec())),
    }
}

fn notify(entry: &GuardRow, command: Option<&str>) {
    let words = [&entry.reason, &entry.unblock].map(|text| text.as_deref().unwrap_or_default());
    let notice = format!("{}: {}", entry.action, words.join(" ").trim_end());
    warn("guard", &notice);
    let Some(command) = command else { return };
    let mut shell = Command::new("sh");
    // Standard input and output may be the agent's connection.
    shell
        .args(["-c", command])
        .env("DRYWORLD_NOTICE", notice.replace('\0', ""))
        .stdin(Stdio::null())
        .stdout(Stdio::null());
    std::thread::spawn(move || {
        if !shell.status().is_ok_and(|status| status.success()) {
            warn("error", "the --notify command failed.");
        }
    });
}
