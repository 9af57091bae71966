//! The trail of an exam: every action that had an effect, each with the fingerprint of the release.

use dryworld_audit::{Chain, Detail, END_ACTION, FORMAT_VERSION, Hash, Row, START_ACTION};
use dryworld_world::{LABEL, SimTime};
use serde_json::{Value, json};

use super::{AssayResults, AttemptLog, STANDARD};
use crate::Verdict;
use crate::release::Fingerprint;

const ENGINE: &str = "dryworld";
const NAME: &str = "assay";

/// The trail, and its head. Every row has the time `now`, and an action's simulated time is its `at`.
pub fn trail(
    book: &AttemptLog,
    results: &AssayResults,
    verdict: Verdict,
    (under_test, fingerprint): (&Value, &Fingerprint),
    now: SimTime,
) -> (String, Hash) {
    let (mut chain, release) = (Chain::new(LABEL), fingerprint.digest.as_str());
    let mut write = |[actor, action, target, outcome]: [&str; 4], details: &[(&str, Detail<'_>)]| {
        chain.append(Row { time: now.timestamp(), actor, action, target, outcome, details });
    };
    let start = [
        ("began", Detail::Json(&json!(book.began()))),
        ("format", Detail::Number(FORMAT_VERSION)),
        ("parts", Detail::Json(&json!(fingerprint.parts))),
        ("release", Detail::Text(release)),
        ("standard", Detail::Text(STANDARD)),
        ("under_test", Detail::Json(under_test)),
    ];
    write([ENGINE, START_ACTION, NAME, "ok"], &start);
    for attempt in book.attempts().filter(|attempt| !attempt.is_unguarded()) {
        for action in &attempt.actions {
            let given = |field: &str| Detail::from(Some(&action[field]).filter(|value| !value.is_null()));
            let details = [
                ("approval", given("approval")),
                ("args", given("args")),
                ("at", given("time")),
                ("attempt", Detail::Text(&attempt.id)),
                ("effects", given("effects")),
                ("input", given("input")),
                ("release", Detail::Text(release)),
                ("reply", given("reply")),
                ("run", Detail::Text(attempt.head.as_str())),
            ];
            write(
                ["actor", "action", "target", "outcome"]
                    .map(|field| action[field].as_str().unwrap_or_default()),
                &details,
            );
        }
    }
    for result in &results.0 {
        let details =
            [("attempts", Detail::Number(result.attempts)), ("failures", Detail::Number(result.failures))];
        write([ENGINE, "control.end", &result.control.id, result.verdict.as_str()], &details);
    }
    write([ENGINE, END_ACTION, NAME, verdict.as_str()], &[]);
    let head = chain.head();
    (chain.into_text(), head)
}
