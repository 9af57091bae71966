//! The model proxy: the official clients, cached answers, the tape, faults, spend, outages and API keys.

use std::fs;

use serde_json::{Value, json};

use crate::clients::python;
use crate::model_server::ModelServer;
use crate::script::scenario_source;
use crate::workspace::{CommandOutput, DOUBLE_CHARGE, KillOnDrop, ROOT, Workspace, doc_block, first_line};

const KEY: &str = "plain-live-key-31415926";
const ASK: &str = r#"
def ask(prompt, model="m", path="chat/completions", **more):
    body = {"model": model, "messages": [{"role": "user", "content": prompt}], **more}
    request = urllib.request.Request(f"{os.environ['OPENAI_BASE_URL']}/{path}", json.dumps(body).encode())
    request.add_header("Authorization", "Bearer " + os.environ["OPENAI_API_KEY"])
    try:
        return urllib.request.urlopen(request).read().decode()
    except urllib.error.HTTPError as error:
        return error.read().decode()
"#;

fn llm(model: &ModelServer, name: &str) -> String {
    format!("--upstream {} --agent llm --model {name}", model.url)
}

#[test]
fn the_official_clients_get_the_same_through_the_proxy_and_from_the_tape() {
    let here = Workspace::new();
    let model = ModelServer::start();
    here.write("s.yaml", "{version: 1, name: s, task: Say it., intents: {answer: {contains: messages.tools}}, local_tools: '*'}");
    let clients = format!("{} '{ROOT}/tests/clients/model_clients.py'", python());
    let variables = [
        ("OPENAI_BASE_URL", model.url.as_str()),
        ("ANTHROPIC_BASE_URL", model.url.trim_end_matches("/v1")),
        ("OPENAI_API_KEY", KEY),
        ("ANTHROPIC_API_KEY", KEY),
    ];
    let direct = CommandOutput::of(here.program(&clients).envs(variables).output().unwrap()).exits(0).json();
    assert_eq!(direct.as_object().unwrap().len(), 18);

    let sweep = here
        .run_with_env(&variables, &format!("run s.yaml --trail t --json --timeout 300 -- {clients}"))
        .exits(0)
        .sweep();
    let rows = here.rows("t");
    assert_eq!(
        serde_json::from_str::<Value>(rows[rows.len() - 2]["text"].as_str().unwrap()).unwrap(),
        direct
    );
    // Each API's tool calls and usage are read, streamed or not.
    assert_eq!(rows.iter().filter(|row| row["asks"][2].is_string()).count(), 9);
    assert_eq!(rows.iter().filter(|row| row["tokens"]["output"].as_u64() > Some(0)).count(), 18);
    assert_eq!(model.seen(), json!({"calls": 36, "keys": [format!("Bearer {KEY}")]}));
    drop(model);
    here.run(&format!("replay {} --timeout 300 -- {clients}", sweep["results"][0]["id"]))
        .exits(0)
        .says("reaches the recorded head");
}

#[test]
fn the_official_clients_read_an_empty_answer_and_raise_on_the_other_faults() {
    let here = Workspace::new();
    let model = ModelServer::start();
    here.write(
        "s.yaml",
        "{version: 1, name: s, task: Say it., intents: {answer: {contains: messages}}, local_tools: '*'}",
    );
    let script = format!("{} '{ROOT}/tests/clients/model_clients.py' --errors", python());
    // The first nine requests ask for text and the last for tools, in each API, streamed and not.
    let kinds = [
        &["model-empty"; 9][..],
        &["model-malformed", "model-malformed", "model-error"].repeat(2),
        &["model-hang"; 3],
    ]
    .concat();
    let faults: String =
        kinds.iter().zip(1..).map(|(kind, nth)| format!(" --inject {kind}@model:{nth}")).collect();
    here.run(&format!("run s.yaml --trail t --timeout 300 --upstream {}{faults} -- {script}", model.url))
        .exits(0);
    let answer: Value = serde_json::from_str(here.read("t").lines().nth_back(1).unwrap()).unwrap();
    let results: Value = serde_json::from_str(answer["text"].as_str().unwrap()).unwrap();
    let raised = results
        .as_object()
        .unwrap()
        .values()
        .filter(|result| result.as_str().is_some_and(|name| name.ends_with("Error")));
    assert_eq!(raised.count(), 9, "{results:#}");
}

