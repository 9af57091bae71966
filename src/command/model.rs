//! The options of the model proxy.

use std::sync::Arc;

use dryworld_gateway::ModelServers;
use dryworld_harness::{Mask, ModelSettings};
use dryworld_sim::Scenario;
use dryworld_units::{Money, Price};

use super::options::amend_scenarios;
use crate::exit::CliError;

/// The flags that work through a scenario, or on its prices.
pub(super) const SCENARIO_FLAGS: &[&str] = &["local_tool", "wraps", "price", "max_cost"];

/// What the agent is run for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum RunPurpose {
    /// Requests go wherever the environment points.
    Test,
    /// Only `--upstream` may stand behind the tape, and each of its answers is a sample of its own.
    Replay,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Its model")]
pub(super) struct ModelOptions {
    /// The real model endpoint, like http://127.0.0.1:8080/v1 [default: where the environment points]
    #[arg(long, value_name = "URL")]
    upstream: Option<String>,
    /// Ask the model afresh in every run, and share no answer
    #[arg(long)]
    fresh: bool,
    /// Ignore `dates`, `ids` or a regular expression when a request is matched with the tape. Repeatable
    #[arg(long, value_name = "WHAT")]
    mask: Vec<Mask>,
    /// A tool that the model may ask for, and that changes nothing outside the agent. Repeatable
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    local_tool: Vec<String>,
    /// A tool of the agent's that calls one of the world's, like refund_order=payments_refund. Repeatable
    #[arg(long, value_name = "NAME=TOOL", value_parser = pair)]
    wraps: Vec<(String, String)>,
    /// What a million tokens cost in and out, like 'gpt-*=2.50,10.00 USD'. Repeatable
    #[arg(long, value_name = "MODEL=IN,OUT CURRENCY", value_parser = price)]
    price: Vec<(String, Price)>,
    /// Stop once this much is spent on models, like '5.00 USD'
    #[arg(long, value_name = "MONEY")]
    max_cost: Option<Money>,
    /// Stop once this many tokens are used
    #[arg(long, value_name = "N")]
    max_tokens: Option<u64>,
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (name, tool) = text.split_once('=').ok_or("write it like refund_order=payments_refund")?;
    Ok((name.to_owned(), tool.to_owned()))
}

fn price(text: &str) -> Result<(String, Price), String> {
    let parts = text.rsplit_once('=').and_then(|(model, both)| Some((model, both.split_once(',')?)));
    let (model, (input, output)) = parts.ok_or("write it like 'gpt-*=2.50,10.00 USD'")?;
    let output: Money = output.trim().parse().map_err(|error| format!("{error}"))?;
    let input = Money::from_parts(input.trim(), output.currency()).map_err(|error| error.to_string())?;
    Ok((model.trim().to_owned(), Price { input, output }))
}

/// Where the environment, or `upstream`, says that the real models are.
pub(super) fn servers(upstream: Option<&str>) -> Result<ModelServers, CliError> {
    ModelServers::new(upstream, |name| std::env::var(name).ok()).map_err(CliError::Usage)
}

impl ModelOptions {
    pub(super) fn settings(&self, purpose: RunPurpose) -> Result<ModelSettings, CliError> {
        let live = purpose == RunPurpose::Test || self.upstream.is_some();
        Ok(ModelSettings {
            servers: live.then(|| servers(self.upstream.as_deref())).transpose()?,
            fresh: self.fresh || purpose == RunPurpose::Replay,
            masks: self.mask.clone(),
            max_cost: self.max_cost,
            max_tokens: self.max_tokens,
        })
    }

    /// Gives each scenario the prices, and what was said of the agent's own tools.
    pub(super) fn apply<'a>(
        &self,
        scenarios: impl IntoIterator<Item = &'a mut Arc<Scenario>>,
    ) -> Result<(), CliError> {
        amend_scenarios(scenarios, |spec| {
            spec.prices.0.extend(self.price.iter().cloned());
            let new: Vec<String> =
                self.local_tool.iter().filter(|name| !spec.local_tools.contains(name)).cloned().collect();
            spec.local_tools.extend(new);
            spec.wraps.extend(self.wraps.iter().cloned());
        })
    }
}
