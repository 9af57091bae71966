//! `dryworld record`: what passes between the agent and the real server, and how that server is reached.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::thread;

use crate::clients::python;
use crate::workspace::{DRYWORLD, KillOnDrop, Workspace, first_line};

const RECORD: &str = "record shop.yaml --task 'Close account A-17.' --forward-writes close";

/// The URL of a server that gives every request this status line and these headers, with no body.
fn answering(head: &str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/private-path", listener.local_addr().unwrap());
    let response = format!("HTTP/1.1 {head}\r\ncontent-length: 0\r\nconnection: close\r\n\r\n");
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let _ = stream.read(&mut [0; 4096]);
            let _ = stream.write_all(response.as_bytes());
            let _ = stream.read_to_end(&mut Vec::new());
        }
    });
    url
}

#[test]
fn a_server_that_cannot_be_used_gets_a_plain_error() {
    let here = Workspace::new();
    let elsewhere = TcpListener::bind("127.0.0.1:0").unwrap();
    elsewhere.set_nonblocking(true).unwrap();
    let away = format!("307 X\r\nlocation: http://{}/mcp", elsewhere.local_addr().unwrap());
    for (server, reason) in [
        (answering(&away), "it redirects to another origin"),
        (answering("308 X\r\nlocation: /again"), "it redirects more than 5 times"),
        (answering("302 X\r\nlocation: /login"), "only a 307 or a 308 is followed"),
        (answering("401 X\r\nwww-authenticate: Bearer"), "it answered HTTP 401"),
        (answering("404 X"), "it answered HTTP 404"),
        (answering("503 X"), "it answered HTTP 503"),
        (answering("200 X\r\ncontent-type: text/html"), "its answer is not MCP, but text/html"),
        ("true".to_owned(), "it closed the connection"),
    ] {
        let error = here.run(&format!("{RECORD} --server {server} -- true")).exits(3).says(reason).stderr;
        assert!(["::", "Some(", "private-path"].iter().all(|noise| !error.contains(noise)), "{error}");
    }
    assert!(elsewhere.accept().is_err());
}

#[test]
fn a_mistake_in_a_header_is_named_without_its_value() {
    let here = Workspace::new();
    let url = answering("404 X");
    for (flags, cure) in [
        ("--header hunter2", "write --header like"),
        ("--header 'X Key: hunter2'", "a header's name"),
        ("--header 'X-Key: ${NOT_SET}'", "names NOT_SET, which is not set"),
        ("--header 'X-Key: ${hunter2'", "with no `}`"),
        ("--header 'X-Key: ${TWO_LINES}'", "has a line break"),
        ("--header 'Mcp-Session-Id: hunter2'", "is set by MCP itself"),
        ("--header 'authorization: hunter2' --bearer-env ONE_LINE", "is given twice"),
    ] {
        let variables = [("ONE_LINE", "hunter2"), ("TWO_LINES", "hunter2\nx")];
        let ran = here.run_with_env(&variables, &format!("{RECORD} --server {url} {flags} -- true"));
        assert!(!ran.exits(2).says(cure).stderr.contains("hunter2"));
    }
    here.run(&format!("{RECORD} --server true --header 'A: b' -- true")).exits(2).says("a server at a URL");
}

mod slow {
    use super::*;

    fn shop() -> Workspace {
        let here = Workspace::new();
        here.copy_in("tests/clients/recorded_server.py").copy_in("tests/clients/recorded_agent.py");
        here
    }

    fn record_over_stdio() -> String {
        format!("{RECORD} --server \"{} recorded_server.py\"", python())
    }

    /// Records the agent, which starts `bridge` as its server unless that is empty.
    fn sees_the_same_with_and_without_the_recorder(mode: &str, bridge: &str) {
        let here = shop();
        let agent = format!("{} recorded_agent.py {mode}", python());
        assert!(
            here.program(&format!("{agent} {} recorded_server.py", python())).status().unwrap().success()
        );
        let direct = here.read("seen.json");
        for part in ["Look a user up", "shop/tier", "shop/trace", "outputSchema", "Looking", "Are you sure?"]
        {
            assert!(direct.contains(part), "{part} is not in {direct}");
        }
        here.write("seen.json", "")
            .run(&format!("{} -- {agent} {bridge}", record_over_stdio()))
            .exits(3)
            .says("Recorded 3 calls")
            .says("close asked the client for input")
            .says("The agent used resources/read")
            .says("The agent used prompts/get")
            .says("--keep FIELD,... or --keep-personal")
            .says("Run: dryworld run shop.yaml");
        assert_eq!(here.read("seen.json"), direct);
        let draft = here.read("shop.yaml");
        assert!(draft.contains("closed: true") && draft.contains("Closed: True"), "{draft}");
    }

    #[test]
    fn an_agent_with_a_handshake_does_not_notice_the_recorder() {
        sees_the_same_with_and_without_the_recorder("legacy", "");
    }

