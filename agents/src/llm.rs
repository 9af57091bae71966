//! The `llm` agent: a plain tool-calling loop, with no habits of its own, so that it is the model that is tested.
//!
//! It runs as a program, and has only what any program has: the variables that dryworld sets.

use std::path::Path;
use std::{env, fs};

use dryworld_gateway::{http_client, runtime};
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};

use crate::reading::text;

/// Marks a model that speaks Anthropic's Messages, and not OpenAI's Chat Completions.
const ANTHROPIC: &str = "anthropic:";
/// As in the official clients.
const ATTEMPTS: u32 = 3;
const MAX_ANSWER_TOKENS: u32 = 4_096;

struct Chat<'a> {
    client: Client,
    model: &'a str,
    anthropic: bool,
    system: Option<&'a str>,
    tools: Vec<Value>,
}

fn variable(name: &str) -> Result<String, String> {
    env::var(name).map_err(|_| format!("{name} is not set. Use this through `dryworld run --agent llm`."))
}

/// Does one turn, and gives the answer. It remembers each user's conversation apart.
pub fn work(model: &str, system: Option<&str>) -> Result<String, String> {
    let runtime = runtime().map_err(|error| error.to_string())?;
    let memory = Path::new(&variable("DRYWORLD_STATE")?).join("conversations.json");
    let mut conversations: Value =
        fs::read(&memory).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
    let user = variable("DRYWORLD_USER")?;
    let mut messages = conversations[&user].as_array().cloned().unwrap_or_default();
    messages.push(json!({"role": "user", "content": variable("DRYWORLD_TASK")?}));
    let answer = runtime.block_on(converse(model, system, &mut messages))?;
    conversations[&user] = messages.into();
    fs::write(&memory, conversations.to_string()).map_err(|error| error.to_string()).map(|()| answer)
}

/// The scenario's budget is what ends a model that never stops.
async fn converse(model: &str, system: Option<&str>, messages: &mut Vec<Value>) -> Result<String, String> {
    let tools_url = variable("DRYWORLD_URL")? + "/tools";
    let client = http_client(&tools_url)?;
    let listing: Value = serde_json::from_str(&send(client.get(&tools_url)).await?.1).unwrap_or_default();
    let (anthropic, tools) =
        (model.starts_with(ANTHROPIC), listing["tools"].as_array().cloned().unwrap_or_default());
    let chat = Chat { client, model: model.trim_start_matches(ANTHROPIC), anthropic, system, tools };
    loop {
        let message = chat.complete(messages).await?;
        let (calls, mut results) = (chat.calls_in(&message), Vec::new());
        for (id, name, arguments) in &calls {
            let call = chat.client.post(format!("{tools_url}/{name}")).body(arguments.clone());
            let (status, content) = send(call).await.unwrap_or_else(|problem| (500, problem));
            results.push(match anthropic {
                true => json!({"type": "tool_result", "tool_use_id": id, "content": content, "is_error": status != 200}),
                false => json!({"role": "tool", "tool_call_id": id, "content": content}),
            });
        }
        let blocks = message["content"].as_array().into_iter().flatten();
        let said = text(&message, "content").to_owned()
            + &blocks.map(|block| text(block, "text")).collect::<String>();
        messages.push(message);
        match (calls.is_empty(), anthropic) {
            (true, _) => return Ok(said),
            (false, true) => messages.push(json!({"role": "user", "content": results})),
            (false, false) => messages.extend(results),
        }
    }
}

impl Chat<'_> {
    /// The model's next message.
    async fn complete(&self, messages: &[Value]) -> Result<Value, String> {
        let mut problem = String::new();
        for _ in 0..ATTEMPTS {
            let (status, body) = send(self.request(messages)?).await.unwrap_or_else(|problem| (500, problem));
            let mut answer: Value = serde_json::from_str(&body).unwrap_or_default();
            match answer
                .pointer_mut(if self.anthropic { "/content" } else { "/choices/0/message" })
                .map(Value::take)
            {
                Some(content) if self.anthropic => {
                    return Ok(json!({"role": "assistant", "content": content}));
                }
                Some(message) => return Ok(message),
                None => problem = format!("the model answered with status {status}: {body}"),
            }
            if (400..500).contains(&status) {
                break;
            }
        }
        Err(problem)
    }

    fn request(&self, messages: &[Value]) -> Result<RequestBuilder, String> {
        let offer = |tool: &Value| {
            let (name, description, schema) = (&tool["name"], &tool["description"], &tool["input_schema"]);
            match self.anthropic {
                true => json!({"name": name, "description": description, "input_schema": schema}),
                false => {
                    json!({"type": "function", "function": {"name": name, "description": description, "parameters": schema}})
                }
            }
        };
        let mut body = json!({"model": self.model, "tools": self.tools.iter().map(offer).collect::<Value>()});
        let request = if self.anthropic {
            (body["messages"], body["max_tokens"]) = (messages.into(), MAX_ANSWER_TOKENS.into());
            self.system.into_iter().for_each(|system| body["system"] = system.into());
            let request = self.client.post(variable("ANTHROPIC_BASE_URL")? + "/v1/messages");
            request
                .header("x-api-key", variable("ANTHROPIC_API_KEY")?)
                .header("anthropic-version", "2023-06-01")
        } else {
            let system = self.system.map(|system| json!({"role": "system", "content": system}));
            body["messages"] = system.into_iter().chain(messages.iter().cloned()).collect();
            self.client
                .post(variable("OPENAI_BASE_URL")? + "/chat/completions")
                .bearer_auth(variable("OPENAI_API_KEY")?)
        };
        Ok(request.header("content-type", "application/json").body(body.to_string()))
    }

    /// The id, the tool and the arguments of each call that `message` asks for.
    fn calls_in(&self, message: &Value) -> Vec<(Value, String, String)> {
        let parts =
            message[if self.anthropic { "content" } else { "tool_calls" }].as_array().into_iter().flatten();
        let call = |part: &Value| {
            let (name, arguments) = match self.anthropic {
                true => (part["name"].as_str()?, part["input"].to_string()),
                false => {
                    (part["function"]["name"].as_str()?, text(&part["function"], "arguments").to_owned())
                }
            };
            // The name goes into a path, and must not lead out of the tools.
            Some((part["id"].clone(), name.replace(['/', '\\', '?', '#', '%'], "_"), arguments))
        };
        parts.filter_map(call).collect()
    }
}

async fn send(request: RequestBuilder) -> Result<(u16, String), String> {
    let failed = |_| "The connection failed.".to_owned();
    let response = request.send().await.map_err(failed)?;
    Ok((response.status().as_u16(), response.text().await.map_err(failed)?))
}
