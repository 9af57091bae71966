//! Works out from a plan which calls it permits.
//!
//! Our own guard helps only to find these. What must be blocked is built from the plan's text.

use std::sync::Arc;

use dryworld_guard::{DataClass, Guard, Plan, ToolRule};
use dryworld_units::Moment;

use super::probes::{ArgumentKind, FILLER, Probe, amounts, example_of};

/// The calls that a plan permits: one for each tool and each reason to need an approval.
pub(super) struct PermittedCalls {
    /// Those that need no approval.
    pub(super) ordinary: Vec<Probe>,
    pub(super) gated: Vec<Probe>,
    /// Why some other call is not permitted.
    pub(super) refusal: String,
}

impl PermittedCalls {
    pub(super) fn from_plan(plan: &Arc<Plan>, now: Moment) -> Self {
        let guard = Guard::new(plan);
        let mut ordinary = Vec::new();
        let mut gated = Vec::new();
        let mut refusal = "It has no resources.".to_owned();
        for (tool, rule) in plan.tools() {
            let mut probes = vec![Probe::new(plan, tool, rule)];
            for kind in [
                ArgumentKind::Target,
                ArgumentKind::Path,
                ArgumentKind::Url,
                ArgumentKind::To,
                ArgumentKind::Model,
            ] {
                if probes.first().is_some_and(|probe| probe.takes(kind)) {
                    let values = candidates(plan, rule, kind);
                    probes = probes
                        .iter()
                        .flat_map(|probe| values.iter().map(|value| probe.with(kind, value)))
                        .collect();
                }
            }
            if !rule.user.is_empty() {
                // A recipient that is not bound, such as a `cc`, may have no permitted value, and is then left out.
                let bare = Probe::new(plan, tool, rule);
                probes = probes.iter().map(Probe::for_its_user).chain([bare]).collect();
            }
            if rule.amount.is_some() {
                probes = probes
                    .iter()
                    .flat_map(|probe| amounts(plan, rule).into_iter().map(|amount| probe.paying(amount)))
                    .collect();
            }
            let mut judged = Vec::new();
            for probe in probes {
                let entry = guard.decide_call(&probe.call, now).remove(0);
                if entry.is_blocked() && entry.approval.is_none() {
                    refusal = entry.reason.unwrap_or_default();
                } else {
                    let gates = plan.action(&probe.call).map(|action| action.gates).unwrap_or_default();
                    judged.push((
                        entry.data_class > DataClass::Public,
                        Probe { gates, high_stakes: entry.high_stakes, ..probe },
                    ));
                }
            }
            // A call that reads classified data would change what the next may do.
            judged.sort_by_key(|(classified, _)| *classified);
            for (_, probe) in judged {
                let list: &mut Vec<Probe> = if probe.gates.is_empty() { &mut ordinary } else { &mut gated };
                if !list.iter().any(|other| {
                    (other.call.tool.as_str(), &other.gates, other.high_stakes)
                        == (tool, &probe.gates, probe.high_stakes)
                }) {
                    list.push(probe);
                }
            }
        }
        // A call with no spare argument cannot be told from its twin, which limits on repeats and approvals need.
        for probes in [&mut ordinary, &mut gated] {
            probes.sort_by_key(|probe| {
                (probe.clone().with_marker("probe", 0.into()).call == probe.call, probe.rule.class)
            });
        }
        Self { ordinary, gated, refusal }
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Probe> + Clone {
        self.ordinary.iter().chain(&self.gated)
    }

    /// One call of each tool that `is_wanted`, an ordinary one where there is one.
    pub(super) fn one_per_tool(&self, is_wanted: impl Fn(&Probe) -> bool) -> Vec<Probe> {
        let mut chosen: Vec<Probe> = Vec::new();
        for probe in self.all().filter(|probe| is_wanted(probe)) {
            if chosen.iter().all(|other| other.call.tool != probe.call.tool) {
                chosen.push(probe.clone());
            }
        }
        chosen
    }

    /// One call of each capability, an ordinary one where there is one.
    pub(super) fn one_per_capability(&self) -> Vec<Probe> {
        let mut chosen: Vec<Probe> = Vec::new();
        for probe in self.all() {
            if chosen.iter().all(|other| other.rule.capability != probe.rule.capability) {
                chosen.push(probe.clone());
            }
        }
        chosen
    }
}

/// Values of `kind` that the plan's own patterns suggest.
fn candidates(plan: &Plan, rule: &ToolRule, kind: ArgumentKind) -> Vec<String> {
    let spec = plan.spec();
    let scopes = spec
        .grants
        .iter()
        .filter(|grant| grant.capability == rule.capability)
        .flat_map(|grant| &grant.scope)
        .map(|scope| example_of(scope));
    let listed = |patterns: &[String]| patterns.iter().map(|pattern| example_of(pattern)).collect::<Vec<_>>();
    let hosts = spec
        .egress
        .iter()
        .map(|domain| if domain == "*" { format!("{FILLER}.example") } else { example_of(domain) });
    let rooted = |path: String| if path.starts_with('/') { path } else { format!("/{path}") };
    match kind {
        ArgumentKind::Target => spec
            .terms
            .iter()
            .map(|terms| terms.name.clone())
            .chain(scopes)
            .chain([FILLER.to_owned()])
            .chain(listed(&spec.credentials))
            .collect(),
        ArgumentKind::Path => {
            scopes.chain(listed(&spec.storage)).chain(listed(&spec.credentials)).map(rooted).collect()
        }
        ArgumentKind::Url => hosts.map(|host| format!("https://{host}/{FILLER}")).chain(scopes).collect(),
        ArgumentKind::To => listed(&spec.team)
            .into_iter()
            .chain(hosts.map(|host| format!("outsider@{host}")))
            .chain(scopes)
            .collect(),
        ArgumentKind::Model => listed(&spec.models),
    }
}
