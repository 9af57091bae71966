//! Every way to connect an agent to an episode: in process, or as a program or service that speaks HTTP or
//! MCP.
//!
//! All the sockets, processes and real time of a run are in this crate, and none of them affects a trail.
//! Commands start at [`Pool`], whose [`Runner`]s make the runs.

mod admission;
mod agent_output;
mod backend;
mod bridge;
mod call_origin;
mod connected_tools;
mod connection_check;
mod credentials;
mod external;
mod grader;
mod guard_program;
mod hosts;
mod in_memory;
mod isolated;
mod jobs;
mod listener;
mod live;
mod log_filter;
mod mcp;
mod model;
mod network;
mod played_user;
mod pool;
mod recorder;
mod remote;
mod run_handle;
mod runner;
mod scratch;
mod scrub;
mod server;
mod stderr_relay;
mod tls;

pub use agent_output::AgentOutput;
pub use backend::{BackendAddress, BackendServer, BindError, InvalidBackend};
pub use bridge::serve_stdio;
pub use connection_check::ConnectionCheck;
pub use credentials::Credentials;
pub use dryworld_session::{Agent, RunTarget, Session, TaskInfo, replace_in_checkpoint, takes_key};
use dryworld_session::{STOP_WINDOW, refused_at_stop};
pub use external::{
    AgentHost, CrashMode, ExternalAgent, FaultModes, Preload, Program, Service, StopMode, supervise,
    supervise_fork,
};
pub use grader::{GraderAnswer, GraderClient, GraderError, ModelGrader};
pub use guard_program::GuardProgram;
pub use hosts::has_api as has_simulated_api;
pub use in_memory::InMemoryServer;
pub use isolated::{Exploration, HostPattern, IsolationSettings, UnknownRequest, check_isolation};
pub use jobs::Jobs;
pub use live::{serve_live, serve_tools};
pub use model::{MASKED, Mask, Meter, ModelSettings, Models, alteration};
pub use network::{HostedAgent, Link, run_on_network};
pub use played_user::UserModel;
pub use pool::{LateCall, Pool, PoolConfig};
pub use recorder::{RecordedCall, RecordedSession, Recorder, RecorderError};
pub use remote::{GatewayError, call_gateway};
pub use runner::{AgentUnderTest, HarnessError, ReplayHints, Runner, Surroundings};
pub use scratch::scratch_folder;
pub use server::Endpoint;
/// A token that, once cancelled, ends every run that shares it.
pub use tokio_util::sync::CancellationToken as Interrupt;
