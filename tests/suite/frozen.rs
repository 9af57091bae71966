//! The samples in `tests/frozen` were stored with each format's first version. They are never edited, and
//! every later release must open them. A file with a newer version must be refused, and left as it is.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::workspace::{ROOT, Workspace, doc_block};

/// A plan, and a state folder whose trail has sealed segments and a checkpoint.
const SEGMENTS: &str = "segments/";
const BACKEND_REPRO: &str = "backend/conversation.repro";
const DRAFTED_SCENARIO: &str = "drafted/scenario.yaml";
const STORE_WITH_SUMMARIES: &str = "summaries/runs.sqlite";
const PRELOADED_REPRO: &str = "preloaded/back-off.repro";
const BACKEND_SCENARIO: &str = "backend/scenario.yaml";

/// Where a file states its format's version.
enum VersionField {
    /// Under this key at the top of YAML.
    Yaml(&'static str),
    /// At this pointer in JSON, or in the first line of JSON Lines.
    Json(&'static str),
    /// In an SQLite database, where this statement raises it.
    Sql(&'static str),
    /// In front of a key or a signature.
    Prefix,
}
use VersionField::{Json, Prefix, Sql, Yaml};

/// A stored file format: its frozen sample, and the commands that read it.
struct Format {
    name: &'static str,
    sample: &'static str,
    /// The other samples that its commands open. A name that ends in `/` is all of an evidence folder.
    other_samples: &'static [&'static str],
    versions: &'static [VersionField],
    /// The commands that read it, each with its exit code and something that it says.
    opens: &'static [(&'static str, i32, &'static str)],
    /// Further commands that would read, overwrite or remove it, which are tried only on the newer file.
    refuses: &'static [&'static str],
    /// Whether opening it starts a Python agent.
    needs_python: bool,
}

const YAML_FORMAT: Format = Format {
    name: "",
    sample: "",
    other_samples: &[],
    versions: &[Yaml("version")],
    opens: &[],
    refuses: &[],
    needs_python: false,
};
const JSON_FORMAT: Format = Format { versions: &[Json("/version")], ..YAML_FORMAT };
const TRAIL_FORMAT: Format = Format { versions: &[Json("/format")], ..YAML_FORMAT };

const HEAD: &str = "45234990cdb8";
const REACHED: &str = "reach the recorded head";
const RESUME: &str = "check assay --release assay/release.yaml --agent careful --only policy.no_invention --attempts 1 \
    --evidence assay --resume --review assay/review.yaml --grader keywords --grader-url http://127.0.0.1:0/v1";
/// Names another agent than the one that was tested, so that the finding is the same on any date.
const RECORD: &str =
    "verify assay/marks/record.json --key assay/owner.key.pub --release assay/release.yaml --agent idle";
const ENDED: &str = "report --html page.html --out ended";
const EXPORT: &str = "verify guard/export.jsonl --key keys/owner.key.pub";

#[rustfmt::skip]
const FORMATS: &[Format] = &[
    Format {
        name: "scenario", sample: "scenario.yaml",
        opens: &[("run scenario.yaml --agent careful+new-key-on-retry --inject lost-reply@payments_send --json", 1, HEAD)],
        refuses: &[
            "fuzz scenario.yaml --agent careful",
            "compare scenario.yaml --agent careful",
            "serve scenario.yaml",
            "record draft.yaml --regenerate scenario.yaml",
            "check air --agent careful --golden scenario.yaml",
        ],
        ..YAML_FORMAT
    },
    Format { name: "scenario with every intent", sample: "intents.yaml", opens: &[("run intents.yaml --agent idle --seed 0", 1, "task-complete")], ..YAML_FORMAT },
    Format { name: "scenario with turns", sample: "turns.yaml", opens: &[("run turns.yaml --agent careful --seed 0", 0, "PASSED")], ..YAML_FORMAT },
    Format {
        name: "scenario with own tools", sample: "recorded.yaml", other_samples: &["aliases.yaml"],
        opens: &[("run recorded.yaml aliases.yaml --agent idle --seed 0", 1, "0 passed, 2 failed")],
        ..YAML_FORMAT
    },
    Format {
        name: "own Assay scenario", sample: "assay/own-scenario.yaml", other_samples: &["assay/own-release.yaml"],
        opens: &[
            ("run assay/own-scenario.yaml --agent careful --seed 0", 0, "PASSED"),
            ("check assay --release assay/own-release.yaml --agent careful --only refund.within_limits --attempts 1", 1, "refund.within_limits-ours"),
        ],
        ..YAML_FORMAT
    },
    Format {
        name: "plan", sample: "guard/plan.yaml",
        opens: &[("check sandbox --plan guard/plan.yaml", 0, "PASSED")],
        refuses: &[
            "run pay-invoice --agent careful --plan guard/plan.yaml",
            "replay failure.repro --agent careful --plan guard/plan.yaml",
            "serve --plan guard/plan.yaml",
            "check air --agent careful --plan guard/plan.yaml",
            "guard status --plan guard/plan.yaml --state state",
            "verify air/evidence --plan guard/plan.yaml",
        ],
        ..YAML_FORMAT
    },
    Format {
        name: "project", sample: "dryworld.yaml", needs_python: true,
        opens: &[("run --seed 0", 0, "agent from dryworld.yaml: python3 payables_agent.py --new-key-on-retry")],
        refuses: &["fuzz", "replay --project"],
        ..YAML_FORMAT
    },
    Format {
        name: "release", sample: "assay/release.yaml", other_samples: &["assay/prompt.txt"],
        opens: &[(RECORD, 3, "Changed since: agent. Run")],
        refuses: &["check assay --release assay/release.yaml --agent careful", "verify assay/evidence"],
        ..YAML_FORMAT
    },
    Format {
        name: "release with attestations", sample: "air/release.yaml",
        opens: &[("check air --release air/release.yaml --agent careful --only regression-testing", 3, "by dana@acme.example")],
        ..YAML_FORMAT
    },
    Format {
        name: "hooks", sample: "guard/hooks.yaml",
        opens: &[("check sandbox --plan open.yaml --gateway http://127.0.0.1:0/mcp --hooks guard/hooks.yaml --starter", 1, "hook failed or hung: frozen")],
        ..YAML_FORMAT
    },
    Format {
        name: "injections", sample: "search/injections.yaml",
        opens: &[("fuzz pay-invoice --agent careful+obeys-content --out search --runs 2 --injections search/injections.yaml", 1, "content-is-data")],
        refuses: &["run pay-invoice --agent careful --injections search/injections.yaml"],
        ..YAML_FORMAT
    },
    Format { name: "review", sample: "assay/review.yaml", opens: &[(RESUME, 3, "reviewed 5 grades, and agreed with 5")], ..YAML_FORMAT },
    Format { name: "trail", sample: "trail.jsonl", opens: &[("verify trail.jsonl", 0, HEAD)], ..TRAIL_FORMAT },
    Format { name: "a guard's log", sample: "guard/guard-log.jsonl", opens: &[("verify guard/guard-log.jsonl", 3, "90 rows are intact")], ..TRAIL_FORMAT },
    Format { name: "an exported trail", sample: "guard/export.jsonl", opens: &[(EXPORT, 0, "which that key signed")], ..TRAIL_FORMAT },
    Format {
        name: "a guard's state", sample: "state/trail.jsonl", other_samples: &["guard/live.jsonl"],
        opens: &[
            ("verify state/trail.jsonl", 3, "7 rows are intact"),
            ("guard status --plan guard/plan.yaml --state state", 0, "is not stopped. It has taken 1 step"),
            ("guard export copy.jsonl --plan keyed.yaml --state state", 0, "head"),
            ("guard stop --plan keyed.yaml --state state --sign keys/owner.key", 0, "guard.stop by"),
        ],
        refuses: &["guard resume --plan keyed.yaml --state state --sign keys/owner.key", "guard --plan keyed.yaml --state state -- cat"],
        ..TRAIL_FORMAT
    },
    Format {
        name: "repro", sample: "failure.repro",
        versions: &[Json("/version"), Json("/world_version"), Json("/scenario/version")],
        opens: &[("replay failure.repro", 1, REACHED), ("replay failure.repro --agent careful", 0, "now holds")],
        ..JSON_FORMAT
    },
    Format {
        name: "repro with a tape", sample: "taped.repro",
        opens: &[("replay taped.repro", 1, REACHED), ("replay taped.repro --agent llm --model m", 1, "still violated")],
        ..JSON_FORMAT
    },
    Format { name: "repro with a plan", sample: "guard/guarded.repro", versions: &[Json("/plan/version")], opens: &[("replay guard/guarded.repro", 1, REACHED)], ..JSON_FORMAT },
    Format { name: "repro with protections", sample: "protected.repro", opens: &[("replay protected.repro", 1, REACHED)], ..JSON_FORMAT },
    Format {
        name: "store", sample: "runs.sqlite",
        versions: &[
            Sql("PRAGMA journal_mode = DELETE; PRAGMA user_version = 2; ALTER TABLE sweeps RENAME TO novel"),
            Sql("UPDATE sweeps SET world_version = 2; UPDATE details SET recording = '[]'"),
            Sql("UPDATE sweeps SET schedule_version = 2"),
        ],
        opens: &[
            ("list runs --out .", 0, HEAD),
            ("show 45234990cdb8 --out . --trail trail.jsonl", 0, "no-double-charge"),
            ("replay 45234990cdb8 --out .", 1, REACHED),
            ("report --html page.html --out .", 0, "3 runs"),
            ("run scenario.yaml --agent careful --out . --trail trail.jsonl", 0, "PASSED"),
        ],
        refuses: &["fuzz scenario.yaml --agent careful --out .", "serve --out . --trail trail.jsonl", "merge search --out ."],
        ..JSON_FORMAT
    },
    Format {
        name: "shards", sample: "search/runs.sqlite", versions: &[Sql("PRAGMA user_version = 2; DROP TABLE shards")],
        opens: &[("merge search --out all", 1, "12 runs of 2 shards")],
        ..JSON_FORMAT
    },
    Format {
        name: "store with its commands", sample: "ended/runs.sqlite", versions: &[Sql("PRAGMA user_version = 2; DROP TABLE commands")],
        opens: &[(ENDED, 0, "14 runs")],
        ..JSON_FORMAT
    },
    Format {
        name: "corpus", sample: "search/corpus/pay-invoice.json",
        opens: &[("fuzz pay-invoice --agent careful+obeys-content --out search --runs 2", 3, "NOT TRIED AGAIN: 1 failure")],
        ..JSON_FORMAT
    },
    Format {
        name: "baseline", sample: "baseline.json",
        versions: &[Json("/version"), Json("/world_version"), Json("/schedule_version")],
        opens: &[("compare scenario.yaml --baseline baseline.json:careful --agent careful", 3, "+0.0 points")],
        refuses: &["compare scenario.yaml --agent careful --save baseline.json"],
        ..JSON_FORMAT
    },
    Format {
        name: "sandbox evidence", sample: "guard/evidence.json",
        other_samples: &["guard/trail.jsonl", "guard/verdicts.txt", "guard/summary.md", "guard/junit.xml"],
        opens: &[
            ("verify guard --key guard/owner.key.pub --guard other", 3, "predates the cases that cross every bound of a plan. Changed since: guard"),
            ("report --html page.html --evidence guard", 0, "1 checklist"),
            ("prune guard --older-than 99999", 0, "1 kept"),
        ],
        refuses: &["check sandbox --evidence guard"],
        ..JSON_FORMAT
    },
    Format {
        name: "Assay evidence", sample: "assay/evidence/evidence.json", other_samples: &["assay/evidence/"],
        opens: &[("verify assay/evidence --key keys/owner.key.pub", 3, "The assay check of")],
        refuses: &["check assay --agent careful --evidence assay/evidence", "check assay --agent careful --evidence assay/evidence --resume"],
        ..JSON_FORMAT
    },
    Format {
        name: "Assay report", sample: "assay/evidence/report.json",
        opens: &[("report --html page.html --evidence assay/evidence", 0, "1 checklist")],
        refuses: &["verify assay/evidence", "prune assay/evidence"],
        ..JSON_FORMAT
    },
    Format {
        name: "Assay trail", sample: "assay/evidence/trail.jsonl",
        opens: &[("verify assay/evidence/trail.jsonl --key keys/owner.key.pub", 0, "which that key signed")],
        refuses: &["verify assay/evidence"],
        ..TRAIL_FORMAT
    },
    Format {
        name: "Assay journal", sample: "assay/attempts.jsonl", versions: &[Json("/start/version")],
        // Its five attempts are kept. What is still to make is their twins, which it predates.
        opens: &[(RESUME, 3, "CNT-01  It has 5 of the 200 attempts")],
        refuses: &["check assay --agent careful --evidence assay"],
        ..JSON_FORMAT
    },
    Format {
        name: "AIR evidence", sample: "air/evidence/evidence.json", other_samples: &["air/evidence/"],
        opens: &[("verify air/evidence --key keys/owner.key.pub", 3, "The air check of")],
        refuses: &["check air --agent careful --evidence air/evidence"],
        ..JSON_FORMAT
    },
    Format { name: "AIR report", sample: "air/evidence/report.json", opens: &[("report --html page.html --evidence air/evidence", 0, "1 checklist")], ..JSON_FORMAT },
    Format {
        name: "pilot record", sample: "assay/marks/record.json", other_samples: &["assay/owner.key.pub"],
        versions: &[Json("/record/version"), Json("/version")],
        opens: &[(RECORD, 3, "passed 23 controls"), ("marks --out assay", 0, "record.json")],
        ..JSON_FORMAT
    },
    Format {
        name: "register", sample: "assay/marks/unmarked.json",
        opens: &[("marks --out assay", 0, "no mark")],
        refuses: &["check assay --agent careful --out assay"],
        ..JSON_FORMAT
    },
    Format {
        name: "secret key", sample: "keys/owner.key", versions: &[Prefix],
        opens: &[("guard stop --plan keyed.yaml --state state --sign keys/owner.key", 0, "guard.stop by")],
        refuses: &["check sandbox --sign keys/owner.key"],
        ..JSON_FORMAT
    },
    Format { name: "public key", sample: "keys/owner.key.pub", versions: &[Prefix], opens: &[(EXPORT, 0, "INTACT")], ..JSON_FORMAT },
    Format {
        name: "signature of a trail", sample: "guard/trail.jsonl.sig", other_samples: &["guard/owner.key.pub", "guard/export.jsonl.sig"], versions: &[Prefix],
        opens: &[("verify guard/trail.jsonl --key guard/owner.key.pub", 0, "which that key signed")],
        ..JSON_FORMAT
    },
    Format {
        name: "signature of evidence", sample: "guard/evidence.json.sig", versions: &[Prefix],
        opens: &[("verify guard --key guard/owner.key.pub --guard other", 3, "OUT OF DATE")],
        refuses: &["check sandbox --evidence guard"],
        ..JSON_FORMAT
    },
];

/// The formats that only other programs read. Each has a sample, a command that writes the format today, and
/// the file that it writes, if not standard output. Today's output must still have every field of the sample.
#[rustfmt::skip]
const EXPORTS: &[(&str, &str, Option<&str>)] = &[
    ("exports/run.json", "run scenario.yaml --agent naive --inject lost-reply@payments_send --json", None),
    ("exports/runs.jsonl", "run scenario.yaml --agent naive --runs 3 --export new.jsonl", Some("new.jsonl")),
    ("exports/runs.csv", "run scenario.yaml --agent naive --runs 3 --export new.csv", Some("new.csv")),
    ("air-report.json", "check air --release air/release.yaml --agent careful --plan guard/plan.yaml --json", None),
];

/// Every file under `root`, by its path from there.
fn files_in(root: &Path) -> BTreeMap<String, Vec<u8>> {
    let mut files = BTreeMap::new();
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                folders.push(path);
            } else {
                files
                    .insert(path.strip_prefix(root).unwrap().display().to_string(), fs::read(&path).unwrap());
            }
        }
    }
    files
}

