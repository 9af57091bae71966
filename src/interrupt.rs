//! Handles Ctrl-C and SIGTERM.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use dryworld_harness::Interrupt;

use crate::exit::Exit;

/// Signals that come within this time count as one. A launcher such as `npx` passes on a Ctrl-C that the terminal has
/// already sent to us.
const SAME_SIGNAL: Duration = Duration::from_millis(250);

/// Returns a token that the first Ctrl-C or SIGTERM cancels. A second signal ends the process at once, and each agent's
/// supervisor then kills the agent. Every call returns the same token.
pub(crate) fn install_interrupt_handler() -> Interrupt {
    static INSTALLED: LazyLock<Interrupt> = LazyLock::new(install);
    INSTALLED.clone()
}

fn install() -> Interrupt {
    let interrupt = Interrupt::new();
    let token = interrupt.clone();
    let mut first_signal = None;
    // If the handler cannot be set, a signal ends the process, which is safe too.
    let _ = ctrlc::set_handler(move || {
        if first_signal.get_or_insert_with(Instant::now).elapsed() > SAME_SIGNAL {
            std::process::exit(Exit::NotJudged.code().into());
        }
        token.cancel();
    });
    interrupt
}