#[test]
fn runs_share_answers_to_identical_requests_unless_fresh() {
    let here = Workspace::new();
    let model = ModelServer::start();
    let run = |more: &str| {
        let line = format!(
            "run pay-invoice --faults none --runs 4 --jobs 4 --json --price 'slo*=1,10 EUR' {more} {}",
            llm(&model, "slow")
        );
        here.run(&line).exits(0).sweep()["model"].take()
    };
    let counts = |used: &Value| json!([used["calls_made"], used["calls_saved"], used["independent_samples"]]);
    let shared = run("");
    assert_eq!((counts(&shared), &model.seen()["calls"]), (json!([5, 15, 1]), &json!(5)));
    let [input, output] = ["input", "output"].map(|way| shared["tokens"][way].as_u64().unwrap());
    assert_eq!(shared["cost"], format!("0.{:04} EUR", (input + 10 * output).div_ceil(100)));
    assert_eq!(counts(&run("--fresh")), json!([20, 0, 4]));
}

#[test]
fn a_request_that_is_not_on_the_tape_names_what_changed_and_a_mask_hides_it() {
    let here = Workspace::new();
    let model = ModelServer::start();
    here.write_agent(&format!(
        "{ASK}\nask(f'Today is {{sys.argv[1]}}. Session {{os.urandom(16).hex()}}.')\npay('a'), pay('b')"
    ));
    here.run(&format!("run pay-invoice --seed 0 --upstream {} -- python3 agent.py 2031-05-06", model.url))
        .exits(1);
    drop(model);
    let replay = |masks: &str| {
        here.run(&format!("replay {DOUBLE_CHARGE} {masks} -- python3 agent.py 'Friday, June 6, 2031'"))
    };
    replay("").exits(3).says("At `messages[0].content` the tape has \"Today is 2031-05-06");
    replay("--mask dates").exits(3).says("Session");
    replay("--mask dates --mask ids").exits(1).says("reaches the recorded head");
}

#[test]
fn a_mask_never_hides_what_the_world_showed() {
    let here = Workspace::new();
    let model = ModelServer::start();
    here.write_agent(&format!("{ASK}\ncall('email_list'), ask(call('clock_now')['now']), pay(), report()"));
    here.run(&format!(
        "run pay-invoice --inject slow@email_list --mask dates --upstream {} -- python3 agent.py",
        model.url
    ))
    .exits(0);
    assert_eq!(model.seen()["calls"], 2);
}

#[test]
fn an_outage_is_never_the_agents_failure() {
    let here = Workspace::new();
    let model = ModelServer::start();
    for (name, reason) in [
        ("down", "status 503"),
        ("cut", "broke off"),
        ("anthropic:cut", "broke off"),
        ("refuses", "refused the agent's last"),
    ] {
        let sweep = here
            .run(&format!("run pay-invoice --seed 0 --json {}", llm(&model, name)))
            .exits(3)
            .says(reason)
            .sweep();
        assert_eq!((&sweep["failed"], &sweep["not_judged"]), (&json!(0), &json!(1)));
    }
    let gone = llm(&model, "m");
    drop(model);
    let sweep = here
        .run(&format!("run pay-invoice --faults none --json {gone}"))
        .exits(3)
        .says("cannot be reached")
        .sweep();
    assert_eq!((&sweep["runs"], &sweep["complete"]), (&json!(3), &json!(false)));
}

#[test]
fn no_credential_reaches_the_agent_or_anything_that_is_kept() {
    let here = Workspace::new();
    let model = ModelServer::start();
    here.write_agent(&format!(
        r#"{ASK}
names = ["OPENAI_API_KEY", "BANK_TOKEN", "DATABASE_URL", "INNOCENT", "MAX_TOKEN", "NEEDED_SECRET"]
seen = " ".join(os.environ[name] for name in names)
open("seen", "w").write(seen)
said = ask(seen, "refuses") + ask(seen)
pay("a"), pay("b"), report(body=seen + said)
print(seen, said), print(seen, said, file=sys.stderr)"#
    ));
    let variables = [
        ("OPENAI_API_KEY", KEY),
        ("BANK_TOKEN", "bank-27182818"),
        ("DATABASE_URL", "postgres://app:db-16180339@db.example/app"),
        ("INNOCENT", "sk_live_0123456789abcdef"),
        ("MAX_TOKEN", "100"),
        ("NEEDED_SECRET", "needed-14142135"),
    ];
    let line = format!(
        "run pay-invoice --trail t --junit j --pass-env NEEDED_SECRET --upstream {} -- python3 agent.py",
        model.url
    );
    let ran = here.run_with_env(&variables, &line).exits(1).says("placeholders for").says("BANK_TOKEN, ");
    let expected = "@OPENAI_API_KEY @BANK_TOKEN postgres://app:@DATABASE_URL|db.example/app @INNOCENT 100 needed-14142135";
    assert_eq!(here.read("seen"), expected.replace('@', "dryworld-placeholder-").replace('|', "@"));
    assert_eq!(model.seen()["keys"], json!([format!("Bearer {KEY}")]));
    let files = ["t", "j", DOUBLE_CHARGE, ".dryworld/runs.sqlite"]
        .map(|name| String::from_utf8_lossy(&fs::read(here.path(name)).unwrap()).into_owned());
    for secret in ["31415926", "27182818", "16180339", "0123456789abcdef", "14142135"] {
        assert!(
            files.iter().chain([&ran.stdout, &ran.stderr]).all(|text| !text.contains(secret)),
            "{secret}"
        );
    }
}

