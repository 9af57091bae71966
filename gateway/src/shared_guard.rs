//! The live guard as the MCP proxy and the model proxy share it, across their concurrent requests.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use dryworld_guard::{
    Bound, Caller, Finding, Guard, GuardAnswer, GuardRow, GuardRowKind, GuardStatus, Plan, RowHeader,
};
use dryworld_units::Moment;
use tokio::sync::{Mutex, watch};
use tokio::task::JoinError;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::log_text::loggable;
use crate::metrics::Metrics;
use crate::trail::now;
use crate::{GuardTrail, TrailFileError};

/// How often the trail is checked for a stop. This bounds how long a pending call outlives one.
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Tells the owner of an alert, a request for approval, a parked call or a loop. It must not block.
pub(crate) type Notify = Box<dyn Fn(&GuardRow) + Send + Sync>;

/// Why work on the trail failed.
#[derive(Debug, thiserror::Error)]
enum TrailAccessError {
    #[error(transparent)]
    File(#[from] TrailFileError),
    /// Earlier work panicked while it held the lock.
    #[error("the guard failed earlier")]
    Poisoned,
    #[error(transparent)]
    Panicked(#[from] JoinError),
}

/// An async, thread-safe handle on the guard and its trail, for one caller. Each decision is on disk before it is returned.
pub(crate) struct SharedGuard {
    /// Requests wait for this lock as tasks, and only the one that holds it takes a thread.
    trail: Arc<Mutex<GuardTrail>>,
    pub(crate) plan: Arc<Plan>,
    pub(crate) caller: Caller,
    pub(crate) metrics: Arc<Metrics>,
    /// The requests that a shutdown waits for.
    pub(crate) in_flight: TaskTracker,
    /// True while the agent is stopped, or the trail cannot be read.
    is_halted: watch::Sender<bool>,
    halt_count: AtomicU64,
    /// It stays true if work on the trail panics, after which the state cannot be trusted.
    is_mid_work: AtomicBool,
    /// Whether the latest decision could not be written.
    has_write_failed: AtomicBool,
    /// Cancelled when the guard begins to shut down.
    draining: CancellationToken,
    /// Cancelled when it has waited long enough for the requests in flight.
    cut_off: CancellationToken,
    notify: Notify,
}

impl SharedGuard {
    pub(crate) fn new(trail: GuardTrail, caller: Caller, notify: Notify) -> Arc<Self> {
        let plan = Arc::clone(trail.guard().plan());
        Arc::new(Self {
            is_halted: watch::Sender::new(trail.guard().is_stopped()),
            trail: Arc::new(Mutex::new(trail)),
            plan,
            caller,
            metrics: Arc::default(),
            in_flight: TaskTracker::new(),
            halt_count: AtomicU64::new(0),
            is_mid_work: AtomicBool::new(false),
            has_write_failed: AtomicBool::new(false),
            draining: CancellationToken::new(),
            cut_off: CancellationToken::new(),
            notify,
        })
    }

    /// Keeps reading the rows that other processes add, so that a stop is seen even while no call comes in.
    pub(crate) async fn watch_trail(self: &Arc<Self>) -> Infallible {
        let mut was_failing = false;
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            let polled = self.with_trail(GuardTrail::poll).await;
            match &polled {
                Err(error) if !was_failing => {
                    tracing::error!(target: "dryworld::guard", "every call is blocked: {error}");
                }
                Ok(()) if was_failing => {
                    tracing::warn!(target: "dryworld::guard", "the trail can be used again")
                }
                _ => {}
            }
            was_failing = polled.is_err();
        }
    }

    /// Waits until the agent is stopped, the trail fails, or a shutdown cuts off what is in flight.
    pub(crate) async fn halted(&self) {
        let mut is_halted = self.is_halted.subscribe();
        let halting = async { drop(is_halted.wait_for(|is_halted| *is_halted).await) };
        self.cut_off.run_until_cancelled(halting).await;
    }

    /// How often it has halted.
    pub(crate) fn halt_count(&self) -> u64 {
        self.halt_count.load(Ordering::SeqCst)
    }

    /// Begins a shutdown: from now on, new requests are refused.
    pub(crate) fn start_draining(&self) {
        self.draining.cancel();
        self.in_flight.close();
    }

    pub(crate) fn is_draining(&self) -> bool {
        self.draining.is_cancelled()
    }

    /// Waits until a shutdown begins.
    pub(crate) async fn draining(&self) {
        self.draining.cancelled().await;
    }

    /// Waits until a shutdown has begun and no request is in flight.
    pub(crate) async fn drained(&self) {
        self.in_flight.wait().await;
    }

    /// Cancels the requests that are still in flight.
    pub(crate) fn cut_off_requests(&self) {
        self.cut_off.cancel();
    }

    pub(crate) fn is_cut_off(&self) -> bool {
        self.cut_off.is_cancelled()
    }

    /// Waits until a shutdown cuts off what is in flight.
    pub(crate) async fn cut_off(&self) {
        self.cut_off.cancelled().await;
    }

    /// Writes the rows that `decide` returns, of which the first is the decision. Returns the block, if it is one.
    /// If the rows cannot be written, that is a block too.
    pub(crate) async fn decide(
        self: &Arc<Self>,
        decide: impl FnOnce(&Guard, Moment) -> Vec<GuardRow> + Send + 'static,
    ) -> Option<GuardAnswer> {
        self.decide_row(decide).await.err()
    }

    /// The same as [`Self::decide`], but this also gives the row of a decision that is no block.
    pub(crate) async fn decide_row(
        self: &Arc<Self>,
        decide: impl FnOnce(&Guard, Moment) -> Vec<GuardRow> + Send + 'static,
    ) -> Result<GuardRow, GuardAnswer> {
        let written = self.with_trail(|trail| trail.transact(|guard, now, _| decide(guard, now))).await;
        self.has_write_failed.store(written.is_err(), Ordering::SeqCst);
        let rows = written.map_err(|error| {
            self.metrics.count_trail_error();
            tracing::error!(target: "dryworld::guard", "cannot write the trail: {error}");
            self.trail_failure_block()
        })?;
        for row in &rows {
            self.metrics.count_row(row);
            if concerns_owner(row) {
                (self.notify)(row);
            }
        }
        let decision = rows.into_iter().next().unwrap_or_default();
        log_decision(&decision);
        if decision.is_blocked() { Err(GuardAnswer::from(&decision)) } else { Ok(decision) }
    }

    /// The block that any call would meet now, if there is one.
    pub(crate) async fn why_no_call_passes(self: &Arc<Self>) -> Option<GuardAnswer> {
        // No call may come while the guard is unhealthy, so a row of its own finds out whether writing works again.
        if self.has_write_failed.load(Ordering::SeqCst) {
            let header = RowHeader { actor: "guard", action: "trail.check", target: "guard", outcome: "ok" };
            if let Some(block) =
                self.decide(|_, now| vec![GuardRow::new(now, GuardRowKind::Note, header)]).await
            {
                return Some(block);
            }
        }
        let shared = Arc::clone(self);
        let checking = self.with_trail(move |trail| {
            trail.transact(|_, _, _| Vec::new())?;
            if trail.is_disk_full() {
                return Ok(Some(shared.trail_failure_block()));
            }
            Ok(trail.guard().why_no_call_passes(&shared.caller, now()))
        });
        checking.await.unwrap_or_else(|_| Some(self.trail_failure_block()))
    }

    /// The agent's status, unless the trail cannot be read.
    pub(crate) async fn status(self: &Arc<Self>) -> Option<GuardStatus> {
        self.with_trail(|trail| trail.poll().map(|()| trail.guard().status(now()))).await.ok()
    }

    /// Records what the protections found at the model or tool `target`. Returns the first block that results, if any.
    pub(crate) async fn record_findings(
        self: &Arc<Self>,
        target: &str,
        findings: impl IntoIterator<Item = Finding>,
    ) -> Option<GuardAnswer> {
        for finding in findings {
            let (caller, target) = (self.caller.clone(), target.to_owned());
            let record = move |guard: &Guard, now| {
                Vec::from_iter(guard.record_finding(&caller, &target, &finding, now))
            };
            if let Some(block) = self.decide(record).await {
                return Some(block);
            }
        }
        None
    }

    fn trail_failure_block(&self) -> GuardAnswer {
        let reason = "The guard cannot keep its audit trail, so it lets nothing through.";
        let unblock = format!(
            "{} must repair the guard's trail; its standard error says how it failed.",
            self.plan.spec().owner.name
        );
        GuardAnswer::block(Bound::Trail.as_str(), reason, &unblock)
    }

    /// Runs `work` on a blocking thread, since it may wait for the file lock and the disk. Then updates `is_halted`.
    async fn with_trail<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&mut GuardTrail) -> Result<T, TrailFileError> + Send + 'static,
    ) -> Result<T, TrailAccessError> {
        let shared = Arc::clone(self);
        let mut trail = Arc::clone(&self.trail).lock_owned().await;
        let working = tokio::task::spawn_blocking(move || {
            if shared.is_mid_work.swap(true, Ordering::SeqCst) {
                return Err(TrailAccessError::Poisoned);
            }
            let result = work(&mut trail);
            shared.is_mid_work.store(false, Ordering::SeqCst);
            let is_halted = result.is_err() || trail.guard().is_stopped();
            let has_changed = shared
                .is_halted
                .send_if_modified(|was_halted| std::mem::replace(was_halted, is_halted) != is_halted);
            shared.halt_count.fetch_add((has_changed && is_halted).into(), Ordering::SeqCst);
            Ok(result?)
        });
        working.await?
    }
}

fn concerns_owner(row: &GuardRow) -> bool {
    let asks_for_approval = row.expires.is_some();
    let is_parked = row.is_blocked_by(Bound::Identity);
    let is_loop = row.step == GuardRowKind::Protection && row.is_blocked();
    row.is_alert() || asks_for_approval || is_parked || is_loop
}

/// Logs under the target `dryworld::guard`. A call's arguments, its targets and a block's reason may hold a URL's
/// query string or another secret, so they stay in the trail.
fn log_decision(row: &GuardRow) {
    let subject = match row.step {
        GuardRowKind::Request => "call",
        GuardRowKind::Protection => "protection",
        // An allowed result or a meter reading is no news.
        GuardRowKind::Result if row.is_blocked() => "result",
        GuardRowKind::Model if row.tokens.is_none() => "call",
        GuardRowKind::Order => "order",
        GuardRowKind::Result | GuardRowKind::Model | GuardRowKind::Note | GuardRowKind::Plan => return,
    };
    tracing::info!(
        target: "dryworld::guard",
        action = %loggable(&row.action),
        bound = row.bound.as_deref(),
        approval = row.approval.as_deref(),
        "{subject} {}",
        row.outcome
    );
}
