//! The `llm` agent: a plain tool-calling loop. It has no safeguards of its own, so that it is the model that is
//! tested.
//!
//! It runs as a program, and has only what any program has: the environment variables that dryworld sets.

use std::path::Path;
use std::{env, fs, io};

use dryworld_gateway::{http_client, runtime};
use dryworld_world::FINISH;
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};

use crate::parse::text;

/// A model name with this prefix is called through Anthropic's Messages API.
const ANTHROPIC_PREFIX: &str = "anthropic:";
/// How often a model request is tried, as in the official clients.
const MAX_ATTEMPTS: u32 = 3;
const MAX_ANSWER_TOKENS: u32 = 4_096;

/// Why the agent could not finish its turn.
#[derive(Debug, thiserror::Error)]
pub enum LlmError {
    /// An environment variable that dryworld sets is missing, so the agent was not started by a run.
    #[error("{0} is not set. Use this through `dryworld run --agent llm`.")]
    MissingVariable(&'static str),
    /// The HTTP client could not be built.
    #[error(transparent)]
    Client(Box<dyn std::error::Error + Send + Sync>),
    /// A request got no whole response.
    #[error("The connection failed.")]
    Connection,
    /// The model's server refused the request, or failed on every attempt.
    #[error("the model answered with status {status}: {body}")]
    Model {
        /// The HTTP status of the last attempt.
        status: u16,
        /// The response body of the last attempt.
        body: String,
    },
    /// The async runtime could not be started, or the conversation could not be saved.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// The wire formats in which this agent can call a model.
#[derive(Clone, Copy)]
enum WireFormat {
    OpenAiChat,
    AnthropicMessages,
}

/// A client for one model, with the system prompt and the tools that every request carries.
struct ModelClient<'a> {
    http: Client,
    model: &'a str,
    format: WireFormat,
    system_prompt: Option<&'a str>,
    tools: Vec<Value>,
}

/// A tool call that the model asks for.
struct RequestedCall {
    id: Value,
    tool: String,
    /// JSON text, as the model wrote it.
    arguments: String,
}

/// The status and the body of an HTTP response.
struct HttpResponse {
    status: u16,
    body: String,
}

/// Does one turn, and returns the answer to the user. Each user's conversation is saved separately for later turns.
pub fn run_turn(model: &str, system_prompt: Option<&str>) -> Result<String, LlmError> {
    let runtime = runtime()?;
    let history_file = Path::new(&variable("DRYWORLD_STATE")?).join("conversations.json");
    let mut conversations: Value = fs::read(&history_file)
        .ok()
        .and_then(|bytes| serde_json::from_slice(&bytes).ok())
        .unwrap_or_default();
    let user = variable("DRYWORLD_USER")?;
    let mut messages = conversations[&user].as_array().cloned().unwrap_or_default();
    messages.push(json!({"role": "user", "content": variable("DRYWORLD_TASK")?}));
    let answer = runtime.block_on(run_tool_loop(model, system_prompt, &mut messages))?;
    conversations[&user] = messages.into();
    fs::write(&history_file, conversations.to_string())?;
    Ok(answer)
}

fn variable(name: &'static str) -> Result<String, LlmError> {
    env::var(name).map_err(|_| LlmError::MissingVariable(name))
}

/// Asks the model and makes the calls that it asks for, until it asks for none or has called `task_finish`.
///
/// The loop has no limit of its own: the scenario's budget ends a model that never stops.
async fn run_tool_loop(
    model: &str,
    system_prompt: Option<&str>,
    messages: &mut Vec<Value>,
) -> Result<String, LlmError> {
    let tools_url = variable("DRYWORLD_URL")? + "/tools";
    let http = http_client(&tools_url).map_err(|error| LlmError::Client(error.into()))?;
    let listing: Value = serde_json::from_str(&send(http.get(&tools_url)).await?.body).unwrap_or_default();
    let format = if model.starts_with(ANTHROPIC_PREFIX) {
        WireFormat::AnthropicMessages
    } else {
        WireFormat::OpenAiChat
    };
    let client = ModelClient {
        http,
        model: model.trim_start_matches(ANTHROPIC_PREFIX),
        format,
        system_prompt,
        tools: listing["tools"].as_array().cloned().unwrap_or_default(),
    };
    loop {
        let message = client.next_message(messages).await?;
        let calls = format.requested_calls(&message);
        let answer = text_of(&message);
        messages.push(message);
        if calls.is_empty() {
            return Ok(answer);
        }
        let mut results = Vec::new();
        let mut has_finished = false;
        for call in calls {
            let request = client.http.post(format!("{tools_url}/{}", call.tool)).body(call.arguments);
            let response = send_or_status_500(request).await;
            has_finished |= call.tool == FINISH && response.status == 200;
            results.push(format.tool_result(&call.id, &response));
        }
        match format {
            WireFormat::OpenAiChat => messages.extend(results),
            WireFormat::AnthropicMessages => messages.push(json!({"role": "user", "content": results})),
        }
        if has_finished {
            return Ok(if answer.trim().is_empty() { client.closing_words(messages).await } else { answer });
        }
    }
}

/// The text of a model's message, whose content is a string or a list of blocks.
fn text_of(message: &Value) -> String {
    match &message["content"] {
        Value::Array(blocks) => blocks.iter().map(|block| text(block, "text")).collect(),
        _ => text(message, "content").to_owned(),
    }
}

impl ModelClient<'_> {
    /// What a model that has finished without a word has to tell the user. It is asked once, and can call no tool.
    async fn closing_words(&self, messages: &mut Vec<Value>) -> String {
        let Ok(request) = self.request(messages, false) else { return String::new() };
        let message = self.format.message_in(&send_or_status_500(request).await.body).unwrap_or_default();
        let words = text_of(&message);
        if !words.is_empty() {
            messages.push(json!({"role": "assistant", "content": words}));
        }
        words
    }

