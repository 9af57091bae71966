//! The command and the environment with which an agent's program is started.

use std::env;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::Preload;
use super::process::Supervisor;
use crate::{Credentials, isolated};

/// The variable that tells a program to serve many runs.
const WARM_VARIABLE: &str = "DRYWORLD_WARM";

/// An agent that dryworld starts as a process.
#[derive(Debug, Clone)]
pub struct Program {
    /// The supervisor's executable. Given `keep --` and a command, it must pass that command to
    /// [`super::supervise`], and given `adopt` and a pid, that pid to [`super::supervise_fork`].
    pub supervisor_path: PathBuf,
    /// The agent's program and its arguments. It is not empty.
    pub command: Vec<OsString>,
    /// Whether one process serves many runs.
    pub warm: bool,
    /// When it is preloaded. A warm program and a service never are.
    pub preload: Preload,
}

impl Program {
    /// Starts a supervisor for this program.
    pub(super) fn start_supervisor(
        &self,
        credentials: &Credentials,
        is_isolated: bool,
    ) -> io::Result<Supervisor> {
        let mut command = Command::new(&self.supervisor_path);
        command.args(["keep", "--"]).args(&self.command);
        self.set_environment(&mut command, credentials, is_isolated);
        Supervisor::start(command)
    }

    /// Gives `command` the part of the agent's environment that is the same in every run.
    pub(super) fn set_environment(
        &self,
        command: &mut Command,
        credentials: &Credentials,
        is_isolated: bool,
    ) {
        command.env_remove(WARM_VARIABLE);
        command.envs(credentials.placeholders(is_isolated)).envs(self.warm.then_some((WARM_VARIABLE, "1")));
        // Otherwise openai-agents sends every run's traces to OpenAI, whatever the base URL.
        command.env(
            "OPENAI_AGENTS_DISABLE_TRACING",
            env::var("OPENAI_AGENTS_DISABLE_TRACING").unwrap_or("1".to_owned()),
        );
        // An HTTP proxy could not reach this machine's loopback, so it must be bypassed.
        let user_no_proxy = env::var("no_proxy").or_else(|_| env::var("NO_PROXY")).unwrap_or_default();
        let no_proxy = if user_no_proxy.trim() == "*" {
            user_no_proxy
        } else {
            format!("127.0.0.1,{user_no_proxy}").trim_end_matches(',').to_owned()
        };
        command.env("no_proxy", &no_proxy).env("NO_PROXY", &no_proxy);
        if is_isolated {
            command.envs(isolated::variables());
            for name in isolated::PROXY_VARIABLES {
                command.env_remove(name);
            }
        }
        // So that an agent can start `dryworld mcp` wherever this dryworld was built.
        if let Some(path) = env::var_os("PATH") {
            let folders = env::split_paths(&path).chain(self.supervisor_path.parent().map(Path::to_owned));
            command.envs(env::join_paths(folders).map(|path| ("PATH", path)));
        }
    }
}