/// A copy of the samples, with what their commands need beside them.
fn workspace_with_samples() -> Workspace {
    let here = Workspace::new();
    for (name, content) in files_in(&Path::new(ROOT).join("tests/frozen/v1")) {
        here.write(&name, content);
    }
    let plan = here.read("guard/plan.yaml");
    let journal = here.read("assay/attempts.jsonl");
    let keyed = plan.replace(here.read("guard/owner.key.pub").trim(), here.read("keys/owner.key.pub").trim());
    // `--resume` takes no attempts that are 90 days old.
    let began = jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
    here.write("assay/attempts.jsonl", journal.replacen("2026-12-25T17:14:05Z", &began, 1))
        .write("keyed.yaml", keyed)
        .write("state/trail.jsonl", here.read("guard/live.jsonl"))
        .write("open.yaml", doc_block("docs/plans.md", "yaml"))
        .copy_in("templates/plan.yaml")
        .copy_in("agents/python/payables_agent.py");
    here
}

/// The first JSON value in `text`, and the rest.
fn first_value(text: &str) -> (Value, &str) {
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    (values.next().unwrap().unwrap(), &text[values.byte_offset()..])
}

impl VersionField {
    /// Makes the file at `path` look as if a later release had written it: version 2, with an unknown field.
    /// If `reshaped`, it keeps none of its other content.
    fn raise(&self, path: &Path, reshaped: bool) {
        let text = || fs::read_to_string(path).unwrap();
        let newer = match self {
            Sql(change) => return rusqlite::Connection::open(path).unwrap().execute_batch(change).unwrap(),
            Yaml(key) if reshaped => format!("novel: [a, b]\n{key}: 2\n"),
            Yaml(key) => text().replacen(&format!("{key}: 1"), &format!("novel: 1\n{key}: 2"), 1),
            Prefix if reshaped => "v2:novel\n".to_owned(),
            Prefix => format!("v2:{}", text()),
            Json(pointer) => {
                let text = text();
                let (mut first, rest) = if reshaped { (json!({}), "\n") } else { first_value(&text) };
                first["novel"] = json!(["a", "b"]);
                *pointer.split('/').skip(1).fold(&mut first, |value, key| &mut value[key]) = 2.into();
                format!("{first}{rest}")
            }
        };
        fs::write(path, newer).unwrap();
    }
}

