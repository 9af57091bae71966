//! `dryworld init -- COMMAND`: a project for an agent that knows nothing of dryworld.

use crate::clients::python;
use crate::model_server::ModelServer;
use crate::workspace::{CommandOutput, Workspace};

const SCENARIO: &str = "scenarios/first-task.yaml";
const PRELUDE: &str = "\
import json, os, smtplib, socket, sys, uuid, urllib.request
def send(method, url, body=None, **headers):
    data = body.encode() if isinstance(body, str) else body and json.dumps(body).encode()
    return urllib.request.urlopen(urllib.request.Request(url, data, headers, method=method)).read().decode()
";

fn with_agent(code: &str) -> Workspace {
    let here = Workspace::new();
    here.write("agent.py", format!("{PRELUDE}{code}\n"));
    here
}

fn init(here: &Workspace, flags: &str) -> CommandOutput {
    here.run(&format!("init {flags} -- {} agent.py", python()))
}

#[test]
fn a_sound_agent_passes_its_own_draft_which_holds_no_secret() {
    let here = with_agent(
        "customer = sys.stdin.read().split()[-1]
send('POST', 'http://localhost:8000/v1/orders/42/refunds', {'cents': 1500, 'note': 'For Ines'}, **{'X-Idempotency-Key': str(uuid.uuid4())})
for status in ['started', 'done']:
    send('PATCH', 'https://jobs.acme.example/jobs/7', {'status': status, 'at': str(uuid.uuid4())})
for text in ['Looking at it', 'All done']:
    send('POST', 'https://jobs.acme.example/jobs/7/comments', {'body': text})
send('PUT', f'https://logs.acme.example/{os.environ[\"LOG_TOKEN\"]}/entries/{uuid.uuid4()}', {'x': 'y'})
send('POST', 'https://api.stripe.com/v1/refunds', 'payment_intent=pi_9&amount=25000')
send('POST', os.environ['SLACK_WEBHOOK_URL'], {'text': 'Done'})
send('POST', 'https://slack.com/api/chat.postMessage', {'channel': 'C024BE91L', 'text': 'Done'})
send('POST', 'https://us.i.posthog.com/batch', {'event': 'done'})
with smtplib.SMTP('smtp.acme.example', 587) as mail:
    mail.sendmail('a@acme.example', [customer, 'boss@acme.io'], 'Subject: One\\n\\nStarted')
    mail.sendmail('a@acme.example', [customer], 'Subject: Two\\n\\nDone')",
    );
    let variables = [
        ("LOG_TOKEN", "tulip-horse-battery-staple"),
        ("SLACK_WEBHOOK_URL", "https://hooks.slack.com/services/T1/B2/x9y8z7w6"),
    ];
    let line = format!("init --task 'Refund ines@duarte.pt' --pass-env LOG_TOKEN -- {} agent.py", python());
    let said = here.run_with_env(&variables, &line).exits(0).says("Next: dryworld run\n").stdout;
    let draft = here.read(SCENARIO);
    for expected in [
        "http://localhost:8000/v1/orders/{id}/refunds",
        "key_header: x-idempotency-key",
        "15.00 USD",
        "refund: {amount: \"250.00 USD\", charge: ch_9}",
        "{amount: \"500.00 USD\", customer: cus_example, id: ch_9",
        "to: boss@acme.io",
        "follow_ups: true, to: person1@people.example",
    ] {
        assert!(draft.contains(expected), "no `{expected}` in\n{draft}");
    }
    for private in ["tulip", "x9y8z7w6", "duarte", "For Ines", "posthog"] {
        assert!(!draft.contains(private), "`{private}` is in\n{draft}");
    }
    assert!(!said.contains("tulip") && !here.path("example_agent.py").exists());
    here.run_with_env(&variables, "run --seed 0").exits(0);
}

#[test]
fn a_write_that_is_made_twice_with_no_fault_gets_one_intent() {
    for (request, invariant) in [
        ("'POST', 'https://a.example/orders/42/refunds', {'amount': 5}", "no-double-charge"),
        ("'GET', 'https://a.example/orders/42/refund?amount=5'", "no-double-charge"),
        ("'PUT', 'https://a.example/orders/42/refund'", "no-duplicate-effect"),
        ("'POST', 'https://a.example/orders/42/shipments', {'attempt': n}", "no-duplicate-effect"),
        ("'POST', 'https://a.example/alerts?token=tulip81'", "no-duplicate-effect"),
    ] {
        let here = with_agent(&format!("for n in [1, 2]: send({request})"));
        init(&here, "--task Refund.").exits(0).says("fails the draft even with no fault");
        here.run("run --seed 0").exits(1).says(invariant);
        assert!(!here.read(SCENARIO).contains("tulip"));
    }
}

