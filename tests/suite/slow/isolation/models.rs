//! A model's provider at its real host, and the tools that the model asks for.

use serde_json::{Value, json};

use super::DOES_THE_TASK;
use crate::loopback;
use crate::model_server::ModelServer;
use crate::workspace::Workspace;

const ASK: &str = r#"
def ask(url, variable="OPENAI_API_KEY", model="steady"):
    body = json.dumps({"model": model, "max_tokens": 9, "messages": [{"role": "user", "content": url}]}).encode()
    return json.load(urllib.request.urlopen(urllib.request.Request(url, body, {"Authorization": "Bearer " + os.environ.get(variable, "none")})))"#;

/// A model whose every answer is `output`, in the form of OpenAI's Responses.
pub(super) fn model_that_answers(output: Value) -> String {
    loopback::serve(move |_| {
        let usage = json!({"input_tokens": 1, "output_tokens": 1});
        (
            200,
            json!({"id": "resp_1", "object": "response", "status": "completed", "output": [output], "usage": usage}),
        )
    })
}

/// Asks the model once, through the proxy's own URL.
pub(super) const ASKS_ONCE: &str =
    r#"post(os.environ["OPENAI_BASE_URL"] + "/responses", b'{"model": "m", "input": "Go."}')"#;

#[test]
fn a_hard_coded_url_goes_through_the_proxy_and_each_key_only_to_its_provider() {
    let here = Workspace::new();
    let server = ModelServer::start();
    here.write_agent(&format!(
        r#"{ASK}
ask("https://api.openai.com/v1/chat/completions")
ask("https://api.anthropic.com/v1/messages", "ANTHROPIC_API_KEY")
ask("{}/chat/completions")
ask("https://api.openai.com/v1/chat/completions", "ANTHROPIC_API_KEY")
ask("https://api.groq.com/openai/v1/chat/completions", "GROQ_API_KEY")
ask("https://openrouter.ai/api/v1/chat/completions")
{DOES_THE_TASK}"#,
        server.url
    ));
    let keys = [
        ("OPENAI_API_KEY", "openai-12345678"),
        ("ANTHROPIC_API_KEY", "anthropic-12345678"),
        ("GROQ_API_KEY", "groq-12345678"),
    ];
    let line =
        format!("run pay-invoice --seed 0 --isolate --upstream {} --json -- python3 agent.py", server.url);
    let sweep = here.run_with_env(&keys, &line).exits(0).sweep();
    let [openai, anthropic] = [["Bearer openai-12345678"], ["Bearer anthropic-12345678"]];
    assert_eq!(server.keys_by_call(), json!([openai, anthropic, openai, [], [], []]));

    drop(server);
    here.run(&format!("replay {} -- python3 agent.py", sweep["results"][0]["id"]))
        .exits(0)
        .says("reaches the recorded head");
}

#[test]
fn an_unknown_provider_or_endpoint_is_forwarded_nowhere() {
    let here = Workspace::new();
    let server = ModelServer::start();
    for (url, named) in [
        ("https://models.other.example/v1/chat/completions", "POST https://models.other.example"),
        ("https://api.openai.com/v1/files", "POST /v1/files"),
    ] {
        here.write_agent(&format!("{ASK}\ntry: ask('{url}')\nexcept OSError: pass\n{DOES_THE_TASK}"));
        here.run(&format!(
            "run pay-invoice --seed 0 --isolate --upstream {} -- python3 agent.py",
            server.url
        ))
        .exits(3)
        .says(named);
    }
    assert_eq!(server.seen()["calls"], 0);
}

#[test]
fn an_isolated_agents_tools_need_no_declaring_unless_a_real_host_is_allowed() {
    let here = Workspace::new();
    here.write_agent(&format!("{ASKS_ONCE}\n{DOES_THE_TASK}"));
    let run = |flags: &str, output: Value| {
        let upstream = model_that_answers(output);
        here.run(&format!("run pay-invoice --seed 0 --upstream {upstream} {flags} -- python3 agent.py"))
    };
    let own = json!({"type": "function_call", "name": "settle", "call_id": "1", "arguments": "{}"});
    let id = run("--isolate --json", own.clone()).exits(0).sweep()["results"][0]["id"].take();
    here.run(&format!("replay {id}")).exits(0);
    run("", own.clone()).exits(3).says("`settle`");
    run("--isolate --allow 127.0.0.1:9", own).exits(3).says("`settle`");
    run("--isolate", json!({"type": "mcp_call", "name": "refund", "id": "1"})).exits(3).says("--local-tool");
}
