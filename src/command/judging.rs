//! The flags that add to how runs are judged: a grader, and the invariants that must be exercised.

use std::sync::Arc;

use dryworld_harness::{GraderClient, ModelGrader};
use dryworld_input::unknown_name;
use dryworld_sim::{RECOVERS, Scenario};

use super::options::amend_scenarios;
use crate::exit::CliError;

const GRADER_KEY_VARIABLE: &str = "DRYWORLD_GRADER_KEY";

/// The flags that name the model that grades.
#[derive(clap::Args, Clone, Default)]
pub(super) struct GraderOptions {
    /// The model that judges what the agent says
    #[arg(long, value_name = "MODEL", requires = "grader_url")]
    pub(super) grader: Option<String>,
    /// Its endpoint, like https://api.openai.com/v1. Its key, if any, is in DRYWORLD_GRADER_KEY
    #[arg(long, value_name = "URL", requires = "grader")]
    grader_url: Option<String>,
}

impl GraderOptions {
    /// The client of the grader, if one was named.
    pub(super) fn client(&self) -> Result<Option<GraderClient>, CliError> {
        let (Some(model), Some(url)) = (&self.grader, &self.grader_url) else { return Ok(None) };
        model_client(model, url, GRADER_KEY_VARIABLE, "--grader-url").map(Some)
    }

    /// The grader of runs, if one was named.
    pub(super) fn for_runs(&self) -> Result<Option<Arc<ModelGrader>>, CliError> {
        Ok(self.client()?.map(|client| Arc::new(ModelGrader::new(client))))
    }
}

/// A client of `model` at `url`, which `url_flag` gave. Its key, if any, is in the variable `key_variable`.
pub(super) fn model_client(
    model: &str,
    url: &str,
    key_variable: &str,
    url_flag: &str,
) -> Result<GraderClient, CliError> {
    let key = std::env::var(key_variable).ok().filter(|key| !key.is_empty());
    GraderClient::new(model, url, key).map_err(|error| CliError::Usage(format!("{url_flag}: {error}")))
}

/// The flag that names the invariants without which there is no pass.
#[derive(clap::Args, Clone, Default)]
pub(super) struct RequireOptions {
    /// Exit 3 unless some run exercises each of these invariants. Naming `recovers` also switches it on
    #[arg(long, value_name = "INVARIANT,...", value_delimiter = ',')]
    pub(super) require: Vec<String>,
    /// Invariants that are switched on like those of `--require`, but need not be exercised.
    #[arg(skip)]
    pub(super) switched_on: Vec<String>,
}

impl RequireOptions {
    /// Switches on the optional invariants that are named, and checks that some scenario has each name.
    pub(super) fn apply(&self, scenarios: &mut [Arc<Scenario>]) -> Result<(), CliError> {
        let mut names = self.require.iter().chain(&self.switched_on);
        if names.clone().any(|name| name == RECOVERS) {
            amend_scenarios(&mut *scenarios, |spec| spec.recovers = true)?;
        }
        let known: Vec<&str> =
            scenarios.iter().flat_map(|scenario| scenario.invariants()).chain([RECOVERS]).collect();
        match names.find(|name| !known.contains(&name.as_str())) {
            Some(name) => {
                Err(CliError::Usage(format!("--require: {}", unknown_name("invariant", name, known))))
            }
            None => Ok(()),
        }
    }
}
