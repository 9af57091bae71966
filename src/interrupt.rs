//! Handles Ctrl-C and SIGTERM.

use std::sync::LazyLock;

use dryworld_harness::Interrupt;

use crate::exit::Exit;

/// Returns a token that the first Ctrl-C or SIGTERM cancels. A second signal ends the process at once, and each agent's
/// supervisor then kills the agent. Every call returns the same token.
pub(crate) fn install_interrupt_handler() -> Interrupt {
    static INSTALLED: LazyLock<Interrupt> = LazyLock::new(install);
    INSTALLED.clone()
}

fn install() -> Interrupt {
    let interrupt = Interrupt::new();
    let token = interrupt.clone();
    // If the handler cannot be set, a signal ends the process, which is safe too.
    let _ = ctrlc::set_handler(move || {
        if token.is_cancelled() {
            std::process::exit(Exit::NotJudged.code().into());
        }
        token.cancel();
    });
    interrupt
}