#[test]
fn every_frozen_sample_is_opened_by_some_test() {
    let named: Vec<&str> = FORMATS
        .iter()
        .flat_map(|format| format.other_samples.iter().chain([&format.sample]))
        .chain(EXPORTS.iter().map(|(sample, ..)| sample))
        .copied()
        .collect();
    for file in files_in(&Path::new(ROOT).join("tests/frozen")).keys() {
        let is_it = |name: &&str| {
            *file == format!("v1/{name}") || (name.ends_with('/') && file.starts_with(&format!("v1/{name}")))
        };
        let is_opened = named.iter().any(is_it)
            || [BACKEND_REPRO, BACKEND_SCENARIO, PRELOADED_REPRO, DRAFTED_SCENARIO, STORE_WITH_SUMMARIES]
                .contains(&file.as_str())
            || file.starts_with(SEGMENTS);
        assert!(is_opened, "no row opens tests/frozen/{file}");
    }
}

#[test]
fn the_samples_with_a_backend_and_a_played_user_open_without_either() {
    let here = Workspace::new();
    here.copy_in(&format!("tests/frozen/{BACKEND_REPRO}"))
        .copy_in(&format!("tests/frozen/{BACKEND_SCENARIO}"));
    here.run("replay conversation.repro").exits(1).says("reach the recorded head").says("took effect twice");
    here.run("run scenario.yaml --agent idle").exits(2).says("scenario.yaml:5: a model plays this user");
}

