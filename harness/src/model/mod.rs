//! The model proxy of simulated runs: one [`Models`] for a whole command, and a [`TapeSession`] for each run.

mod error;
mod faults;
mod fetch;
mod mask;
mod meter;
mod saved_request;
mod tape_miss;
mod tape_session;
mod throttle;

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use dryworld_audit::Hash;
use dryworld_gateway::{ModelRequest, ModelServers, runtime};
use dryworld_sim::ModelAnswer;
use dryworld_units::Money;
use tokio::runtime::Handle;
use tokio::sync::OnceCell;
use tokio::task::JoinHandle;

use crate::scrub::Scrubber;
use crate::{Credentials, HarnessError, TaskInfo};

pub(crate) use error::ModelCallError;
pub use faults::alteration;
pub(crate) use faults::{fault_response, faulty_body};
pub use mask::{MASKED, Mask};
pub use meter::Meter;
pub(crate) use saved_request::SavedRequest;
pub(crate) use tape_session::{ReadyAnswer, TapeSession};
pub(crate) use throttle::Throttle;

/// Once the cached answers take this much memory, new ones are no longer kept for other runs.
const MAX_SHARED_BYTES: usize = 512 << 20;

/// A command's options for the model proxy.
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
    /// The command stops when it has used this many tokens.
    pub max_tokens: Option<u64>,
}

/// One answer from a model's server, which several runs may use.
#[derive(Clone)]
struct SharedAnswer {
    /// Its place among the answers that the command has fetched. Runs that use the same number are not independent.
    number: u64,
    answer: Arc<ModelAnswer>,
}

/// What answers are cached by. If a run sends the same request twice, the second gets an answer of its own.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct CacheKey {
    /// The digest of the request's endpoint, options and masked body.
    request: Hash,
    /// How many times its run had sent that request before.
    occurrence: u32,
}

/// The part of [`Models`] that runs change.
#[derive(Default)]
struct ModelsState {
    cache: HashMap<CacheKey, Arc<OnceCell<SharedAnswer>>>,
    cached_bytes: usize,
    answers_fetched: u64,
    /// For each conversation that a provider keeps, the number of the first answer in it.
    conversations: HashMap<String, u64>,
    /// What the whole command has used, which the caps apply to.
    whole_command: Meter,
    /// What has been used since the last [`Models::take_meter`].
    since_taken: Meter,
    outages_in_a_row: u32,
    /// Why no more runs should begin.
    halted: Option<ModelCallError>,
}

/// The client for the real models that all runs of a command share, with its cache of answers, its meter and its caps.
#[derive(Default)]
pub struct Models {
    settings: ModelSettings,
    pub(crate) credentials: Credentials,
    pub(crate) throttle: Throttle,
    state: Mutex<ModelsState>,
    /// Calls are made on a thread of their own, so that one which outlives its run is still metered and cached.
    runtime: OnceLock<Result<Handle, Arc<io::Error>>>,
}

impl Models {
    /// `credentials` are withheld from the agent, and put back in its requests to a model.
    pub fn new(settings: ModelSettings, credentials: Credentials) -> Self {
        Self { settings, credentials, ..Self::default() }
    }

    /// A client for `servers` that withholds the same credentials, but has no cache and no caps.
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

    /// Whether the server and the caps have room for so many `runs` at once, going by the `ended_runs` so far.
    pub(crate) fn has_room_for(&self, runs: usize, ended_runs: u64) -> bool {
        self.throttle.window().is_none_or(|window| runs <= window)
            && !self.would_reach_cap(runs as u64, ended_runs)
    }

    /// Why no more runs should begin, if none should.
    pub(crate) fn halted(&self) -> Option<HarnessError> {
        let error = self.state().halted.clone()?;
        let reason = error.to_string();
        Some(if error.is_cap_reached() {
            HarnessError::BudgetSpent(reason)
        } else {
            HarnessError::Halted(reason)
        })
    }

    /// The number of the first answer in the provider's conversation `id`, given that answer `number` is in it. Every
    /// later answer there depends on that one.
    fn first_answer_in(&self, id: &str, number: u64) -> u64 {
        *self.state().conversations.entry(id.to_owned()).or_insert(number)
    }

    fn state(&self) -> MutexGuard<'_, ModelsState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Starts to get the answer to `request`, from the cache or else from its server. Runs that want the same `key`
    /// at once make one call. With no `key`, the cache is not used.
    fn fetch_shared(
        self: &Arc<Self>,
        key: Option<CacheKey>,
        request: ModelRequest,
        task: Arc<dyn TaskInfo>,
        scrubber: Scrubber,
    ) -> Result<JoinHandle<Result<SharedAnswer, ModelCallError>>, ModelCallError> {
        let slot = self.cache_slot(key);
        let runtime = self.runtime.get_or_init(|| start_background_runtime().map_err(Arc::new));
        let runtime = runtime.clone().map_err(ModelCallError::NoRuntime)?;
        let models = Arc::clone(self);
        Ok(runtime.spawn(async move {
            let mut was_cached = true;
            let fetch = || {
                was_cached = false;
                models.fetch(request, &*task, &scrubber)
            };
            let answer = slot.get_or_try_init(fetch).await?.clone();
            if was_cached {
                models.state().since_taken.saved += 1;
            }
            Ok(answer)
        }))
    }

    /// The cache's slot for `key`, or a slot that no other run sees if the answer is not to be cached.
    fn cache_slot(&self, key: Option<CacheKey>) -> Arc<OnceCell<SharedAnswer>> {
        let Some(key) = key.filter(|_| !self.settings.fresh) else { return Arc::default() };
        let mut state = self.state();
        if state.cached_bytes <= MAX_SHARED_BYTES {
            Arc::clone(state.cache.entry(key).or_default())
        } else {
            state.cache.get(&key).cloned().unwrap_or_default()
        }
    }
}

fn start_background_runtime() -> io::Result<Handle> {
    let runtime = runtime()?;
    let handle = runtime.handle().clone();
    std::thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
    Ok(handle)
}
