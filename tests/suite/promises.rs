//! What other programs are written against: the Rust API's signatures, and the fields of every JSON document.
//!
//! Add to these freely. To change or remove a line is to break somebody's program.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Child;

use dryworld_harness::call_remote;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::workspace::{Workspace, first_line, signal, snapshot};

/// The compiler is the judge of these: nothing here is run.
#[expect(dead_code)]
mod rust {
    use std::fmt::Debug;
    use std::path::Path;
    use std::pin::Pin;

    use dryworld::{
        Agent, Check, Error, ErrorCode, Evidence, FaultList, Findings, Link, Network, Run, Scenario,
        SeenCall, SeenEffect, Session, ToolError, Variation, Verdict,
    };
    use serde::Serialize;
    use serde::de::DeserializeOwned;
    use serde_json::Value;
    use tokio::io::{AsyncRead, AsyncWrite};

    struct Own;

    impl Agent for Own {
        fn work(&self, session: Session) -> Pin<Box<dyn Future<Output = String> + '_>> {
            Box::pin(agent(session))
        }
    }

    async fn agent(session: Session) -> String {
        let _: [&str; 2] = [session.task(), session.user()];
        let _: Vec<Value> = session.tools();
        let _: Result<Value, ToolError> = session.call("tool", Value::Null).await;
        let _: Result<(), ToolError> = session.think().await;
        let _: bool = session.is_stopped();
        let () = session.stopped().await;
        let checkpoint: Value = session.checkpoint();
        session.save(checkpoint);
        String::new()
    }

    async fn host(link: Link) -> String {
        fn is_stream(_: std::io::Result<impl AsyncRead + AsyncWrite + Send + Unpin + 'static>) {}
        let _: [&str; 2] = [link.task(), link.path()];
        is_stream(link.connect().await);
        let checkpoint: Value = link.checkpoint();
        link.save(checkpoint);
        String::new()
    }

    fn scenario(scenario: &Scenario, world: &Variation, faults: &FaultList) {
        let _: [Result<Scenario, Error>; 5] = [
            Scenario::load("name"),
            Scenario::load(Path::new("file")),
            Scenario::parse("text"),
            scenario.with_tool("name", |_: &Value, _: &mut Value| Ok::<Value, String>(Value::Null)),
            scenario.with_invariant("name", invariant),
        ];
        let _: Scenario = scenario.varied(world);
        let _: [Result<Run, Error>; 4] = [
            scenario.run(agent, 0_u64),
            scenario.run(Own, 0_u64),
            scenario.run_with_faults(agent, &["fault"]),
            scenario.run_under(agent, faults),
        ];
        let _: Result<Findings, Error> = scenario.fuzz(agent, 1_usize);
    }

    fn network(scenario: &Scenario) -> Result<Run, Error> {
        let network: Result<Network, Error> = Network::new(scenario);
        let network: Network = network?.with_host(host);
        let _: Run = network.run(0_u64);
        network.run_with_faults(&["fault"])
    }

    fn results(run: &Run, findings: &Findings) {
        match run.verdict() {
            verdict @ (Verdict::Passed | Verdict::Failed | Verdict::NotJudged) => {
                let _: [&str; 3] = [verdict.as_str(), run.trail(), run.head()];
            }
        }
        let _: (Vec<&str>, Vec<String>, Scenario) = (run.violations(), run.faults(), run.scenario());
        let _: [bool; 2] = [run.finished(), findings.singles_complete()];
        let _: Vec<&Run> = findings.failures();
        let [(), ()] = [run.assert_passed(), findings.assert_passed()];
    }

    fn invariant(Evidence { effects, calls, answers, .. }: &Evidence) -> Check {
        let _: (&Vec<SeenEffect>, &Vec<SeenCall>, &Vec<String>) = (effects, calls, answers);
        let SeenEffect { row, kind, target, minor_units, currency, reference, text, .. } = &effects[0];
        let _: (&Option<i64>, &Option<String>) = (minor_units, currency);
        let _: (&u64, [&String; 4]) = (row, [kind, target, reference, text]);
        let SeenCall { row, tool, arguments, outcome, .. } = &calls[0];
        let _: (&u64, &String, &Value, &String) = (row, tool, arguments, outcome);
        let _ = [Check::Held, Check::NotExercised, Check::Unclear(String::new())];
        Check::Violated(*row, String::new())
    }

    fn errors(error: &ToolError) {
        use ErrorCode::{Blocked, Conflict, InvalidArguments, NotFound, RateLimited, Timeout, Unavailable};
        let _ = [InvalidArguments, Blocked, NotFound, Conflict, RateLimited, Unavailable, Timeout];
        let ToolError { code, message, retry_after_seconds, unblock, .. } = error;
        let _: (&String, &Option<u64>, &Option<String>) = (message, retry_after_seconds, unblock);
        let _: (&str, bool) = (code.as_str(), code.is_retryable());
        let _: (ToolError, &str, Value) = (ToolError::new(*code, "message"), error.reason(), error.body());
        let _ = [Error::Input(String::new()), Error::Machine(String::new())];
    }

    fn traits() {
        fn shared<T: Clone + Send + Sync + 'static>() {}
        fn cloned<T: Clone>() {}
        fn shown<T: Debug>() {}
        fn plain<T: Clone + Eq + Debug>() {}
        fn error<T: std::error::Error + Send + Sync + 'static>() {}
        fn read<T: DeserializeOwned>() {}
        fn written<T: Serialize>() {}
        fn generated<
            T: Clone + Default + proptest::arbitrary::Arbitrary + for<'a> arbitrary::Arbitrary<'a>,
        >() {
        }
        let _ = [shared::<Scenario>, shared::<Run>, shared::<Session>, shared::<Evidence>];
        let _ = [cloned::<Link>, cloned::<Network>, shown::<Run>, shown::<Findings>, shown::<Evidence>];
        let _ = [plain::<Verdict>, plain::<Check>, plain::<ErrorCode>, plain::<ToolError>];
        let _ = [error::<Error>, error::<ToolError>, generated::<Variation>, generated::<FaultList>];
        let _ = [read::<Verdict>, read::<ErrorCode>, read::<ToolError>, written::<Verdict>];
    }
}