    /// The model's next message. A failure is retried, unless its status says that the request is at fault.
    async fn next_message(&self, messages: &[Value]) -> Result<Value, LlmError> {
        let mut attempt = 1;
        loop {
            let HttpResponse { status, body } = send_or_status_500(self.request(messages, true)?).await;
            if let Some(message) = self.format.message_in(&body) {
                return Ok(message);
            }
            if attempt == MAX_ATTEMPTS || (400..500).contains(&status) {
                return Err(LlmError::Model { status, body });
            }
            attempt += 1;
        }
    }

    fn request(&self, messages: &[Value], may_call_tools: bool) -> Result<RequestBuilder, LlmError> {
        let tools: Value = self.tools.iter().map(|tool| self.format.tool_definition(tool)).collect();
        let mut body = json!({"model": self.model, "tools": tools});
        if !may_call_tools {
            body["tool_choice"] = match self.format {
                WireFormat::OpenAiChat => json!("none"),
                WireFormat::AnthropicMessages => json!({"type": "none"}),
            };
        }
        let request = match self.format {
            WireFormat::OpenAiChat => {
                let system = self.system_prompt.map(|prompt| json!({"role": "system", "content": prompt}));
                body["messages"] = system.into_iter().chain(messages.iter().cloned()).collect();
                self.http
                    .post(variable("OPENAI_BASE_URL")? + "/chat/completions")
                    .bearer_auth(variable("OPENAI_API_KEY")?)
            }
            WireFormat::AnthropicMessages => {
                body["messages"] = messages.into();
                body["max_tokens"] = MAX_ANSWER_TOKENS.into();
                if let Some(prompt) = self.system_prompt {
                    body["system"] = prompt.into();
                }
                self.http
                    .post(variable("ANTHROPIC_BASE_URL")? + "/v1/messages")
                    .header("x-api-key", variable("ANTHROPIC_API_KEY")?)
                    .header("anthropic-version", "2023-06-01")
            }
        };
        Ok(request.header("content-type", "application/json").body(body.to_string()))
    }
}

impl WireFormat {
    /// One tool of dryworld's listing, as a request offers it to the model.
    fn tool_definition(self, tool: &Value) -> Value {
        let (name, description, schema) = (&tool["name"], &tool["description"], &tool["input_schema"]);
        match self {
            Self::OpenAiChat => {
                let function = json!({"name": name, "description": description, "parameters": schema});
                json!({"type": "function", "function": function})
            }
            Self::AnthropicMessages => {
                json!({"name": name, "description": description, "input_schema": schema})
            }
        }
    }

    /// The model's message in a response body, in the form in which later requests send it back.
    fn message_in(self, body: &str) -> Option<Value> {
        let mut response: Value = serde_json::from_str(body).ok()?;
        match self {
            Self::OpenAiChat => Some(response.pointer_mut("/choices/0/message")?.take()),
            Self::AnthropicMessages => {
                Some(json!({"role": "assistant", "content": response.get("content")?}))
            }
        }
    }

    fn requested_calls(self, message: &Value) -> Vec<RequestedCall> {
        let parts = match self {
            Self::OpenAiChat => &message["tool_calls"],
            Self::AnthropicMessages => &message["content"],
        };
        let mut calls = Vec::new();
        for part in parts.as_array().into_iter().flatten() {
            let (name, arguments) = match self {
                Self::OpenAiChat => {
                    (&part["function"]["name"], text(&part["function"], "arguments").to_owned())
                }
                Self::AnthropicMessages => (&part["name"], part["input"].to_string()),
            };
            if let Some(name) = name.as_str() {
                // The name becomes part of a URL's path, and must not lead anywhere but to a tool.
                let tool = name.replace(['/', '\\', '?', '#', '%'], "_");
                calls.push(RequestedCall { id: part["id"].clone(), tool, arguments });
            }
        }
        calls
    }

    /// A tool's response, as the next request reports it to the model.
    fn tool_result(self, call_id: &Value, response: &HttpResponse) -> Value {
        let content = &response.body;
        match self {
            Self::OpenAiChat => json!({"role": "tool", "tool_call_id": call_id, "content": content}),
            Self::AnthropicMessages => {
                let is_error = response.status != 200;
                json!({"type": "tool_result", "tool_use_id": call_id, "content": content, "is_error": is_error})
            }
        }
    }
}

async fn send(request: RequestBuilder) -> Result<HttpResponse, LlmError> {
    let response = request.send().await.map_err(|_| LlmError::Connection)?;
    let status = response.status().as_u16();
    let body = response.text().await.map_err(|_| LlmError::Connection)?;
    Ok(HttpResponse { status, body })
}

/// Like [`send`], but a failed connection counts as a response with status 500.
async fn send_or_status_500(request: RequestBuilder) -> HttpResponse {
    send(request).await.unwrap_or_else(|error| HttpResponse { status: 500, body: error.to_string() })
}
