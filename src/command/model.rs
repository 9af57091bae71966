//! The options of the proxy through which an agent reaches its language model.

use std::sync::Arc;

use dryworld_gateway::ModelServers;
use dryworld_harness::{Mask, ModelSettings};
use dryworld_sim::Scenario;
use dryworld_units::{Money, MoneyError, Price, Rate, Tokens};

use super::options::{amend_scenarios, own_or_shared, parse_listed_name};
use crate::exit::CliError;

/// The ids of the flags that have an effect only with a scenario, because they change it or use its prices.
pub(super) const SCENARIO_FLAGS: &[&str] = &["local_tool", "wraps", "price", "max_cost"];

/// The purpose for which an agent is run, which decides where its requests to a model may go.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum RunPurpose {
    /// A new test. Requests go to `--upstream`, or else to where the environment points.
    Test,
    /// A replay. A request that is not on the tape goes only to `--upstream`, and its answer is not shared
    /// with other runs.
    Replay,
}

/// The flags for the agent's model: where it is, what it costs, and which tools it may ask for.
#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Its model")]
pub(super) struct ModelOptions {
    /// The real model endpoint, like http://127.0.0.1:8080/v1 [default: where the environment points]
    #[arg(long, value_name = "URL")]
    pub(super) upstream: Option<String>,
    /// The project file's `upstream`. Unlike the flag, it never makes a replay call a real model.
    #[arg(skip)]
    pub(super) project_upstream: Option<String>,
    /// Ask the model afresh in every run, and share no answer
    #[arg(long)]
    pub(super) fresh: bool,
    /// Ignore `dates`, `ids` or a regular expression when a request is matched with the tape. Repeatable
    #[arg(long, value_name = "WHAT")]
    mask: Vec<Mask>,
    /// A tool that the model may ask for, and that changes nothing outside the agent. Repeatable
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = parse_listed_name)]
    local_tool: Vec<String>,
    /// A tool of the agent's that calls one of the world's, like refund_order=payments_refund. Repeatable
    #[arg(long, value_name = "NAME=TOOL", value_delimiter = ',', value_parser = parse_wrapper)]
    wraps: Vec<(String, String)>,
    /// What a million tokens cost in and out, like 'gpt-*=2.50,10.00 USD'. Prices for a cache read, a cache write and a long cache write may follow OUT. Repeatable
    #[arg(long, value_name = "MODEL=IN,OUT CURRENCY", value_parser = parse_price)]
    price: Vec<(String, Price)>,
    /// Stop once this much is spent on models, like '5.00 USD'
    #[arg(long, value_name = "MONEY")]
    max_cost: Option<Money>,
    /// Stop once this many tokens are used
    #[arg(long, value_name = "N")]
    max_tokens: Option<u64>,
}

/// Parses `NAME=TOOL` into the agent's name for a tool, and the world's tool that it calls.
fn parse_wrapper(text: &str) -> Result<(String, String), &'static str> {
    let (name, tool) = text.split_once('=').ok_or("write it like refund_order=payments_refund")?;
    Ok((name.trim().to_owned(), tool.trim().to_owned()))
}

/// Why a text is not a model's price.
#[derive(Debug, thiserror::Error)]
enum InvalidPrice {
    #[error("write it like 'gpt-*=2.50,10.00 USD'")]
    Form,
    #[error("that has several prices in one value. Repeat the flag for each")]
    Several,
    #[error(
        "the third price is for a cache read, and is above the first. Use a point for decimals, and nothing between thousands"
    )]
    CacheRead,
    #[error(transparent)]
    Amount(#[from] MoneyError),
}

/// Parses `MODEL=IN,OUT CURRENCY` into a pattern of model names and their price. Cache prices may follow `OUT`, in the
/// order of [`Price`]'s fields.
fn parse_price(text: &str) -> Result<(String, Price), InvalidPrice> {
    let (model, amounts) = text.rsplit_once('=').ok_or(InvalidPrice::Form)?;
    if model.contains(',') {
        return Err(InvalidPrice::Several);
    }
    let amounts: Vec<&str> = amounts.split(',').map(str::trim).collect();
    let (last, earlier) =
        amounts.split_last().filter(|_| (2..=5).contains(&amounts.len())).ok_or(InvalidPrice::Form)?;
    let last: Rate = last.parse()?;
    let mut rates = Vec::new();
    for amount in earlier {
        rates.push(format!("{amount} {}", last.currency()).parse()?);
    }
    rates.push(last);
    let price = Price {
        input: rates[0],
        output: rates[1],
        cache_read: rates.get(2).copied(),
        cache_write: rates.get(3).copied(),
        cache_write_long: rates.get(4).copied(),
    };
    // Cached input never costs more than other input. So `2,50,10,00 USD`, with decimal commas, is not four prices.
    let all_cached = Tokens { cache_read: 1_000_000, ..Tokens::new(1_000_000, 0) };
    if price.cost(all_cached).exceeds(price.cost(Tokens::new(1_000_000, 0)).rounded_up()) {
        return Err(InvalidPrice::CacheRead);
    }
    Ok((model.trim().to_owned(), price))
}

/// The servers of the real models: `upstream` if it is given, and otherwise those that the environment names.
pub(super) fn servers(upstream: Option<&str>) -> Result<ModelServers, CliError> {
    ModelServers::resolve(upstream, |name| std::env::var(name).ok())
        .map_err(|error| CliError::Usage(error.to_string()))
}

impl ModelOptions {
    /// These options, with each flag that was not given taken from `shared`.
    pub(super) fn or(self, shared: &Self) -> Self {
        Self {
            upstream: self.upstream.or_else(|| shared.upstream.clone()),
            project_upstream: self.project_upstream.or_else(|| shared.project_upstream.clone()),
            fresh: self.fresh || shared.fresh,
            mask: own_or_shared(self.mask, &shared.mask),
            local_tool: own_or_shared(self.local_tool, &shared.local_tool),
            wraps: own_or_shared(self.wraps, &shared.wraps),
            price: own_or_shared(self.price, &shared.price),
            max_cost: self.max_cost.or(shared.max_cost),
            max_tokens: self.max_tokens.or(shared.max_tokens),
        }
    }

    /// Whether a flag is given that neither the project file nor a first run has a use for.
    pub(super) fn has_flags_for_runs(&self) -> bool {
        let lists = [self.mask.len(), self.local_tool.len(), self.wraps.len(), self.price.len()];
        self.fresh || self.max_cost.is_some() || lists.iter().any(|length| *length > 0)
    }

    pub(super) fn settings(&self, purpose: RunPurpose) -> Result<ModelSettings, CliError> {
        let may_call_real_model = purpose == RunPurpose::Test || self.upstream.is_some();
        let upstream = self.upstream.as_deref().or(self.project_upstream.as_deref());
        Ok(ModelSettings {
            servers: may_call_real_model.then(|| servers(upstream)).transpose()?,
            fresh: self.fresh || purpose == RunPurpose::Replay,
            masks: self.mask.clone(),
            max_cost: self.max_cost,
            max_tokens: self.max_tokens,
        })
    }

    /// Writes `--price`, `--local-tool` and `--wraps` into each scenario.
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
