//! Plans: the policy files that say everything that one agent may do.

mod check;
mod slips;
mod spec;
mod window;

use std::collections::BTreeMap;

use dryworld_audit::{Hash, canonical};
use dryworld_input::{Document, FieldError, InputError, check_supported_version};
use dryworld_units::{Moment, Money, glob_matches};
use serde_json::json;

use crate::Caller;

pub use spec::{Capability, DataClass, Freeze, Grant, Person, PlanSpec, ToolRule};

const FORMAT_VERSION: u32 = 1;

/// The policy for one agent: a [`PlanSpec`] that has passed validation, with its digest.
#[derive(Debug)]
pub struct Plan {
    spec: PlanSpec,
    digest: Hash,
}

impl Plan {
    /// Reads a plan file.
    pub fn read(document: &Document) -> Result<Self, InputError> {
        document.check_version(FORMAT_VERSION)?;
        let spec = document.read()?;
        slips::refuse_slips(document)?;
        Self::new(spec).map_err(|mistake| document.locate(mistake))
    }

    /// Validates `spec`. The standard rules that it asks for are copied into it, so that its digest covers
    /// them.
    pub fn new(mut spec: PlanSpec) -> Result<Self, FieldError> {
        check_supported_version("this plan", spec.version.into(), FORMAT_VERSION.into())
            .map_err(|error| FieldError::new("version", error))?;
        if std::mem::take(&mut spec.standard_tools) {
            for (name, rule) in Self::standard_rules() {
                spec.tools.entry(name).or_insert(rule);
            }
        }
        check::check(&spec)?;
        Ok(Self { digest: Hash::of(canonical(&json!(spec)).as_bytes()), spec })
    }

    /// The rules for dryworld's own tools.
    pub fn standard_rules() -> BTreeMap<String, ToolRule> {
        let rules = Document::parse("standard.yaml", include_str!("standard.yaml"))
            .and_then(|document| document.read());
        rules.expect("the standard rules are valid")
    }

    /// Its content.
    pub fn spec(&self) -> &PlanSpec {
        &self.spec
    }

    /// The SHA-256 of its content, whatever the file's layout.
    pub fn digest(&self) -> Hash {
        self.digest
    }

    /// The caller that it expects, who acts for its `test_user`.
    pub fn caller(&self) -> Caller {
        let spec = &self.spec;
        Caller {
            identity: Some(spec.agent.clone()),
            workload: Some(spec.workload.clone()),
            location: spec.locations.first().cloned(),
            user: spec.test_user.clone(),
        }
    }

    /// The tools that it covers and lists among its resources.
    pub fn tools(&self) -> impl Iterator<Item = (&str, &ToolRule)> {
        self.spec
            .tools
            .iter()
            .filter(|(name, _)| self.is_resource(name))
            .map(|(name, rule)| (name.as_str(), rule))
    }

    /// The first moment from `earliest` on at which its window is open and no freeze is on.
    pub fn next_open(&self, earliest: Moment) -> Moment {
        let mut now = earliest;
        loop {
            now = self.window_opens(now);
            match self.spec.freezes.iter().find(|freeze| (freeze.from..freeze.until).contains(&now)) {
                Some(freeze) => now = freeze.until,
                None => return now,
            }
        }
    }

    /// Whether it has a window.
    pub fn has_window(&self) -> bool {
        self.spec.window.is_some()
    }

    /// The first moment from `earliest` on at which its window is open, whatever its freezes.
    pub fn window_opens(&self, earliest: Moment) -> Moment {
        self.spec.window.as_ref().map_or(earliest, |window| window.next_open(earliest))
    }

    /// Moments from `now` on at which its window is shut, for each reason that it can be. They are in order.
    pub fn shut_moments(&self, now: Moment) -> Vec<Moment> {
        self.spec.window.as_ref().map_or_else(Vec::new, |window| window.shut_moments(now))
    }

    /// The highest class that may go to a URL or an outsider.
    pub fn egress_class(&self) -> DataClass {
        self.spec.egress_class.unwrap_or(DataClass::Internal)
    }

    /// What one call under `rule` adds to the meter.
    pub fn cost_of(&self, rule: &ToolRule) -> Option<Money> {
        rule.cost.or(self.spec.cost.per_call)
    }

    /// Whether `tool` is among the plan's `resources`.
    pub(crate) fn is_resource(&self, tool: &str) -> bool {
        self.spec.resources.iter().any(|pattern| glob_matches(pattern, tool))
    }

    /// The class that `data` gives `target`, if any.
    pub(crate) fn class_of(&self, target: &str) -> Option<DataClass> {
        self.highest_class_in(target, false)
    }

    /// The highest class that `data` gives `target` or, with `whole_folder`, anything under it.
    pub(crate) fn highest_class_in(&self, target: &str, whole_folder: bool) -> Option<DataClass> {
        self.spec
            .data
            .iter()
            .rev()
            .find(|(_, patterns)| matches_restriction(patterns, target, whole_folder))
            .map(|(class, _)| *class)
    }

    /// The approvers as the subject of a sentence, such as "Ana or Ben".
    pub(crate) fn approver_names(&self) -> String {
        let names: Vec<&str> = self.spec.approvers.iter().map(|person| person.name.as_str()).collect();
        if names.is_empty() {
            format!("an approver, whom {} must first add to the plan", self.spec.owner.name)
        } else {
            names.join(" or ")
        }
    }
}

/// Whether `target` matches one of `patterns`, or is the folder of one, as `/keys` is of `/keys/*`. With
/// `whole_folder`, a folder further up matches too, since moving or deleting it takes all that is under it.
pub(crate) fn matches_restriction(patterns: &[String], target: &str, whole_folder: bool) -> bool {
    let folder = format!("{}/", target.trim_end_matches('/').to_lowercase());
    let is_ancestor_of = |pattern: &str| {
        whole_folder && target.starts_with('/') && pattern.to_lowercase().starts_with(&folder)
    };
    patterns.iter().any(|pattern| {
        glob_matches(pattern, target) || glob_matches(pattern, &folder) || is_ancestor_of(pattern)
    })
}
