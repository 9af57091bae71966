//! The wheel, the Python package, its pytest plugin and Ray. The tests themselves are in `tests/python`.

use std::sync::LazyLock;

use crate::clients::python;
use crate::workspace::{CommandOutput, ROOT, Workspace};

/// The Python of a venv into which the wheel was installed.
static INSTALLED: LazyLock<String> = LazyLock::new(|| {
    let venv = format!("{}/wheel", env!("CARGO_TARGET_TMPDIR"));
    let install = format!("'{ROOT}/tests/python/install-wheel' {} '{venv}'", python());
    CommandOutput::of(Workspace::new().program(&install).output().unwrap()).exits(0);
    format!("'{venv}/bin/python'")
});

fn passes(file: &str) {
    let here = Workspace::new();
    let options = "-q -p no:cacheprovider --basetemp=scratch";
    let pytest = format!("{} -m pytest {options} '{ROOT}/tests/python/{file}'", *INSTALLED);
    CommandOutput::of(here.program(&pytest).output().unwrap()).exits(0);
}

#[test]
fn the_wheel_works_with_nothing_else_installed() {
    passes("test_wheel.py");
}

#[test]
fn the_python_package_passes_its_tests() {
    passes("test_package.py");
}

#[test]
fn scenarios_and_repro_files_are_pytest_tests() {
    passes("test_plugin.py");
}

#[test]
fn a_langgraph_agent_of_plain_functions_is_caught_refunding_twice() {
    passes("test_refund_agent.py");
}

#[test]
fn the_github_action_ends_as_the_command_did() {
    passes("test_action.py");
}

#[test]
fn a_ray_sweep_that_loses_a_worker_has_the_digest_of_a_local_one() {
    passes("test_ray.py");
}
