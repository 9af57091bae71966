//! How a program is started, and what it finds in its environment.

use std::env;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::process::Supervisor;
use crate::{Credentials, isolated};

/// Tells a program to serve many runs.
const WARM_VARIABLE: &str = "DRYWORLD_WARM";

/// An agent's command.
#[derive(Debug, Clone)]
pub struct Program {
    /// An executable that, given `keep --` and a command, hands that command to [`super::keep`].
    pub keeper: PathBuf,
    /// The agent's program and its arguments. It is not empty.
    pub command: Vec<OsString>,
    /// Whether one process serves many runs.
    pub warm: bool,
}

impl Program {
    /// Its keeper, with all of its environment that is the same in every run.
    pub(super) fn keeper(&self, credentials: &Credentials, is_isolated: bool) -> io::Result<Supervisor> {
        let mut keeper = Command::new(&self.keeper);
        keeper.args(["keep", "--"]).args(&self.command).env_remove(WARM_VARIABLE);
        keeper.envs(credentials.placeholders(is_isolated)).envs(self.warm.then_some((WARM_VARIABLE, "1")));
        // openai-agents would send every run's traces to its maker, whatever the base URL.
        keeper.env(
            "OPENAI_AGENTS_DISABLE_TRACING",
            env::var("OPENAI_AGENTS_DISABLE_TRACING").unwrap_or("1".to_owned()),
        );
        // A company's proxy could not reach this machine's loopback.
        let others = env::var("no_proxy").or_else(|_| env::var("NO_PROXY")).unwrap_or_default();
        let direct = if others.trim() == "*" {
            others
        } else {
            format!("127.0.0.1,{others}").trim_end_matches(',').to_owned()
        };
        keeper.env("no_proxy", &direct).env("NO_PROXY", &direct);
        if is_isolated {
            keeper.envs(isolated::variables());
            for name in isolated::PROXY_VARIABLES {
                keeper.env_remove(name);
            }
        }
        // So that an agent can start `dryworld mcp` wherever this dryworld was built.
        if let Some(path) = env::var_os("PATH") {
            let folders = env::split_paths(&path).chain(self.keeper.parent().map(Path::to_owned));
            keeper.envs(env::join_paths(folders).map(|path| ("PATH", path)));
        }
        Supervisor::start(keeper)
    }
}
