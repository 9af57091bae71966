//! What `init` does to a Node project's package.json, so that the example's test can run.

use std::fs;
use std::io;
use std::path::Path;

use dryworld_report::terminal::{row, warn};

use super::files::{cannot_write, replace_file};
use super::package_json::PackageJson;
use super::templates::NODE_TEST;
use crate::exit::CliError;

const FILE: &str = "package.json";
/// The test script that `npm init` writes.
const PLACEHOLDER_SCRIPT: &str = r#"echo "Error: no test specified" && exit 1"#;
const TEST_SCRIPT: &str = "vitest run";
/// The packages that the templates need. The tests use these versions, from agents/typescript.
const DEV_DEPENDENCIES: [(&str, &str); 3] =
    [("@types/node", "^20.19.43"), ("tsx", "^4.23.18"), ("vitest", "^4.1.12")];
/// The lock files of the package managers other than npm.
const LOCK_FILES: [(&str, &str); 3] =
    [("pnpm-lock.yaml", "pnpm"), ("yarn.lock", "yarn"), ("bun.lock", "bun")];

/// A package.json with what the templates need added, but not yet saved.
pub(super) struct NodeProject {
    package: PackageJson,
    /// What was added, in words.
    additions: Vec<&'static str>,
}

impl NodeProject {
    /// `None` if the folder has no package.json, or is a Python project that has one as well.
    pub(super) fn in_current_folder() -> Result<Option<Self>, CliError> {
        if Path::new("pyproject.toml").exists() {
            return Ok(None);
        }
        let refuse = |error: &dyn std::error::Error| {
            CliError::Usage(format!("cannot read {FILE}: {error}. Mend it, and run `dryworld init` again."))
        };
        let text = match fs::read_to_string(FILE) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            read => read.map_err(|error| refuse(&error))?,
        };
        let mut package = PackageJson::parse(text).map_err(|error| refuse(&error))?;
        let mut additions = Vec::new();
        if package.test_script().is_none_or(|script| script == PLACEHOLDER_SCRIPT) {
            package.set("scripts", "test", TEST_SCRIPT);
            additions.push("a test script");
        }
        for (name, version) in DEV_DEPENDENCIES {
            if !package.depends_on(name) {
                package.set("devDependencies", name, version);
                additions.push(name);
            }
        }
        Ok(Some(Self { package, additions }))
    }

    /// Saves the additions, and returns the row that `init` prints for the file.
    pub(super) fn save(&self) -> Result<Vec<String>, CliError> {
        if self.additions.is_empty() {
            return Ok(row(["kept", FILE, "it has all that the test needs"]));
        }
        replace_file(Path::new(FILE), self.package.text()).map_err(|error| cannot_write(FILE, &error))?;
        Ok(row(["changed", FILE, &format!("added {}", self.additions.join(", "))]))
    }

    /// The command that runs the example's test. Warns if our own package is missing.
    pub(super) fn next_command(&self) -> String {
        // `init` never adds it by name, since the registry's package of that name is not ours.
        if !self.package.depends_on("dryworld") {
            warn(
                "note",
                "the example imports the dryworld package, which is on no registry. Install its file first: npm install --save-dev ./vendor/dryworld-VERSION.tgz",
            );
        }
        let runs_vitest = self.package.test_script().is_some_and(|script| script == TEST_SCRIPT);
        let test = if runs_vitest { "npm test".to_owned() } else { format!("npx vitest run {NODE_TEST}") };
        if DEV_DEPENDENCIES.iter().all(|(name, _)| Path::new("node_modules").join(name).exists()) {
            return test;
        }
        let manager = LOCK_FILES.iter().find(|(file, _)| Path::new(file).exists());
        format!("{} install && {test}", manager.map_or("npm", |(_, manager)| manager))
    }
}
