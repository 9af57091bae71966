//! `--header`: the HTTP headers for an MCP server, whose secrets come from the environment.

use dryworld_gateway::McpHeaders;

use crate::exit::CliError;

/// The headers that the user has given.
#[derive(Default)]
pub(super) struct ServerHeaders {
    pub(super) headers: McpHeaders,
    /// The values that they take from the environment.
    pub(super) secrets: Vec<String>,
}

impl ServerHeaders {
    /// Reads each `NAME: VALUE` in `lines`, and puts the environment variable in place of each `${VARIABLE}`. No error
    /// quotes a value.
    pub(super) fn parse(lines: &[String], bearer_env: Option<&str>) -> Result<Self, CliError> {
        let mut parsed = Self::default();
        if let Some(variable) = bearer_env {
            let token = parsed.read_secret("--bearer-env", variable)?;
            parsed.add("Authorization", &format!("Bearer {token}"))?;
        }
        for line in lines {
            let (name, value) = line
                .split_once(':')
                .ok_or_else(|| CliError::usage("write --header like 'X-Api-Key: ${API_KEY}'."))?;
            let value = parsed.expand(value)?;
            parsed.add(name.trim(), value.trim())?;
        }
        Ok(parsed)
    }

    fn add(&mut self, name: &str, value: &str) -> Result<(), CliError> {
        self.headers
            .add(name, value)
            .map_err(|error| CliError::Usage(format!("cannot send a header: {error}.")))
    }

    fn expand(&mut self, mut template: &str) -> Result<String, CliError> {
        let mut value = String::new();
        while let Some((before, rest)) = template.split_once("${") {
            let (variable, after) = rest.split_once('}').ok_or_else(|| {
                CliError::usage("--header has a `${` with no `}`. Write a variable like ${API_KEY}.")
            })?;
            value += before;
            value += &self.read_secret("--header", variable)?;
            template = after;
        }
        Ok(value + template)
    }

    fn read_secret(&mut self, flag: &str, variable: &str) -> Result<String, CliError> {
        let secret = std::env::var(variable).map_err(|_| {
            CliError::Usage(format!("{flag} names {variable}, which is not set. Set it in the environment."))
        })?;
        self.secrets.push(secret.trim().to_owned());
        Ok(secret.trim().to_owned())
    }
}
