//! The topics whose tests all need Python or Node. `cargo quick` skips them.

pub mod backends;
mod endings;
mod frameworks;
mod init;
mod isolation;
mod launchers;
mod lingering;
mod live_guard;
mod mail;
mod mcp_clients;
mod models;
mod preload;
mod programs;
mod proofs;
mod protections;
mod providers;
mod python;
mod reported_bugs;
mod rest;
pub mod shown_conversation;
mod slack;
mod stripe;
mod verdicts;
mod warm;
mod words;