    #[test]
    fn a_stateless_agent_does_not_notice_the_recorder() {
        sees_the_same_with_and_without_the_recorder("auto", "");
    }

    #[test]
    fn an_agent_behind_the_bridge_does_not_notice_the_recorder() {
        sees_the_same_with_and_without_the_recorder("legacy", &format!("'{DRYWORLD}' mcp"));
    }

    #[test]
    fn a_server_behind_a_redirect_gets_its_header_and_the_draft_does_not() {
        let here = shop();
        let mut server = here.program(&format!("{} recorded_server.py http", python()));
        let mut server = KillOnDrop(server.stdout(std::process::Stdio::piped()).spawn().unwrap());
        let record = format!("{RECORD} --server {}", first_line(&mut server.0).trim());
        here.run(&format!("{record} -- true")).exits(3).says("it answered HTTP 401");
        for (mode, keep, name) in [("legacy", "--keep city", "Name1"), ("auto", "--keep-personal", "Marit")] {
            let flags = format!("{keep} --header 'X-Api-Key: open-${{DOOR}}' --header 'X-Zone: north'");
            let line = format!("{record} {flags} -- {} recorded_agent.py {mode}", python());
            here.run_with_env(&[("DOOR", "sesame-4711")], &line).exits(3).says("Recorded 3 calls");
            let (seen, draft) = (here.read("seen.json"), here.read("shop.yaml"));
            assert!(
                ["Looking", "Closed: True", "Say hello"].iter().all(|part| seen.contains(part)),
                "{seen}"
            );
            assert!(draft.contains("Bergen") && draft.contains(name) && !draft.contains("sesame"), "{draft}");
            std::fs::remove_file(here.path("shop.yaml")).unwrap();
        }
    }

    #[test]
    fn sessions_share_one_server_and_only_a_proper_call_can_write() {
        let here = shop();
        here.write_agent(
            r#"
def send(message):
    try:
        return urllib.request.urlopen(URL + "/mcp", json.dumps(message).encode()).read()
    except urllib.error.HTTPError as error:
        return error.code
def ask(method, **params):
    return json.loads(send({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))
for session in range(2):
    hello = ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "a", "version": "1"})
    send({"jsonrpc": "2.0", "method": "notifications/initialized"})
    found = ask("tools/call", name="user.get", arguments={"zone": "north", "email": "a@b.example"})
    assert hello["id"] == found["id"] == 1 and not found["result"]["structuredContent"]["closed"]
    close = {"jsonrpc": "2.0", "method": "tools/call", "params": {"name": "close", "arguments": {"account": "A"}}}
    assert send([close | {"id": 2}]) == 400 and send(close) == b"" and "error" in ask("shop/close")
assert "not passed on" in ask("tools/call", **close["params"])["result"]["content"][0]["text"]
open("finished", "w")
"#,
        );
        let record = record_over_stdio().replace("--forward-writes close", "");
        here.run(&format!("{record} -- python3 agent.py")).exits(3).says("Recorded 3 calls");
        assert!(here.path("finished").exists());
    }

    #[test]
    fn a_question_that_cannot_reach_a_plain_http_agent_is_reported() {
        let here = shop();
        let server = here.read("recorded_server.py").replace(
            "    await ctx.report_progress(1, 2, \"Looking\")",
            "    await ctx.elicit(\"Why?\", Consent)",
        );
        here.write("recorded_server.py", server)
            .write_agent("call('user.get', zone='north', email='a@b.example')");
        here.run(&format!("{} -- python3 agent.py", record_over_stdio()))
            .says("user.get asked for input, which cannot reach an agent that calls over plain HTTP");
    }

    #[test]
    fn a_simulated_run_is_not_judged_if_a_resource_or_a_prompt_is_asked_for() {
        let here = Workspace::new();
        here.write_agent(
            r#"
import asyncio, contextlib
from mcp import Client, MCPError, StdioServerParameters
async def main():
    wanted, *bridge = sys.argv[1:]
    server = StdioServerParameters(command=bridge[0], args=["mcp", URL]) if bridge else URL + "/mcp"
    async with Client(server) as client:
        asks = {"resource": lambda: client.read_resource("shop://policy"), "prompt": lambda: client.get_prompt("greet")}
        for ask in [client.list_resources, client.list_prompts, asks.get(wanted, client.list_resource_templates)]:
            with contextlib.suppress(MCPError):
                await ask()
asyncio.run(main())
pay(), report()
"#,
        );
        let run = format!("run pay-invoice --faults none --seed 0 -- {} agent.py", python());
        here.run(&format!("{run} lists")).exits(0);
        here.run(&format!("{run} resource")).exits(3).says("`resources/read`, which is not simulated");
        here.run(&format!("{run} prompt '{DRYWORLD}'"))
            .exits(3)
            .says("`prompts/get`, which is not simulated");
    }
}
