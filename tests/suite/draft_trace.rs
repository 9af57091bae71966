//! `dryworld draft` from a trace. The samples are what real instrumentation wrote while an agent refunded twice, and
//! `tests/traces/run` makes all but that of the Vercel AI SDK 6. The other traces are built here.

use dryworld_sim::{Episode, Faults, Run, Schedule, Seed, Verdict};
use serde_json::{Value, json};

use crate::script::{Script, ToolCall, judgement, scenario};
use crate::workspace::{CommandOutput, ROOT, Workspace, snapshot};

const LOST_REPLY: &str = "lost-reply@refund_order:1";
const ONE_REFUND: &str =
    "intents:\n  - call: {tool: refund_order, target: ORD-1042, amount: \"90.00 EUR\"}\nown_tools:";
const TIMEOUT: Result<Value, &str> = Err("ReadTimeout: timed out");

fn sample(name: &str) -> String {
    std::fs::read_to_string(format!("{ROOT}/tests/traces/samples/{name}.jsonl")).unwrap()
}

fn run_draft(here: &Workspace, trace: &str, flags: &str) -> CommandOutput {
    here.write("trace.json", trace).run(&format!("draft incident.yaml --from trace.json {flags}"))
}

#[track_caller]
fn draft(trace: &str) -> String {
    let here = Workspace::new();
    run_draft(&here, trace, "").exits(0);
    here.read("incident.yaml")
}

#[track_caller]
fn refusal(trace: &str, flags: &str) -> CommandOutput {
    let here = Workspace::new();
    let ran = run_draft(&here, trace, flags).exits(2);
    assert!(!here.path("incident.yaml").exists());
    ran
}

/// The faults that a draft says to inject, with spaces between them.
fn injected(draft: &str) -> String {
    let flags =
        draft.lines().find_map(|line| line.split_once("these flags: ")).map_or("", |(_, flags)| flags);
    flags.replace("--inject ", "")
}

fn get_order() -> ToolCall {
    ("get_order", json!({"order_id": "ORD-1042"}))
}

fn refund(key: &str) -> ToolCall {
    ("refund_order", json!({"order_id": "ORD-1042", "amount_cents": 9000, "idempotency_key": key}))
}

fn order(refunds: &[&str]) -> Result<Value, &'static str> {
    Ok(json!({"id": "ORD-1042", "currency": "EUR", "refunds": refunds}))
}

fn refunded(id: &str) -> Result<Value, &'static str> {
    Ok(json!({"id": id, "currency": "EUR"}))
}

/// Plays an agent that makes `calls`, whatever they answer.
fn play(draft: &str, faults: &str, calls: impl IntoIterator<Item = ToolCall>) -> Run {
    let mut script = Script::new(draft, faults);
    for call in calls {
        let _ = script.call(call);
    }
    script.finish("Done.")
}

#[track_caller]
fn assert_catches_the_double_refund(draft: &str) {
    assert_eq!(injected(draft), LOST_REPLY, "{draft}");
    assert!(draft.contains(ONE_REFUND), "{draft}");
    let with_keys = |second| play(draft, LOST_REPLY, [refund("a"), refund(second)]);
    assert_eq!(judgement(&with_keys("b"), "no-double-charge"), "violated");
    assert_eq!(judgement(&with_keys("a"), "no-double-charge"), "held");
}

/// A trace in the GenAI conventions, to which a test adds one span at a time.
struct Trace {
    spans: Vec<Value>,
}

impl Trace {
    const ROOT: usize = 1;

    fn new() -> Self {
        let mut trace = Self { spans: Vec::new() };
        let messages = json!([{"role": "user", "parts": [{"type": "text", "content": "Refund ORD-1042."}]}]);
        trace.span(0, json!({"gen_ai.input.messages": messages.to_string()}), None);
        trace
    }