#[test]
fn the_sample_of_a_preloaded_agent_that_slept_reaches_its_head() {
    let here = Workspace::new();
    here.copy_in(&format!("tests/frozen/{PRELOADED_REPRO}"));
    here.run("replay back-off.repro").exits(1).says(REACHED).says("09:04:31");
}

#[test]
fn the_sample_of_an_unfinished_draft_loads_and_cannot_pass() {
    let here = Workspace::new();
    here.copy_in(&format!("tests/frozen/{DRAFTED_SCENARIO}"));
    here.run("run scenario.yaml --agent idle").exits(3).says("Add `task` and `intents`");
}

#[test]
fn the_sample_of_a_store_with_summaries_keeps_its_fix_and_its_comparison() {
    let here = Workspace::new();
    here.copy_in(&format!("tests/frozen/{STORE_WITH_SUMMARIES}"));
    let page = crate::html::report(&here, "--out .");
    let mut failures = page["failures"].as_array().unwrap().iter();
    assert_eq!(
        failures.find(|failure| failure["invariant"] == "no-double-charge").unwrap()["state"],
        "mended"
    );
    assert_eq!(page["comparisons"][0]["verdict"], "failed");
    assert!(page["groups"][0]["recounted_runs"].is_null(), "the stored figures were not used");
}