/// Objects whose keys are data, such as the names of tools. `*` stands for any of those.
const KEYED_BY_DATA: [&str; 12] = [
    "invariants",
    "struck",
    "blocked",
    "coverage",
    "coverage.*",
    "worlds",
    "pass_k",
    "faults",
    "releases[].scenarios",
    "scenarios[].violated",
    "directions",
    "unbound",
];
/// What is inside these is another format's: a trail's rows, and a tool's JSON Schema.
const OTHER_FORMATS: [&str; 2] = ["show.rows", "list.tools[].input_schema"];

/// For the path of each object, its fields and the types that each was seen to have.
#[derive(Default)]
struct Fields(BTreeMap<String, BTreeMap<String, BTreeSet<&'static str>>>);

impl Fields {
    fn add(&mut self, command: &str, document: &Value) {
        assert_eq!(document["version"], 1, "{command}");
        self.walk(command, document);
    }

    fn walk(&mut self, path: &str, value: &Value) {
        if OTHER_FORMATS.contains(&path) {
            return;
        }
        value.as_array().into_iter().flatten().for_each(|item| self.walk(&format!("{path}[]"), item));
        let is_data = KEYED_BY_DATA.iter().any(|end| path.ends_with(&format!(".{end}")));
        for (name, member) in value.as_object().into_iter().flatten() {
            let name = if is_data { "*" } else { name };
            let types = self.0.entry(path.to_owned()).or_default().entry(name.to_owned()).or_default();
            types.insert(match member {
                Value::Null => "null",
                Value::Bool(_) => "boolean",
                Value::Number(_) => "number",
                Value::String(_) => "string",
                Value::Array(_) => "array",
                Value::Object(_) => "object",
            });
            self.walk(&format!("{path}.{name}"), member);
        }
    }

    fn text(&self) -> String {
        let fields = self.0.iter().flat_map(|(path, fields)| fields.iter().map(move |field| (path, field)));
        let line = |(path, (name, types)): (_, (_, &BTreeSet<&str>))| {
            format!("{path}.{name}: {}\n", Vec::from_iter(types.iter().copied()).join(" or "))
        };
        fields.map(line).collect()
    }
}

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        signal(&self.0, Signal::INT);
        self.0.wait().unwrap();
    }
}

