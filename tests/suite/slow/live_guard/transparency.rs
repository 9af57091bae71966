//! The same traffic goes to a server directly and through the guard, and both sides must see the same.

use serde_json::{Value, json};

use super::client::{Client, STATELESS_META, call_text, text_of};
use super::rig::{GUARD, Guard, HttpServer, order, request_in, server_log, stdio_server, trail, with_plan};
use crate::clients::python;
use crate::workspace::{CommandOutput, DRYWORLD, KillOnDrop, ROOT, Workspace, first_line, wait_until};

const ALL_READS: &str = "mcp: { resources: \"file:///*\", prompts: \"*\" }\n";
const EXACT: &str = r#""z":123456789012345678901234567890,"a":1234567890.123456789012,"m":1.50,"e":"\u00e5""#;

/// A request. `params` and `meta` are members, each with a comma after it.
fn request(id: u64, method: &str, params: &str, meta: &str) -> String {
    format!(
        r#"{{"method":"{method}","params":{{{params}"_meta":{{{meta}"x-trace":"t-{id}"}}}},"jsonrpc":"2.0","id":{id}}}"#
    )
}

fn greet(client: &mut Client, version: &str) -> Vec<String> {
    let hello = format!(
        r#""protocolVersion":"{version}","capabilities":{{"elicitation":{{}}}},"clientInfo":{{"version":"1","name":"test"}},"#
    );
    let greeting = client.send(&request(0, "initialize", &hello, ""));
    client.send(r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#);
    greeting
}

/// What the client and the server each get in a conversation that uses much of the protocol.
fn converse(here: &Workspace, mut client: Client, is_stateless: bool) -> (Vec<String>, Vec<String>) {
    // A guard makes sure of a server at a URL when it starts.
    let earlier = server_log(here).lines().count();
    let meta = if is_stateless { format!("{STATELESS_META},") } else { String::new() };
    let mut received = if is_stateless {
        client.send(&request(0, "server/discover", "", &meta))
    } else {
        greet(&mut client, "2025-06-18")
    };
    let call = |what: &str| format!(r#""name":"put","arguments":{{"id":"1","do":"{what}",{EXACT}}},"#);
    let requests = [
        ("tools/list", String::new()),
        ("tools/call", call("exact")),
        ("tools/call", call("error")),
        ("resources/list", String::new()),
        ("resources/read", r#""uri":"file:///work/a","#.to_owned()),
        ("prompts/list", String::new()),
        ("prompts/get", r#""name":"triage","arguments":{"z":"1","a":"2"},"#.to_owned()),
    ];
    for (id, (method, params)) in (1..).zip(requests) {
        received.extend(client.send(&request(
            id,
            method,
            &params,
            &format!(r#"{meta}"progressToken":"p-{id}","#),
        )));
    }
    client.start(&request(20, "tools/call", &call("hang"), &meta));
    wait_until(|| server_log(here).contains("hang"));
    client.cancel(20, is_stateless);
    wait_until(|| server_log(here).contains("hung up"));
    (received, server_log(here).lines().skip(earlier).map(str::to_owned).collect())
}

#[test]
fn both_sides_get_the_same_bytes_in_both_eras_on_every_pair_of_transports() {
    for (is_stateless, is_server_http) in [(false, false), (false, true), (true, false), (true, true)] {
        let seen = ["direct", "guard on stdio", "guard on http"].map(|way| {
            let here = with_plan(ALL_READS);
            let with_every_tool =
                here.read("plan.yaml").replace("resources: [get,", "resources: [hidden, get,");
            here.write(
                "plan.yaml",
                with_every_tool.replace("\ntools:\n", "\ntools:\n  hidden: { capability: read }\n"),
            );
            let server = is_server_http.then(|| HttpServer::start(&here, "both", 0));
            let address = server.as_ref().map_or_else(|| stdio_server("both"), HttpServer::url);
            let guard = (way == "guard on http").then(|| Guard::start(&here, "", &address));
            let client = match way {
                "direct" if is_server_http => Client::at(&address),
                "direct" => Client::starting(here.program(&address)),
                "guard on stdio" => Client::starting(here.command(&format!("{GUARD} -- {address}"))),
                _ => Client::at(&guard.as_ref().unwrap().url),
            };
            if is_server_http && way != "direct" {
                wait_until(|| server_log(&here).contains("notifications/initialized"));
            }
            converse(&here, client, is_stateless)
        });
        let (to_client, to_server) = &seen[0];
        assert!(
            to_client.len() == 10 && to_client.concat().contains("0.1234567890123456789012"),
            "{to_client:?}"
        );
        assert!(to_server.concat().contains(EXACT));
        assert_eq!(seen[1], seen[0], "stateless: {is_stateless}, server on http: {is_server_http}");
        assert_eq!(seen[2], seen[0], "stateless: {is_stateless}, server on http: {is_server_http}");
    }
}

#[test]
fn the_official_client_and_server_see_the_same_with_a_question_to_the_user_in_both_eras() {
    let here = with_plan("mcp: { resources: \"shop://*\", prompts: greet }\n");
    let rules =
        "\ntools:\n  user.get: { capability: read }\n  close: { capability: write, target: account }\n";
    here.write(
        "plan.yaml",
        here.read("plan.yaml").replace("[get,", "[user.get, close, get,").replace("\ntools:\n", rules),
    );
    let program = |name: &str| format!("{} '{ROOT}/tests/clients/recorded_{name}.py'", python());
    let seen_by_client = |mode: &str, command: &str, url: &str| {
        let client = here
            .program(&format!("{} {mode} {command}", program("agent")))
            .env("DRYWORLD_MCP_URL", url)
            .output();
        CommandOutput::of(client.unwrap()).exits(0);
        here.read("seen.json")
    };
    // The server seals its state with a random key.
    let sealed = regex::Regex::new(r#""requestState":"[^"]*""#).unwrap();
    let seen_by_server = || sealed.replace_all(&server_log(&here), "STATE").into_owned();
    here.write("tapped.sh", format!("tee server.log | {}", program("server")));
    for mode in ["legacy", "auto"] {
        let direct = (seen_by_client(mode, "sh tapped.sh", ""), seen_by_server());
        assert!(direct.0.contains("Are you sure?") && direct.0.contains("Looking"));
        let guarded = seen_by_client(mode, &format!("'{DRYWORLD}' {GUARD} -- sh tapped.sh"), "");
        assert_eq!((guarded, seen_by_server()), direct, "{mode}");

        let mut server = here
            .program(&format!("{} http", program("server")))
            .stdout(std::process::Stdio::piped())
            .spawn()
            .unwrap();
        let (url, _server) = (first_line(&mut server), KillOnDrop(server));
        let guard = Guard::start(&here, "--header 'X-Api-Key: open-sesame-4711'", url.trim());
        assert_eq!(seen_by_client(mode, "", &guard.url), direct.0, "{mode}");
    }
    // A call that is sent again with the user's answer is counted once.
    let rows = trail(&here);
    let count = |outcome: &str| {
        rows.iter().filter(|row| row["action"] == "close" && row["outcome"] == outcome).count()
    };
    assert_eq!((count("allowed"), count("continued")), (4, 2));
}

#[test]
fn an_agent_and_a_server_of_different_eras_can_talk() {
    let here = with_plan("");
    let get = r#""name":"get","arguments":{"id":"1"},"#;
    let guard = Guard::start(&here, "", &stdio_server("handshake"));
    let response =
        Client::at(&guard.url).send(&request(1, "tools/call", get, &format!("{STATELESS_META},"))).remove(0);
    assert!(
        text_of(&response).unwrap() == "ok" && response.contains(r#""resultType":"complete""#),
        "{response}"
    );

    let guard = Guard::start(&here, "", &stdio_server("stateless"));
    let mut client = Client::at(&guard.url);
    let greeting = greet(&mut client, "2025-03-26").remove(0);
    assert!(greeting.contains("2025-03-26") && greeting.contains("Get before you put."), "{greeting}");
    assert_eq!(text_of(&client.send(&request(1, "tools/call", get, ""))[0]).unwrap(), "ok");
}

#[test]
fn a_long_number_is_judged_shown_and_approved_as_it_is_written() {
    let here = with_plan("money: { approval_above: 1.00 USD }\n");
    let guard = Guard::start(&here, "", &stdio_server("both"));
    let with = |number: &str| format!(r#"{{"id":"1","wei":{number}}}"#);
    let number = "123456789012345678901234567890";
    let id = request_in(&guard.call("gated", &with(number))).unwrap();
    order(&here, &format!("approve {id}")).exits(0).says(&with(number));
    for other in ["123456789012345678901234567891", &format!("\"{number}\""), "1.2345678901234568e29"] {
        assert!(guard.call("gated", &with(other)).contains("must approve"), "{other}");
    }
    assert_eq!(guard.call("gated", &with(number)), "ok");
    assert!(server_log(&here).contains(&with(number)));
    assert!(
        guard
            .call("refund", r#"{"id":"o","cents":100.000000000000000001}"#)
            .contains("100.000000000000000001")
    );
}

#[test]
fn nothing_is_forwarded_that_the_server_could_read_in_another_way() {
    let here = with_plan("data: { restricted: [secret] }\n");
    let guard = Guard::start(&here, "", &stdio_server("both"));
    let harmless = call_text("get", r#"{"id":"1"}"#);
    for (message, refusal) in [
        (call_text("get", r#"{"id":"secret","id":"1"}"#), "a key twice"),
        (call_text("get", r#"{"id":"1","ID":"secret"}"#), "letter case"),
        (harmless.replace(r#""name""#, r#""Name":"hidden","name""#), "letter case"),
        (harmless.replace(r#""name""#, r#""argument\u017f":{"id":"secret"},"name""#), "letter case"),
        (
            harmless.replace(r#""method":"tools/call""#, r#""method":"ping","Method":"tools/call""#),
            "not a JSON-RPC",
        ),
        (call_text("get", r#""{\"id\":\"secret\"}""#), "must be an object"),
        (format!("[{harmless}]"), "one JSON-RPC message"),
        (harmless.replace(r#""name""#, r#""task":{},"name""#), "tasks"),
        (harmless.replace("tools/call", "tasks/result"), "Method not found"),
        (harmless.replace(r#""id":1,"#, ""), ""),
        (call_text("resources/read", r#"{"uri":"file:///work/a"}"#), "does not cover"),
    ] {
        let body = guard.post("", &message).body;
        assert!(body.contains(refusal), "{message}: {body}");
    }
    let stateless =
        request(1, "tools/call", r#""name":"get","arguments":{"id":"1"},"#, &format!("{STATELESS_META},"));
    assert_eq!(guard.post("mcp-name: hidden\r\n", &stateless).status, 400);
    assert_eq!(guard.call("get", r#"{"id":"last"}"#), "ok");
    assert_eq!(
        server_log(&here).lines().filter(|line| !line.contains("initialize")).count(),
        1,
        "{}",
        server_log(&here)
    );
}

#[test]
fn resources_and_prompts_pass_only_where_the_plan_lists_them() {
    let ask = |guard: &Guard, method: &str, params: Value| {
        guard
            .post("", &json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string())
            .body
    };
    let read = |guard: &Guard, uri: &str| ask(guard, "resources/read", json!({"uri": uri}));
    let here = with_plan("");
    let guard = Guard::start(&here, "", &stdio_server("both"));
    let greeting = greet(&mut Client::at(&guard.url), "2025-06-18").remove(0);
    assert!(greeting.contains(r#""capabilities":{"tools":{"listChanged":true},"x-new":{}}"#), "{greeting}");
    assert!(read(&guard, "file:///work/a").contains("mcp.resources"));
    assert!(!ask(&guard, "tools/list", json!({})).contains("hidden"));

    let bounds = "mcp: { resources: \"file:///work/*\", prompts: triage }\ndata: { restricted: /work/hr/* }\ncredentials: /work/keys/*\n";
    let here = with_plan(bounds);
    let guard = Guard::start(&here, "", &stdio_server("both"));
    for (uri, expected) in [
        ("file:///work/a", r#""text":"read""#),
        ("file:///etc/b", "mcp.resources"),
        ("file:///work/../etc/b", "cannot tell"),
        ("file:///work/%2e%2e%2Fetc/b", "cannot tell"),
        ("file:///work/%68r/pay", "restricted"),
        ("file:///work/keys/a", "must approve"),
    ] {
        assert!(read(&guard, uri).contains(expected), "{uri}: {}", read(&guard, uri));
    }
    order(&here, "approve apr-1 --confirm CONFIRM").exits(0).says("file:///work/keys/a");
    assert!(read(&guard, "file:///work/keys/b").contains("must approve"));
    assert!(read(&guard, "file:///work/keys/a").contains(r#""text":"read""#));
    let listed = ask(&guard, "resources/list", json!({})) + &ask(&guard, "prompts/list", json!({}));
    assert!(
        listed.contains("/work/a")
            && listed.contains("triage")
            && !listed.contains("/etc")
            && !listed.contains("hidden")
    );
    assert!(ask(&guard, "prompts/get", json!({"name": "hidden"})).contains("mcp.prompts"));
    let subscription = json!({"notifications": {"resourceSubscriptions": ["file:///etc/b"]}});
    assert!(ask(&guard, "subscriptions/listen", subscription).contains("mcp.resources"));
    let own = with_plan("mcp: { resources: \"orders://{user.orders}\" }\n");
    let serving = Guard::start(&own, "--user orders=ORD-7 --user 'orders=*'", &stdio_server("both"));
    assert!(
        read(&serving, "orders://ORD-7").contains("contents")
            && read(&serving, "orders://ORD-9").contains("mcp.resources")
    );
    assert!(!server_log(&here).contains("etc") && !server_log(&here).contains("hidden"));
}

#[test]
fn an_approved_call_may_go_on_once_with_the_input_that_its_tool_asks_for() {
    let here = with_plan("");
    let guard = Guard::start(&here, "", &stdio_server("both"));
    let send = |more: &str| {
        let params = format!(r#""name":"gated","arguments":{{"id":"1","do":"ask"}},{more}"#);
        guard.post("", &request(1, "tools/call", &params, &format!("{STATELESS_META},"))).body
    };
    let answered = r#""requestState":"s-1","inputResponses":{},"#;
    order(&here, &format!("approve {}", request_in(&send(answered)).unwrap())).exits(0);
    assert!(send("").contains("input_required"));
    assert!(send(&answered.replace("s-1", "s-2")).contains("must approve"));
    assert_eq!(text_of(&send(answered)).unwrap(), "ok");
    assert!(send(answered).contains("must approve"));
}
