//! `dryworld merge`.

use std::path::PathBuf;

use dryworld_sim::Verdict;
use serde_json::{Value, json};

use super::options::StoreOptions;
use super::record_exit;
use crate::exit::{CliError, Exit};
use crate::report::network;
use crate::report::terminal::{badge, counted, number, print_json, print_text, sanitize};
use crate::store::{CommandNote, MergedSweep, Store};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The --out folders of the shards
    #[arg(required = true, value_name = "DIR")]
    sources: Vec<PathBuf>,
    /// Print one JSON document, and nothing else, on standard output
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    store: StoreOptions,
}

fn exit_of(whole: &MergedSweep) -> Exit {
    whole.worst.map_or(Exit::Passed, Exit::from).max(if whole.problems.is_empty() {
        Exit::Passed
    } else {
        Exit::NotJudged
    })
}

impl Args {
    pub(super) fn execute(self) -> Result<Exit, CliError> {
        if let Some(source) = self.sources.iter().find(|source| {
            source
                .canonicalize()
                .ok()
                .is_some_and(|source| self.store.out.canonicalize().ok() == Some(source))
        }) {
            return Err(CliError::Usage(format!(
                "{} is also where the runs would go. Name another folder with --out.",
                source.display()
            )));
        }
        let sources: Vec<Store> =
            self.sources.iter().map(|folder| Store::open(folder)).collect::<Result<_, _>>()?;
        let wholes = MergedSweep::gather(&sources)?;
        let mut notes = Vec::new();
        for source in &sources {
            notes.extend(source.has_other_runs()?.then(|| {
                format!("{} has runs of no finished shard, which are not judged here. Give each shard an empty --out.", source.folder().display())
            }));
        }
        let has_strays = !notes.is_empty();
        if wholes.is_empty() {
            notes.push("These stores have no finished shard, so nothing is judged.".to_owned());
        } else if wholes.iter().filter_map(|whole| whole.struck).reduce(|a, b| a || b) == Some(false) {
            notes.push("No kind named in --faults ever struck.".to_owned());
        }
        let exit = wholes
            .iter()
            .map(exit_of)
            .fold(if notes.is_empty() { Exit::Passed } else { Exit::NotJudged }, Exit::max);
        // A second try, with the missing shard, must not find half the runs there already.
        let sound = wholes.iter().all(|whole| whole.problems.is_empty()) && !has_strays;
        if sound {
            let mut store = Store::create(&self.store.out)?;
            if store.has_shards() {
                return Err(CliError::Usage(format!(
                    "{} has shards already. Name an empty folder with --out.",
                    self.store.out.display()
                )));
            }
            store.import(&sources)?;
            record_exit(
                &mut store,
                exit,
                &notes.iter().map(|note| CommandNote::not_judged(note)).collect::<Vec<_>>(),
            );
        }
        if self.json {
            print_json(
                &json!({"version": 1, "exit_code": exit.code(), "merged": sound, "notes": notes, "scenarios": wholes.iter().map(to_json).collect::<Value>()}),
            );
            return Ok(exit);
        }
        for whole in &wholes {
            let [passed, failed, unjudged] = whole.verdicts.map(number);
            let (runs, shards) =
                (counted(whole.verdicts.iter().sum(), "run"), counted(whole.shards.into(), "shard"));
            print_text(&format!(
                "{}  {}  {runs} of {shards}, {passed} passed, {failed} failed, {unjudged} not judged\n",
                badge(exit_of(whole)),
                sanitize(&whole.name)
            ));
            let violated =
                whole.violated.iter().map(|(name, runs)| format!("violated {name} ({})", number(*runs)));
            let lines = violated
                .chain(whole.networks.iter().map(|network| format!("network {network}")))
                .chain(whole.problems.iter().cloned())
                .chain(whole.digest.map(|digest| format!("digest {digest}")));
            lines.for_each(|line| print_text(&format!("  {}\n", sanitize(&line))));
        }
        notes.iter().for_each(|note| print_text(&format!("{}  {note}\n", badge(Exit::NotJudged))));
        print_text(&if sound {
            format!("\nThe runs and repro files are in {}.\n", sanitize(&self.store.out.to_string_lossy()))
        } else {
            "\nNothing was merged.\n".to_owned()
        });
        Ok(exit)
    }
}

fn to_json(whole: &MergedSweep) -> Value {
    let [passed, failed, not_judged] = whole.verdicts;
    json!({
        "name": whole.name, "runs": passed + failed + not_judged, "passed": passed, "failed": failed, "not_judged": not_judged,
        "verdict": whole.worst.filter(|worst| whole.problems.is_empty() || *worst == Verdict::Failed).unwrap_or(Verdict::NotJudged),
        "network": network::name(!whole.networks.contains(network::name(false))),
        "digest": whole.digest, "violated": whole.violated, "shards": whole.shards, "missing": whole.missing, "doubled": whole.doubled,
    })
}
