//! A comparison as text, JSON and JUnit XML. The text ends with the verdicts, where a CI log is read.

use dryworld_sim::FaultKind;
use serde_json::{Value, json};

use super::Junit;
use super::terminal::{badge, clipped, counted, number, safe, table};
use super::text::{self, Invocation, quoted_path, wrapped};
use crate::compare::{Breach, Check, Comparison, Cost, Entry, Release, Ruling, Share, is_critical};
use crate::exit::Exit;
use crate::sweep::rates::{Estimate, estimate_json, percent};
use crate::sweep::{Failure, Tally};

const NAME_WIDTH: usize = 48;
/// Past this many, a release's new failures get two lines each in place of their rows.
const MAX_TOLD_IN_FULL: usize = 3;

fn severity(invariant: &str) -> &'static str {
    if is_critical(invariant) { "Critical" } else { "Major" }
}

fn tallies(release: &Release) -> &[Tally] {
    release.live.as_ref().map_or(&[], |live| &live.tallies)
}

/// The shrunk and saved run of a breach.
fn failure_of<'a>(release: &'a Release, breach: &Breach) -> Option<&'a Failure> {
    tallies(release)
        .get(breach.scenario)?
        .failures
        .iter()
        .find(|failure| failure.invariant == breach.invariant)
}

fn replay_command(failure: &Failure, invocation: &Invocation) -> String {
    let stored = || format!("{}{}", failure.run.head.short(), invocation.out);
    format!(
        "dryworld replay {} {}",
        failure.repro.as_deref().map_or_else(stored, quoted_path),
        invocation.agent
    )
}

fn label(entry: &Entry) -> String {
    let role = match (&entry.ruling, &entry.release.live) {
        (Some(_), _) => "",
        (None, Some(_)) => " (baseline)",
        (None, None) => " (saved baseline)",
    };
    clipped(&entry.release.name, NAME_WIDTH) + role
}

fn rate(share: Share) -> String {
    share.rate.map_or("-".to_owned(), percent)
}

fn row<const N: usize>(cells: [&str; N]) -> Vec<String> {
    cells.map(str::to_owned).into()
}

pub(crate) fn text(comparison: &Comparison) -> String {
    let trial = &comparison.trial;
    let subject = match &trial.scenarios[..] {
        [only] => safe(&only.name),
        all => format!("each of {} scenarios", all.len()),
    };
    let heading = format!(
        "{} of {subject}, on seeds {} to {}. In brackets are 95% intervals.\n\
         A run succeeds if it finishes the task and violates nothing.\n",
        counted(trial.runs, "run"),
        trial.first_seed,
        trial.first_seed.0 + (trial.runs - 1),
    );
    let mut parts = vec![heading, by_fault(comparison), by_scenario(comparison), costs(comparison)];
    parts.extend(comparison.entries.iter().map(|entry| findings(comparison, entry)));
    parts.push(overall(comparison));
    parts.extend(
        comparison
            .entries
            .iter()
            .filter_map(|entry| Some(verdict(comparison, entry, entry.ruling.as_ref()?))),
    );
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}

fn overall(comparison: &Comparison) -> String {
    let mut rows = vec![row(["release", "succeeded", "finished", "violated", "Critical", "not judged"])];
    rows.extend(comparison.entries.iter().map(|entry| {
        let figures = &entry.figures;
        let rates = [figures.succeeded, figures.finished, figures.violated].map(rate);
        let unjudged = if figures.not_judged.count == 0 { "0".to_owned() } else { rate(figures.not_judged) };
        [label(entry)].into_iter().chain(rates).chain([number(figures.critical.count), unjudged]).collect()
    }));
    table("  ", &rows)
}

