//! The topics whose tests all need Python or Node. `cargo quick` skips them.

mod frameworks;
mod isolation;
mod mail;
mod mcp_clients;
mod models;
mod programs;
mod protections;
mod python;
mod rest;
mod slack;
mod stripe;
mod warm;