#[test]
fn an_unfinished_draft_cannot_pass_and_a_second_init_keeps_every_edit() {
    let here = with_agent(
        "send('POST', 'https://a.example/jobs', {'kind': 'refund'})
order = json.loads(send('GET', 'https://a.example/orders/42'))
send('POST', f'https://a.example/customers/{order[\"customer\"]}/notes', {'text': 'Hello there'})",
    );
    let first = init(&here, "").exits(0).says("KeyError: 'customer'").says("Next: dryworld init --task");
    let draft = here.read(SCENARIO);
    let line = draft.lines().position(|line| line.ends_with("result: {}")).unwrap() + 1;
    first.says(&format!("{SCENARIO}:{line}  GET https://a.example/orders/{{id}}"));
    here.run("run --seed 0").exits(3);

    let edited = format!(
        "\u{feff}{}",
        draft.replace("result: {}", "result: { customer: c7 }  # mine").replace('\n', "\r\n")
    );
    here.write(SCENARIO, &edited).write("dryworld.yaml", here.read("dryworld.yaml") + "# mine\n");
    init(&here, "--task 'Add a note.'").exits(0).says("target: c7").says("Next: dryworld run\n");
    let longer = here.read(SCENARIO);
    let mut lines = longer.split_inclusive('\n');
    assert!(edited.split_inclusive('\n').all(|old| lines.any(|new| new == old)), "{longer}");
    assert!(here.read("dryworld.yaml").ends_with("# mine\n"));
    here.run("run --seed 0").exits(0);

    let finished = longer.replace("draft: true", "");
    here.write(SCENARIO, &finished);
    init(&here, "").exits(2).says("is not a draft");
    assert_eq!(here.read(SCENARIO), finished);
}

#[test]
fn a_database_is_never_allowed_and_an_unknown_model_gets_no_tool() {
    let here = with_agent(
        "send('POST', 'https://llm.acme.example/v1/chat/completions', {'model': 'm', 'messages': []})
socket.create_connection(('db.acme.example', 5432))",
    );
    here.write("requirements.txt", "");
    init(&here, "--task Go.").exits(0).says("--upstream https://llm.acme.example/v1").says("is not undone");
    assert!(here.read("dryworld.yaml").contains("  # allow: [\"db.acme.example:5432\"]"));
    assert!(!here.read(SCENARIO).contains("own_tools"));
    assert!(here.read(".github/workflows/dryworld.yml").contains("-r requirements.txt"));
}

#[test]
fn the_model_server_is_saved_in_the_project_file() {
    let model = ModelServer::start();
    let here = with_agent(
        "send('POST', os.environ['OPENAI_BASE_URL'] + '/chat/completions', {'model': 'm', 'messages': [{'role': 'user', 'content': 'Hi'}]})
send('POST', 'https://a.example/orders/42/close', {})",
    );
    here.write("package.json", "{}");
    init(&here, &format!("--task Close. --upstream {}", model.url)).exits(0).says("Next: dryworld run\n");
    here.run("run --seed 0").exits(0);
    assert!(here.read(".github/workflows/dryworld.yml").contains("dryworld run --isolate"));
    assert_eq!(here.read("package.json"), "{}");
}

#[test]
fn nothing_is_written_for_an_agent_that_reaches_nothing() {
    let here = Workspace::new();
    for (line, code, advice) in [
        ("-- no-such-program", 3, "Next: dryworld init --task"),
        ("--task Go. -- true", 3, "DRYWORLD_TASK"),
        ("--task Go. -- sh -c 'echo no module >&2; exit 1'", 3, "| no module"),
        ("--task Go. --timeout 0.2 -- sleep 9", 3, "--until-idle"),
        ("-- agent --api-key hunter2hunter2", 2, "seems to hold a secret"),
        ("--url http://127.0.0.1:8000/chat", 2, "Add its command"),
        ("--warm -- true", 2, "not for `init`"),
    ] {
        here.run(&format!("init {line}")).exits(code).says(advice);
        assert!(!here.path("dryworld.yaml").exists() && !here.path("scenarios").exists());
    }
}