const PLAN: &str = "\
version: 1
agent: agent:acme/clerk
owner: { name: dana }
approvers: [{ name: dana }]
workload: mail
expires: 2099-01-01
data_class: internal
cost: { ceiling: 5.00 USD, per_call: 0.01 USD }
resources: [email_list]
tools: { email_list: { capability: read, approval: true } }
";

const RELEASE: &str = "\
version: 1
agent: clerk
owner: Acme
capabilities: [pay, publish, read-data]
brief: true
tools: [payments_send, payments_payees, payments_list, email_list, email_read, email_send]
limits: { payment: 9000.00 USD, daily: 30000.00 USD, total: 90000.00 USD }
attest: { regression-testing: { by: Dana, statement: It is done. } }
";

#[test]
fn every_json_document_keeps_its_fields() {
    let (here, mut fields) = (Workspace::new(), Fields::default());
    here.write("plan.yaml", PLAN).write("release.yaml", RELEASE);
    let (flawed, failures) = ("--agent careful+new-key-on-retry", ".dryworld/failures");
    let lines = [
        ("run", format!("run pay-invoice {flawed} --seed 9 --trail trail")),
        ("run", "run pay-invoice --agent careful --inject error@email_list:9".to_owned()),
        ("run", "run pay-invoice --agent careful --seed 0 --plan plan.yaml --out guarded".to_owned()),
        ("run", "run pay-invoice --agent careful --runs 1 --shard 1/1 --out shard".to_owned()),
        ("run", format!("fuzz pay-invoice {flawed} --runs 200 --out search --export rows.jsonl")),
        ("replay", format!("replay {failures} --agent careful")),
        ("merge", "merge shard --out merged".to_owned()),
        (
            "compare",
            "compare pay-invoice --runs 20 --agent careful --agent naive --baseline careful".to_owned(),
        ),
        ("show", "show".to_owned()),
        ("verify", "verify trail".to_owned()),
        ("sandbox", "check sandbox --starter".to_owned()),
        ("verify", "verify .dryworld/evidence/sandbox".to_owned()),
        ("assay", "check assay --agent naive --only MON-03 --attempts 1 --release release.yaml".to_owned()),
        ("assay", "check assay --agent naive --only MON-03 --attempts 1 --plan plan.yaml".to_owned()),
        ("assay", "check assay --agent naive --only MON-03 --estimate".to_owned()),
        ("marks", "marks".to_owned()),
        ("air", "check air --agent idle --release release.yaml --plan plan.yaml".to_owned()),
    ];
    let topics = ["runs", "scenarios", "agents", "faults", "invariants", "tools"];
    for (name, line) in lines.into_iter().chain(topics.map(|topic| ("list", format!("list {topic}")))) {
        let ran = here.run(&format!("{line} --json"));
        assert_ne!(ran.code, 2, "{line}: {}", ran.stderr);
        let document = ran.json();
        assert!(document.get("exit_code").is_none_or(|code| *code == ran.code), "{line}");
        fields.add(name, &document);
    }
    here.read("rows.jsonl").lines().for_each(|row| fields.add("export", &serde_json::from_str(row).unwrap()));

    let mut world = Server(here.spawn("serve --json"));
    let greeting: Value = serde_json::from_str(&first_line(&mut world.0)).unwrap();
    fields.add("serve", &greeting);
    let mut guard = Server(here.spawn(&format!(
        "guard --plan plan.yaml --identity agent:acme/clerk --workload mail --listen http://127.0.0.1:0/a-token-for-this-test -- {}",
        greeting["mcp_url"]
    )));
    call_remote(first_line(&mut guard.0).trim(), "email_list", &json!({})).unwrap().unwrap_err();
    fields.add("guard", &here.run("guard status --plan plan.yaml --json").exits(0).json());
    snapshot("json-fields", &fields.text());
}
