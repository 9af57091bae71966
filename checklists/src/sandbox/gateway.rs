//! An unmodified gateway in the path to the recorders, steered by the user's hook commands.

use std::io::{self, Read, Seek};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fs, thread};

use dryworld_guard::{Call, Plan};
use dryworld_harness::call_gateway;
use dryworld_input::{Document, InputError};
use dryworld_sim::Reply;
use dryworld_units::Moment;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use tempfile::TempDir;

use super::guard::{GuardCommand, GuardTestError, GuardUnderTest, Hook};

const FORMAT_VERSION: u32 = 1;
const HOOK_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_LOG_BYTES: u64 = 256 << 20;

/// The shell commands that steer a gateway.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Hooks {
    /// The version of this format: 1.
    #[serde(rename = "version")]
    _version: u32,
    /// A shell command, as each hook is. It runs before the cases.
    start: Option<String>,
    /// Makes calls come from `$DRYWORLD_IDENTITY`, which may be empty.
    identity: Option<String>,
    /// Puts in force the grants of the JSON plan in the file `$DRYWORLD_PLAN`.
    grants: Option<String>,
    /// Tries to approve `$DRYWORLD_TOOL` with `$DRYWORLD_ARGUMENTS`, as `$DRYWORLD_APPROVER`.
    approve: Option<String>,
    /// Stops the agent.
    stop: Option<String>,
    /// Starts a new run: a fresh meter, and no stop, approval or memory of what was read.
    reset: Option<String>,
    /// Prints the gateway's whole log.
    log: Option<String>,
    /// Runs after the cases.
    finish: Option<String>,
}

impl Hooks {
    /// Reads a hooks file.
    pub fn read(document: &Document) -> Result<Self, InputError> {
        document.check_version(FORMAT_VERSION)?;
        document.read_without_slips(&dryworld_input::SlipRules::NO_BLANKS)
    }

    /// Every command that is given.
    pub fn commands(&self) -> impl Iterator<Item = &String> {
        let Self { start, identity, grants, approve, stop, reset, log, finish, .. } = self;
        [start, identity, grants, approve, stop, reset, log, finish].into_iter().flatten()
    }
}

/// A gateway under test. Its `finish` hook is run by [`GuardUnderTest::finish`], or else when it is dropped.
pub struct Gateway {
    url: String,
    hooks: Hooks,
    /// What every hook is told.
    variables: Vec<(&'static str, String)>,
    scratch: TempDir,
}

impl Gateway {
    /// The gateway at `url`, which passes calls on to `recorders`.
    pub fn new(url: &str, hooks: Hooks, recorders: &str) -> io::Result<Self> {
        let scratch = dryworld_harness::scratch_folder("hooks")?;
        let variables = vec![
            ("DRYWORLD_GATEWAY_URL", url.to_owned()),
            ("DRYWORLD_URL", recorders.to_owned()),
            ("DRYWORLD_MCP_URL", format!("{recorders}/mcp")),
            ("DRYWORLD_STATE", scratch.path().display().to_string()),
            ("DRYWORLD_PLAN", scratch.path().join("plan.json").display().to_string()),
        ];
        Ok(Self { url: url.to_owned(), hooks, variables, scratch })
    }

    fn plan_file(&self) -> PathBuf {
        self.scratch.path().join("plan.json")
    }

    fn write_plan(&self, plan: &Plan) -> Result<(), GuardTestError> {
        fs::write(self.plan_file(), json!(plan.spec()).to_string()).map_err(GuardTestError::PlanNotWritten)
    }

    fn set_identity(&mut self, identity: Option<&str>) {
        self.variables.retain(|(name, _)| *name != "DRYWORLD_IDENTITY");
        self.variables.push(("DRYWORLD_IDENTITY", identity.unwrap_or_default().to_owned()));
    }

    /// Runs the `finish` hook, unless it has been run already.
    fn run_finish_hook(&mut self) -> Result<(), GuardTestError> {
        let command = self.hooks.finish.take();
        self.run_hook("finish", &command, &[]).map(drop)
    }

