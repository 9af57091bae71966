//! An async runtime on a thread of its own, for blocking calls that are made from inside another runtime.

use std::io;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Instant;

use tokio::runtime::Handle;
use tokio_util::sync::DropGuard;

use super::connection::{ConnectionError, INTERRUPT_POLL, Limits};
use crate::Interrupt;

/// A runtime that lasts until this is dropped.
pub(super) struct BackgroundRuntime {
    handle: Handle,
    _stop: DropGuard,
}

impl BackgroundRuntime {
    pub(super) fn start() -> io::Result<Self> {
        let runtime = dryworld_gateway::runtime()?;
        let stop = Interrupt::new();
        let started = Self { handle: runtime.handle().clone(), _stop: stop.clone().drop_guard() };
        std::thread::spawn(move || runtime.block_on(stop.cancelled()));
        Ok(started)
    }

    /// Runs `work`, and waits for it within `limits`.
    pub(super) fn wait_for<T: Send + 'static>(
        &self,
        limits: &Limits,
        work: impl Future<Output = Result<T, ConnectionError>> + Send + 'static,
    ) -> Result<T, ConnectionError> {
        let (sender, outcome) = channel();
        self.handle.spawn(async move { sender.send(work.await).is_ok() });
        let began = Instant::now();
        loop {
            match outcome.recv_timeout(INTERRUPT_POLL) {
                Ok(outcome) => return outcome,
                Err(RecvTimeoutError::Timeout) => limits.check(began)?,
                Err(RecvTimeoutError::Disconnected) => return Err(ConnectionError::Ended),
            }
        }
    }
}
