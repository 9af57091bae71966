//! The network of an isolated agent: a sandbox in which every host is simulated, passed through, dropped or
//! refused.
//!
//! The sandbox pauses each system call that could reach outside, and `firewall` decides on it. Before a
//! connection to a simulated host goes ahead, a listener is opened at its address. So any host and port can
//! be served, and every attempt is seen, even if the agent ignores the error.

mod attempts;
mod connections;
mod dns;
mod exploration;
mod firewall;
mod icmp;
mod route;
mod settings;
mod trust;

use std::collections::HashSet;
use std::fmt::Display;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::os::fd::{AsRawFd, RawFd};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use dryworld_isolation::{ForkEntry, Interceptor, PRIVATE_FOLDER, Sandbox, SocketKind};
use tempfile::TempDir;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::net::{TcpSocket, TcpStream};
use tokio::sync::Semaphore;
use tracing::info;

use crate::listener::Listener;
use crate::log_filter::{LogFilter, PROCESS_LOG};
use crate::run_handle::RunHandle;
use crate::server::{Server, ServerParts};
use crate::{HarnessError, Models, TaskInfo};
use attempts::ConnectionLog;
use dns::NameTable;
use icmp::IcmpSocket;

pub(crate) use attempts::ConnectionAttempts;
pub use exploration::{Exploration, UnknownRequest};
pub use settings::{HostPattern, IsolationSettings, check_isolation};
pub(crate) use trust::{PROXY_VARIABLES, variables};

/// The most open connections. Each costs this process a file descriptor, and other jobs need theirs.
const MAX_CONNECTIONS: usize = 200;
/// How often to try to connect to a service that is starting.
const STARTUP_POLL: Duration = Duration::from_millis(5);

/// One sandbox and the network inside it. A cold program gets a new one for each run.
pub(crate) struct SandboxNetwork {
    sandbox: Sandbox,
    settings: IsolationSettings,
    models: Arc<Models>,
    /// Where `DRYWORLD_URL` points.
    run_address: SocketAddr,
    server: ServerParts,
    icmp: Vec<IcmpSocket>,
    /// One permit for each connection that may be open.
    connections: Arc<Semaphore>,
    state: Mutex<SandboxState>,
}

/// The mutable state of a [`SandboxNetwork`].
#[derive(Default)]
struct SandboxState {
    names: NameTable,
    log: ConnectionLog,
    /// Set only while logging is on.
    log_filter: Option<LogFilter>,
    /// The addresses at which a TCP listener of ours is open.
    listening: HashSet<SocketAddr>,
    /// The addresses at which our name server answers.
    resolvers: HashSet<SocketAddr>,
    /// Each `HOST:PORT` at which the run that is being replayed called its model.
    taped_upstreams: HashSet<String>,
    /// Whether dryworld has stopped the agent or is killing it. A connection that breaks off is then not the
    /// agent's fault.
    is_terminating: bool,
}

impl SandboxNetwork {
    /// Makes a sandbox, with a run's server inside it on `port`, or on any port if that is 0. Both are served
    /// until the current runtime is dropped. `beside` is the sandbox of the agent's fork server, if it has one.
    pub(crate) fn open(
        executable: &Path,
        beside: Option<&Sandbox>,
        settings: &IsolationSettings,
        models: &Arc<Models>,
        task_info: &Arc<dyn TaskInfo>,
        port: u16,
        token: Option<&str>,
    ) -> Result<(Arc<Self>, Server), HarnessError> {
        let sandbox = Sandbox::start(executable, beside).map_err(io::Error::other)?;
        trust::write_certificates(&sandbox, settings)?;
        let socket =
            std::net::TcpListener::from(sandbox.open(SocketKind::Tcp, (Ipv4Addr::LOCALHOST, port).into())?);
        let run_address = socket.local_addr()?;
        let (server, parts) = Server::without_socket(task_info, run_address, token)?;
        let network = Arc::new(Self {
            icmp: IcmpSocket::open_all(&sandbox)?,
            sandbox,
            settings: settings.clone(),
            models: Arc::clone(models),
            run_address,
            server: parts,
            connections: Arc::new(Semaphore::new(MAX_CONNECTIONS)),
            state: Mutex::default(),
        });
        network.state().listening.insert(run_address);
        network.accept_on(socket)?;
        network.watch_icmp();
        info!(target: PROCESS_LOG, pid = network.sandbox_id(), "sandbox ready");
        Ok((network, server))
    }

    /// The id with which a supervisor enters the sandbox.
    pub(crate) fn sandbox_id(&self) -> u32 {
        self.sandbox.id()
    }

    /// How a fork enters the sandbox.
    pub(crate) fn fork_entry(&self) -> io::Result<ForkEntry> {
        self.sandbox.fork_entry()
    }

