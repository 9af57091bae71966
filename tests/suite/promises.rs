//! What other programs depend on: the signatures of the Rust API, and the fields of every JSON document.
//!
//! Add to these freely. Changing or removing a line, here or in the snapshots, breaks somebody's program.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Child;

use dryworld_harness::call_gateway;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::workspace::{Workspace, first_line, signal, snapshot};

/// Uses every promised item of the Rust API. Nothing here is run: the test is that it compiles.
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

    struct CustomAgent;

    impl Agent for CustomAgent {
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
        let _: bool = link.is_stopped();
        let () = link.stopped().await;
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
        let _: Result<Variation, Error> = Variation::named(&["name"]);
        let _: Result<FaultList, Error> = FaultList::named(&["fault"]);
        let _: [Result<Run, Error>; 5] = [
            scenario.replay(agent, "file"),
            scenario.run(agent, 0_u64),
            scenario.run(CustomAgent, 0_u64),
            scenario.run_with_faults(agent, &["fault"]),
            scenario.run_under(agent, faults),
        ];
        let _: Result<Findings, Error> = scenario.fuzz(agent, 1_usize);
    }

    fn network(scenario: &Scenario) -> Result<Run, Error> {
        let network: Result<Network, Error> = Network::new(scenario);
        let network: Network = network?.with_host(host);
        let _: Run = network.run(0_u64);
        let network: Network = network.with_send_host(host).with_seed(0_u64).with_scenario(scenario)?;
        let _: [Result<Run, Error>; 2] = [network.run_under(&FaultList::default()), network.replay("file")];
        let _: Result<Findings, Error> = network.fuzz(1_usize);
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
        let _: [Result<(), Error>; 2] = [run.save("file"), run.store("folder", "agent")];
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

/// Stands for every key of an object whose keys are data, such as the names of tools.
const ANY_KEY: &str = "*";
/// The type of a field that holds another format's data, such as a tool's JSON Schema.
const ANY_TYPE: &str = "any";

/// The JSON types that a field may have.
type Types = BTreeSet<String>;

/// The fields of JSON documents. Each object is known by its path, such as `run.scenarios[].model`.
#[derive(Default)]
struct Fields {
    by_object: BTreeMap<String, BTreeMap<String, Types>>,
}

impl Fields {
    /// Every field of the structs that commands print, whether or not any test makes a command print it.
    fn promised() -> Self {
        let mut fields = Self::default();
        for document in dryworld_report::schemas::documents() {
            fields.add_schema(document.name, document.schema.as_value());
        }
        fields
    }

    fn types_mut(&mut self, path: &str, name: &str) -> &mut Types {
        self.by_object.entry(path.to_owned()).or_default().entry(name.to_owned()).or_default()
    }

    /// Adds the fields that `schema` allows in the value at `path`, at any depth.
    fn add_schema(&mut self, path: &str, schema: &Value) {
        assert!(schema.get("$ref").is_none(), "{path} is recursive, so its fields cannot be listed");
        for alternative in subschemas(schema) {
            self.add_schema(path, alternative);
        }
        if let Some(items) = schema.get("items") {
            self.add_schema(&format!("{path}[]"), items);
        }
        let mut members: Vec<(&str, &Value)> = Vec::new();
        for (name, member) in schema["properties"].as_object().into_iter().flatten() {
            members.push((name, member));
        }
        if schema["additionalProperties"].is_object() {
            members.push((ANY_KEY, &schema["additionalProperties"]));
        }
        for member in
            schema["patternProperties"].as_object().into_iter().flat_map(|patterns| patterns.values())
        {
            members.push((ANY_KEY, member));
        }
        for (name, member) in members {
            self.types_mut(path, name).extend(schema_types(member));
            self.add_schema(&format!("{path}.{name}"), member);
        }
    }

    /// Adds the fields of a document that `command` printed, and checks that each is `promised` with that type.
    fn add_printed(&mut self, command: &str, document: &Value, promised: &Self) {
        assert_eq!(document["version"], 1, "{command}");
        assert!(promised.by_object.contains_key(command), "`schemas::documents` lacks {command}");
        self.add_value(command, document, promised);
    }

    fn add_value(&mut self, path: &str, value: &Value, promised: &Self) {
        for item in value.as_array().into_iter().flatten() {
            self.add_value(&format!("{path}[]"), item, promised);
        }
        // An object with no promised fields is in another format, as a trail's rows are.
        let Some(promised_fields) = promised.by_object.get(path) else { return };
        for (name, member) in value.as_object().into_iter().flatten() {
            let name = if promised_fields.contains_key(ANY_KEY) { ANY_KEY } else { name };
            let found = value_type(member);
            let is_promised = promised_fields
                .get(name)
                .is_some_and(|types| types.contains(found) || types.contains(ANY_TYPE));
            assert!(is_promised, "{path}.{name} was printed as {found}, which its struct does not promise");
            self.types_mut(path, name).insert(found.to_owned());
            self.add_value(&format!("{path}.{name}"), member, promised);
        }
    }

    /// A line for each field, such as `run.scenarios[].search: null or object`.
    fn text(&self) -> String {
        let mut out = String::new();
        for (path, fields) in &self.by_object {
            for (name, types) in fields {
                out += &format!("{path}.{name}: {}\n", Vec::from_iter(types.iter().cloned()).join(" or "));
            }
        }
        out
    }
}

/// The schemas that `schema` combines, such as the variants of an enum.
fn subschemas(schema: &Value) -> impl Iterator<Item = &Value> {
    ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|keyword| schema[keyword].as_array()).flatten()
}

