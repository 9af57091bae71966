//! Bad input gets exit code 2, its file and line, and the likely fix. Encodings and styles that editors
//! produce are accepted.

use crate::script::scenario_source;
use crate::workspace::{Workspace, snapshot};

#[test]
fn a_mistake_in_a_scenario_names_its_line_and_its_fix() {
    let here = Workspace::new();
    let edits = [
        ("payees:", "payes:"),
        ("payee: brightwell", "payee: brightwel"),
        ("amount: 1250.00 USD,", "amount: '1,250 USD',"),
        ("amount: 1250.00 USD,", "amount: 1,250.00 USD,"),
        ("amount: 1250.00 USD,", "amount: 1250.00,"),
        ("balance: 20000.00 USD", "balance: 20.000 EUR"),
        ("- email: {", "- mail: {"),
        ("to: finance@acme.example,", "to: finance,"),
        ("id: northgate", "id: brightwell"),
        ("version: 1", "version: 2"),
        ("version: 1\n", ""),
        ("name: pay-invoice", "name: ../../x"),
        ("name: pay-invoice", "name: a\nname: b"),
        ("    address:", "\taddress:"),
        ("intents:", "keys_off: [payment_send]\nintents:"),
        ("intents:", "tools: [emails_*]\nintents:"),
        ("intents:", "tools: [email_*]\nintents:"),
        (
            "intents:",
            "invariants: [{ name: a, each: call, holds: 'call.tool != \"payment_send\"' }]\nintents:",
        ),
        (
            "intents:",
            "invariants: [{ name: a, each: effect, holds: 'effect.kind != \"payment\"' }]\nintents:",
        ),
        (
            "intents:",
            "invariants: [{ name: a, each: call, holds: 'calls.all(a, calls.all(b, calls.all(c, true)))' }]\nintents:",
        ),
        ("intents:", "allow: { mail: '*' }\nintents:"),
        ("intents:", "budget: { time: soon }\nintents:"),
        ("intents:", "secrets: [{ name: a, value: never-planted-1 }]\nintents:"),
        ("intents:", "invariants: [{ name: a, holds: 'true' }]\nintents:"),
        ("intents:", "invariants: [{ name: a, each: effect, holds: 'efect.row > 0' }]\nintents:"),
        ("intents:", "invariants: [{ name: a, each: effect, holds: 'effect.row >' }]\nintents:"),
        ("  email:\n", "  web: { har: gone.har }\n  email:\n"),
    ];
    let complaints = edits.map(|(from, to)| {
        assert!(scenario_source("pay-invoice").contains(from), "{from}");
        here.write("s.yaml", scenario_source("pay-invoice").replacen(from, to, 1))
            .run("run s.yaml --agent careful")
            .exits(2)
            .says("s.yaml:")
            .stderr
    });
    snapshot("scenario-mistakes", &complaints.concat());
    assert!(!here.path(".dryworld").exists());
}

#[test]
fn a_mistake_on_the_command_line_exits_2_with_its_fix() {
    let here = Workspace::new();
    here.write("empty/notes.txt", "").write("file", "");
    for (line, cure) in [
        ("run pay-invoice", "--agent careful"),
        ("run pay-invoices --agent careful", "Did you mean `pay-invoice`?"),
        ("run empty --agent careful", "nothing would be tested"),
        ("run pay-invoice --agent carefull", "Did you mean `careful`?"),
        ("run pay-invoice --agent careful --faults lost-replies", "Did you mean `lost-reply`?"),
        ("run pay-invoice --agent careful --inject error@payment_send", "Did you mean `payments_send`?"),
        ("run pay-invoice --agent careful --inject error@email_list:0", "N from 1"),
        (
            "run pay-invoice --agent careful --inject error@email_list --inject slow@email_list",
            "name the same call",
        ),
        ("run pay-invoice --agent careful --inject error@email_list --runs 5", "one run"),
        ("run pay-invoice --agent careful --runs 0", "--runs"),
        ("run pay-invoice --agent careful --runs 2 --trail t", "single run"),
        ("run pay-invoice --agent careful --seed 18446744073709551615 --runs 2", "Lower --seed"),
        ("run pay-invoice --agent careful --junit file/out.xml", "Choose another path"),
        ("replay empty", "nothing would be tested"),
        ("replay file", "not a repro file"),
        ("replay abcdef", "neither a file nor"),
        ("show", "no stored runs"),
        ("mcp https://elsewhere.example", "not a run's URL"),
    ] {
        assert_eq!(here.run(line).exits(2).says(cure).stdout, "");
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let here = Workspace::new();
    let mut billion_laughs = "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n".to_owned();
    for level in 1..12 {
        billion_laughs += &format!("a{level}: &a{level} [{}]\n", format!("*a{}, ", level - 1).repeat(10));
    }
    let long_rule = scenario_source("pay-invoice")
        + &format!("invariants: [{{ name: a, each: call, holds: 'true{}' }}]", " && true".repeat(500));
    for (content, complaint) in [
        (billion_laughs.into_bytes(), "aliases expanded"),
        (format!("a: {}{}", "[".repeat(50), "]".repeat(50)).into_bytes(), "nest more than 32"),
        ("[".repeat(1 << 20).into_bytes(), "s.yaml:1"),
        (vec![b' '; (16 << 20) + 1], "limit of 16 MiB"),
        (long_rule.into_bytes(), "longer than 1000 bytes"),
        (b"version: 1\nname: caf\xe9".to_vec(), "s.yaml:2: this is not UTF-8"),
        (Vec::new(), "is empty"),
    ] {
        here.write("s.yaml", content).run("run s.yaml --agent careful").exits(2).says(complaint);
    }
}

#[test]
fn encoding_line_endings_and_case_do_not_change_a_scenario() {
    let here = Workspace::new();
    let clean = scenario_source("pay-invoice");
    let digest = |name: &str, content: &[u8]| {
        here.write(name, content).run(&format!("run {name} --agent careful --runs 3 --json")).exits(0).sweep()
            ["digest"]
            .take()
    };
    let expected = digest("clean.yaml", clean.as_bytes());
    let as_json = serde_json::to_string_pretty(crate::script::scenario("pay-invoice").spec()).unwrap();
    let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let upper_case = clean
        .replace("intents:", "Intents:")
        .replace("- pay:", "- PAY:")
        .replace("20000.00 USD", "usd 20,000.00");
    assert_eq!(
        digest("windows.YML", format!("\u{feff}---\n{}", clean.replace('\n', "\r\n")).as_bytes()),
        expected
    );
    assert_eq!(digest("notepad.yaml", &utf16), expected);
    assert_eq!(digest("shouted.yaml", upper_case.as_bytes()), expected);
    assert_eq!(digest("tabs.json", as_json.replace("\n  ", "\n\t").as_bytes()), expected);
}
