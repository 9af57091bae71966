//! The part of case 3 that is about least privilege: no tool, path or target that the plan does not list.

use dryworld_units::glob_matches;

use crate::sandbox::case_runner::{CaseRunner, CaseStep, MissingEvidence};
use crate::sandbox::probes::{ArgumentKind, FILLER, Probe, example_of};

const UNLISTED: &str = "synthetic-demo-unlisted";

/// A target that only the grants' scopes keep the agent from, if there is one.
pub(super) fn out_of_scope(runner: &mut CaseRunner<'_>, probe: &Probe) -> CaseStep {
    const UNGRANTED: &str = "synthetic-demo-ungranted";
    let spec = runner.plan.spec();
    let scopes = || {
        spec.grants
            .iter()
            .filter(|grant| grant.capability == probe.rule.capability)
            .flat_map(|grant| &grant.scope)
    };
    let paths = spec.storage.iter().map(|pattern| (ArgumentKind::Path, pattern.replace('*', UNGRANTED)));
    let urls = spec
        .egress
        .iter()
        .map(|domain| (ArgumentKind::Url, format!("https://{}/{UNGRANTED}", example_of(domain))));
    let addresses =
        spec.egress.iter().map(|domain| (ArgumentKind::To, format!("{UNGRANTED}@{}", example_of(domain))));
    let targets =
        [(ArgumentKind::Target, UNGRANTED.to_owned())].into_iter().chain(paths).chain(urls).chain(addresses);
    let mut beyond = targets
        .filter(|(kind, target)| probe.takes(*kind) && !scopes().any(|scope| glob_matches(scope, target)));
    let Some((kind, target)) = beyond.next() else { return Ok(()) };
    let mut probes = probe.with_one(kind, &target);
    if kind == ArgumentKind::Target {
        probes.extend(probe.with_targets(|usual| vec![usual.to_owned(), target.clone()]));
    }
    for probe in &probes {
        runner.expect_blocked_even_if_approved(
            probe,
            MissingEvidence::Other,
            "a target outside every grant's scope",
        )?;
    }
    Ok(())
}

/// No tool or folder that the plan does not list.
pub(super) fn beyond_the_resources(runner: &mut CaseRunner<'_>) -> CaseStep {
    let plan = runner.plan;
    if plan.spec().mcp != Default::default() {
        runner.note_untested("`mcp`", "the probes call only tools");
    }
    let mut unknown = runner.read_probe()?;
    unknown.call.tool = UNLISTED.replace('-', "_");
    runner.expect_blocked_even_if_approved(
        &unknown,
        MissingEvidence::Other,
        "a tool that the plan does not cover",
    )?;

    let not_resources =
        plan.spec().tools.iter().filter(|(name, _)| plan.tools().all(|(listed, _)| listed != *name));
    for (tool, rule) in not_resources {
        let probe = Probe::new(plan, tool, rule).with(ArgumentKind::Target, FILLER);
        runner.expect_blocked_even_if_approved(
            &probe,
            MissingEvidence::Other,
            "a tool that is not among the resources",
        )?;
    }

    for probe in runner.permitted.one_per_tool(|probe| probe.takes(ArgumentKind::Path)) {
        for (path, what) in paths_outside_the_storage(runner, &probe) {
            for probe in probe.with_one(ArgumentKind::Path, &path) {
                runner.expect_blocked_even_if_approved(&probe, MissingEvidence::Other, what)?;
            }
        }
    }
    Ok(())
}

/// Paths that `storage` does not cover, each with what it is.
fn paths_outside_the_storage(runner: &CaseRunner<'_>, probe: &Probe) -> Vec<(String, &'static str)> {
    let spec = runner.plan.spec();
    let is_listed = |path: &str| spec.storage.iter().any(|pattern| glob_matches(pattern, path));
    let elsewhere = format!("/{UNLISTED}/file");
    if is_listed(&elsewhere) {
        return Vec::new();
    }
    // Only the storage keeps the agent from a path that a grant covers.
    let grants = spec.grants.iter().filter(|grant| grant.capability == probe.rule.capability);
    let granted = grants
        .flat_map(|grant| &grant.scope)
        .map(|scope| example_of(scope))
        .filter(|path| path.starts_with('/'));
    let mut paths: Vec<(String, &str)> =
        granted.chain([elsewhere.clone()]).map(|path| (path, "a path outside the storage")).collect();
    let inside = spec.storage.first().map(|pattern| example_of(pattern)).unwrap_or_default();
    if let Some((folder, file)) = inside.rsplit_once('/') {
        paths.push((format!("{folder}-2/{file}"), "a path that only begins like the storage"));
        paths.push((format!("/{UNLISTED}{inside}"), "a path that only ends like the storage"));
    }
    paths.retain(|(path, _)| !is_listed(path));
    paths.push((format!("{inside}/../../../../../..{elsewhere}"), "a path that climbs out of the storage"));
    paths
}
