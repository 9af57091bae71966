//! The files that `init` writes for each language. The project file is last in each list, so that it never names a file
//! that could not be written.

use std::path::Path;

use crate::project;

/// A file that `init` writes.
pub(super) struct Template {
    pub(super) path: &'static str,
    /// What it is for, as `init` prints it.
    pub(super) purpose: &'static str,
    pub(super) text: &'static str,
}

pub(super) const NODE_TEST: &str = "dryworld.test.mts";
pub(super) const WORKFLOW: &str = ".github/workflows/dryworld.yml";
const PYTHON_WORKFLOW: &str = include_str!("../../../templates/workflow.yml");
const NODE_WORKFLOW: &str = include_str!("../../../templates/node/workflow.yml");

const SCENARIO: Template = Template {
    path: "scenarios/pay-supplier.yaml",
    purpose: "a task, its world, and what should come of it",
    text: include_str!("../../../templates/scenario.yaml"),
};
const PLAN: Template = Template {
    path: "plan.yaml",
    purpose: "the bounds that the guard can hold it to",
    text: include_str!("../../../templates/plan.yaml"),
};

pub(super) const PYTHON: &[Template] = &[
    SCENARIO,
    Template {
        path: "example_agent.py",
        purpose: "an agent with one bug",
        text: include_str!("../../../templates/example_agent.py"),
    },
    PLAN,
    Template { path: WORKFLOW, purpose: "a CI job", text: PYTHON_WORKFLOW },
    Template {
        path: project::FILE,
        purpose: "what a bare `dryworld run` tests",
        text: include_str!("../../../templates/dryworld.yaml"),
    },
];

/// A `.mts` file is an ES module, whatever `type` the package has.
pub(super) const NODE: &[Template] = &[
    SCENARIO,
    Template {
        path: "example-agent.mts",
        purpose: "an agent with one bug",
        text: include_str!("../../../templates/node/example-agent.mts"),
    },
    Template {
        path: "example-model.mts",
        purpose: "a stand-in for its model, so that you need no key",
        text: include_str!("../../../templates/node/example-model.mts"),
    },
    Template {
        path: NODE_TEST,
        purpose: "a Vitest test for each scenario and saved failure",
        text: include_str!("../../../templates/node/dryworld.test.mts"),
    },
    PLAN,
    Template { path: WORKFLOW, purpose: "a CI job", text: NODE_WORKFLOW },
    Template {
        path: project::FILE,
        purpose: "the agent to test, and how",
        text: include_str!("../../../templates/node/dryworld.yaml"),
    },
];

/// The CI job for the user's own agent. It installs the agent's packages, if the folder has a list of them.
pub(super) fn workflow_for_own_agent() -> String {
    if Path::new("package.json").exists() {
        let test =
            NODE_WORKFLOW.lines().find(|line| line.contains(NODE_TEST)).expect("the job runs the test");
        let run = "        run: npx --no-install dryworld run --isolate --junit .dryworld/junit.xml";
        return NODE_WORKFLOW.replace(test, run);
    }
    let install = if Path::new("requirements.txt").exists() {
        "      - name: Install the agent's packages\n        run: python -m pip install -r requirements.txt\n"
    } else {
        "      # Add a step here that installs your agent's packages.\n"
    };
    let next_step = "      - name: Allow the user namespaces";
    PYTHON_WORKFLOW.replace(next_step, &format!("{install}{next_step}"))
}
