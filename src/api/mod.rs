//! The Rust API. It wraps the inner crates' types, so that those can change while this does not.

mod fault_list;
mod fault_list_shrinking;
mod in_process;
#[cfg(feature = "network")]
mod network;
mod replay;
mod run;
mod scenario;
mod search;
#[cfg(feature = "store")]
mod store;
mod tier;
mod variation;

pub use fault_list::FaultList;
#[cfg(feature = "network")]
pub use network::Network;
pub use run::Run;
pub use scenario::Scenario;
pub use search::Findings;
pub use variation::Variation;

/// Why a scenario could not be loaded or run. Each message ends by saying what to do about it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A scenario, a fault or a repro file is badly written.
    #[error("{0}")]
    Input(String),
    /// This machine could not set up a run, or save one.
    #[error("{0}")]
    Machine(String),
}

impl Error {
    fn input(error: impl ToString) -> Self {
        Self::Input(error.to_string())
    }
}