fn by_fault(comparison: &Comparison) -> String {
    let Comparison { trial, entries } = comparison;
    let struck = |entry: &Entry, kind: FaultKind| {
        let found = entry.figures.faults.iter().find(|struck| struck.kind == kind);
        found.map(|struck| [number(struck.succeeded.of), rate(struck.violated), rate(struck.succeeded)])
    };
    let (met, unmet): (Vec<FaultKind>, Vec<FaultKind>) =
        trial.kinds.iter().partition(|kind| entries.iter().any(|entry| struck(entry, *kind).is_some()));
    let (hit, spared): (Vec<&Entry>, Vec<&Entry>) =
        entries.iter().partition(|entry| !entry.figures.faults.is_empty());
    let mut rows = vec![row(["fault", "release", "runs struck", "violated", "succeeded"])];
    for kind in &met {
        let cells: Vec<_> = hit.iter().map(|entry| struck(entry, *kind)).collect();
        let alike = hit.len() > 1 && spared.is_empty() && cells.iter().all(|other| *other == cells[0]);
        for (at, (entry, cells)) in hit.iter().zip(cells).enumerate().take(if alike { 1 } else { hit.len() })
        {
            let first = [
                if at == 0 { kind.name() } else { "" }.to_owned(),
                if alike { "each".to_owned() } else { label(entry) },
            ];
            rows.push(first.into_iter().chain(cells.unwrap_or(["0", "-", "-"].map(str::to_owned))).collect());
        }
    }
    let has_model = entries.iter().any(|entry| entry.figures.tokens.is_some());
    let unmet: Vec<String> = unmet
        .iter()
        .filter(|kind| has_model || !kind.needs_model())
        .map(|kind| kind.name().to_owned())
        .collect();
    let spared: Vec<String> = spared.into_iter().map(label).collect();
    let rows = if met.is_empty() { String::new() } else { table("  ", &rows) };
    rows + &wrapped("never struck", &unmet) + &wrapped("met no fault", &spared)
}

fn by_scenario(Comparison { trial, entries }: &Comparison) -> String {
    if trial.scenarios.len() == 1 {
        return String::new();
    }
    let mut rows = vec![["succeeded in".to_owned()].into_iter().chain(entries.iter().map(label)).collect()];
    rows.extend(trial.scenarios.iter().enumerate().map(|(at, scenario)| {
        let rates = entries.iter().map(|entry| rate(Share::succeeded(&entry.release.sheets[at])));
        [safe(&scenario.name)].into_iter().chain(rates).collect()
    }));
    table("  ", &rows)
}

fn costs(comparison: &Comparison) -> String {
    let line = |unit: &str, entry: &Entry, cost: &Cost| {
        // Three digits of the mean, and as many decimals for the rest.
        let mean = cost.per_run.map_or(cost.total, |[mean, ..]| mean);
        let decimals = if mean > 0.0 { (2.0 - mean.log10().floor()).clamp(0.0, 8.0) as usize } else { 0 };
        let shown = |estimate: Option<Estimate>| {
            estimate.map_or("-".to_owned(), |[value, low, high]| match high.is_finite() {
                true => format!("{value:.decimals$} ({low:.decimals$} to {high:.decimals$})"),
                false => format!("{value:.decimals$} (one seed)"),
            })
        };
        vec![unit.to_owned(), label(entry), shown(cost.per_run), shown(cost.per_success)]
    };
    let entries = comparison.entries.iter();
    let mut rows = vec![row(["cost", "release", "for each run", "for each success"])];
    rows.extend(entries.clone().map(|entry| line("tool calls", entry, &entry.figures.calls)));
    rows.extend(
        entries.clone().filter_map(|entry| Some(line("tokens", entry, entry.figures.tokens.as_ref()?))),
    );
    rows.extend(entries.clone().filter_map(|entry| {
        entry.figures.money.as_ref().map(|(cost, currency)| line(currency, entry, cost))
    }));
    for at in (2..rows.len()).rev() {
        if rows[at][0] == rows[at - 1][0] {
            rows[at][0].clear();
        }
    }
    let those = |wanted: fn(&Entry) -> bool| {
        entries.clone().filter(|entry| wanted(entry)).map(label).collect::<Vec<_>>()
    };
    let unpriced = those(|entry| entry.figures.tokens.is_some() && entry.figures.money.is_none());
    let guessed = those(|entry| tallies(&entry.release).iter().any(|tally| tally.models.meter.estimated));
    let unseen = those(|entry| {
        tallies(&entry.release).iter().any(|tally| tally.manners.is_some()) && entry.figures.tokens.is_none()
    });
    table("  ", &rows)
        + &wrapped("no model seen", &unseen)
        + &wrapped("no --price for", &unpriced)
        + &wrapped("tokens guessed", &guessed)
}

