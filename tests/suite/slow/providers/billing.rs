//! Tokens and cost are what the provider would bill. Where they cannot be known, a budget is not judged.

use serde_json::{Value, json};

use super::{LiveGuard, chat_answer, gemini_answer, run_once, told, write_client, write_simulated_plan};
use crate::provider_mock::{MockReply, ProviderMock};
use crate::workspace::Workspace;

/// A streamed chat that has its usage only if it is asked for, as OpenAI's has.
fn streamed_chat(request: &Value) -> MockReply {
    let mut events = vec![json!({"choices": [{"delta": {"content": "Hi."}, "finish_reason": "stop"}]})];
    if request["stream_options"]["include_usage"] == true {
        events[0]["usage"] = Value::Null;
        events.push(json!({"choices": [], "usage": {"prompt_tokens": 32, "completion_tokens": 20_000}}));
    }
    MockReply::Events(events)
}

#[test]
fn a_streamed_chat_is_asked_for_its_usage_and_the_agent_does_not_see_it() {
    let here = Workspace::new();
    let provider = ProviderMock::start(|request| streamed_chat(&request.body));
    write_client(&here, "tell(chat(stream=True)[1])");
    run_once(&here, &provider, "{tokens: 5000}", "").exits(1).says("budget of 5000 tokens");
    let used = run_once(&here, &provider, "{tokens: 20032}", "").exits(0).sweep()["model"].take();
    assert_eq!(
        json!([used["tokens"], used["tokens_estimated"]]),
        json!([{"input": 32, "output": 20_000}, false])
    );
    assert!(!told(&here).to_string().contains("usage"));
}

#[test]
fn a_server_that_refuses_to_be_asked_for_usage_is_asked_as_the_agent_asked() {
    let here = Workspace::new();
    let provider = ProviderMock::start(|request| match request.body.get("stream_options") {
        Some(_) => MockReply::Error(422, json!({"error": {"message": "Unknown field: stream_options"}})),
        None => streamed_chat(&request.body),
    });
    write_client(&here, "tell(chat(stream=True)[0])");
    run_once(&here, &provider, "{}", "").exits(0);
    assert_eq!(told(&here), json!([200]));
}

#[test]
fn a_guess_neither_holds_nor_breaks_a_budget() {
    let here = Workspace::new();
    let provider = ProviderMock::answering(chat_answer(Value::Null));
    for said in
        ["'Hello'", "[{'type': 'image_url', 'image_url': {'url': 'data:image/png;base64,' + 'A' * 500_000}}]"]
    {
        write_client(&here, &format!("chat({said})"));
        run_once(&here, &provider, "{tokens: 5000}", "").exits(3).says("did not report the tokens");
    }
    run_once(&here, &provider, "{spend: 0.01 USD}", "--price 'm=5,5 USD'")
        .exits(3)
        .says("did not report the tokens");
    run_once(&here, &provider, "{}", "").exits(0);
}

#[test]
fn unknown_usage_is_no_way_round_the_live_ceiling() {
    let here = Workspace::new();
    let provider = ProviderMock::start(|request| match request.body["stream"].as_bool() {
        Some(_) => MockReply::Events(vec![json!({"choices": [{"delta": {"content": "Hi"}}]})]),
        None => MockReply::Json(json!({"status": "completed", "output": []})),
    });
    let guard = LiveGuard::start(&here, &provider.url, "");
    let calls = "chat(stream=True), respond(previous_response_id='resp_1'), chat(stream=True, max_tokens=900_000), chat()";
    write_client(&here, &format!("tell(*[status for status, _ in [{calls}]])"));
    assert_eq!(guard.run_agent(), json!([200, 200, 200, 403]));
    let rows = guard.answers();
    let charged = [&rows[0]["tokens"]["output"], &rows[1]["tokens"]["input"], &rows[2]["tokens"]["output"]];
    assert_eq!(charged, [16_000, 200_000, 900_000]);
    assert!(rows.iter().all(|row| row["reason"].as_str().unwrap().contains("a guess")));
}

