//! The tests that cross crates, in one binary. Most run the real command.
//!
//! A test that needs Python, Node or a browser, or that takes more than a few seconds, goes in a module called `slow`:
//! either `mod slow` at the end of its topic's file, or a file in `slow/`. `cargo quick` runs all the others.

// Helpers.
mod clients;
mod loopback;
mod model_server;
mod provider_mock;
mod quick;
mod script;
mod workspace;

// Topics.
mod agents;
mod air;
mod assay;
mod bad_input;
mod broken_guards;
mod command;
mod compare;
mod conversations;
mod determinism;
mod draft_openapi;
mod faults;
mod field_reports;
mod first_minutes;
mod frozen;
mod growth;
mod guard;
mod har;
mod html;
mod incidents;
mod interrupted;
mod invariants;
mod live_guard;
mod logging;
mod manual;
mod network;
mod npm;
mod own_tools;
mod plans;
mod promises;
mod properties;
mod protection_rules;
mod prune_runs;
mod record;
mod replay_command;
mod rust_api;
mod sandbox;
mod search;
mod secrets;
mod slips;
mod slow;
mod store;
mod typescript_types;
mod unfinished_drafts;
mod world;
