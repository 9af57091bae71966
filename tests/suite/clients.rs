//! The commands that start the Python and TypeScript examples. The first use installs the SDKs that they need.

use std::process::Command;
use std::sync::LazyLock;

use crate::quick::assert_slow_test;
use crate::workspace::{CommandOutput, ROOT};

static INSTALLED: LazyLock<CommandOutput> = LazyLock::new(|| {
    CommandOutput::of(Command::new(format!("{ROOT}/tests/install-clients")).output().unwrap()).exits(0)
});

/// The quoted path of a Python that has the SDKs and frameworks.
pub fn python() -> String {
    assert_slow_test("Python");
    LazyLock::force(&INSTALLED);
    format!("'{ROOT}/target/clients/venv/bin/python'")
}

/// The quoted path of `uv`.
pub fn uv() -> String {
    python().replace("/bin/python'", "/bin/uv'")
}

/// The folder of the Node packages that the tests use.
pub fn node_modules() -> String {
    assert_slow_test("Node");
    LazyLock::force(&INSTALLED);
    format!("{ROOT}/agents/typescript/node_modules")
}

/// The command of a Python example.
pub fn python_example(name: &str) -> String {
    format!("{} '{ROOT}/agents/python/{name}.py'", python())
}

/// The command of a TypeScript example.
pub fn typescript_example(name: &str) -> String {
    assert_slow_test("Node");
    LazyLock::force(&INSTALLED);
    format!("node '{ROOT}/agents/typescript/dist/{name}.js'")
}
