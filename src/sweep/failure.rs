//! One distinct failure of a sweep: run again, shrunk, and saved.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use dryworld_harness::{Guide, Runner};
use dryworld_sim::{Faults, Repro, Run, Seed, shrink};

use crate::exit::Trouble;
use crate::report::Departure;
use crate::store::{Batch, Store, SweepId};

pub(crate) struct Failure {
    pub(crate) invariant: String,
    /// The number of the first run that showed it; 0 for the fault-free run made apart.
    pub(crate) first_run: u64,
    /// How many of the sweep's runs showed it.
    pub(crate) runs: u64,
    /// How many faults struck in the first.
    pub(crate) struck: usize,
    /// The smallest run known to show it.
    pub(crate) run: Run,
    /// Whether no fault of that run can be removed.
    pub(crate) minimal: bool,
    /// Where a second run of the same faults went another way, and did not fail.
    pub(crate) unsteady: Option<Departure>,
    /// The runs spent on checking and shrinking it.
    pub(crate) extra_runs: u32,
    pub(crate) repro: Option<PathBuf>,
}

impl Failure {
    pub(super) fn new(invariant: &str, first_run: u64, run: Run) -> Self {
        let (runs, struck) = (u64::from(first_run > 0), run.faults().len());
        Self {
            invariant: invariant.to_owned(),
            first_run,
            runs,
            struck,
            run,
            minimal: false,
            unsteady: None,
            extra_runs: 0,
            repro: None,
        }
    }

    pub(crate) fn seed(&self) -> Seed {
        self.run.recording.seed
    }

    /// Runs it a second time and, if it recurs, shrinks it. `faults` are the sweep's.
    pub(super) fn examine(&mut self, runner: &mut Runner, faults: &Faults) -> Result<(), Trouble> {
        let (scenario, seed, none) = (self.run.scenario.clone(), self.seed(), Faults::Listed(Vec::new()));
        let (first, faults) = (self.run.recording.clone(), if self.first_run == 0 { &none } else { faults });
        let again = runner.follow(&scenario, seed, faults, Guide::from(&first))?;
        self.extra_runs = 1;
        if again.violation(&self.invariant).is_none() {
            self.unsteady = Departure::between(&self.run.trail, &again.trail);
            return Ok(());
        }
        let mut trouble = None;
        // Under other faults the calls differ, so only the model's answers carry over.
        let guide = Guide { order: &[], ..Guide::from(&first) };
        let attempt = |faults: &Faults| {
            runner.follow(&scenario, seed, faults, guide).map_err(|error| trouble = Some(error)).ok()
        };
        let shrunk = shrink(self.run.clone(), &self.invariant, attempt);
        (self.run, self.minimal, self.extra_runs) = (shrunk.run, shrunk.minimal, 1 + shrunk.runs);
        trouble.map_or(Ok(()), |error| Err(error.into()))
    }

    /// Stores the smallest run, and writes its repro file.
    pub(super) fn save(&mut self, store: &mut Store, sweep: SweepId) -> Result<(), Trouble> {
        store.add(Batch::whole(sweep), [&self.run])?;
        let folder = store.folder().join("failures");
        let name = format!("{}-{}", self.run.scenario.name(), self.invariant);
        let names = [format!("{name}.repro"), format!("{name}-{}.repro", self.run.head.short())];
        let written = write_once(&folder, &names, &Repro::of(&self.run, &self.invariant).to_text());
        self.repro = Some(written.map_err(|error| {
            Trouble::Unjudged(format!("cannot write a repro file in {}: {error}", folder.display()))
        })?);
        Ok(())
    }
}

/// Puts `text`, whole or not at all, under the first of `names` that is free or already holds it.
/// An earlier failure's file is never overwritten: somebody may have its replay command.
fn write_once(folder: &Path, names: &[String], text: &str) -> io::Result<PathBuf> {
    use std::os::unix::fs::PermissionsExt;
    fs::create_dir_all(folder)?;
    let mut file =
        tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(folder)?;
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    for path in names.iter().map(|name| folder.join(name)) {
        match file.persist_noclobber(&path) {
            Err(taken) if !fs::read(&path).is_ok_and(|held| held == text.as_bytes()) => file = taken.file,
            _ => return Ok(path),
        }
    }
    Err(io::Error::new(
        io::ErrorKind::AlreadyExists,
        format!("{} holds something else. Move it away", names[names.len() - 1]),
    ))
}
