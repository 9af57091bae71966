//! What `-v` and `RUST_LOG` write to standard error.

use crate::workspace::Workspace;

const RUN: &str = "run pay-invoice --agent careful --inject lost-reply@payments_send";

#[test]
fn verbose_logs_each_call_and_fault_and_changes_no_other_output() {
    let quiet = Workspace::new().run(RUN).exits(0);
    assert_eq!(quiet.stderr, "");
    for line in [format!("-v {RUN}"), format!("{RUN} --verbose")] {
        let verbose = Workspace::new().run(&line).exits(0);
        assert_eq!(verbose.stdout, quiet.stdout);
        verbose
            .says(r#"dryworld::fault: fault fault="lost-reply@payments_send:1""#)
            .says(r#"dryworld::call: call tool="payments_send" on="SYN-4417-0001" outcome=timeout"#);
    }
}

#[test]
fn rust_log_chooses_the_targets() {
    let here = Workspace::new();
    let faults_only = here.run_with_env(&[("RUST_LOG", "dryworld::fault=info")], RUN).exits(0);
    assert_eq!(faults_only.stderr.lines().count(), 1, "{}", faults_only.stderr);
    faults_only.says("lost-reply@payments_send:1");
    here.run_with_env(&[("RUST_LOG", "a=b=c")], RUN).exits(0).says("RUST_LOG is ignored");
}

mod slow {
    use crate::model_server::ModelServer;
    use crate::workspace::Workspace;

    const MODEL_KEY: &str = "a-model-key-with-no-known-shape";
    const PASSED_ON: &str = "a/password\\that-the-agent-is-given";

    const AGENT: &str = r#"
print("starting \x1b[2J with", os.environ["DB_PASSWORD"], "at", URL, file=sys.stderr)
print(repr(os.environ["DB_PASSWORD"]), urllib.parse.quote(os.environ["DB_PASSWORD"]), file=sys.stderr)
open("url", "w").write(URL)
request = urllib.request.Request(
    os.environ["OPENAI_BASE_URL"] + "/chat/completions",
    json.dumps({"model": "m", "messages": [{"role": "user", "content": "Hello"}]}).encode(),
    {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"], "Content-Type": "application/json"},
)
urllib.request.urlopen(request).read()
call("files_read", path="/" + os.environ["DB_PASSWORD"])
pay(), report()"#;

    #[test]
    fn the_log_of_a_program_has_its_process_its_model_and_its_standard_error_but_no_secret() {
        let here = Workspace::new();
        here.write_agent(AGENT);
        let model = ModelServer::start();
        let variables = [("OPENAI_API_KEY", MODEL_KEY), ("DB_PASSWORD", PASSED_ON), ("RUST_LOG", "trace")];
        let line = format!(
            "-v run pay-invoice --seed 0 --local-tool '*' --pass-env DB_PASSWORD --upstream {} -- python3 agent.py",
            model.url
        );
        let output = here.run_with_env(&variables, &line).exits(0);
        let url = here.read("url");
        for secret in [MODEL_KEY, "the-agent-is-given", url.rsplit('/').next().unwrap(), "\x1b"] {
            assert!(!output.stderr.contains(secret), "{secret:?} is in\n{}", output.stderr);
        }
        output.says("dryworld::process: ").says("dryworld::model: ").says("dryworld::agent: starting");
    }
}