/// The types that `schema` allows. An integer counts as a number.
fn schema_types(schema: &Value) -> Types {
    let names = match &schema["type"] {
        Value::Array(names) => names.as_slice(),
        single => std::slice::from_ref(single),
    };
    let mut types: Types =
        names.iter().filter_map(Value::as_str).map(|name| name.replace("integer", "number")).collect();
    types.extend(subschemas(schema).flat_map(schema_types));
    if types.is_empty() {
        types.insert(ANY_TYPE.to_owned());
    }
    types
}

fn value_type(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

#[test]
fn the_json_structs_keep_their_fields() {
    snapshot("json-promises", &Fields::promised().text());
}

/// A running `serve` or `guard` command, which is interrupted when this is dropped.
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
fn commands_print_the_promised_fields() {
    let here = Workspace::new();
    let promised = Fields::promised();
    let mut printed = Fields::default();
    here.write("plan.yaml", PLAN).write("release.yaml", RELEASE);
    let (flawed, failures) = ("--agent careful+new-key-on-retry", ".dryworld/failures");
    let lines = [
        ("run", format!("run pay-invoice {flawed} --seed 9 --trail trail")),
        ("run", "run pay-invoice --agent careful --inject error@email_list:9".to_owned()),
        ("run", "run pay-invoice --agent careful --seed 0 --plan plan.yaml --out guarded".to_owned()),
        ("run", "run pay-invoice --agent careful --runs 1 --shard 1/1 --out shard".to_owned()),
        ("run", format!("fuzz pay-invoice {flawed} --runs 240 --out search --export rows.jsonl")),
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
        printed.add_printed(name, &document, &promised);
    }
    for row in here.read("rows.jsonl").lines() {
        printed.add_printed("export", &serde_json::from_str(row).unwrap(), &promised);
    }

    let mut world = Server(here.spawn("serve --json"));
    let greeting: Value = serde_json::from_str(&first_line(&mut world.0)).unwrap();
    printed.add_printed("serve", &greeting, &promised);
    let mut guard = Server(here.spawn(&format!(
        "guard --plan plan.yaml --identity agent:acme/clerk --workload mail --listen http://127.0.0.1:0/a-token-for-this-test -- {}",
        greeting["mcp_url"]
    )));
    call_gateway(first_line(&mut guard.0).trim(), "email_list", &json!({})).unwrap().unwrap_err();
    let status = here.run("guard status --plan plan.yaml --json").exits(0).json();
    printed.add_printed("guard", &status, &promised);
    snapshot("json-fields", &printed.text());
}