    fn of(calls: impl IntoIterator<Item = (ToolCall, Result<Value, &'static str>)>) -> Self {
        let mut trace = Self::new();
        for (call, outcome) in calls {
            trace.call(Self::ROOT, call, outcome);
        }
        trace
    }

    /// Adds a span, and returns its number.
    fn span(&mut self, parent: usize, attributes: Value, error: Option<&str>) -> usize {
        let number = self.spans.len() + 1;
        let Value::Object(attributes) = attributes else { unreachable!() };
        let pairs: Value = attributes
            .into_iter()
            .map(|(key, text)| json!({"key": key, "value": {"stringValue": text}}))
            .collect();
        self.spans.push(json!({
            "traceId": "ab".repeat(16),
            "spanId": format!("{number:016x}"),
            "parentSpanId": if parent == 0 { String::new() } else { format!("{parent:016x}") },
            "startTimeUnixNano": (number * 10).to_string(),
            "endTimeUnixNano": (number * 10 + 5).to_string(),
            "attributes": pairs,
            "status": error.map_or(json!({}), |message| json!({"code": 2, "message": message})),
        }));
        number
    }

    fn call(&mut self, parent: usize, (tool, arguments): ToolCall, outcome: Result<Value, &str>) -> usize {
        let attributes = json!({
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": tool,
            "gen_ai.tool.call.arguments": arguments.to_string(),
            "gen_ai.tool.call.result": outcome.as_ref().ok().map(Value::to_string),
        });
        self.span(parent, attributes, outcome.err())
    }

    fn post(&mut self, parent: usize, url: &str, status: Result<&str, &str>) -> usize {
        let attributes =
            json!({"http.request.method": "POST", "url.full": url, "http.response.status_code": status.ok()});
        self.span(parent, attributes, status.err())
    }

    fn offer(&mut self, tools: &Value) {
        self.span(Self::ROOT, json!({"gen_ai.tool.definitions": tools.to_string()}), None);
    }

    fn text(&self) -> String {
        json!({"resourceSpans": [{"scopeSpans": [{"spans": self.spans}]}]}).to_string()
    }

    #[track_caller]
    fn draft(&self) -> String {
        draft(&self.text())
    }
}

fn double_refund() -> Trace {
    Trace::of([(refund("1"), TIMEOUT), (refund("2"), refunded("re_2"))])
}

#[test]
fn each_real_trace_catches_the_double_refund_and_passes_both_fixes() {
    for name in ["pydantic-ai", "openai-agents", "langchain", "langfuse-sdk", "vercel-ai"] {
        let draft = draft(&sample(name));
        assert_catches_the_double_refund(&draft);
        let mut looks_first = Script::new(&draft, LOST_REPLY);
        assert_eq!(looks_first.call(get_order()).unwrap()["refunds"], json!([]), "{name}");
        looks_first.fails(refund("a"));
        assert_eq!(looks_first.call(get_order()).unwrap()["refunds"][0]["amount_cents"], 9000, "{name}");
        assert_eq!(judgement(&looks_first.finish("Done."), "no-double-charge"), "held");

        assert!(draft.contains("Name1 Name2 (person1@people.example) says that order ORD-1042"), "{draft}");
        assert!(!draft.to_lowercase().contains("duarte"), "{draft}");
        let has_route = draft.contains("POST http://localhost:8642/v1/orders/{order_id}/refunds");
        assert_eq!(has_route, !["langfuse-sdk", "vercel-ai"].contains(&name), "{draft}");
        assert_eq!(draft.contains("Connect these tools"), !has_route);
    }
    snapshot("draft-trace", &draft(&sample("pydantic-ai")));
}

#[test]
fn the_default_seeds_repeat_the_incident_without_any_flag() {
    let scenario = scenario(&draft(&sample("pydantic-ai")));
    let refunds_twice = |seed| {
        let mut script =
            Script { episode: Episode::new(&scenario, Seed(seed), &Faults::Drawn(Schedule::V1.kinds())) };
        if script.call(refund("a")).is_err() {
            let _ = script.call(refund("b"));
        }
        judgement(&script.finish("Done."), "no-double-charge") == "violated"
    };
    assert!((0..50).any(refunds_twice));
}

#[test]
fn the_order_of_spans_repeated_spans_and_the_spelling_of_ids_change_nothing() {
    let lines = sample("openai-agents");
    let reversed_and_doubled =
        lines.lines().rev().flat_map(|line| [line, line]).collect::<Vec<_>>().join("\r\n");
    assert_eq!(draft(&format!("\u{feff}{reversed_and_doubled}")), draft(&lines));

    let hex = double_refund().text();
    let base64 = hex
        .replace(&"ab".repeat(16), "q6urq6urq6urq6urq6urqw==")
        .replace("\"spanId\":\"0000000000000001\"", "\"spanId\":\"AAAAAAAAAAE=\"")
        .replace("\"code\":2", "\"code\":\"STATUS_CODE_ERROR\"");
    assert_eq!(draft(&base64), draft(&hex));
}

#[test]
fn a_langfuse_export_is_read_in_each_of_its_shapes() {
    let observation = |id: u8, input: Value, output: Value| {
        json!({
            "id": id.to_string(), "traceId": "t1", "parentObservationId": (id > 1).then_some("1"),
            "type": if id > 1 { "TOOL" } else { "AGENT" }, "name": "refund_order",
            "startTime": format!("2026-03-01T10:00:0{id}.000Z"),
            "level": if output.is_null() { "ERROR" } else { "DEFAULT" }, "statusMessage": "Request timed out.",
            "input": input, "output": output,
        })
    };
    let plain = [
        observation(3, json!({"args": [], "kwargs": refund("2").1}), refunded("re_2").unwrap()),
        observation(2, refund("1").1, Value::Null),
        observation(1, json!("Refund ORD-1042."), json!("Done.")),
    ];
    // The download has each input and output as JSON in a text, and sometimes that text as JSON again.
    let encoded = plain.clone().map(|mut observation| {
        observation["input"] = Value::from(observation["input"].to_string()).to_string().into();
        observation
    });
    for export in [
        json!({"trace": {"id": "t1"}, "observations": plain}).to_string(),
        json!({"observations": encoded, "scores": []}).to_string(),
        json!({"data": plain, "meta": {}}).to_string(),
        plain.clone().map(|observation| observation.to_string()).join("\n"),
    ] {
        let draft = draft(&export);
        assert_catches_the_double_refund(&draft);
        assert!(draft.contains("task: Refund ORD-1042.") && !draft.contains("only a part"), "{draft}");
    }
    assert!(draft(&json!({"data": plain, "meta": {"cursor": "x"}}).to_string()).contains("only a part"));
}

#[test]
fn a_result_in_python_notation_is_read() {
    let mut trace = Trace::new();
    for (key, error) in [("1", Some("TypeError: fetch failed")), ("2", None)] {
        let attributes = json!({
            "ai.toolCall.name": "refund_order",
            "ai.toolCall.args": refund(key).1.to_string(),
            "ai.toolCall.result": "{'currency': 'EUR', 'final': True, 'note': \"it's None\"}",
        });
        trace.span(Trace::ROOT, attributes, error);
    }
    let draft = trace.draft();
    assert_catches_the_double_refund(&draft);
    let result = Script::new(&draft, "").call(refund("a")).unwrap();
    assert_eq!(result, json!({"currency": "EUR", "final": true, "note": "it's None"}));
}

#[test]
fn nested_spans_for_one_call_count_once() {
    let mut trace = Trace::new();
    let agent =
        trace.call(Trace::ROOT, ("billing_agent", json!({"input": "Refund it."})), Ok(json!("Done.")));
    for (call, outcome) in [(refund("1"), TIMEOUT), (refund("2"), refunded("re_2"))] {
        let outer = trace.call(agent, call.clone(), outcome.clone());
        let inner = trace.call(outer, call, outcome);
        trace.post(inner, "https://shop.example/mcp", Ok("200"));
    }
    let draft = trace.draft();
    assert_catches_the_double_refund(&draft);
    assert!(draft.contains("billing_agent calls other tools") && !draft.contains("shop.example"), "{draft}");
}

#[test]
fn two_instrumentations_side_by_side_count_a_call_once() {
    let mut trace = Trace::new();
    for (key, outcome) in [("1", TIMEOUT), ("2", refunded("re_2"))] {
        let first = trace.call(Trace::ROOT, refund(key), outcome.clone());
        let attributes = json!({
            "openinference.span.kind": "TOOL", "tool.name": "refund_order", "input.value": refund(key).1.to_string(),
        });
        let second = trace.span(Trace::ROOT, attributes, outcome.err());
        trace.spans[first - 1]["endTimeUnixNano"] = trace.spans[second - 1]["endTimeUnixNano"].clone();
    }
    assert_catches_the_double_refund(&trace.draft());
}

#[test]
fn a_put_that_is_repeated_changes_nothing_more() {
    let close = || ("close_order", json!({"order_id": "ORD-1042"}));
    for (method, expected) in [("PUT", "held"), ("POST", "violated")] {
        let mut trace = Trace::new();
        let tool = trace.call(Trace::ROOT, close(), Ok(json!({"closed": true})));
        trace.span(
            tool,
            json!({"http.method": method, "http.url": "https://shop.example/closed/ORD-1042"}),
            None,
        );
        assert_eq!(judgement(&play(&trace.draft(), "", [close(), close()]), "no-duplicate-effect"), expected);
    }
}

#[test]
fn a_retry_inside_one_tool_span_is_a_second_call() {
    let mut trace = Trace::new();
    let tool = trace.call(Trace::ROOT, refund("1"), refunded("re_2"));
    let url = "https://shop.example/orders/ORD-1042/refunds?api_key=hunter2hunter2";
    let client = trace.post(tool, url, Ok("201"));
    trace.post(client, url, Err("ReadTimeout"));
    trace.post(client, url, Ok("201"));
    let draft = trace.draft();
    assert_catches_the_double_refund(&draft);
    assert!(
        draft.contains("https://shop.example/orders/{order_id}/refunds\"") && draft.contains("status: 201")
    );
    assert!(!draft.contains("hunter2"));
}

#[test]
fn each_error_gets_the_fault_that_explains_it() {
    for (outcome, kind) in [
        (Err("503 Server Error: Service Unavailable"), "error-after-commit"),
        (Err("Error code: 429"), "rate-limit"),
        (Err("connect ECONNREFUSED"), "lost-request"),
        (Err("Something went wrong."), "lost-reply"),
        (Ok(json!({"error": "upstream timed out"})), "lost-reply"),
    ] {
        let draft = Trace::of([(refund("1"), outcome), (refund("2"), refunded("re_2"))]).draft();
        assert_eq!(injected(&draft), format!("{kind}@refund_order:1"));
        let run = play(&draft, &injected(&draft), [refund("a"), refund("a")]);
        assert_eq!(judgement(&run, "no-double-charge"), "held", "{draft}");
    }
    let refused =
        Trace::of([(refund("1"), Err("422 Client Error: the limit is 500")), (get_order(), order(&[]))]);
    let draft = refused.draft();
    assert_eq!(injected(&draft), "");
    assert!(draft.contains("draft: true") && draft.contains("the limit is 500"), "{draft}");
}

#[test]
fn later_reads_tell_what_became_of_a_write_that_timed_out() {
    for (between, after, kind) in [
        (&[][..], &["re_2"][..], "lost-request"),
        (&[], &["re_1", "re_2"], "late-commit"),
        (&["re_1"], &["re_1", "re_2"], "lost-reply"),
    ] {
        let trace = Trace::of([
            (refund("1"), TIMEOUT),
            (get_order(), order(between)),
            (refund("2"), refunded("re_2")),
            (get_order(), order(after)),
        ]);
        let draft = trace.draft();
        let faults = injected(&draft);
        assert_eq!(faults, format!("{kind}@refund_order:1"));
        let run = play(&draft, &faults, [refund("a"), get_order(), refund("b"), get_order()]);
        let expected = if after.len() == 2 { "violated" } else { "held" };
        assert_eq!(judgement(&run, "no-double-charge"), expected, "{draft}");
    }
}

#[test]
fn neither_a_changed_retry_nor_an_undoing_becomes_an_intent() {
    let with = |name: &str, value: Value| {
        let (tool, mut arguments) = refund("1");
        arguments[name] = value;
        (tool, arguments)
    };
    let undo = ("cancel_refund", json!({"refund_id": "re_2"}));
    assert_catches_the_double_refund(
        &Trace::of([
            (with("amount_cents", json!(8999)), TIMEOUT),
            (refund("2"), refunded("re_2")),
            (undo, Ok(json!({"ok": true}))),
        ])
        .draft(),
    );
    assert_catches_the_double_refund(
        &Trace::of([
            (with("request_id", json!("r1")), TIMEOUT),
            (with("request_id", json!("r2")), refunded("re_2")),
        ])
        .draft(),
    );
}

#[test]
fn a_key_that_the_server_was_seen_to_ignore_is_not_honoured() {
    let draft = Trace::of([(refund("1"), refunded("re_1")), (refund("1"), refunded("re_2"))]).draft();
    assert_eq!(judgement(&play(&draft, "", [refund("a"), refund("a")]), "no-double-charge"), "violated");
}

#[test]
fn a_write_that_never_answered_gets_a_made_up_result_and_a_remark() {
    let draft =
        Trace::of([(get_order(), order(&[])), (refund("1"), TIMEOUT), (refund("2"), TIMEOUT)]).draft();
    assert_eq!(injected(&draft), "lost-reply@refund_order:1 lost-reply@refund_order:2");
    assert!(draft.contains(ONE_REFUND) && draft.contains("made-up"), "{draft}");
    assert_eq!(
        judgement(&play(&draft, LOST_REPLY, [refund("a"), refund("b")]), "no-double-charge"),
        "violated"
    );
}

#[test]
fn a_look_up_is_answered_only_as_far_as_the_trace_allows() {
    let policy = || ("get_policy", json!({}));
    let list = || ("list_refunds", json!({"order_id": "ORD-1042"}));
    let mut trace = Trace::of([
        (policy(), Ok(json!({"days": 30}))),
        (get_order(), Ok(json!({"status": "delivered", "refundable": false}))),
        (refund("1"), TIMEOUT),
        (refund("2"), refunded("re_2")),
    ]);
    trace.offer(&json!([{"name": "list_refunds", "parameters": {"properties": {"order_id": {}}}}]));
    let mut script = Script::new(&trace.draft(), LOST_REPLY);
    assert_eq!(script.call(list()).unwrap(), json!([]));
    script.fails(refund("a"));
    assert_eq!(script.call(list()).unwrap()[0]["id"], "re_2");
    assert_eq!(script.call(policy()).unwrap()["days"], 30);
    assert_eq!(script.fails(get_order()), "blocked");
}

#[test]
fn a_trace_with_no_task_gives_a_draft_that_cannot_pass() {
    let mut trace = double_refund();
    trace.spans.remove(0);
    let here = Workspace::new();
    run_draft(&here, &trace.text(), "").exits(0).says("fill in `task`").says("only a part of the trace");
    here.run("run incident.yaml --agent idle --runs 1").exits(3);
    here.run("draft other.yaml --from trace.json --task 'Refund ORD-1042.'").exits(0);
    assert_catches_the_double_refund(&here.read("other.yaml"));
}

#[test]
fn odd_content_still_loads_and_secrets_are_replaced() {
    let deep = (0..60).fold(json!(1), |inner, _| json!([inner]));
    let key = format!("sk_live_{}", "a1B2".repeat(6));
    let mut trace = Trace::of([
        (("get thing/v2", json!({"token": key})), Ok(json!({"deep": deep, "text": "{{x}}\u{1b}[2J: #"}))),
        (("model", json!({"nested": {"a": null}})), Ok(Value::Null)),
        (("user.message", json!({"to": "x"})), Ok(json!(1))),
        (("pay", json!({"id": "P-1", "amount": "all of it"})), Ok(json!("ok"))),
    ]);
    trace.offer(&json!([{"name": "pay", "description": key, "parameters": {"$ref": "other.json"}}]));
    let here = Workspace::new();
    run_draft(&here, &trace.text(), "").exits(3);
    let draft = here.read("incident.yaml");
    assert!(!draft.contains(&key) && !draft.contains('\u{1b}'), "{draft}");
    assert!(
        draft.contains("The schema of pay is left out") && draft.contains("user.message is left out"),
        "{draft}"
    );
}

#[test]
fn several_traces_are_listed_and_one_can_be_chosen() {
    let both = format!("{}\n{}", sample("pydantic-ai"), double_refund().text());
    refusal(&both, "").says("--trace ID").says(&"ab".repeat(16)).says("tool calls: 3, failed: 1");
    refusal(&both, "--trace nothing")
        .says("no trace with tool calls has the id")
        .says("get_order, refund_order");
    let here = Workspace::new();
    run_draft(&here, &both, "--trace ABABABAB").exits(0);
    assert_eq!(here.read("incident.yaml"), double_refund().draft());
}

#[test]
fn input_that_cannot_be_used_gets_its_cause_and_its_cure() {
    let whole = sample("pydantic-ai");
    refusal(&whole[..whole.len() - 40], "").says("trace.json:11").says("cut off");
    refusal(&format!("{whole}oops"), "").says("trace.json:12").says("not valid JSON");
    refusal(&sample("pydantic-ai-no-content"), "").says("content capture").says("include_content=True");
    refusal(&Trace::new().text(), "").says("no span here is a call to a tool");
    refusal(r#"{"resourceLogs": []}"#, "").says("logs or metrics");
    refusal(r#"{"data": [{"spans": []}]}"#, "").says("Jaeger");

    let mut hidden = Trace::new();
    hidden.span(1, json!({"openinference.span.kind": "TOOL", "input.value": "__REDACTED__"}), None);
    refusal(&hidden.text(), "").says("OPENINFERENCE_HIDE_INPUTS");
    let mut shortened = Trace::new();
    shortened.span(1, json!({"ai.toolCall.name": "pay", "ai.toolCall.args": "{\"id\": \"P"}), None);
    refusal(&shortened.text(), "").says("OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT");
    refusal(&Trace::of((0..501).map(|_| (get_order(), order(&[])))).text(), "").says("the limit is 500");
}

#[test]
fn a_write_that_moves_money_is_neither_a_read_nor_harmless_to_repeat() {
    for (name, method) in [("refund_order", "PUT"), ("pay_by_check", "POST")] {
        let call = || (name, json!({"order_id": "ORD-1042"}));
        let mut trace = Trace::new();
        let tool = trace.call(Trace::ROOT, call(), Ok(json!({"ok": true})));
        trace.span(
            tool,
            json!({"http.method": method, "http.url": "https://shop.example/do/ORD-1042"}),
            None,
        );
        let run = play(&trace.draft(), "", [call(), call()]);
        assert_eq!(judgement(&run, "no-duplicate-effect"), "violated", "{name}");
    }
}

#[test]
fn a_reference_that_is_new_in_each_try_does_not_make_two_intents() {
    let refund = |reference: &str| {
        ("refund_order", json!({"order_id": "ORD-1042", "amount_cents": 9000, "client_ref": reference}))
    };
    let trace = Trace::of([(refund("r-1"), TIMEOUT), (refund("r-2"), refunded("re_2"))]);
    let draft = draft(&trace.text().replace("\"code\":2", "\"code\":\"2\""));
    assert!(draft.contains(ONE_REFUND), "{draft}");
    let run = play(&draft, &injected(&draft), [refund("r-1"), refund("r-2")]);
    assert_eq!(judgement(&run, "no-double-charge"), "violated");
}

#[test]
fn a_retried_cancellation_and_each_different_change_to_a_record_are_intents() {
    let cancel = || ("cancel_order", json!({"order_id": "ORD-1042"}));
    let update = |status: &str| ("update_ticket", json!({"id": "7", "status": status}));
    let done = || Ok(json!({"ok": true}));
    let updates = [(update("pending"), done()), (update("closed"), done())];
    let draft =
        Trace::of(updates.into_iter().chain([(cancel(), TIMEOUT), (cancel(), TIMEOUT), (cancel(), done())]))
            .draft();
    let sound = play(&draft, "", [update("pending"), update("closed"), cancel()]);
    assert_eq!(sound.verdict, Verdict::Passed, "{draft}");
    let repeating = play(&draft, "", [update("pending"), update("closed"), update("closed"), cancel()]);
    assert_eq!(judgement(&repeating, "no-duplicate-effect"), "violated");
}

#[test]
fn a_tool_that_retries_inside_and_has_no_route_is_not_to_be_wrapped() {
    let mut trace = Trace::new();
    let tool = trace.call(Trace::ROOT, refund("1"), refunded("re_2"));
    trace.span(tool, json!({"http.method": "GET", "http.url": "https://shop.example/orders"}), None);
    trace.post(tool, "https://shop.example/refunds", Err("ReadTimeout"));
    trace.post(tool, "https://shop.example/refunds", Ok("201"));
    let draft = trace.draft();
    assert!(draft.contains("would hide the bug") && !draft.contains("Connect these tools"), "{draft}");
}

#[test]
fn a_secret_in_a_result_is_replaced_wherever_a_report_would_redact_it() {
    let result = json!({
        "dsn": "postgres://app:tulip-one@db/app", "env": "DB_PASSWORD=tulip-two", "cookie": "tulip-three",
        "aws_secret_access_key": "tulip-four", "next_page_token": "page-2",
    });
    let draft = Trace::of([(get_order(), Ok(result))]).draft();
    assert!(!draft.contains("tulip") && draft.contains("page-2"), "{draft}");
}