    /// Answers the paused system calls of the descendants of the process `supervisor`, until they have all
    /// ended. They arrive at `descriptor` of the process `owner`.
    pub(crate) fn intercept(
        self: &Arc<Self>,
        supervisor: u32,
        owner: u32,
        descriptor: RawFd,
    ) -> io::Result<()> {
        let interceptor = Interceptor::attach(&self.sandbox, supervisor, owner, descriptor)?;
        let interceptor = watch_readable(interceptor)?;
        let network = Arc::clone(self);
        tokio::spawn(async move {
            loop {
                let answer = |interceptor: &Interceptor| interceptor.answer_next(|call| network.decide(call));
                match interceptor.async_io(Interest::READABLE, answer).await {
                    Err(error) if error.kind() != io::ErrorKind::Interrupted => break,
                    // An agent that makes such calls without pause must not keep its run's time limit from firing.
                    _ => tokio::task::coop::consume_budget().await,
                }
            }
        });
        Ok(())
    }

    /// Says whether dryworld is stopping or killing the agent.
    pub(crate) fn set_terminating(&self, is_terminating: bool) {
        self.state().is_terminating = is_terminating;
    }

    /// From now on, logs what is refused, dropped or passed through. An agent can put a secret into a host name or a
    /// URL, so the destinations go through `filter`.
    pub(crate) fn set_log_filter(&self, mut filter: LogFilter) {
        let mut state = self.state();
        if let Some(earlier) = state.log_filter.take() {
            filter.inherit_secrets(earlier);
        }
        state.log_filter = Some(filter);
    }

    /// Logs what became of a connection, such as "refused".
    fn log_connection(&self, outcome: &str, destination: impl Display) {
        if let Some(filter) = &self.state().log_filter {
            info!(target: PROCESS_LOG, "isolation {outcome} {}", filter.apply(&destination.to_string()));
        }
    }

    /// The TCP ports at which the agent has listened.
    pub(crate) fn agent_ports(&self) -> Vec<u16> {
        self.state().log.own_ports.iter().copied().collect()
    }

    /// Also serves the model proxy at these `upstreams`, each written as `HOST:PORT`.
    pub(crate) fn serve_models_at(&self, upstreams: &[String]) {
        self.state().taped_upstreams.extend(upstreams.iter().cloned());
    }

    /// Connects to the agent's own server at `port`, as soon as it listens there.
    pub(crate) async fn connect_to_agent(&self, port: u16) -> io::Result<TcpStream> {
        loop {
            if self.state().log.own_ports.contains(&port) {
                let socket = self.sandbox.open(SocketKind::TcpClient, (Ipv4Addr::LOCALHOST, 0).into())?;
                match TcpSocket::from_std_stream(socket.into())
                    .connect((Ipv4Addr::LOCALHOST, port).into())
                    .await
                {
                    // It listened there before a crash, or is just about to listen.
                    Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => {}
                    connected => return connected,
                }
            }
            tokio::time::sleep(STARTUP_POLL).await;
        }
    }

    /// A new folder inside the sandbox, which lasts as long as the `TempDir`, and its path there.
    pub(crate) fn new_folder(&self, prefix: &str) -> io::Result<(TempDir, PathBuf)> {
        let parent = Path::new(PRIVATE_FOLDER);
        let folder =
            tempfile::Builder::new().prefix(prefix).tempdir_in(self.sandbox.path_from_outside(parent))?;
        let inside = parent.join(folder.path().file_name().unwrap_or_default());
        Ok((folder, inside))
    }

    /// The path at which this process can read the sandbox's file at `path`, which is relative to the working folder.
    pub(crate) fn path_from_outside(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(self.sandbox.path_from_outside(&std::env::current_dir()?.join(path)))
    }

    /// What the agent has tried to reach since this was last called.
    pub(crate) fn take_attempts(&self) -> ConnectionAttempts {
        self.icmp.iter().for_each(|socket| self.read_icmp(socket));
        self.state().log.take()
    }

    fn state(&self) -> MutexGuard<'_, SandboxState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn run_handle(&self) -> &RunHandle {
        &self.server.handle
    }

    fn listener(&self) -> &Listener {
        &self.server.listener
    }
}

/// A sandbox for a fork server. It has the files that a run's has, and nothing listens in it.
pub(crate) fn sandbox_without_hosts(executable: &Path, settings: &IsolationSettings) -> io::Result<Sandbox> {
    let sandbox = Sandbox::start(executable, None).map_err(io::Error::other)?;
    trust::write_certificates(&sandbox, settings)?;
    Ok(sandbox)
}

/// Registers a file descriptor with tokio for reading. `owner` must own it.
#[allow(
    deprecated,
    reason = "it is unsound only for a descriptor that is not owned, and its successor is unsafe"
)]
fn watch_readable<T: AsRawFd>(owner: T) -> io::Result<AsyncFd<T>> {
    AsyncFd::with_interest(owner, Interest::READABLE)
}
