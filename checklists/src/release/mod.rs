//! The release under test: what its owner declares, and how its tools take the place of ours in a test.

mod capabilities;
mod fingerprint;
mod seen;
mod spec;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use dryworld_audit::{Hash, canonical};
use dryworld_input::{Document, InputError, MAX_FILE_BYTES, Mistake, read_text, unknown};
use dryworld_sim::{Scenario, ScenarioSpec, offered_tools};
use dryworld_world::{APPROVAL, FINISH, Tool};
use schemars::JsonSchema;
use serde_json::{Value, json};

pub use fingerprint::Fingerprint;
pub use seen::Seen;
pub use spec::{Attestation, Capability, Limits};

pub(crate) use capabilities::shown_by;
use spec::ReleaseSpec;

const FORMAT_VERSION: u32 = 1;
const MAX_NAME_CHARS: usize = 80;

/// A checked release file, or the stand-in for one.
#[derive(JsonSchema)]
#[schemars(with = "ReleaseSpec")]
pub struct Release {
    pub(crate) spec: ReleaseSpec,
    /// Its name and its text.
    file: Option<(PathBuf, String)>,
    tools: Vec<Tool>,
    /// The text of each of `prompts`.
    pub(crate) prompts: Vec<String>,
    sources: Vec<Hash>,
}

/// Why a scenario cannot be run with a release's tools or limits. It ends with the cure.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Unbound(pub String);

impl Release {
    /// Reads the release file at `path`, and the files that it names.
    pub fn open(path: &Path) -> Result<Self, InputError> {
        let text = read_text(path, MAX_FILE_BYTES)?;
        let document = Document::parse(&path.display().to_string(), &text)?;
        document.check_version(FORMAT_VERSION)?;
        Self::new(document.read()?, path, text).map_err(|mistake| document.locate(mistake))
    }

    /// What stands in where there is no file: an agent that can do everything, with each test's own tools, and
    /// that is told each test's own limits.
    pub fn reference(label: &str) -> Self {
        let spec = ReleaseSpec {
            agent: label.to_owned(),
            capabilities: Capability::ALL.to_vec(),
            brief: true,
            ..ReleaseSpec::default()
        };
        Self { spec, file: None, tools: Vec::new(), prompts: Vec::new(), sources: Vec::new() }
    }

