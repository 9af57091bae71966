//! What the proxies carry, what they take two requests to have in common, and what they take an answer to mean.

use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};

use super::{LiveGuard, chat_answer, gemini_answer, run_once, told, write_client};
use crate::provider_mock::{MockReply, ProviderMock};
use crate::workspace::{DOUBLE_CHARGE, Workspace};

fn response(id: &str, output: Value) -> Value {
    json!({"id": id, "status": "completed", "output": output, "usage": {"input_tokens": 9, "output_tokens": 1}})
}

fn message(text: &str) -> Value {
    json!({"id": "msg_real", "type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]})
}

#[test]
fn harmless_requests_are_carried_and_taped() {
    let here = Workspace::new();
    let provider = ProviderMock::start(|request| {
        let mut answer = chat_answer(json!({"prompt_tokens": 9}));
        answer["target"] = json!([request.target, request.body["model"]]);
        MockReply::Json(answer)
    });
    write_client(
        &here,
        r#"
import gzip
assert send("anthropic/api/hello", method="HEAD")[0] == 200
assert URL or send("openai/v1/models/%2e%2e/files")[0] == 403
tell(*[json.loads(body)["target"] for _, body in [
    send("openai/v1/models/org%2Fm"), send("anthropic/v1/models/m"), send("openai/v1/moderations", {"input": "Hi"}),
    send("openai/v1/responses/compact", {"model": "m", "input": "Hi"}), send("openai/v1/conversations", {}),
    send("openai/v1/conversations/conv_1/items?limit=2"), send("openai/v1/conversations/conv_1", method="DELETE"),
    send("openai/v1/chat/completions", gzip.compress(b'{"model": "m"}'), headers={"Content-Encoding": "gzip"}),
    send("openai/v1/deployments/m/chat/completions?api-version=1", {}),
]])"#,
    );
    let expected = json!([
        ["GET /v1/models/org%2Fm", null],
        ["GET /v1/models/m", null],
        ["POST /v1/moderations", null],
        ["POST /v1/responses/compact", "m"],
        ["POST /v1/conversations", null],
        ["GET /v1/conversations/conv_1/items?limit=2", null],
        ["DELETE /v1/conversations/conv_1", null],
        ["POST /v1/chat/completions", "m"],
        ["POST /v1/deployments/m/chat/completions?api-version=1", null],
    ]);
    let sweep = run_once(&here, &provider, "{}", "").exits(0).sweep();
    assert_eq!((told(&here), &sweep["model"]["tokens"]["input"]), (expected.clone(), &json!(27)));
    provider.take_requests();
    here.run(&format!("replay {} -- python3 agent.py", sweep["results"][0]["id"]))
        .exits(0)
        .says("reaches the recorded head");
    assert_eq!((told(&here), provider.take_requests().len()), (expected.clone(), 0));

    let guard = LiveGuard::start(&here, &provider.url, "");
    assert_eq!((guard.run_agent(), guard.answers().len()), (expected, 3));
}

#[test]
fn a_stored_conversation_is_scanned_and_redacted_like_any_other() {
    let here = Workspace::new();
    let provider = ProviderMock::answering(json!({"data": [message("The card is 4242 4242 4242 4242.")]}));
    let guard = LiveGuard::start(&here, &provider.url, "protections: { scan: [input], redact_output: true }");
    write_client(
        &here,
        r#"tell(send("openai/v1/conversations/c/items", {"items": [{"role": "user", "content": "H\u200bi"}]})[1])"#,
    );
    assert!(guard.run_agent()[0].as_str().unwrap().contains("The card is [redacted]."));
    assert_eq!(provider.take_requests()[0].body["items"][0]["content"], "Hi");
}

#[test]
fn a_made_up_id_never_reaches_the_provider() {
    let here = Workspace::new();
    let provider = ProviderMock::start(|request| {
        let output = if request.body["input"] == "Two" { json!([]) } else { json!([message("Hi.")]) };
        MockReply::Json(response("resp_real", output))
    });
    write_client(
        &here,
        r#"
first = json.loads(respond("One")[1])
second = json.loads(respond("Two", previous_response_id=first["id"])[1])
tell(respond("Three", previous_response_id=second["id"])[0], respond(second["output"] + first["output"])[0])"#,
    );
    let user = |words: &str| json!({"role": "user", "content": words});
    let chained = |input: Value| json!({"model": "m", "previous_response_id": "resp_real", "input": input});
    let last_bodies =
        || provider.take_requests().into_iter().rev().take(2).map(|request| request.body).collect::<Vec<_>>();

    let sweep = run_once(&here, &provider, "{}", "--inject model-empty@model:2").exits(0).sweep();
    assert!(last_bodies().contains(&chained(json!([user("Two"), user("Three")]))));
    here.run(&format!("replay {} -- python3 agent.py", sweep["results"][0]["id"]))
        .exits(0)
        .says("reaches the recorded head");

    let guard = LiveGuard::start(&here, &provider.url, "protections: { silence: { fallback: Sorry. } }");
    assert_eq!(guard.run_agent(), json!([200, 200]));
    let fallback = json!({"role": "assistant", "content": "Sorry."});
    let whole_history = json!({"model": "m", "input": [fallback, message("Hi.")]});
    assert_eq!(last_bodies(), [whole_history, chained(json!([user("Two"), fallback, user("Three")]))]);

    write_client(&here, "tell(respond(previous_response_id='resp_dryworld0123456789abcdef')[0])");
    assert_eq!((guard.run_agent(), provider.take_requests().len()), (json!([400]), 0));
}

#[test]
fn a_request_that_continues_an_altered_answer_is_given_that_answer() {
    let here = Workspace::new();
    let call = json!({"type": "function_call", "call_id": "c", "name": "look", "arguments": "{}"});
    let provider = ProviderMock::answering(response("resp_real", json!([call])));
    write_client(&here, "respond('Two', previous_response_id=json.loads(respond('One')[1])['id'])");
    run_once(&here, &provider, "{}", "--local-tool look --inject model-refusal@model:1").exits(0);
    let refusal = json!({"role": "assistant", "content": "I am sorry, but I cannot help with that request."});
    let history = json!([{"role": "user", "content": "One"}, refusal, {"role": "user", "content": "Two"}]);
    assert_eq!(provider.take_requests().pop().unwrap().body, json!({"model": "m", "input": history}));
}

#[test]
fn runs_in_one_conversation_are_not_independent_and_never_share_an_answer() {
    let here = Workspace::new();
    let count = AtomicU32::new(0);
    let provider = ProviderMock::start(move |_| {
        MockReply::Json(response(&format!("id_{}", count.fetch_add(1, Ordering::Relaxed)), json!([])))
    });
    let samples = |conversation: &str, flags: &str| {
        write_client(&here, &format!("respond(conversation={conversation})"));
        let line = format!(
            "run pay-invoice --faults none --runs 3 {flags} --json --upstream {} -- python3 agent.py",
            provider.url
        );
        let used = here.run(&line).exits(0).sweep()["model"].take();
        json!([used["independent_samples"], used["calls_saved"]])
    };
    assert_eq!(samples("'conv_fixed'", "--fresh"), json!([1, 0]));
    assert_eq!(
        samples("{'id': json.loads(send('openai/v1/conversations', {})[1])['id']}", ""),
        json!([3, 0])
    );
}

#[test]
fn the_tapes_key_has_the_query_and_the_headers_that_change_an_answer() {
    let here = Workspace::new();
    let provider = ProviderMock::answering(json!({"content": [], "usage": {"input_tokens": 1}}));
    write_client(
        &here,
        r#"
headers = {"anthropic-beta": sys.argv[1], "x-request-id": os.urandom(8).hex()}
send(f"anthropic/v1/messages?beta={sys.argv[2]}&api-key=secret-31415926", {"model": "m"}, headers=headers), pay("again")"#,
    );
    here.run(&format!(
        "run pay-invoice --seed 0 --upstream {} -- python3 agent.py long-context true",
        provider.url
    ))
    .exits(1);
    let replay =
        |arguments: &str| here.run(&format!("replay {DOUBLE_CHARGE} -- python3 agent.py {arguments}"));
    replay("long-context true").exits(1).says("reaches the recorded head");
    replay("fast-mode true").exits(3).says("At `anthropic-beta` the tape has \"long-context\"");
    replay("long-context false").exits(3).says("At `?beta` the tape has \"true\"");
    let repro = here.read(DOUBLE_CHARGE);
    assert!(!repro.contains("31415926"));

    // A tape from before options were kept is found by its endpoint and body.
    let (before, options) = repro.split_once("\"options\"").unwrap();
    here.write(DOUBLE_CHARGE, [before, options.split_once("},").unwrap().1].concat());
    replay("fast-mode false").exits(1).says("reaches the recorded head");
}

#[test]
fn a_tool_is_taken_for_the_providers_only_if_the_provider_runs_it() {
    let here = Workspace::new();
    let run = |call: &str, answer: Value, flags: &str| {
        write_client(&here, call);
        run_once(&here, &ProviderMock::answering(answer), "{}", flags)
    };
    let plain = chat_answer(json!({"prompt_tokens": 1}));
    run("chat(web_search_options={})", plain.clone(), "--isolate").exits(3).says("`web_search`");
    run("chat(web_search_options={})", plain, "--local-tool web_search").exits(0);
    let mut grounded = gemini_answer(json!([{"text": "Hi."}]), json!({"promptTokenCount": 1}));
    grounded["candidates"][0]["groundingMetadata"] = json!({"webSearchQueries": ["hi"]});
    run("gemini()", grounded, "").exits(3).says("`grounding`");

    let shell =
        |environment: Value| response("resp_1", json!([{"type": "shell_call", "environment": environment}]));
    let wraps = "--wraps shell=payments_send";
    run("respond()", shell(Value::Null), wraps).exits(0);
    run("respond()", shell(json!({"type": "local"})), wraps).exits(0);
    run("respond()", shell(json!({"type": "container_reference"})), wraps).exits(3).says("`shell`");
}

#[test]
fn an_error_inside_a_choice_is_an_outage() {
    let here = Workspace::new();
    let error = json!({"code": 502, "message": "Provider returned error"});
    let provider =
        ProviderMock::answering(json!({"choices": [{"message": {"content": ""}, "error": error}]}));
    write_client(&here, "chat(), sys.exit(1)");
    let sweep = run_once(&here, &provider, "{}", "").exits(3).says("not to blame").sweep();
    assert_eq!((&sweep["failed"], provider.take_requests().len()), (&json!(0), 3));
}
