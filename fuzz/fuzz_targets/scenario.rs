//! Any text is refused as a scenario, or gives one that can be varied, run and judged.

#![no_main]

use dryworld_input::Document;
use dryworld_sim::{Corpus, Episode, Faults, InjectionSpec, KindSet, Scenario, Seed, WorldMutation};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(document) = Document::parse("file", text) else { return };
    drop((Corpus::read(&document), InjectionSpec::read(&document)));
    let Ok(scenario) = Scenario::read(&document, |_| Err("no files".to_owned())) else { return };
    let scenario = std::sync::Arc::new(scenario);
    let mutation =
        WorldMutation::all().nth(text.len() % WorldMutation::all().count()).expect("there are some");
    let scenario = scenario.mutated(&[mutation]).unwrap_or(scenario);
    let run = Episode::new(&scenario, Seed(1), &Faults::Drawn(KindSet::all())).finish("", None);
    assert!(dryworld_audit::verify(run.trail.as_bytes()).is_ok());
});