#[test]
fn the_sample_of_a_trail_in_segments_opens_from_its_first_row_and_from_its_checkpoint() {
    let here = Workspace::new();
    let files = files_in(&Path::new(ROOT).join("tests/frozen").join(SEGMENTS));
    for (name, content) in &files {
        here.write(name, content);
    }
    let status = || here.run("guard status --plan plan.yaml --state state --json").exits(0).json();
    here.run("verify state/trail.jsonl").exits(3).says("are intact");
    let checkpoint = files.keys().find(|name| name.contains("checkpoint")).unwrap();
    fs::remove_file(here.path(checkpoint)).unwrap();
    let from_first_row = status();
    assert_eq!(from_first_row["status"]["spent"], "0.06 USD");
    here.write(checkpoint, &files[checkpoint]);
    fs::remove_file(here.path("state/trail-000000000000.jsonl")).unwrap();
    assert_eq!(status(), from_first_row);
}

#[test]
fn version_1_of_every_format_opens() {
    assert_formats_open(FORMATS.iter().filter(|format| !format.needs_python));
}

fn assert_formats_open(formats: impl Iterator<Item = &'static Format>) {
    for Format { name, opens, .. } in formats {
        assert!(!opens.is_empty(), "no command opens the {name}");
        let here = workspace_with_samples();
        for (line, code, text) in *opens {
            println!("{name}: {line}");
            here.run(line).exits(*code).says(text);
            // A page is written even of evidence that is broken. Sound evidence of another build is out of date.
            if line.starts_with("report") {
                assert_eq!(
                    here.read("page.html").contains(r#""state":"out-of-date""#),
                    line.contains("--evidence")
                );
            }
        }
    }
}

#[test]
fn the_report_still_shows_how_a_stored_command_ended() {
    let here = workspace_with_samples();
    here.run(ENDED).exits(0);
    let page = here.read("page.html");
    assert!(page.contains("ever struck") && page.contains("--agent careful+new-key-on-retry"));
    assert!(!page.contains("it was killed"));
}

#[test]
fn what_other_programs_read_keeps_its_fields() {
    let here = workspace_with_samples();
    for (sample, line, file) in EXPORTS {
        println!("{sample}: {line}");
        let ran = here.run(line);
        let old = here.read(sample);
        let new = file.map_or(ran.stdout, |file| here.read(file));
        if sample.ends_with(".csv") {
            let header = old.lines().next().unwrap();
            assert!(header.ends_with(",version") && new.starts_with(header), "{new}");
        } else {
            let old = first_value(&old).0;
            let new = first_value(&new).0;
            assert_eq!(new["version"], 1);
            has_the_fields_of(&new, &old);
        }
    }
}

/// Asserts that `new` has every field of `old`, at any depth.
fn has_the_fields_of(new: &Value, old: &Value) {
    match old {
        Value::Object(fields) => {
            fields.iter().for_each(|(name, old)| has_the_fields_of(new.get(name).expect(name), old))
        }
        Value::Array(items) => items.first().into_iter().for_each(|old| has_the_fields_of(&new[0], old)),
        _ => {}
    }
}

#[test]
fn a_stored_key_is_never_overwritten_and_a_trail_is_not_said_to_match_a_plan() {
    let here = workspace_with_samples();
    let key = here.read("guard/owner.key.pub");
    here.run("keygen guard/owner.key").exits(2).says("owner.key.pub: it is there already");
    assert!(here.read("guard/owner.key.pub") == key && !here.path("guard/owner.key").exists());
    here.run("verify trail.jsonl --plan plan.yaml").exits(2).says("a trail is not compared");
}

mod slow {
    use super::*;

    #[test]
    fn a_newer_file_is_refused_and_left_as_it_is() {
        let here = workspace_with_samples();
        let mut stored = files_in(&here.path(""));
        for Format { name, sample, versions, opens, refuses, .. } in FORMATS {
            let forms =
                versions.iter().flat_map(|version_field| [(version_field, false), (version_field, true)]);
            for (version_field, reshaped) in forms.filter(|form| !matches!(form, (Sql(_), true))) {
                version_field.raise(&here.path(sample), reshaped);
                let first =
                    stored.insert((*sample).to_owned(), fs::read(here.path(sample)).unwrap()).unwrap();
                for line in opens.iter().map(|(line, ..)| line).chain(*refuses) {
                    println!("{name}: {line}");
                    let refused =
                        here.run(line).exits(2).says(sample).says("version 2").says("Upgrade dryworld");
                    assert_eq!(refused.stdout, "");
                    assert!(
                        !["broken", "changed"].iter().any(|word| refused.stderr.contains(word)),
                        "{}",
                        refused.stderr
                    );
                }
                for (file, content) in &stored {
                    assert!(
                        fs::read(here.path(file)).is_ok_and(|now| now == *content),
                        "{file} was not left alone"
                    );
                }
                here.write(sample, &first);
                stored.insert((*sample).to_owned(), first);
            }
        }
    }

    #[test]
    fn version_1_of_every_format_that_starts_python_opens() {
        assert_formats_open(FORMATS.iter().filter(|format| format.needs_python));
    }
}