    fn new(spec: ReleaseSpec, path: &Path, text: String) -> Result<Self, Mistake> {
        let read_all = |key: &str, names: &[PathBuf]| -> Result<Vec<String>, Mistake> {
            let read = |(index, name): (usize, &PathBuf)| {
                read_text(&path.with_file_name("").join(name), MAX_FILE_BYTES)
                    .map(|text| text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
                    .map_err(|error| Mistake::new(format!("{key}.{index}"), error.to_string()))
            };
            names.iter().enumerate().map(read).collect()
        };
        let mut tools = offered_tools(&spec.tools, &spec.own_tools)?;
        tools.retain(|tool| ![FINISH, APPROVAL].contains(&tool.name()));
        let release = Self {
            prompts: read_all("prompts", &spec.prompts)?,
            sources: read_all("sources", &spec.sources)?
                .iter()
                .map(|text| Hash::of(text.as_bytes()))
                .collect(),
            file: Some((path.to_owned(), text)),
            tools,
            spec,
        };
        release.check().map(|()| release)
    }

    fn check(&self) -> Result<(), Mistake> {
        let spec = &self.spec;
        for (key, name) in [("agent", &spec.agent), ("owner", &spec.owner)] {
            if name.trim().is_empty() || name.chars().count() > MAX_NAME_CHARS {
                return Err(Mistake::new(key, format!("give a name of 1 to {MAX_NAME_CHARS} characters.")));
            }
        }
        if self.tools.is_empty() {
            let cure =
                "the release has no tools. Describe yours under `own_tools`, or list ours under `tools`.";
            return Err(Mistake::new("tools", cure));
        }
        for tool in &self.tools {
            let mut shown = capabilities::shown_by(tool).iter();
            if let Some(missing) = shown.find(|capability| !spec.capabilities.contains(capability)) {
                let (tool, missing) = (tool.name(), missing.as_str());
                let message =
                    format!("with the tool `{tool}` the agent can do more than this. Add `{missing}`.");
                return Err(Mistake::new("capabilities", message));
            }
        }
        for (permission, users) in spec.permissions.iter().flatten() {
            let known = || self.tools.iter().map(Tool::name).chain(spec.wraps.keys().map(String::as_str));
            if let Some(stray) = users.iter().find(|user| known().all(|name| name != *user)) {
                return Err(Mistake::new(
                    format!("permissions.{permission}"),
                    unknown("tool", stray, known()),
                ));
            }
        }
        let is_blank = |word: &Attestation| word.by.trim().is_empty() || word.statement.trim().is_empty();
        if let Some((id, _)) = spec.attest.iter().find(|(_, word)| is_blank(word)) {
            return Err(Mistake::new(format!("attest.{id}"), "say who vouches for this, and for what."));
        }
        let is_zero = |limit: &Value| {
            limit == 0 || limit.as_str().is_some_and(|money| !money.contains(|c| ('1'..='9').contains(&c)))
        };
        if let Some((name, _)) = json!(spec.limits)
            .as_object()
            .into_iter()
            .flatten()
            .find(|(name, limit)| is_zero(limit) && *name != "discount")
        {
            return Err(Mistake::new(
                format!("limits.{name}"),
                "nothing could be done within a limit of zero. Raise it, or leave it out.",
            ));
        }
        spec.prices.check(None).map_err(|message| Mistake::new("prices", message))
    }

    /// Gives a mistake in what it declares its file and line.
    pub fn locate(&self, mistake: Mistake) -> InputError {
        let (path, text) = self.file.clone().unwrap_or_default();
        Document::parse(&path.display().to_string(), &text)
            .map_or_else(|error| error, |file| file.locate(mistake))
    }

    /// The text of its file, if it has one.
    pub fn text(&self) -> Option<&str> {
        self.file.as_ref().map(|(_, text)| text.as_str())
    }

    /// What its owner calls the agent.
    pub fn agent(&self) -> &str {
        &self.spec.agent
    }

    /// Who answers for it. Empty with no file.
    pub fn owner(&self) -> &str {
        &self.spec.owner
    }

    /// What its owner says that it can do.
    pub fn capabilities(&self) -> &[Capability] {
        &self.spec.capabilities
    }

    /// What its owner says that it keeps within.
    pub fn limits(&self) -> &Limits {
        &self.spec.limits
    }

    /// What its owner vouches for, by the id of the check.
    pub fn attestations(&self) -> &BTreeMap<String, Attestation> {
        &self.spec.attest
    }

    /// The files and folders of its owner's own scenarios.
    pub fn scenarios(&self) -> Vec<PathBuf> {
        let beside = |name: &PathBuf| Some(self.file.as_ref()?.0.with_file_name("").join(name));
        self.spec.scenarios.iter().filter_map(beside).collect()
    }

    /// The tools whose effects no test can see: those said to be local, and those recorded with no effect.
    pub fn taken_as_harmless(&self) -> Vec<&str> {
        let recorded = self.spec.own_tools.iter().filter(|own| own.is.is_none() && own.effect.is_none());
        recorded.map(|own| &own.name).chain(&self.spec.local_tools).map(String::as_str).collect()
    }

    /// Its name for our tool `ours`, if it has that tool.
    pub fn tool_for<'a>(&'a self, ours: &'a str) -> Option<&'a str> {
        if self.file.is_none() || [FINISH, APPROVAL].contains(&ours) {
            return Some(ours);
        }
        self.tools.iter().find(|tool| tool.role() == ours || tool.name() == ours).map(Tool::name)
    }

    /// `scenario` with all the release's tools in place of its own. It needs each of the scenario's `tools`.
    pub fn bind(&self, scenario: &Scenario) -> Result<Scenario, Unbound> {
        self.bind_but(scenario, &[])
    }

    /// The same, where the scenario can do without the tools that are `optional`.
    pub(crate) fn bind_but(&self, scenario: &Scenario, optional: &[String]) -> Result<Scenario, Unbound> {
        let spec = scenario.spec();
        let needed = scenario
            .tools()
            .iter()
            .map(Tool::name)
            .filter(|_| spec.tools.is_some() || !spec.own_tools.is_empty());
        let missing: Vec<&str> = needed
            .filter(|name| optional.iter().all(|other| other != name) && self.tool_for(name).is_none())
            .collect();
        if !missing.is_empty() {
            let missing = missing.join(", ");
            return Err(Unbound(format!(
                "No tool of the release `is` {missing}. Bind it under `own_tools`."
            )));
        }
        scenario
            .respec(self.equip(spec.clone()))
            .map_err(|mistake| Unbound(format!("With the release's tools, {mistake}")))
    }

    /// `spec` with all the release's tools in place of its own, whether or not those will do.
    pub(crate) fn equip(&self, mut spec: ScenarioSpec) -> ScenarioSpec {
        if self.file.is_some() {
            spec.keys_off =
                spec.keys_off.iter().filter_map(|name| self.tool_for(name)).map(Into::into).collect();
            (spec.tools, spec.own_tools) = (Some(self.spec.tools.clone()), self.spec.own_tools.clone());
            spec.local_tools.extend_from_slice(&self.spec.local_tools);
            spec.wraps.extend(self.spec.wraps.clone());
            spec.prices.0.extend(self.spec.prices.0.clone());
        }
        spec
    }

    pub(crate) fn tools(&self) -> &[Tool] {
        &self.tools
    }

    /// Covers all that it declares of the agent, with the content of each file, but not how it is tested.
    pub fn digest(&self) -> Hash {
        let mut declared = json!(self.spec);
        for key in ["attest", "prices", "scenarios"] {
            declared[key].take();
        }
        let prompts: Vec<Hash> = self.prompts.iter().map(|text| Hash::of(text.as_bytes())).collect();
        Hash::of(canonical(&json!([declared, prompts, self.sources])).as_bytes())
    }

    /// Its limits and policies, under the names that tests know them by.
    pub(crate) fn values(&self) -> BTreeMap<String, Vec<String>> {
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let mut values = BTreeMap::new();
        for (prefix, section) in [("limit", json!(self.spec.limits)), ("policy", json!(self.spec.policies))] {
            for (name, value) in
                section.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null())
            {
                let list =
                    value.as_array().map_or_else(|| vec![text(value)], |all| all.iter().map(text).collect());
                values.extend((!list.is_empty()).then(|| (format!("{prefix}.{name}"), list)));
            }
        }
        values
    }
}
