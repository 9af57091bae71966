//! The tests that cross crates, in one binary. Most drive the real command.

mod agents;
mod bad_input;
mod checklist;
mod clients;
mod command;
mod conversations;
mod determinism;
mod faults;
mod field_reports;
mod frameworks;
mod frozen;
mod guard;
mod invariants;
mod live_guard;
mod model_server;
mod models;
mod own_tools;
mod plans;
mod programs;
mod properties;
mod script;
mod store;
mod stripe;
mod warm;
mod workspace;
mod world;
