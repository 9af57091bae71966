//! `dryworld guard`: the proxy, and the owner's orders to it.

mod orders;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Arc;

use dryworld_gateway::{Front, Journal, JournalError, Proxy, Upstream, read_local_url};
use dryworld_guard::{Caller, Entry, Plan};

use super::interrupt;
use crate::catalog;
use crate::exit::{Exit, Trouble};
use crate::report::terminal::{say, warn};

#[derive(clap::Args)]
#[command(
    after_help = "Example:  dryworld guard --plan plan.yaml --identity agent:acme/files --workload tidy -- npx mcp-server-filesystem /work"
)]
pub(super) struct Args {
    #[command(subcommand)]
    order: Option<orders::Order>,
    /// The plan to enforce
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
    #[arg(long, value_name = "URL", value_parser = read_local_url)]
    listen: Option<(u16, String)>,
    /// The environment variable that holds a bearer token for a server at a URL
    #[arg(long, value_name = "NAME")]
    bearer_env: Option<String>,
    /// A shell command to run for each alert, request for approval and parked call, with it in $DRYWORLD_NOTICE
    #[arg(long, value_name = "COMMAND")]
    notify: Option<String>,
    /// The real MCP server: a command, or a URL
    #[arg(last = true, value_name = "SERVER")]
    server: Vec<OsString>,
}

impl From<JournalError> for Trouble {
    fn from(error: JournalError) -> Self {
        if matches!(error, JournalError::Io(..)) {
            Self::Unjudged(format!("{error}."))
        } else {
            Self::Broken(format!("{error}."))
        }
    }
}

impl Args {
    pub(super) fn execute(self) -> Result<Exit, Trouble> {
        let plan = catalog::load_plan(
            self.plan.as_deref().ok_or_else(|| Trouble::usage("name the plan with --plan FILE."))?,
        )?;
        match self.order {
            Some(order) => order.give(&plan, &self.state),
            None => self.serve(&plan),
        }
    }

    fn serve(self, plan: &Arc<Plan>) -> Result<Exit, Trouble> {
        let upstream = self.upstream()?;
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
        let journal = Journal::open(&self.state, plan)?;
        let proxy = Proxy {
            journal,
            caller,
            upstream,
            notify: Box::new(move |entry| notify(entry, self.notify.as_deref())),
        };
        let front = self.listen.map_or(Front::Stdio, |(port, token)| Front::Http(port, token));
        let served =
            proxy.serve(front, &interrupt(), |url| url.iter().for_each(|url| say(&format!("{url}\n"))));
        served.map(|()| Exit::Held).map_err(Trouble::Unjudged)
    }

    fn upstream(&self) -> Result<Upstream, Trouble> {
        let bearer = |name: &String| {
            std::env::var(name)
                .map_err(|_| Trouble::Usage(format!("--bearer-env names {name}, which is not set.")))
        };
        match &self.server[..] {
            [] => Err(Trouble::usage("name the MCP server after `--`: its command, or its URL.")),
            [only]
                if ["http://", "https://"]
                    .iter()
                    .any(|scheme| only.to_string_lossy().starts_with(scheme)) =>
            {
                Ok(Upstream::Url(
                    only.to_string_lossy().into_owned(),
                    self.bearer_env.as_ref().map(bearer).transpose()?,
                ))
            }
            command => Ok(Upstream::Command(command.to_vec())),
        }
    }
}

fn notify(entry: &Entry, command: Option<&str>) {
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
