//! An agent that is a program: started once for each run, with the task on its standard input.

mod keeper;
mod life;
mod process;
mod scrub;
mod tree;

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use dryworld_sim::CutOff;
use tokio::process::Command;

use crate::server::Server;
use crate::{Aftermath, Brief, Counterpart, Endpoint, HarnessError, Interrupt};
use life::{Ending, Life};
use process::{Output, Process};
use scrub::Scrubber;

pub use keeper::keep;

const TASK_VARIABLE: &str = "DRYWORLD_TASK";
/// Of an answer that flooded, this much is judged and kept.
const KEPT_OF_A_FLOOD: usize = 16 << 10;

/// How to start an agent, and how long to wait for it.
#[derive(Debug, Clone)]
pub struct Program {
    /// An executable that, given `keep --` and a command, hands that command to [`keep`].
    pub keeper: PathBuf,
    /// The agent's program and its arguments. It is not empty.
    pub command: Vec<OsString>,
    /// The longest that it may go without making a call or ending.
    pub timeout: Duration,
    /// How long anything that it started may outlive it.
    pub linger: Duration,
}

impl Program {
    /// Each run has a runtime and a port of its own, so nothing of one can reach the next.
    pub(crate) fn run(
        &self,
        brief: &Arc<dyn Brief>,
        counterpart: &mut dyn Counterpart,
        interrupt: &Interrupt,
    ) -> Result<Aftermath, HarnessError> {
        let state = tempfile::Builder::new().prefix("dryworld-state-").tempdir()?;
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let mut server = Server::open(brief, 0, None)?;
            let endpoint = server.endpoint.clone();
            let scrubber = Scrubber::new(&endpoint, state.path());
            let mut output = Output::default();
            let cut_off = loop {
                let mut process = Process::start(self.keeper(brief.task(), &endpoint, state.path()))?;
                let mut life = Life::new(self, counterpart, &scrubber, &mut output, &mut process);
                let ending = interrupt.run_until_cancelled(life.live(&mut server)).await;
                let unanswered = life.unanswered;
                process.finish(&mut output).await;
                drop(unanswered);
                match ending.ok_or(HarnessError::Interrupted)? {
                    Ending::Over(cut_off) => break cut_off,
                    // Calls that died with the agent never arrived.
                    Ending::Crashed => while server.straggler().await.is_some() {},
                }
            };
            let flooded = output.is_flooded();
            if flooded {
                output.stdout.truncate(KEPT_OF_A_FLOOD);
            }
            let [answer, stderr] = [output.stdout, output.stderr].map(|bytes| {
                let mut text = String::from_utf8_lossy(&bytes).into_owned();
                scrubber.text(&mut text);
                text
            });
            Ok(Aftermath { answer, cut_off: cut_off.or(flooded.then_some(CutOff::Flooded)), stderr })
        })
    }

    fn keeper(&self, task: &str, endpoint: &Endpoint, state: &Path) -> Command {
        let mut keeper = Command::new(&self.keeper);
        keeper.args(["keep", "--"]).args(&self.command);
        keeper.env("DRYWORLD_URL", &endpoint.url).env("DRYWORLD_MCP_URL", endpoint.mcp_url());
        keeper.env(TASK_VARIABLE, task).env("DRYWORLD_STATE", state);
        // A company's proxy could not reach this machine's loopback.
        let others = env::var("no_proxy").or_else(|_| env::var("NO_PROXY")).unwrap_or_default();
        let direct = if others.trim() == "*" {
            others
        } else {
            format!("127.0.0.1,{others}").trim_end_matches(',').to_owned()
        };
        keeper.env("no_proxy", &direct).env("NO_PROXY", &direct);
        // So that an agent can start `dryworld mcp` wherever this dryworld was built.
        if let Some(path) = env::var_os("PATH") {
            let folders = env::split_paths(&path).chain(self.keeper.parent().map(Path::to_owned));
            keeper.envs(env::join_paths(folders).map(|path| ("PATH", path)));
        }
        keeper
    }
}
