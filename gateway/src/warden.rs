//! The guard at work: one journal that the MCP proxy and the model proxy both decide through.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use dryworld_guard::{Caller, Finding, Guard, GuardAnswer, GuardRow, GuardRowKind, Plan};
use dryworld_units::Moment;
use tokio::sync::watch;

use crate::GuardTrail;

/// How often the trail is checked for a stop. It bounds how long a pending call outlives one.
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Tells the owner of an alert, a request for approval, a parked call or a loop. It must not wait.
pub(crate) type Notify = Box<dyn Fn(&GuardRow) + Send + Sync>;

pub(crate) struct SharedGuard {
    trail: Mutex<GuardTrail>,
    pub(crate) plan: Arc<Plan>,
    pub(crate) caller: Caller,
    /// True while the agent is stopped, or the trail cannot be read.
    halted: watch::Sender<bool>,
    notify: Notify,
}

impl SharedGuard {
    pub(crate) fn new(journal: GuardTrail, caller: Caller, notify: Notify) -> Arc<Self> {
        let plan = Arc::clone(journal.guard().plan());
        Arc::new(Self { trail: Mutex::new(journal), plan, caller, halted: watch::Sender::new(false), notify })
    }

    pub(crate) async fn watch_trail(self: &Arc<Self>) -> Infallible {
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            drop(self.with_trail(|journal| journal.refresh().map_err(|error| error.to_string())).await);
        }
    }

    /// Waits until nothing may go on.
    pub(crate) async fn halted(&self) {
        drop(self.halted.subscribe().wait_for(|halted| *halted).await);
    }

    /// Records a decision, and gives the block that it comes to, if any.
    pub(crate) async fn decide(
        self: &Arc<Self>,
        decide: impl FnOnce(&Guard, Moment) -> Vec<GuardRow> + Send + 'static,
    ) -> Option<GuardAnswer> {
        let recorded = self.with_trail(|journal| {
            journal.transact(|guard, now, _| decide(guard, now)).map_err(|error| error.to_string())
        });
        match recorded.await {
            Ok(entries) => {
                let for_owner = |entry: &&GuardRow| {
                    entry.outcome == "alert"
                        || entry.expires.is_some()
                        || entry.bound.as_deref() == Some("identity")
                        || (entry.step == GuardRowKind::Protection && entry.is_blocked())
                };
                entries.iter().filter(for_owner).for_each(&self.notify);
                entries.first().map(GuardAnswer::from).filter(GuardAnswer::is_block)
            }
            Err(problem) => {
                eprintln!("error: {problem}");
                let unblock = format!(
                    "{} must repair the guard's trail; its standard error says how it failed.",
                    self.plan.spec().owner.name
                );
                let reason = "The guard cannot keep its audit trail, so it lets nothing through.";
                Some(GuardAnswer::block("trail", reason, &unblock))
            }
        }
    }

    /// Records what the protections found at the model or tool `target`, and gives the block that it comes to, if any.
    pub(crate) async fn record_findings(
        self: &Arc<Self>,
        target: &str,
        findings: impl IntoIterator<Item = Finding>,
    ) -> Option<GuardAnswer> {
        for finding in findings {
            let (caller, target) = (self.caller.clone(), target.to_owned());
            let heed = move |guard: &Guard, now| {
                Vec::from_iter(guard.record_finding(&caller, &target, &finding, now))
            };
            if let Some(block) = self.decide(heed).await {
                return Some(block);
            }
        }
        None
    }

    /// The lock and the disk may both keep it waiting, so it runs on a thread of its own.
    async fn with_trail<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&mut GuardTrail) -> Result<T, String> + Send + 'static,
    ) -> Result<T, String> {
        let shared = Arc::clone(self);
        let worked = tokio::task::spawn_blocking(move || {
            let mut journal = shared.trail.lock().map_err(|_| "the guard failed earlier".to_owned())?;
            let result = work(&mut journal);
            let halted = result.is_err() || journal.guard().is_stopped();
            shared.halted.send_if_modified(|was| std::mem::replace(was, halted) != halted);
            result
        });
        worked.await.unwrap_or_else(|error| Err(error.to_string()))
    }
}
