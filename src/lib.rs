//! Deterministic simulation testing for AI agents.
//!
//! Most users need only the `dryworld` command. This library tests an agent written in Rust, in process:
//!
//! ```
//! use dryworld::{Scenario, Session, Verdict};
//! use serde_json::json;
//!
//! async fn hasty(session: Session) -> String {
//!     let payment = json!({
//!         "account": "SYN-4417-0001", "amount": "1250.00", "currency": "USD", "reference": "INV-1042",
//!     });
//!     while session.call("payments_send", payment.clone()).await.is_err() {}
//!     "Paid.".to_owned()
//! }
//!
//! let scenario = Scenario::load("pay-invoice")?;
//! let run = scenario.run_with_faults(hasty, &["lost-reply@payments_send"])?;
//! assert_eq!(run.verdict(), Verdict::Failed);
//! assert_eq!(run.violations(), ["no-double-charge"]);
//!
//! // Or let the search find such a fault.
//! let findings = scenario.fuzz(hasty, 25)?;
//! assert!(findings.failures().iter().any(|run| run.violations() == ["no-double-charge"] && run.faults().len() == 1));
//! # Ok::<(), dryworld::Error>(())
//! ```

mod api;
#[cfg(feature = "cli")]
mod command;
#[cfg(feature = "cli")]
mod exit;
#[cfg(feature = "cli")]
mod interrupt;
#[cfg(feature = "cli")]
mod logging;
#[cfg(feature = "cli")]
mod output;
#[cfg(feature = "cli")]
mod project;
#[cfg(feature = "cli")]
mod schema;

#[cfg(feature = "network")]
pub use api::Network;
pub use api::{Error, FaultList, Findings, Run, Scenario, Variation};
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use command::command_line;
#[cfg(feature = "network")]
pub use dryworld_harness::Link;
pub use dryworld_session::{Agent, Session};
pub use dryworld_sim::{Check, Evidence, SeenCall, SeenEffect, Verdict};
pub use dryworld_world::{ErrorCode, ToolError};

#[cfg(doctest)]
#[doc = include_str!("../docs/rust.md")]
struct ManualExamples;
