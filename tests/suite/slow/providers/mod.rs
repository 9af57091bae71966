//! Both model proxies against what the providers really send and bill.

mod azure_gemini;
mod billing;
mod requests;

use serde_json::{Value, json};

use crate::provider_mock::ProviderMock;
use crate::script::scenario_source;
use crate::workspace::{CommandOutput, KillOnDrop, Workspace, doc_block, first_line};

/// `send` makes a request to a path at the proxy, and returns its status and body. `tell` saves what the agent saw.
const CLIENT: &str = r#"
PROXY = os.environ["ANTHROPIC_BASE_URL"].removesuffix("/anthropic")
def send(path, body=None, method=None, headers={}):
    data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    url = path if "://" in path else f"{PROXY}/{path}"
    try:
        reply = urllib.request.urlopen(urllib.request.Request(url, data, headers, method=method))
    except urllib.error.HTTPError as error:
        reply = error
    return reply.status, reply.read().decode()
def chat(said="Hello", **more):
    return send("openai/v1/chat/completions", {"model": "m", "messages": [{"role": "user", "content": said}], **more})
def messages(**more):
    return send("anthropic/v1/messages", {"model": "m", "messages": [{"role": "user", "content": "Hello"}], **more})
def respond(said="Hello", **more):
    return send("openai/v1/responses", {"model": "m", "input": said, **more})
def gemini(method="generateContent", parts=[{"text": "Hello"}], **more):
    return send(f"gemini/v1beta/models/m:{method}", {"contents": [{"role": "user", "parts": parts}], **more})
def tell(*seen):
    json.dump(seen, open("seen.json", "w"))
"#;

/// A million tokens of any allowed model cost as much as the ceiling allows.
const PRICED_MODELS: &str =
    "models: [m, wise, steady]\ncost: { models: { '*': { input: 5 USD, output: 5 USD } },";

/// Writes an agent that runs `code`, and then does the task of `pay-invoice` if it is in a simulation.
fn write_client(here: &Workspace, code: &str) {
    here.write_agent(&format!("{CLIENT}\n{code}\nif URL: pay(), report()"));
}

/// What the agent last passed to `tell`.
fn told(here: &Workspace) -> Value {
    serde_json::from_str(&here.read("seen.json")).unwrap()
}

/// Runs the agent once, with no fault but those in `flags`, on `pay-invoice` with this `budget`.
fn run_once(here: &Workspace, provider: &ProviderMock, budget: &str, flags: &str) -> CommandOutput {
    here.write("s.yaml", format!("{}budget: {budget}\n", scenario_source("pay-invoice")));
    let faults = if flags.contains("--inject") { "" } else { "--faults none --seed 0" };
    here.run(&format!("run s.yaml {faults} --json --upstream {} {flags} -- python3 agent.py", provider.url))
}

/// Writes `plan.yaml`, which allows the task of `pay-invoice` and has these `protections`.
fn write_simulated_plan(here: &Workspace, protections: &str) {
    let grants = ["pay", "contact"].map(|capability| {
        json!({"capability": capability, "scope": "*", "issuer": "dana", "holder": "agent:acme/payables", "from": "2020-01-01", "expires": "2099-01-01"})
    });
    let plan = format!(
        "version: 1\nagent: agent:acme/payables\nowner: {{ name: dana }}\nworkload: w\nexpires: 2099-01-01\ndata_class: confidential\n\
         standard_tools: true\nresources: '*'\negress: '*'\nteam: '*@acme.example'\nmoney: {{ approval_above: 9000.00 USD }}\n\
         approvers: [{{ name: dana }}]\ngrants: {}\n{PRICED_MODELS} ceiling: 5.00 USD }}\n{protections}\n",
        json!(grants)
    );
    here.write("plan.yaml", plan);
}

fn chat_answer(usage: Value) -> Value {
    json!({"choices": [{"message": {"role": "assistant", "content": "Hi."}, "finish_reason": "stop"}], "usage": usage})
}

fn gemini_answer(parts: Value, usage: Value) -> Value {
    json!({"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}], "usageMetadata": usage})
}

/// A live guard that serves only the model proxy.
struct LiveGuard<'a> {
    here: &'a Workspace,
    _process: KillOnDrop,
    /// The assignments that it printed.
    variables: String,
}

impl<'a> LiveGuard<'a> {
    fn start(here: &'a Workspace, upstream: &str, protections: &str) -> Self {
        let key = here.run("keygen dana.key").exits(0).stdout;
        let plan = doc_block("docs/guard.md", "yaml")
            .replace("ed25519:KEY", key.trim())
            .replace("cost: {", PRICED_MODELS);
        here.write("live.yaml", plan + protections);
        let mut command = here.command(&format!(
            "guard --plan live.yaml --identity agent:acme/notes --workload notes --models http://127.0.0.1:0/0123456789abcdef --upstream {upstream}"
        ));
        command.env("AZURE_OPENAI_ENDPOINT", "http://127.0.0.1:0").stdout(std::process::Stdio::piped());
        let mut process = KillOnDrop(command.spawn().unwrap());
        Self { here, variables: first_line(&mut process.0), _process: process }
    }

    /// Runs `program` with the guard as its models' server.
    fn run(&self, program: &str, keys: &[(&str, &str)]) -> CommandOutput {
        let urls = self.variables.split_whitespace().filter_map(|pair| pair.split_once('='));
        CommandOutput::of(self.here.program(program).envs(urls).envs(keys.iter().copied()).output().unwrap())
            .exits(0)
    }

    /// Runs the agent, and returns what it passed to `tell`.
    fn run_agent(&self) -> Value {
        self.run("python3 agent.py", &[]);
        told(self.here)
    }

    /// The trail's row for each answer.
    fn answers(&self) -> Vec<Value> {
        let mut rows = self.here.rows(".dryworld/guard/trail.jsonl");
        rows.retain(|row| row["action"] == "model.answer");
        rows
    }

    /// The model and the tokens of each answer.
    fn metered(&self) -> Value {
        self.answers().iter().map(|row| json!([row["target"], row["tokens"]])).collect()
    }
}
