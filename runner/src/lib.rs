//! Tests an agent over many runs: sweeps, searches, replays and comparisons, and the store that keeps their runs.
//!
//! A [`RunConfig`] says what to test, a [`TestDriver`] makes the runs, and the types in [`results`] hold the outcome.
//! Whether a command passed is decided here. This crate parses no command line, prints nothing and ends no process:
//! it tells an [`Observer`] of its progress, and returns results for a report to render.

pub mod compare;
mod config;
mod driver;
mod error;
mod files;
mod fuzz;
pub mod merge;
pub mod numbers;
mod observer;
pub mod replay;
pub mod results;
mod run_log;
mod shrinking;
pub mod statistics;
pub mod status;
pub mod store;
mod sweep;
pub mod verdict;

pub use config::RunConfig;
pub use driver::TestDriver;
pub use dryworld_catalog as catalog;
pub use error::RunError;
pub use fuzz::Fuzz;
pub use observer::Observer;
pub use sweep::Sweep;