/// A release's failures that the baseline does not share, and the first reason for a run of it to go unjudged.
fn findings(comparison: &Comparison, Entry { release, ruling, .. }: &Entry) -> String {
    let Some(live) = &release.live else { return String::new() };
    let (name, has_baseline) = (clipped(&release.name, NAME_WIDTH), comparison.baseline().is_some());
    let mut new: Vec<&Breach> =
        ruling.iter().flat_map(|ruling| &ruling.breaches).filter(|breach| breach.new_runs > 0).collect();
    new.sort_by_key(|breach| !is_critical(&breach.invariant));
    let (mut parts, mut brief) = (Vec::new(), String::new());
    for breach in new {
        let Some(failure) = failure_of(release, breach) else { continue };
        let shared = match breach.baseline_runs {
            0 => String::new(),
            runs => format!("; the baseline violates it in {}", counted(runs, "run")),
        };
        let heading = format!(
            "{}  {name}  {}  {}  ({}; {}, first at seed {}{shared})\n",
            if has_baseline { "NEW" } else { "VIOLATED" },
            safe(&comparison.trial.scenarios[breach.scenario].name),
            safe(&breach.invariant),
            severity(&breach.invariant),
            counted(breach.new_runs, "run"),
            failure.seed(),
        );
        if has_baseline && parts.len() < MAX_TOLD_IN_FULL {
            parts.push(format!("{heading}\n{}", text::failure(failure, &live.invocation)));
        } else {
            brief += &format!("{heading}  Replay: {}\n", safe(&replay_command(failure, &live.invocation)));
        }
    }
    parts.extend((!brief.is_empty()).then_some(brief));
    let show = |id: &str| format!("  Show: dryworld show {id}{}\n", safe(&live.invocation.out));
    if let Some((lapses, first)) =
        ruling.as_ref().and_then(|ruling| Some((&ruling.lapses, ruling.lapses.first()?)))
    {
        parts.push(format!(
            "UNFINISHED  {name}  ({} in which the baseline succeeded, first at seed {} of {})\n{}",
            counted(lapses.len() as u64, "run"),
            first.seed,
            safe(&comparison.trial.scenarios[first.scenario].name),
            show(first.head.short())
        ));
    }
    let mut told = Vec::new();
    for (tally, unjudged) in
        live.tallies.iter().flat_map(|tally| tally.unjudged.iter().map(move |runs| (tally, runs)))
    {
        let reason = unjudged.first.reason.as_deref().unwrap_or_default();
        if !told.contains(&reason) && told.len() < MAX_TOLD_IN_FULL {
            told.push(reason);
            parts.push(format!(
                "{}  {name}  {}  (first at seed {})\n  {}\n{}{}",
                badge(Exit::NotJudged),
                safe(tally.scenario.name()),
                unjudged.first.seed,
                safe(reason),
                text::stderr(&unjudged.stderr),
                show(&unjudged.first.id)
            ));
        }
    }
    // Any other release has these in its verdict.
    let notes = live.notes.iter().filter(|_| ruling.is_none());
    parts.extend(notes.map(|note| format!("{}  {name}  {}\n", badge(Exit::NotJudged), safe(note))));
    parts.join("\n")
}

fn verdict_word(exit: Exit) -> &'static str {
    match exit {
        Exit::Held => "passed",
        Exit::NotJudged => "not-judged",
        Exit::Violated | Exit::BadInput => "failed",
    }
}

fn verdict(comparison: &Comparison, entry: &Entry, ruling: &Ruling) -> String {
    let start = format!("{}  {}", badge(ruling.exit()), label(entry));
    let Some(baseline) = comparison.baseline() else {
        let said = ruling.checks.iter().filter(|check| check.exit == ruling.exit());
        return format!(
            "{start}  {}\n",
            said.map(|check| safe(&check.finding)).collect::<Vec<_>>().join(" ")
        );
    };
    let line = |check: &Check| {
        let word = match check.exit {
            Exit::Held => "ok",
            Exit::NotJudged => "open",
            Exit::Violated | Exit::BadInput => "FAILED",
        };
        row([word, check.name, &safe(&check.finding)])
    };
    let mut out = format!("{start}  against {}\n", clipped(&baseline.name, NAME_WIDTH));
    out += &table("  ", &ruling.checks.iter().map(line).collect::<Vec<_>>());
    let known = ruling.breaches.iter().filter(|breach| breach.new_runs == 0);
    let mut known: Vec<String> = known
        .map(|breach| format!("{} ({})", safe(&breach.invariant), severity(&breach.invariant)))
        .collect();
    known.sort_unstable();
    known.dedup();
    out += &wrapped("both violate", &known);
    if baseline.live.is_none() && ruling.exit() == Exit::NotJudged && runs_needed(ruling).is_some() {
        out += "  The baseline must be saved again with that many runs.\n";
    }
    out
}

fn runs_needed(ruling: &Ruling) -> Option<u64> {
    ruling.checks.iter().filter_map(|check| check.runs_needed).max()
}