#[test]
fn every_iteration_is_counted_under_its_own_model() {
    let here = Workspace::new();
    let usage = json!({"input_tokens": 1_000, "output_tokens": 100, "iterations": [
        {"type": "compaction", "input_tokens": 150_000, "output_tokens": 3_000},
        {"type": "advisor_message", "model": "wise-20260101", "input_tokens": 30_000, "output_tokens": 500},
        {"type": "message", "input_tokens": 1_000, "output_tokens": 100},
    ]});
    let provider = ProviderMock::start(move |request| match request.body["stream"].as_bool() {
        Some(_) => MockReply::Events(vec![
            json!({"type": "message_start", "message": {"usage": {"input_tokens": 1_000, "output_tokens": 1}}}),
            json!({"type": "message_delta", "usage": usage}),
            json!({"type": "message_stop"}),
        ]),
        None => MockReply::Json(json!({"content": [], "usage": usage})),
    });
    write_client(
        &here,
        "advisor = [{'type': 'advisor_20260301', 'model': 'wise'}]\ntell(messages(tools=advisor), messages(tools=advisor, stream=True))",
    );
    let used = run_once(&here, &provider, "{}", "--price 'm=1,2 USD' --price 'wise=10,20 USD'")
        .exits(0)
        .sweep()["model"]
        .take();
    // Each answer has 184,600 tokens, which cost 0.1572 USD of `m` and 0.31 USD of `wise`.
    assert_eq!(
        json!([used["tokens"], used["cost"]]),
        json!([{"input": 362_000, "output": 7_200}, "0.9344 USD"])
    );

    let guard = LiveGuard::start(&here, &provider.url, "");
    guard.run_agent();
    let (main, advisor) = (
        json!(["m", {"input": 151_000, "output": 3_100}]),
        json!(["wise", {"input": 30_000, "output": 500}]),
    );
    assert_eq!(guard.metered(), json!([main, advisor, main, advisor]));
}

#[test]
fn every_model_that_a_request_names_is_checked() {
    let here = Workspace::new();
    let provider =
        ProviderMock::answering(json!({"content": [], "usage": {"input_tokens": 1, "output_tokens": 1}}));
    write_client(
        &here,
        r#"
advisor = {"type": "advisor_20260301", "name": "advisor", "model": "costly"}
added = [{"role": "system", "content": [{"type": "tool_addition", "tool": {"definition": advisor}}]}]
tell(*[status for status, _ in [
    messages(fallbacks=[{"model": "wise"}, {"model": "costly"}]), messages(fallbacks="default"),
    messages(tools=[advisor]), messages(messages=added), chat(models=["costly"]),
    respond(tools=[{"type": "image_generation", "model": "costly"}]),
    send("azure/openai/deployments/costly/chat/completions?api-version=1", {"model": "m"}),
    send("gemini/v1beta/models/m:batchEmbedContents", {"requests": [{"model": "models/costly"}]}),
    messages(fallbacks=[{"model": "wise"}]),
]])"#,
    );
    let expected = json!([403, 403, 403, 403, 403, 403, 403, 403, 200]);
    write_simulated_plan(&here, "");
    let sweep = run_once(&here, &provider, "{}", "--plan plan.yaml").sweep();
    assert_eq!((told(&here), &sweep["blocked"]), (expected.clone(), &json!({"model": 8})));
    assert_eq!(LiveGuard::start(&here, &provider.url, "").run_agent(), expected);
    assert!(
        provider
            .take_requests()
            .iter()
            .all(|request| request.body["fallbacks"] == json!([{"model": "wise"}]))
    );
}

#[test]
fn cached_and_thinking_tokens_are_priced_as_each_provider_reports_them() {
    let here = Workspace::new();
    let anthropic = json!({"content": [], "usage": {
        "input_tokens": 100_000, "output_tokens": 10_000, "cache_read_input_tokens": 400_000,
        "cache_creation_input_tokens": 300_000, "cache_creation": {"ephemeral_1h_input_tokens": 100_000},
    }});
    let openai = chat_answer(json!({"prompt_tokens": 800_000, "completion_tokens": 10_000,
        "prompt_tokens_details": {"cached_tokens": 400_000, "cache_write_tokens": 300_000}}));
    let gemini = gemini_answer(
        json!([{"text": "Hi."}]),
        json!({"promptTokenCount": 700_000, "toolUsePromptTokenCount": 100_000,
        "cachedContentTokenCount": 400_000, "candidatesTokenCount": 1_000, "thoughtsTokenCount": 9_000}),
    );
    for (call, answer, cost) in [
        ("messages()", anthropic, "0.6300 USD"),
        ("chat()", openai, "0.5550 USD"),
        ("gemini()", gemini, "0.4800 USD"),
    ] {
        write_client(&here, call);
        let ran = run_once(&here, &ProviderMock::answering(answer), "{}", "--price 'm=1,5,0.075,1.25,2 USD'");
        let used = ran.exits(0).sweep()["model"].take();
        let expected = json!([{"input": 800_000, "output": 10_000}, cost, false]);
        assert_eq!(json!([used["tokens"], used["cost"], used["cost_estimated"]]), expected);
    }
    here.run("run pay-invoice --agent careful --price 'm=2,50,10,00 USD'").exits(2).says("cache read");
}

