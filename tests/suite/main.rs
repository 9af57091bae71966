//! The tests that cross crates, in one binary. Most drive the real command.

mod agents;
mod bad_input;
mod checklist;
mod clients;
mod command;
mod determinism;
mod faults;
mod frozen;
mod guard;
mod invariants;
mod live_guard;
mod plans;
mod programs;
mod properties;
mod script;
mod store;
mod workspace;
mod world;
