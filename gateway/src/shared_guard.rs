//! The live guard as the MCP proxy and the model proxy share it, across their concurrent requests.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use dryworld_guard::{Bound, Caller, Finding, Guard, GuardAnswer, GuardRow, GuardRowKind, Plan};
use dryworld_units::Moment;
use tokio::sync::watch;
use tokio::task::JoinError;

use crate::log_text::loggable;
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
    trail: Mutex<GuardTrail>,
    pub(crate) plan: Arc<Plan>,
    pub(crate) caller: Caller,
    /// True while the agent is stopped, or the trail cannot be read.
    is_halted: watch::Sender<bool>,
    notify: Notify,
}

impl SharedGuard {
    pub(crate) fn new(trail: GuardTrail, caller: Caller, notify: Notify) -> Arc<Self> {
        let plan = Arc::clone(trail.guard().plan());
        Arc::new(Self {
            trail: Mutex::new(trail),
            plan,
            caller,
            is_halted: watch::Sender::new(false),
            notify,
        })
    }

    /// Keeps reading the rows that other processes add, so that a stop is seen even while no call comes in.
    pub(crate) async fn watch_trail(self: &Arc<Self>) -> Infallible {
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            // A failure halts the guard, and the next decision reports it.
            let _ = self.with_trail(GuardTrail::refresh).await;
        }
    }

    /// Waits until the agent is stopped or the trail fails.
    pub(crate) async fn halted(&self) {
        drop(self.is_halted.subscribe().wait_for(|is_halted| *is_halted).await);
    }

    /// Writes the rows that `decide` returns, of which the first is the decision. Returns the block, if it is one.
    /// If the rows cannot be written, that is a block too.
    pub(crate) async fn decide(
        self: &Arc<Self>,
        decide: impl FnOnce(&Guard, Moment) -> Vec<GuardRow> + Send + 'static,
    ) -> Option<GuardAnswer> {
        let rows = match self.with_trail(|trail| trail.transact(|guard, now, _| decide(guard, now))).await {
            Ok(rows) => rows,
            Err(error) => {
                eprintln!("error: {error}");
                return Some(self.trail_failure_block());
            }
        };
        for row in rows.iter().filter(|row| concerns_owner(row)) {
            (self.notify)(row);
        }
        let decision = rows.first()?;
        log_decision(decision);
        decision.is_blocked().then(|| GuardAnswer::from(decision))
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
        let working = tokio::task::spawn_blocking(move || {
            let mut trail = shared.trail.lock().map_err(|_| TrailAccessError::Poisoned)?;
            let result = work(&mut trail);
            let is_halted = result.is_err() || trail.guard().is_stopped();
            shared
                .is_halted
                .send_if_modified(|was_halted| std::mem::replace(was_halted, is_halted) != is_halted);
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