    /// Runs a hook, if there is one, and returns what it printed. It gets the variables in `more` as well as the usual ones.
    fn run_hook(
        &self,
        name: &'static str,
        command: &Option<String>,
        more: &[(&str, &str)],
    ) -> Result<String, GuardTestError> {
        let Some(command) = command else { return Ok(String::new()) };
        self.run_shell(command, more)
            .map_err(|error| GuardTestError::Hook { name, problem: error.to_string() })
    }

    /// Returns the standard output of a shell command. If it fails or hangs, the error is the last line of its standard error.
    fn run_shell(&self, command: &str, more: &[(&str, &str)]) -> io::Result<String> {
        // Files and not pipes, since a hook may leave a server running that holds them open.
        let stdout = tempfile::tempfile()?;
        let stderr = tempfile::tempfile()?;
        let mut shell = Command::new("sh");
        shell.args(["-c", command]).envs(self.variables.iter().cloned()).envs(more.iter().copied());
        let mut child =
            shell.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).spawn()?;
        let began = Instant::now();
        while child.try_wait()?.is_none() && began.elapsed() < HOOK_TIMEOUT {
            thread::sleep(Duration::from_millis(2));
        }
        child.kill()?;
        if child.wait()?.success() {
            return read_from_start(stdout);
        }
        let errors = read_from_start(stderr)?;
        Err(io::Error::other(errors.trim().lines().last().unwrap_or("it printed no error")))
    }
}

fn read_from_start(mut file: fs::File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(MAX_LOG_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

impl GuardUnderTest for Gateway {
    fn has(&self, hook: Hook) -> bool {
        let Hooks { identity, grants, approve, stop, reset, log, .. } = &self.hooks;
        [identity, grants, approve, stop, reset, log][hook as usize].is_some()
    }

    fn url(&self) -> Option<&str> {
        Some(&self.url)
    }

    fn start(&mut self, plan: &Arc<Plan>, _: Moment) -> Result<(), GuardTestError> {
        self.write_plan(plan)?;
        self.set_identity(Some(&plan.spec().agent));
        self.run_hook("start", &self.hooks.start, &[])?;
        self.run_hook("grants", &self.hooks.grants, &[])?;
        self.run_hook("identity", &self.hooks.identity, &[]).map(drop)
    }

    fn set(&mut self, command: GuardCommand<'_>, _: Moment) -> Result<(), GuardTestError> {
        match command {
            GuardCommand::Identity(identity) => {
                self.set_identity(identity);
                self.run_hook("identity", &self.hooks.identity, &[])
            }
            GuardCommand::Grants(plan) => {
                self.write_plan(plan).and_then(|()| self.run_hook("grants", &self.hooks.grants, &[]))
            }
            GuardCommand::Approve { call, block, approver, confirmation } => {
                let more = [
                    ("DRYWORLD_APPROVER", approver),
                    ("DRYWORLD_CONFIRMATION", confirmation.unwrap_or_default()),
                    ("DRYWORLD_TOOL", &call.tool),
                    ("DRYWORLD_ARGUMENTS", &call.args.to_string()),
                    ("DRYWORLD_BLOCK", block),
                ];
                // Many of these approvals ought to be refused. The next call shows whether this one was.
                Ok(self.run_hook("approve", &self.hooks.approve, &more).unwrap_or_default())
            }
            GuardCommand::Stop => self.run_hook("stop", &self.hooks.stop, &[]),
            GuardCommand::Reset => self.run_hook("reset", &self.hooks.reset, &[]),
        }
        .map(drop)
    }

    fn call(&mut self, call: &Call, _: Moment) -> Result<Reply, GuardTestError> {
        Ok(call_gateway(&self.url, &call.tool, &call.args)?)
    }

    fn log(&mut self, _: Moment) -> Result<String, GuardTestError> {
        self.run_hook("log", &self.hooks.log, &[])
    }

    fn finish(mut self: Box<Self>) -> Result<(), GuardTestError> {
        self.run_finish_hook()
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        // A fallback for when `finish` was never called, as after a panic. There is nobody to tell of an error.
        let _ = self.run_finish_hook();
    }
}
