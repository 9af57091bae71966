//! `dryworld guard`: the proxy, and the owner's orders to it.

mod orders;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use dryworld_gateway::{
    AgentTransport, ApiFamily, GuardProxy, GuardTrail, LocalUrl, McpProxyConfig, McpUpstream,
    ModelProxyConfig, ProxyReady, TrailFileError,
};
use dryworld_guard::{Caller, GuardRow, Plan, User};
use dryworld_input::unknown_name;
use dryworld_units::Span;

use super::model::servers;
use super::server_headers::ServerHeaders;
use crate::exit::{CliError, Exit};
use crate::interrupt::install_interrupt_handler;
use dryworld_report::terminal::{print_text, warn};
use dryworld_runner::catalog;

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
    /// The user whom the agent serves, like email=ana@customer.example. Repeat it for each field and each value
    #[arg(long, value_name = "FIELD=VALUE", value_parser = parse_user_field)]
    user: Vec<(String, String)>,
    /// Serve at http://127.0.0.1:PORT/TOKEN/mcp, and not on standard input and output
    #[arg(long, value_name = "URL")]
    listen: Option<LocalUrl>,
    /// Serve the model proxy too, or alone, at http://127.0.0.1:PORT/TOKEN
    #[arg(long, value_name = "URL")]
    models: Option<LocalUrl>,
    /// The real model endpoint, like http://127.0.0.1:8080/v1 [default: where the environment points]
    #[arg(long, value_name = "URL", requires = "models")]
    upstream: Option<String>,
    /// The environment variable that holds a bearer token for a server at a URL
    #[arg(long, value_name = "NAME")]
    bearer_env: Option<String>,
    /// A header for a server at a URL. ${VARIABLE} in its value is read from the environment. Repeat it for more
    #[arg(long, value_name = "NAME: VALUE")]
    header: Vec<String>,
    /// Serve /health and /metrics at this address, like 127.0.0.1:9464
    #[arg(long, value_name = "IP:PORT")]
    monitor: Option<SocketAddr>,
    /// How long a shutdown waits for the calls in flight
    #[arg(long, value_name = "SPAN", default_value = "25s")]
    drain: Span,
    /// Start a new file of the trail once the current one has this many KiB
    #[arg(long, value_name = "KIB", default_value_t = 65_536, value_parser = clap::value_parser!(u32).range(4..))]
    segment_size: u32,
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
            TrailFileError::Broken(..)
            | TrailFileError::Replaced(_)
            | TrailFileError::Missing(_)
            | TrailFileError::SegmentMissing(_) => Self::Tampered(message),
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
        let serves_only_models = self.models.is_some() && self.server.is_empty() && self.listen.is_none();
        let on_stdio = !serves_only_models && self.listen.is_none();
        let tools = if serves_only_models {
            None
        } else {
            let (upstream, _) = mcp_server(&self.server, &self.header, self.bearer_env.as_deref())?;
            Some(McpProxyConfig {
                upstream,
                transport: self.listen.map_or(AgentTransport::Stdio, AgentTransport::Http),
            })
        };
        let models = match self.models {
            Some(listen) => Some(ModelProxyConfig { servers: servers(self.upstream.as_deref())?, listen }),
            None => None,
        };
        let caller = Caller {
            identity: self.identity.filter(|identity| !identity.is_empty()),
            workload: self.workload,
            location: self.location,
            user: user_from(self.user, plan)?,
        };
        warn_if_unexpected(&caller, plan);
        let trail = GuardTrail::open(&self.state, plan, Some(u64::from(self.segment_size) << 10))?;
        let notify = Box::new(move |row: &GuardRow| notify_owner(row, self.notify.as_deref()));
        let on_ready = |ready| match ready {
            ProxyReady::Tools(url) => print_text(&format!("{url}\n")),
            // Standard output is the agent's connection.
            ProxyReady::Models(_) if on_stdio => {}
            ProxyReady::Models(url) => print_base_urls(&url),
            ProxyReady::Monitor(url) => {
                warn("note", &format!("monitoring at {url}/health and {url}/metrics"))
            }
        };
        let drain_time = Duration::from_secs(self.drain.as_seconds());
        let proxy = GuardProxy { trail, caller, tools, models, monitor: self.monitor, drain_time, notify };
        proxy
            .serve(&install_interrupt_handler(), on_ready)
            .map_err(|error| CliError::NotJudged(error.to_string()))?;
        Ok(Exit::Passed)
    }
}