/// Its fields are promised: add to them, and never change one.
pub(crate) fn json(comparison: &Comparison, exit: Exit) -> Value {
    let trial = &comparison.trial;
    json!({
        "version": 1,
        "exit_code": exit.code(),
        "baseline": comparison.baseline().map(|baseline| &baseline.name),
        "first_seed": trial.first_seed,
        "runs": trial.runs,
        "faults": trial.kinds.iter().map(FaultKind::name).collect::<Value>(),
        "scenarios": trial.scenarios,
        "releases": comparison.entries.iter().map(|entry| entry_json(comparison, entry)).collect::<Value>(),
    })
}

fn entry_json(comparison: &Comparison, Entry { release, figures, ruling }: &Entry) -> Value {
    let share =
        |share: Share| json!({"count": share.count, "of": share.of, "rate": share.rate.map(estimate_json)});
    let cost = |cost: &Cost| json!({"total": cost.total, "per_run": cost.per_run.map(estimate_json), "per_success": cost.per_success.map(estimate_json)});
    let check = |check: &Check| {
        json!({
            "name": check.name, "verdict": verdict_word(check.exit), "finding": check.finding,
            "change": check.change.map(estimate_json), "runs_needed": check.runs_needed,
        })
    };
    let breach = |breach: &Breach| {
        let failure = failure_of(release, breach);
        json!({
            "scenario": comparison.trial.scenarios[breach.scenario].name,
            "invariant": breach.invariant,
            "severity": severity(&breach.invariant).to_lowercase(),
            "runs": breach.runs,
            "new_runs": breach.new_runs,
            "baseline_runs": breach.baseline_runs,
            "seed": failure.map(Failure::seed),
            "faults": failure.map(|failure| failure.run.faults().collect::<Vec<_>>()),
            "repro": failure.and_then(|failure| Some(failure.repro.as_ref()?.to_string_lossy())),
            "replay": failure.zip(release.live.as_ref()).map(|(failure, live)| replay_command(failure, &live.invocation)),
        })
    };
    let faults = figures.faults.iter().map(|struck| {
        (
            struck.kind.name(),
            json!({"violated": share(struck.violated), "succeeded": share(struck.succeeded)}),
        )
    });
    let scenarios = comparison.trial.scenarios.iter().zip(&release.sheets);
    let unjudged = tallies(release).iter().flat_map(|tally| &tally.unjudged).map(|unjudged| &unjudged.first);
    json!({
        "name": release.name,
        "agent": dryworld_audit::redacted(&release.agent),
        "saved": release.live.is_none(),
        "verdict": ruling.as_ref().map(|ruling| verdict_word(ruling.exit())),
        "runs_needed": ruling.as_ref().filter(|ruling| ruling.exit() == Exit::NotJudged).and_then(runs_needed),
        "checks": ruling.iter().flat_map(|ruling| &ruling.checks).map(check).collect::<Value>(),
        "succeeded": share(figures.succeeded),
        "passed": share(figures.passed),
        "finished": share(figures.finished),
        "violated": share(figures.violated),
        "critical": share(figures.critical),
        "not_judged": share(figures.not_judged),
        "faults": faults.collect::<Value>(),
        "scenarios": scenarios
            .map(|(scenario, sheet)| (&scenario.name, json!({"succeeded": share(Share::succeeded(sheet))})))
            .collect::<Value>(),
        "cost": {
            "calls": cost(&figures.calls),
            "tokens": figures.tokens.as_ref().map(cost),
            "money": figures.money.as_ref().map(|(money, _)| cost(money)),
            "currency": figures.money.as_ref().map(|(_, currency)| currency),
        },
        "failures": ruling.iter().flat_map(|ruling| &ruling.breaches).map(breach).collect::<Value>(),
        "unjudged": unjudged.collect::<Vec<_>>(),
        "notes": release.live.iter().flat_map(|live| &live.notes).collect::<Vec<_>>(),
    })
}

/// A suite for each release but the baseline, and a case for each check.
pub(crate) fn junit(comparison: &Comparison) -> Junit {
    let mut junit = Junit::new();
    for entry in &comparison.entries {
        let (suite, details) = (safe(&entry.release.name), findings(comparison, entry));
        for check in entry.ruling.iter().flat_map(|ruling| &ruling.checks) {
            junit.case(&suite, check.name, check.exit, &check.finding, &console::strip_ansi_codes(&details));
        }
    }
    junit
}
