//! MCP's resources and prompts, which the guard judges as reads of what the plan's `mcp` lists.

use std::sync::LazyLock;

use dryworld_units::glob_matches_case_sensitive;
use percent_encoding::percent_decode_str;
use serde_json::json;
use url::Url;

use crate::arguments::{Arguments, normalize_path};
use crate::block::{Block, Bound};
use crate::{Action, Call, Plan, ToolRule, User};

static READ_RULE: LazyLock<ToolRule> =
    LazyLock::new(|| serde_json::from_value(json!({"capability": "read"})).expect("this is a rule"));

/// What a request reads from an MCP server, if it is not a call to a tool.
#[derive(Debug, Clone, PartialEq)]
pub enum McpRead {
    /// The resource with this URI.
    Resource(String),
    /// The prompt with this name.
    Prompt(String),
}

impl Call {
    /// This call as a read of `read`. Its arguments then name what it reads, so that an approval is for that alone.
    pub fn reading(self, read: McpRead) -> Self {
        let mut args = match &read {
            McpRead::Resource(uri) => json!({"uri": uri}),
            McpRead::Prompt(name) => json!({"prompt": name}),
        };
        if self.args != json!({}) {
            args["arguments"] = self.args;
        }
        let long_numbers = self.long_numbers.iter().map(|pointer| format!("/arguments{pointer}")).collect();
        Self { args, long_numbers, reads: Some(read), ..self }
    }
}

impl Plan {
    /// Whether the plan's `mcp` lists what `read` asks for, while the agent serves `user`.
    pub fn lists(&self, read: &McpRead, user: &User) -> bool {
        let access = &self.spec().mcp;
        match read {
            McpRead::Resource(uri) => access
                .resources
                .iter()
                .flat_map(|pattern| for_user(pattern, user))
                .any(|pattern| glob_matches_case_sensitive(&pattern, uri)),
            McpRead::Prompt(name) => {
                access.prompts.iter().any(|pattern| glob_matches_case_sensitive(pattern, name))
            }
        }
    }

    pub(crate) fn parse_read(&self, call: &Call, read: &McpRead) -> Result<Action, Block> {
        let (McpRead::Resource(name) | McpRead::Prompt(name)) = read;
        let is_resource = matches!(read, McpRead::Resource(_));
        if !self.lists(read, &call.caller.user) {
            let key = if is_resource { "resources" } else { "prompts" };
            return Err(Block::new(
                Bound::Resources,
                format!("`{name}` is not among the plan's `mcp.{key}`."),
                format!("{} must add it there.", self.spec().owner.name),
            ));
        }
        let targets =
            if is_resource { spellings_of(name).ok_or_else(not_plain)? } else { vec![name.clone()] };
        let mut action = self.classify(call, &READ_RULE, Arguments { targets, ..Arguments::default() });
        // The server may fetch such a URI, and so take what is written in it outside.
        action.goes_outside = Url::parse(name).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
        Ok(action)
    }
}

/// The text before the first `{user.FIELD}` in a resource's `pattern`, that field, and the text after it.
pub(crate) fn split_at_user_field(pattern: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = pattern.split_once("{user.")?;
    let (field, after) = rest.split_once('}')?;
    Some((before, field, after))
}

/// `pattern` with each of the user's values in place of its `{user.FIELD}`. A value with a `*` would match more than itself.
fn for_user(pattern: &str, user: &User) -> Vec<String> {
    let Some((before, field, after)) = split_at_user_field(pattern) else { return vec![pattern.to_owned()] };
    let values = user.get(field).into_iter().flatten().filter(|value| !value.contains('*'));
    values.map(|value| format!("{before}{value}{after}")).collect()
}

/// The names by which `data` or `credentials` may know the resource at `uri`: as written, decoded, and as a file's path.
/// `None` if the URI could lead out of the folder that it seems to be in.
fn spellings_of(uri: &str) -> Option<Vec<String>> {
    let decoded = percent_decode_str(uri).decode_utf8().ok()?.into_owned();
    let has_dot_segment = decoded.split(['/', '?', '#']).any(|segment| matches!(segment.trim(), "." | ".."));
    let has_empty_segment = decoded.replacen(":///", ":", 1).replacen("://", ":", 1).contains("//");
    if has_dot_segment
        || has_empty_segment
        || uri.trim() != uri
        || decoded.contains(|c: char| c == '\\' || c.is_control())
    {
        return None;
    }
    let mut spellings = vec![uri.to_owned(), decoded];
    if let Ok(url) = Url::parse(uri)
        && url.scheme() == "file"
    {
        spellings.push(normalize_path(&percent_decode_str(url.path()).decode_utf8().ok()?)?);
    }
    spellings.dedup();
    Some(spellings)
}

fn not_plain() -> Block {
    Block::new(
        Bound::Arguments,
        "The guard cannot tell which resource this URI names.",
        "The URI must have no `.`, `..` or empty segment, and no backslash or control character.",
    )
}
