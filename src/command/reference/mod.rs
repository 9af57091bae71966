//! Generates the pages of `docs/reference` from the code, and fails when one is stale.
//!
//! These are unit tests because the tree of commands is private to this crate.

mod built_in;
mod checks;
mod commands;
mod files;
mod markdown;
mod tools;

use std::path::Path;
use std::{env, fs};

const REGENERATE: &str = "INSTA_UPDATE=always cargo test --lib reference";

/// Compares a generated page with the stored one. With `INSTA_UPDATE=always` it first overwrites the stored
/// one.
fn assert_page_is_current(file: &str, title: &str, body: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/reference").join(file);
    let page = format!("# {title}\n\nGenerated from the code by `{REGENERATE}`.\n\n{}\n", body.trim_end());
    if env::var("INSTA_UPDATE").is_ok_and(|value| value == "always") {
        fs::write(&path, &page).unwrap();
    }
    let stored = fs::read_to_string(&path).unwrap_or_default();
    let line = 1 + stored.lines().zip(page.lines()).take_while(|(old, new)| old == new).count();
    assert!(stored == page, "docs/reference/{file}:{line} is stale. Run `{REGENERATE}`.");
}

#[test]
fn the_commands_page_is_current() {
    assert_page_is_current("commands.md", "Commands and flags", &commands::page());
}

#[test]
fn the_tools_page_is_current() {
    assert_page_is_current("tools.md", "Built-in tools", &tools::page());
}

#[test]
fn the_faults_page_is_current() {
    assert_page_is_current("faults.md", "Fault kinds and built-in invariants", &built_in::faults());
}

#[test]
fn the_scenarios_page_is_current() {
    assert_page_is_current("scenarios.md", "Built-in scenarios", &built_in::scenarios());
}

#[test]
fn the_agents_page_is_current() {
    assert_page_is_current("agents.md", "Built-in agents", &built_in::agents());
}

#[test]
fn the_checks_page_is_current() {
    assert_page_is_current("checks.md", "Cases, controls and checks", &checks::page());
}

#[test]
fn the_files_page_is_current() {
    assert_page_is_current("files.md", "The keys of each file", &files::page());
}
