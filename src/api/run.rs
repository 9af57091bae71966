//! A finished run: its verdict, its report and its repro file.

use std::path::Path;
use std::sync::Arc;
use std::{fmt, fs, io};

use dryworld_sim::{Fault, Repro, Verdict};
use dryworld_timeline::{Timeline, sanitize};

use super::{Error, Scenario};

/// A finished, judged run. Its `Debug` form is a report of what went wrong, with the line of Rust that repeats it.
#[derive(Clone)]
pub struct Run {
    pub(super) inner: dryworld_sim::Run,
    /// A replay's verdict is worse than its run's, if that passed and proves no fix.
    pub(super) verdict: Verdict,
    /// What a replay shows, or what else is to be said of the run.
    pub(super) remark: Option<String>,
    repeat_line: String,
}

impl Run {
    pub(super) fn new(inner: dryworld_sim::Run, repeat_line: String) -> Self {
        Self { verdict: inner.verdict, inner, remark: None, repeat_line }
    }

    /// Its verdict. Only [`Verdict::Passed`] is a pass.
    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    /// Panics, with a report of what went wrong, unless it passed.
    #[track_caller]
    pub fn assert_passed(&self) {
        assert!(self.verdict() == Verdict::Passed, "{self:?}");
    }

    /// The names of the invariants that it violated.
    pub fn violations(&self) -> Vec<&str> {
        self.inner.violations().map(|(name, _)| name).collect()
    }

    /// The faults that struck.
    pub fn faults(&self) -> Vec<String> {
        self.inner.faults().map(Fault::to_string).collect()
    }

    /// The scenario that it ran in, whose world a search may have varied.
    pub fn scenario(&self) -> Scenario {
        Scenario { inner: Arc::clone(&self.inner.scenario), mutations: Vec::new() }
    }

    /// Whether every intent was met.
    pub fn finished(&self) -> bool {
        self.inner.finished
    }

    /// Its audit trail, as JSON Lines.
    pub fn trail(&self) -> &str {
        &self.inner.trail
    }

    /// The hash of the trail's last row.
    pub fn head(&self) -> &str {
        self.inner.head.as_str()
    }

    /// Writes it as a repro file, for [`Scenario::replay`], `dryworld show` and `dryworld replay`.
    ///
    /// It creates the folder, and replaces an earlier file. So a proptest that saves each failing run leaves its smallest.
    /// A run that violated nothing never replaces a saved failure.
    pub fn save(&self, file: impl AsRef<Path>) -> Result<(), Error> {
        let file = file.as_ref();
        let repro = Repro::of_all_violations(&self.inner);
        if repro.violations.is_empty() && Repro::open(file).is_ok_and(|saved| !saved.violations.is_empty()) {
            return Err(Error::Input(format!(
                "{} holds a failure, and this run violated nothing. Choose another file.",
                file.display()
            )));
        }
        replace_file(file, &repro.to_text()).map_err(|error| {
            Error::Machine(format!("cannot write {}: {error}. Choose another file.", file.display()))
        })
    }
}

/// Writes beside `file` and then renames, so that a test which is killed cannot spoil what was there.
fn replace_file(file: &Path, text: &str) -> io::Result<()> {
    fs::create_dir_all(file.parent().unwrap_or(file))?;
    let staged = file.with_added_extension("tmp");
    fs::write(&staged, text)?;
    fs::rename(staged, file)
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let run = &self.inner;
        let faults = self.faults().join(", ");
        let under = if faults.is_empty() { "with no fault".to_owned() } else { format!("under {faults}") };
        let verdict =
            if self.verdict == Verdict::NotJudged { "was not judged" } else { self.verdict.as_str() };
        writeln!(f, "{} {verdict} {under}", run.scenario.name())?;
        let timeline = Timeline::new(&run.trail);
        for (name, violation) in run.violations() {
            writeln!(f, "\n{name}: {}\n  {}", timeline.violation(violation), sanitize(&violation.cure))?;
        }
        for remark in run.not_judged_message().iter().chain(&self.remark) {
            writeln!(f, "\n{}", sanitize(remark))?;
        }
        writeln!(f, "\nRepeat it: {}", self.repeat_line)
    }
}
