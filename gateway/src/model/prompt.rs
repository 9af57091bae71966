//! What a request shows a model, in a form that is the same for every API.

use serde_json::Value;

/// The text of a request's prompt, by who is said to have written it.
#[derive(Debug, Clone, Default)]
pub struct PromptText {
    /// Every string in the system and developer messages, one on each line.
    pub system: String,
    /// Every string in the user's messages, one on each line.
    pub user: String,
    /// Both of those, the model's earlier turns, and the tools' results.
    pub all: String,
    /// Each system prompt that is not blank, as it was written.
    pub system_prompts: Vec<String>,
}

/// A tool that a request offers to the model.
pub struct OfferedTool<'a> {
    /// Its name. A tool that the provider runs may have none, and then this is its type.
    pub name: &'a str,
    /// The JSON Schema of its arguments.
    pub schema: &'a Value,
    /// Its whole entry in the request.
    pub definition: &'a Value,
}
