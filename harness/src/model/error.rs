//! Why a request to a model got no answer. None of these is the agent's fault, so the run is cut off and not judged.

use std::io;
use std::sync::Arc;

use dryworld_sim::CutOff;
use dryworld_units::Money;
use tokio::task::JoinError;

/// The reason that neither the tape nor a server answered a request to a model.
#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum ModelCallError {
    /// `--max-cost` cannot be enforced, because the model has no price in its currency.
    #[error("--max-cost needs a price in {currency} for the model `{model}`. Give it with --price.")]
    NoPrice { currency: &'static str, model: String },
    /// `--max-cost` is reached.
    #[error("The cap of {0} on model calls is spent. --max-cost raises it.")]
    CostCapReached(Money),
    /// `--max-tokens` is reached.
    #[error("The cap of {0} tokens is spent. --max-tokens raises it.")]
    TokenCapReached(u64),
    /// The server gave no usable answer, even when asked again.
    #[error("No answer came from the model's server at {host}: {why}. The agent is not to blame.")]
    Outage { host: String, why: String },
    /// The agent ended while its request waited behind those of other runs.
    #[error(
        "The agent ended while the provider's rate limit held its model request back. The agent is not to blame. Try --jobs 1."
    )]
    GaveUpBehindRateLimit,
    /// The request is not on the tape, and there is no server to ask.
    #[error(
        "The tape has no answer to the agent's model request {number}. {difference} If your change to the agent explains that, give --upstream with your model's URL, such as --upstream \"$OPENAI_BASE_URL\". If only a date or a random id differs, add --mask dates or --mask ids instead."
    )]
    NotOnTape {
        /// The request's place in its run, counting from 1.
        number: usize,
        /// How it differs from the nearest request on the tape.
        difference: String,
    },
    /// The runtime on which servers are called could not be made.
    #[error("The model proxy could not start: {0}.")]
    NoRuntime(Arc<io::Error>),
    /// The task that called the server panicked.
    #[error("{0}")]
    Panicked(Arc<JoinError>),
}

impl ModelCallError {
    /// Whether the command has spent all that the user allowed.
    pub(super) fn is_cap_reached(&self) -> bool {
        matches!(self, Self::CostCapReached(_) | Self::TokenCapReached(_))
    }

    /// How the run that made the request ends.
    pub(crate) fn cut_off(&self) -> CutOff {
        if self.is_cap_reached() {
            CutOff::Spent(self.to_string())
        } else {
            CutOff::NoModel(self.to_string())
        }
    }
}
