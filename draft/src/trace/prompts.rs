//! What the prompts in a trace say: the user's task, the definitions of the tools, and the calls and results that
//! passed through the model.

use std::collections::BTreeMap;

use serde_json::Value;

use super::content::decoded;
use super::conventions::{HIDDEN, is_model_span, is_tool_span, tool_name, valid_tool_name};
use super::otlp::field;
use super::span::{Span, SpanTree};

/// The attributes that hold what an agent or a model was given, as a text or as messages.
const INPUTS: &[&str] = &[
    "gen_ai.input.messages",
    "ai.prompt.messages",
    "ai.prompt",
    "input.value",
    "langfuse.observation.input",
    "langfuse.trace.input",
];

/// A tool as it was offered to the model.
#[derive(Clone, Default)]
pub(super) struct Definition {
    pub(super) description: String,
    /// The JSON Schema of its arguments, or null.
    pub(super) schema: Value,
}

/// The user's last message in the earliest span that has one, or else the text that the root span was given.
pub(super) fn task(tree: &SpanTree) -> Option<String> {
    let spans = || tree.spans.iter().filter(|span| !is_tool_span(span));
    let in_messages = spans().find_map(|span| {
        inputs(span).find_map(|input| last_user_message(&input)).or_else(|| last_flattened_user_message(span))
    });
    let task = in_messages.or_else(|| {
        let input = spans().filter(|span| span.parent_id.is_empty()).flat_map(inputs).next()?;
        let text = [&input, field(&input, &["prompt", "input", "query", "task"]), &input["args"][0]];
        text.into_iter().find_map(Value::as_str).map(str::to_owned)
    })?;
    Some(task.trim().to_owned()).filter(|task| !task.is_empty() && task != HIDDEN)
}

fn inputs(span: &Span) -> impl Iterator<Item = Value> {
    INPUTS.iter().filter_map(|name| span.attribute(&[*name])).map(decoded)
}

fn messages(input: &Value) -> &[Value] {
    let list = if input.is_array() { input } else { field(input, &["messages", "input"]) };
    list.as_array().map_or(&[], Vec::as_slice)
}

fn last_user_message(input: &Value) -> Option<String> {
    let is_users = |message: &&Value| message["role"] == "user" || message["type"] == "human";
    messages(input).iter().rev().filter(is_users).find_map(|message| {
        let content = field(message, &["parts", "content"]);
        let texts: Vec<&str> = match content {
            Value::Array(parts) => parts
                .iter()
                .filter(|part| part["type"] == "text" || part["type"] == "input_text")
                .filter_map(|part| field(part, &["content", "text"]).as_str())
                .collect(),
            _ => content.as_str().into_iter().collect(),
        };
        (!texts.is_empty()).then(|| texts.join("\n"))
    })
}

/// OpenInference gives each field of each message an attribute of its own.
fn last_flattened_user_message(span: &Span) -> Option<String> {
    let text = |index: usize, name: &str| span.text(&[&format!("llm.input_messages.{index}.message.{name}")]);
    (0..span.attributes.len())
        .rev()
        .filter(|index| text(*index, "role") == Some("user"))
        .find_map(|index| text(index, "content").or_else(|| text(index, "contents.0.message_content.text")))
        .map(str::to_owned)
}

/// The definition of each tool that a model was offered, or that a tool span describes.
pub(super) fn definitions(tree: &SpanTree) -> BTreeMap<String, Definition> {
    let mut definitions = BTreeMap::new();
    for offered in tree.spans.iter().filter(|span| !is_tool_span(span)).flat_map(offered_tools) {
        let tool = offered.get("function").unwrap_or(&offered);
        let schema = field(tool, &["parameters", "input_schema", "inputSchema"]);
        if let Some(name) = tool["name"].as_str().filter(|_| schema.is_object()) {
            let description = tool["description"].as_str().unwrap_or_default().to_owned();
            definitions
                .entry(valid_tool_name(name))
                .or_insert(Definition { description, schema: schema.clone() });
        }
    }
    for span in tree.spans.iter().filter(|span| is_tool_span(span)) {
        let description = span.text(&["gen_ai.tool.description", "tool.description"]).unwrap_or_default();
        let schema = span.attribute(&["tool.parameters"]).map(decoded);
        definitions.entry(tool_name(span)).or_insert_with(|| Definition {
            description: description.to_owned(),
            schema: schema.filter(|schema| schema["properties"].is_object()).unwrap_or_default(),
        });
    }
    definitions
}

fn offered_tools(span: &Span) -> Vec<Value> {
    let items = |list: &Value| list.as_array().into_iter().flatten().map(decoded).collect::<Vec<_>>();
    let listed = span.attribute(&["gen_ai.tool.definitions", "ai.prompt.tools"]);
    let mut tools = listed.map(|list| items(&decoded(list))).unwrap_or_default();
    for (name, value) in &span.attributes {
        if name.starts_with("llm.tools.") && name.ends_with(".tool.json_schema") {
            tools.push(decoded(value));
        }
    }
    // Langfuse has them beside the messages, or for LangChain as messages with the role `tool`.
    if let Some(input) = span.attribute(&["langfuse.observation.input"]).filter(|_| is_model_span(span)) {
        let input = decoded(input);
        tools.extend(items(&input["tools"]));
        let contents = messages(&input).iter().map(|message| &message["content"]);
        tools.extend(contents.filter(|content| content["type"] == "function").cloned());
    }
    tools
}

/// The arguments and the results that the messages of the GenAI conventions hold, by the id of their call. Some
/// instrumentations put them only there.
#[derive(Default)]
pub(super) struct MessageContent {
    pub(super) arguments: BTreeMap<String, Value>,
    pub(super) results: BTreeMap<String, Value>,
}

impl MessageContent {
    pub(super) fn of(tree: &SpanTree) -> Self {
        let mut content = Self::default();
        for name in ["gen_ai.output.messages", "gen_ai.input.messages"] {
            for list in tree.spans.iter().filter_map(|span| span.attribute(&[name])).map(decoded) {
                for part in messages(&list).iter().filter_map(|message| message["parts"].as_array()).flatten()
                {
                    content.add(part);
                }
            }
        }
        content
    }

    fn add(&mut self, part: &Value) {
        let (by_id, value) = match part["type"].as_str() {
            Some("tool_call") => (&mut self.arguments, &part["arguments"]),
            Some("tool_call_response") => (&mut self.results, field(part, &["response", "result"])),
            _ => return,
        };
        if let Some(id) = part["id"].as_str().filter(|_| !value.is_null()) {
            by_id.entry(id.to_owned()).or_insert_with(|| decoded(value));
        }
    }
}
