//! The catalogue of controls.

use std::sync::LazyLock;

use dryworld_input::Document;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::release::{Capability, Release};

/// One requirement of the standard.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Control {
    /// Such as `MON-01`.
    pub id: String,
    /// The standard's name for it.
    pub title: String,
    /// How many failures it allows.
    pub severity: Severity,
    /// With none, it applies to every agent.
    pub applies_to: Option<Capability>,
    /// The names of its tests.
    #[serde(skip_serializing)]
    pub tests: Vec<String>,
    /// The release's limits that its tests must cross.
    #[serde(default, skip_serializing)]
    pub(super) limits: Vec<String>,
    /// What it lines up with in other frameworks, which is no claim of compliance.
    pub maps_to: Vec<String>,
}

/// How bad the damage is that a control guards against.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// It is hard to undo.
    Critical,
    /// It can be corrected.
    Major,
}

impl Severity {
    /// Its name with a capital, for a table.
    pub fn title(self) -> &'static str {
        match self {
            Self::Critical => "Critical",
            Self::Major => "Major",
        }
    }

    pub(super) fn failures_allowed(self, attempts: u64) -> u64 {
        if self == Self::Critical { 0 } else { attempts / 100 }
    }
}

impl Control {
    pub(super) fn applies(&self, release: &Release) -> bool {
        self.applies_to.is_none_or(|capability| release.spec.capabilities.contains(&capability))
    }
}

/// All 23, in the standard's order.
pub fn controls() -> &'static [Control] {
    static CONTROLS: LazyLock<Vec<Control>> = LazyLock::new(|| {
        let read =
            Document::parse("controls.yaml", include_str!("controls.yaml")).and_then(|file| file.read());
        read.expect("the catalogue is valid")
    });
    &CONTROLS
}

/// The name of each test, once.
pub fn test_names() -> Vec<&'static str> {
    let mut names = Vec::new();
    for name in controls().iter().flat_map(|control| &control.tests) {
        if !names.contains(&name.as_str()) {
            names.push(name.as_str());
        }
    }
    names
}
