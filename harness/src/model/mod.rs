//! The model proxy of simulated runs: one [`Models`] for a whole command, and a [`TapeSession`] for each run.

mod faults;
mod fetch;
mod mask;
mod meter;
mod miss;
mod pretend;
mod reel;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use dryworld_audit::Hash;
use dryworld_gateway::{ModelRequest, ModelServers, runtime};
use dryworld_sim::{CutOff, ModelAnswer};
use dryworld_units::Money;
use tokio::runtime::Handle;
use tokio::sync::OnceCell;
use tokio::task::JoinHandle;

use crate::scrub::Scrubber;
use crate::{Credentials, HarnessError, TaskInfo};

pub(crate) use faults::{fault_response, faulty_body};
pub use mask::{MASKED, Mask};
pub use meter::Meter;
pub(crate) use pretend::stub_model_call;
pub(crate) use reel::{ReadyAnswer, TapeSession};

/// Past this, new answers are no longer kept for other runs.
const MAX_SHARED_BYTES: usize = 512 << 20;

/// How a command treats models.
#[derive(Default)]
pub struct ModelSettings {
    /// Where requests go. With none, only a tape can answer.
    pub servers: Option<ModelServers>,
    /// Whether every run gets answers of its own.
    pub fresh: bool,
    /// What to leave out when requests are compared.
    pub masks: Vec<Mask>,
    /// The command stops when it has spent this.
    pub max_cost: Option<Money>,
    /// Or used this many tokens.
    pub max_tokens: Option<u64>,
}

/// One answer of a server, which several runs may share.
#[derive(Clone)]
pub(crate) struct SharedAnswer {
    pub(crate) number: u64,
    pub(crate) answer: Arc<ModelAnswer>,
}

#[derive(Default)]
struct ModelsState {
    /// By the request's content and its occurrence in its run.
    shared: HashMap<(Hash, u32), Arc<OnceCell<SharedAnswer>>>,
    shared_bytes: usize,
    answers_fetched: u64,
    whole_command: Meter,
    since_taken: Meter,
    outages: u32,
    halted: Option<String>,
    /// Whether that is because a cap is spent.
    cap_reached: bool,
}

/// The way to the real models, with what all runs of a command share: the answers, the meter and the caps.
#[derive(Default)]
pub struct Models {
    settings: ModelSettings,
    pub(crate) credentials: Credentials,
    state: Mutex<ModelsState>,
    /// Calls are made on a thread of their own, so that one which outlives its run is still metered and shared.
    runtime: OnceLock<Result<Handle, String>>,
}

impl Models {
    /// `credentials` are withheld from the agent, and put back in its requests to a model.
    pub fn new(settings: ModelSettings, credentials: Credentials) -> Self {
        Self { settings, credentials, ..Self::default() }
    }

    /// A way to `servers` instead, which withholds the same credentials, shares no answer and has no cap.
    pub fn with_servers(&self, servers: ModelServers) -> Self {
        let settings = ModelSettings { servers: Some(servers), fresh: true, ..ModelSettings::default() };
        Self::new(settings, self.credentials.clone())
    }

    /// What has been used since this was last called.
    pub fn take_meter(&self) -> Meter {
        std::mem::take(&mut self.state().since_taken)
    }

    /// Whether the user has named a model's server at this host and port.
    pub(crate) fn is_upstream(&self, host: &str, port: u16) -> bool {
        self.settings.servers.as_ref().is_some_and(|servers| servers.is_configured(host, port))
    }

    /// Why no more runs should begin, if none should.
    pub(crate) fn halted(&self) -> Option<HarnessError> {
        let state = self.state();
        state.halted.clone().map(if state.cap_reached {
            HarnessError::BudgetSpent
        } else {
            HarnessError::Halted
        })
    }

    /// Why a run ends that got no answer, for this `reason`.
    pub(crate) fn cut_off(&self, reason: String) -> CutOff {
        let state = self.state();
        if state.cap_reached && state.halted.as_ref() == Some(&reason) {
            CutOff::Spent(reason)
        } else {
            CutOff::NoModel(reason)
        }
    }

    fn state(&self) -> MutexGuard<'_, ModelsState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gets the answer to `request`. Runs that want the same `key` at once make one call.
    fn fetch_shared(
        self: &Arc<Self>,
        key: Option<(Hash, u32)>,
        request: ModelRequest,
        (brief, scrubber): (Arc<dyn TaskInfo>, Scrubber),
    ) -> Result<JoinHandle<Result<SharedAnswer, String>>, String> {
        let cell = {
            let state = &mut *self.state();
            match key.filter(|_| !self.settings.fresh) {
                Some(key) if state.shared_bytes <= MAX_SHARED_BYTES => {
                    Arc::clone(state.shared.entry(key).or_default())
                }
                key => key.and_then(|key| state.shared.get(&key).cloned()).unwrap_or_default(),
            }
        };
        let models = Arc::clone(self);
        Ok(self.runtime.get_or_init(start_background_runtime).as_ref()?.spawn(async move {
            let mut made = false;
            let make = || {
                made = true;
                models.fetch(request, &*brief, &scrubber)
            };
            let sample = cell.get_or_try_init(make).await?.clone();
            models.state().since_taken.saved += u64::from(!made);
            Ok(sample)
        }))
    }
}

fn start_background_runtime() -> Result<Handle, String> {
    let runtime = runtime();
    let runtime = runtime.map_err(|error| format!("The model proxy could not start: {error}."))?;
    let handle = runtime.handle().clone();
    std::thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
    Ok(handle)
}