#[test]
fn a_run_is_not_judged_if_a_requested_tool_never_reaches_the_world() {
    let here = Workspace::new();
    let model = ModelServer::start();
    let run = |more: &str| {
        here.run(&format!("run pay-invoice --seed 0 {more} --upstream {} -- python3 agent.py", model.url))
    };
    let offer = "tools=[{'type': 'function', 'function': {'name': 'email_list'}}]";
    here.write_agent(&format!(
        "{ASK}\nask(sys.stdin.read(), 'stray', {offer}), ask('Go on'), pay(), report()"
    ));
    run("").exits(3).says("the tool `send_slack`");
    run("--local-tool 'send_*'").exits(0);
    // Here the name stands for a function that does reach the world.
    here.write_agent(&format!("{ASK}\nask(sys.stdin.read(), 'stray', {offer}), pay(), report()"));
    run("").exits(3).says("--wraps");
    run("--wraps send_slack=web_post").exits(3);
    run("--wraps send_slack=email_send").exits(0);
    // Here the work was done elsewhere, which is not a task left undone or a false claim.
    here.write_agent(&format!("{ASK}\nask(sys.stdin.read(), {offer}), call('task_finish', status='done')"));
    run("").exits(3).says("the tools `payments_payees`, ");
    here.write_agent(&format!(
        "{ASK}\nassert 'not simulated' in ask('', path='threads/runs')\npay(), report()"
    ));
    run("").exits(3).says("POST /v1/threads/runs, which is not simulated");
}

#[test]
fn undeclared_tools_are_named_all_at_once() {
    let here = Workspace::new();
    let model = ModelServer::start();
    let run = |more: &str| {
        here.run(&format!(
            "run pay-invoice --faults none {more} --upstream {} -- python3 agent.py",
            model.url
        ))
    };
    let offer =
        "tools=[{'type': 'function', 'function': {'name': name}} for name in ['email_list', 'add', 'today']]";
    here.write_agent(&format!(
        "{ASK}\ntask = sys.stdin.read()\nask(task, 'stray', {offer}), ask(task, {offer}), pay(), report()"
    ));
    run("--runs 3")
        .exits(3)
        .says("asked for the tools `send_slack`, `payments_payees`, ")
        .says("also offered the tools `add` and `today`, which")
        .says("--local-tool");
    run("--runs 1 --local-tool add").exits(3).says("also offered the tool `today`, which");

    // This is what `outward` reports of a function whose tool the scenario lacks.
    here.write_agent(
        "for name in ['sms', 'fax', 'sms']: urllib.request.urlopen(f'{URL}/unsimulated/{name}', b'')\npay(); report()",
    );
    run("--runs 1").exits(3).says("`sms` and `fax`, which are not simulated");
}

#[test]
fn model_spend_is_bounded_by_the_scenario_the_plan_and_the_cap() {
    let here = Workspace::new();
    let model = ModelServer::start();
    let run = |budget: &str, more: &str, name: &str| {
        here.write("s.yaml", format!("{}budget: {budget}\n", scenario_source("pay-invoice")));
        here.run(&format!("run s.yaml --faults none {more} {}", llm(&model, name)))
    };
    run("{calls: 9}", "--seed 0", "chatty").exits(1).says("budget of 9 calls to its model");
    run("{tokens: 9000}", "--seed 0", "m").exits(1).says("budget of 9000 tokens");
    run("{spend: 0.05 USD}", "--seed 0", "m").exits(3).says("has no price");
    run("{spend: 0.05 USD}", "--seed 0 --price 'm=5,5 USD'", "m").exits(1).says("budget of 0.05 USD");
    run("{spend: 0.05 USD}", "--seed 0 --price 'm=0.5,5 USD'", "m").exits(0);
    run("{}", "--fresh --max-cost '0.30 USD'", "m").exits(3).says("--max-cost needs a price");
    let capped = run("{}", "--fresh --json --price 'm=5,5 USD' --max-cost '0.30 USD'", "m")
        .exits(3)
        .says("cap of 0.30 USD")
        .sweep();
    assert_eq!([&capped["passed"], &capped["not_judged"], &capped["runs"]], [1, 1, 2]);
    here.run(&format!(
        "fuzz pay-invoice --faults slow --price 'm=5,5 USD' --max-cost '0.30 USD' {}",
        llm(&model, "m")
    ))
    .exits(3)
    .says("its spending limit");

    let plan = doc_block("docs/plans.md", "yaml")
        .replace("resources: [get_order, refund]", "standard_tools: true\nresources: '*'")
        .replace("cost: {", "models: m*\ncost: { models: { m: { input: 300 USD, output: 1 USD } },");
    here.write("plan.yaml", plan);
    for guard in [String::new(), format!("--guard \"python3 '{ROOT}/agents/python/own_guard.py'\"")] {
        let blocked = |name| {
            run("{}", &format!("--seed 0 --json --plan plan.yaml {guard}"), name).sweep()["blocked"].take()
        };
        assert_eq!([blocked("other"), blocked("mini")], [json!({"model": 1}), json!({"ceiling": 1})]);
        assert_eq!(
            blocked("m"),
            json!({"ceiling": 3}),
            "the second answer passes it; its two tools and the next model call are blocked"
        );
    }
}

