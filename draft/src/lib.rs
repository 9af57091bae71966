//! Drafts a scenario file from recorded tool calls.
