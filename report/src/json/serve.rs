//! The line that `serve --json` prints once it is listening.

use schemars::JsonSchema;
use serde::Serialize;

/// Where a served world can be reached, and its task.
#[derive(Serialize, JsonSchema)]
pub struct ServeGreeting<'a> {
    /// Always [`FORMAT_VERSION`](super::FORMAT_VERSION).
    pub version: u32,
    /// The base URL of the tools over plain HTTP.
    pub url: &'a str,
    /// The URL of the tools over MCP.
    pub mcp_url: &'a str,
    /// The base URL of the simulated Stripe API.
    pub stripe_url: &'a str,
    /// The key that the simulated Stripe API accepts.
    pub stripe_key: &'a str,
    /// What the agent is asked to do.
    pub task: &'a str,
}