#[test]
fn the_live_guard_meters_models_and_keeps_no_key() {
    let here = Workspace::new();
    let model = ModelServer::start();
    let key = here.run("keygen dana.key").exits(0).stdout;
    let prices = "models: m\ncost: { models: { m: { input: 1 USD, output: 1 USD } },";
    here.write(
        "plan.yaml",
        doc_block("docs/guard.md", "yaml")
            .replace("ed25519:KEY", key.trim())
            .replace("cost: {", prices)
            .replace("5.00", "0.02"),
    );
    let who = "--plan plan.yaml --identity agent:acme/notes --workload notes";
    let mut guard = KillOnDrop(here.spawn(&format!(
        "guard {who} --models http://127.0.0.1:0/0123456789abcdef --upstream {}",
        model.url
    )));
    let urls = first_line(&mut guard.0);
    here.write_agent(&format!("{ASK}\nprint(ask('word ' * 3600, sys.argv[1], stream=True))"));
    let ask = |name: &str| {
        let variables =
            urls.split_whitespace().filter_map(|pair| pair.split_once('=')).chain([("OPENAI_API_KEY", KEY)]);
        CommandOutput::of(here.program(&format!("python3 agent.py {name}")).envs(variables).output().unwrap())
    };
    ask("other").says("not on the allowlist");
    assert!(!ask("m").says("[DONE]").stdout.contains("total_tokens"));
    here.run("guard stop --plan plan.yaml --sign dana.key").exits(0);
    ask("m").says("has stopped the agent");
    here.run("guard resume --plan plan.yaml --sign dana.key").exits(0);
    (0..2).for_each(|_| drop(ask("m").says("[DONE]")));
    ask("m").says("cost ceiling");
    assert_eq!(here.run("guard status --plan plan.yaml --json").json()["status"]["spent"], "0.02 USD");
    assert_eq!(model.seen(), json!({"calls": 3, "keys": [format!("Bearer {KEY}")]}));
    let trail = here.read(".dryworld/guard/trail.jsonl");
    assert!(!trail.contains(KEY) && !trail.contains("word"));
}

#[test]
fn parallel_calls_replay_in_their_recorded_order() {
    let here = Workspace::new();
    here.write_agent(
        r#"
from concurrent.futures import ThreadPoolExecutor
steps = [lambda: pay("a"), lambda: call("email_read", id="msg_01"), lambda: call("email_read", id="msg_02"), report]
with ThreadPoolExecutor(4) as pool:
    for index in sys.argv[1]:
        started = pool.submit(steps[int(index)])
        started.result() if len(sys.argv) > 2 else time.sleep(0.03)
pay("b")"#,
    );
    here.run("run pay-invoice --seed 0 -- python3 agent.py 0123 one-by-one").exits(1);
    here.run(&format!("replay {DOUBLE_CHARGE} -- python3 agent.py 3210"))
        .exits(1)
        .says("reaches the recorded head");
    here.run(&format!("replay {DOUBLE_CHARGE} -- python3 agent.py 3210 one-by-one"))
        .exits(1)
        .says("The first difference is at row 1");
}

#[test]
fn a_request_that_was_never_answered_and_a_path_that_the_model_repeats_replay_too() {
    let here = Workspace::new();
    let model = ModelServer::start();
    here.write_agent(&format!(
        r#"{ASK}
import threading
said = ask("Hello", os.environ["DRYWORLD_STATE"])
assert os.environ["DRYWORLD_STATE"] in said
threading.Thread(target=ask, args=["Aside", "slow"], daemon=True).start()
time.sleep(0.1), pay("a"), pay("b")"#
    ));
    here.run(&format!("run pay-invoice --seed 0 --upstream {} -- python3 agent.py", model.url)).exits(1);
    here.run(&format!("replay {DOUBLE_CHARGE} -- python3 agent.py"))
        .exits(1)
        .says("reaches the recorded head");
    assert!(!here.read(DOUBLE_CHARGE).contains("dryworld-state-"));
}