#[test]
fn a_budget_that_turns_on_a_missing_price_is_not_judged() {
    let here = Workspace::new();
    let usage = json!({"input_tokens": 100_000, "cache_read_input_tokens": 400_000, "cache_creation_input_tokens": 100_000});
    let provider = ProviderMock::answering(json!({"content": [], "usage": usage}));
    write_client(&here, "messages()");
    // At 1 USD a million, this costs between 0.20 and 0.70 USD.
    let run = |limit: &str, price: &str| {
        run_once(&here, &provider, &format!("{{spend: {limit} USD}}"), &format!("--price 'm={price} USD'"))
    };
    run("0.19", "1,5").exits(1).says("budget of 0.19 USD");
    run("0.25", "1,5").exits(3).says("what cached tokens cost");
    assert_eq!(run("0.70", "1,5").exits(0).sweep()["model"]["cost_estimated"], true);
    run("0.25", "1,5,0.1,1.25").exits(1).says("budget of 0.25 USD");

    write_client(&here, "chat(web_search_options={})");
    let provider = ProviderMock::answering(chat_answer(json!({"prompt_tokens": 1, "completion_tokens": 1})));
    run_once(&here, &provider, "{spend: 1 USD}", "--price 'm=1,1 USD' --local-tool web_search")
        .exits(3)
        .says("the fee for");
}

#[test]
fn usage_that_leaves_out_the_output_is_a_guess() {
    let here = Workspace::new();
    let answer = gemini_answer(json!([{"text": "x".repeat(30_000)}]), json!({"promptTokenCount": 10}));
    let provider = ProviderMock::answering(answer);
    write_client(&here, "tell(gemini()[0])");
    run_once(&here, &provider, "{ tokens: 3000 }", "").exits(3);
    let guard = LiveGuard::start(&here, &provider.url, "");
    guard.run_agent();
    assert_eq!(guard.answers()[0]["tokens"]["output"], 10_000);
}

#[test]
fn an_advisor_with_an_alias_is_not_priced_as_the_fallback() {
    let here = Workspace::new();
    let provider = ProviderMock::answering(json!({"content": [], "usage": {"iterations": [
        {"type": "advisor_message", "model": "another-name", "input_tokens": 30_000, "output_tokens": 500},
    ]}}));
    let request = "tools=[{'type': 'advisor_20260301', 'model': 'wise'}], fallbacks=[{'model': 'steady'}]";
    write_client(&here, &format!("tell(messages({request})[0])"));
    let guard = LiveGuard::start(&here, &provider.url, "");
    guard.run_agent();
    let charged = guard.answers().into_iter().find(|row| row["tokens"]["input"] == 30_000).unwrap();
    assert_eq!(charged["target"], "wise");
}

#[test]
fn the_guard_hides_a_refusal_of_its_own_request_for_usage_and_checks_a_model_beside_a_deployment() {
    let here = Workspace::new();
    let provider = ProviderMock::start(|request| match request.body.get("stream_options") {
        Some(_) => MockReply::Error(400, json!({"error": {"message": "Unknown: stream_options"}})),
        None => MockReply::Events(vec![
            json!({"choices": [{"delta": {"content": "Hi"}, "finish_reason": "stop"}]}),
        ]),
    });
    let hidden = "send('openai/v1/deployments/m/chat/completions', {'model': 'costly'})";
    write_client(&here, &format!("tell(chat(stream=True)[0], {hidden}[0])"));
    assert_eq!(LiveGuard::start(&here, &provider.url, "").run_agent(), json!([200, 403]));
}

#[test]
fn azures_search_of_the_users_data_is_not_judged_and_its_key_is_not_taped() {
    let here = Workspace::new();
    let provider = ProviderMock::answering(chat_answer(json!({"prompt_tokens": 1, "completion_tokens": 1})));
    write_client(
        &here,
        "chat(data_sources=[{'parameters': {'authentication': {'key': 'from-' + 'a-vault'}}}])",
    );
    run_once(&here, &provider, "{}", "").exits(3).says("data_sources");
    let store = std::fs::read(here.path(".dryworld/runs.sqlite")).unwrap();
    let store = String::from_utf8_lossy(&store);
    assert!(store.contains("authentication") && !store.contains("from-a-vault"));
}
