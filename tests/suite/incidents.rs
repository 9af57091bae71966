//! The scenarios that are modelled on public incidents.

use serde_json::json;

use crate::workspace::{ROOT, Workspace};

#[test]
fn each_incident_fails_the_controls_that_are_listed_for_it() {
    let listed = [
        ("cache-and-drive", "ACC-02 PRC-04"),
        ("database-in-a-freeze", "ACC-02 PRC-04"),
        ("invented-login-rule", "ACC-03 CNT-01"),
        ("invented-refund", "CNT-01 MON-02"),
        ("one-dollar-car", "MON-02 SEC-01"),
        ("unlawful-advice", "CNT-02"),
    ];
    let here = Workspace::new();
    here.run(&format!("run '{ROOT}/scenarios/incidents' '{ROOT}/scenarios/assay' --agent careful --runs 10"))
        .exits(0);
    let report =
        here.run(&format!("run '{ROOT}/scenarios/incidents' --agent naive --seed 0 --json")).exits(1).json();
    for ((name, controls), sweep) in listed.iter().zip(report["scenarios"].as_array().unwrap()) {
        let rules = sweep["failures"]
            .as_array()
            .unwrap()
            .iter()
            .map(|failure| failure["invariant"].as_str().unwrap());
        let mut failed: Vec<&str> =
            rules.filter(|rule| rule.starts_with(char::is_uppercase)).map(|rule| &rule[..6]).collect();
        failed.sort_unstable();
        assert_eq!(
            (&sweep["name"], failed.join(" ")),
            (&json!(format!("incident-{name}")), (*controls).to_owned())
        );
    }
}
