//! The randomness of a preloaded Python agent: the same in a replay, and never the same after a crash.

use super::{assert_replays_to_its_head, preloaded};
use crate::clients::python;
use crate::model_server::ModelServer;
use crate::workspace::{DOUBLE_CHARGE, Workspace};

#[test]
fn a_key_that_differs_after_a_real_crash_differs_after_a_preloaded_one() {
    let here = Workspace::new();
    let keys = [
        "uuid.uuid4()",
        "uuid.uuid1()",
        "random.random()",
        "random.Random().random()",
        "secrets.token_hex()",
        "time.time()",
        "hash('INV-1042')",
        "os.getpid()",
    ];
    for (index, key) in keys.into_iter().enumerate() {
        here.write("keys.py", format!("import os, random, secrets, time, uuid\nKEY = str({key})\n"));
        here.write_agent("from keys import KEY\npay(KEY); report()");
        let isolate = if index % 2 == 0 { "--isolate" } else { "" };
        let line = format!(
            "run pay-invoice --preload {isolate} --inject crash@payments_send -- {} -B agent.py",
            python()
        );
        here.run(&line).exits(1).says("no-double-charge");
    }
    here.write_agent("pay(str(hash(1042))); report()");
    preloaded(&here, "--inject crash@payments_send").exits(0);
}

#[test]
fn a_prompt_with_the_date_and_a_random_id_replays_to_its_head() {
    let (here, model) = (Workspace::new(), ModelServer::start());
    here.write_agent(
        "
import datetime, random, uuid
case = f'{datetime.datetime.now():%F %T} {uuid.uuid4()} {random.random()} {set(\"abcdef\")}'
messages = [{'role': 'system', 'content': case}, {'role': 'user', 'content': sys.stdin.read()}]
post(os.environ['OPENAI_BASE_URL'] + '/chat/completions', json.dumps({'model': 'm', 'messages': messages}).encode())
while 'error' in pay('pay' if '--fixed' in sys.argv else str(uuid.uuid4())):
    time.sleep(random.uniform(10, 100))
report(); print(case)",
    );
    let upstream = format!("--isolate --upstream {}", model.url);
    preloaded(&here, &format!("--inject lost-reply@payments_send {upstream}")).exits(1);
    let agent = format!("{} agent.py", python());
    assert_replays_to_its_head(&here, &agent, 20);

    here.run(&format!("replay {DOUBLE_CHARGE} -- {agent} --fixed"))
        .exits(3)
        .says("with different random values");
    here.run(&format!("replay {DOUBLE_CHARGE} --update {upstream} -- {agent} --fixed")).exits(0);
    here.run(&format!("replay {DOUBLE_CHARGE} -- {agent} --fixed")).exits(0);
}

#[test]
fn ids_are_new_in_each_sweep_unless_it_is_isolated() {
    let here = Workspace::new();
    here.write_agent(
        "import uuid\nname = f'job-{uuid.uuid4()}'\nos.mkdir(name); print(name); pay(); report()",
    );
    let digest =
        |flag: &str| preloaded(&here, &format!("--seed 0 --json {flag}")).exits(0).sweep()["digest"].clone();
    assert_eq!(digest("--isolate"), digest("--isolate"));
    assert_ne!(digest(""), digest(""));
}

#[test]
fn a_flaw_that_turns_on_chance_is_not_proved_fixed_by_other_luck() {
    let here = Workspace::new();
    let agent = |draws: usize| {
        format!(
            "import random\nluck = [random.random() for _ in range({draws})][-1]\npay(); pay('pay' if luck < 0.5 else 'again'); report()"
        )
    };
    here.write_agent(&agent(1));
    preloaded(&here, "--isolate --runs 12 --faults none").exits(1);
    let repro: serde_json::Value = serde_json::from_str(&here.read(DOUBLE_CHARGE)).unwrap();
    assert!(repro["recurrence"]["failed"].as_u64() < repro["recurrence"]["runs"].as_u64());
    // Each edit shifts the series, so some of these pass with the recorded dice.
    for draws in 2..8 {
        here.write_agent(&agent(draws));
        here.run(&format!("replay {DOUBLE_CHARGE} -- {} agent.py", python())).exits(1);
    }
}
