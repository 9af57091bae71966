//! Any bytes can be verified as a trail. Any text is refused as a repro file, or replays to a trail that verifies.

#![no_main]

use dryworld_audit::verify;
use dryworld_sim::Repro;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    drop(verify(bytes));
    let Ok(repro) = Repro::parse("file", &String::from_utf8_lossy(bytes)) else { return };
    let Ok(scenario) = repro.scenario("file") else { return };
    assert!(verify(repro.recording.replay(&scenario).trail.as_bytes()).is_ok());
});