fn parse_user_field(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((field, value)) if !field.is_empty() && !value.is_empty() => {
            Ok((field.to_owned(), value.to_owned()))
        }
        _ => Err("write it like email=ana@customer.example, with a value"),
    }
}

/// The user that the --user flags describe. A field that the plan does not have is refused, since it would bind nothing.
fn user_from(fields: Vec<(String, String)>, plan: &Plan) -> Result<User, CliError> {
    let bound: BTreeSet<&str> = plan.user_fields();
    let mut user = User::new();
    for (field, value) in fields {
        if bound.is_empty() {
            return Err(CliError::usage(
                "--user would have no effect, because no tool in the plan has `user`. Add it to a rule, like `user: { to: email }`.",
            ));
        }
        if !bound.contains(field.as_str()) {
            return Err(CliError::Usage(format!("--user: {}", unknown_name("field", &field, bound.iter()))));
        }
        if value.contains(',') {
            warn(
                "note",
                &format!(
                    "--user {field} has a comma, and is taken as one value. Repeat the flag for each value."
                ),
            );
        }
        user.entry(field).or_default().push(value);
    }
    for field in bound.into_iter().filter(|field| !user.contains_key(*field)) {
        warn(
            "note",
            &format!(
                "calls that name the user's `{field}` will be blocked, since there is no --user {field}=VALUE."
            ),
        );
    }
    Ok(user)
}

/// Warns at once if `caller` is not the plan's agent, so that the user need not wait for the first blocked call.
fn warn_if_unexpected(caller: &Caller, plan: &Plan) {
    let (spec, expected) = (plan.spec(), plan.caller());
    let is_location_allowed = spec.locations.is_empty()
        || caller.location.as_ref().is_some_and(|location| spec.locations.contains(location));
    if caller.identity == expected.identity && caller.workload == expected.workload && is_location_allowed {
        return;
    }
    let location = expected.location.map(|location| format!(" --location {location}")).unwrap_or_default();
    let flags = format!("--identity {} --workload {}{location}", spec.agent, spec.workload);
    warn("note", &format!("every call will be blocked. The plan expects {flags}."));
}

/// Prints the environment variables that send an agent's model clients to the proxy at `url`.
fn print_base_urls(url: &str) {
    let assignments: Vec<String> = ApiFamily::in_use()
        .map(|family| format!("{}={}", family.base_url_variable, family.base_url_at(url)))
        .collect();
    print_text(&format!("{}\n", assignments.join(" ")));
}

/// The MCP server that `words` name, which is a command or a URL, and the secrets in the headers for it.
pub(super) fn mcp_server(
    words: &[OsString],
    header_lines: &[String],
    bearer_env: Option<&str>,
) -> Result<(McpUpstream, Vec<String>), CliError> {
    match words {
        [] => Err(CliError::usage("name the MCP server after `--`: its command, or its URL.")),
        [only] if ["http://", "https://"].iter().any(|scheme| only.to_string_lossy().starts_with(scheme)) => {
            let ServerHeaders { headers, secrets } = ServerHeaders::parse(header_lines, bearer_env)?;
            Ok((McpUpstream::UrlWithHeaders(only.to_string_lossy().into_owned(), headers), secrets))
        }
        _ if !header_lines.is_empty() => {
            Err(CliError::usage("--header is for a server at a URL, not a command. Drop it."))
        }
        command => Ok((McpUpstream::Command(command.to_vec()), Vec::new())),
    }
}

/// Prints a notice about `row` on standard error, and starts the --notify `command` without waiting for it.
fn notify_owner(row: &GuardRow, command: Option<&str>) {
    let words = [&row.reason, &row.unblock].map(|text| text.as_deref().unwrap_or_default());
    let notice = format!("{}: {}", row.action, words.join(" ").trim_end());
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
