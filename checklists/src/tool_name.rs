//! Matches the names under which an agent offers tools to its model with the world's names for them.

/// Whether the name that is `offered` is that of `tool`. Frameworks may put their server's name in front.
pub(crate) fn refers_to_tool(offered: &str, tool: &str) -> bool {
    offered.strip_suffix(tool).is_some_and(|front| front.is_empty() || front.ends_with(['_', '-', '.']))
}
