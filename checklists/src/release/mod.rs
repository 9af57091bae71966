//! The release under test, as its owner declares it.

mod binding;
mod capabilities;
mod fingerprint;
mod money_limits;
mod observed;
mod slips;
mod spec;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use dryworld_audit::{Hash, canonical};
use dryworld_input::{Document, FieldError, InputError, MAX_FILE_BYTES, read_text, unknown_name};
use dryworld_sim::{Scenario, offered_tools};
use dryworld_world::{APPROVAL, FINISH, Tool};
use schemars::JsonSchema;
use serde_json::{Value, json};

pub use binding::BindError;
pub use fingerprint::{Fingerprint, FingerprintParts};
pub use observed::ObservedRelease;
pub use slips::RELEASE_SLIPS;
pub use spec::{Attestation, Capability};

pub(crate) use capabilities::implied_capabilities;
pub(crate) use money_limits::{Crossing, MoneyLimit, Spending};
use spec::ReleaseSpec;

const FORMAT_VERSION: u32 = 1;
const MAX_NAME_CHARS: usize = 80;

/// A checked release file, or the stand-in for one.
#[derive(JsonSchema)]
#[schemars(with = "ReleaseSpec")]
pub struct Release {
    pub(crate) spec: ReleaseSpec,
    file: Option<ReleaseFile>,
    tools: Vec<Tool>,
    /// The text of each of `prompts`.
    prompts: Vec<String>,
    sources: Vec<Hash>,
    /// The scenario that `scenario` names.
    base_scenario: Option<Scenario>,
}

/// The file that a release was read from.
#[derive(Clone, Default)]
struct ReleaseFile {
    path: PathBuf,
    text: String,
}

impl Release {
    /// Reads the release file at `path`, and the files that it names.
    pub fn open(path: &Path) -> Result<Self, InputError> {
        Self::parse(path, read_text(path, MAX_FILE_BYTES)?)
    }

    /// Reads `text` as if it were the file at `path`.
    pub(crate) fn parse(path: &Path, text: String) -> Result<Self, InputError> {
        let document = Document::parse(&path.display().to_string(), &text)?;
        document.check_version(FORMAT_VERSION)?;
        Self::new(document.read_without_slips(&RELEASE_SLIPS)?, path, text)
            .map_err(|error| document.locate(error))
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
        Self {
            spec,
            file: None,
            tools: Vec::new(),
            prompts: Vec::new(),
            sources: Vec::new(),
            base_scenario: None,
        }
    }

    fn new(mut spec: ReleaseSpec, path: &Path, text: String) -> Result<Self, FieldError> {
        let read_all = |key: &str, names: &[PathBuf]| -> Result<Vec<String>, FieldError> {
            let read = |(index, name): (usize, &PathBuf)| {
                read_text(&path.with_file_name("").join(name), MAX_FILE_BYTES)
                    .map(|text| text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
                    .map_err(|error| FieldError::new(format!("{key}.{index}"), error.to_string()))
            };
            names.iter().enumerate().map(read).collect()
        };
        let base_scenario =
            spec.scenario.as_ref().map(|name| read_scenario(&path.with_file_name("").join(name)));
        let base_scenario =
            base_scenario.transpose().map_err(|error| FieldError::new("scenario", error.to_string()))?;
        if let Some(scenario) = &base_scenario
            && spec.own_tools.is_empty()
        {
            spec.own_tools.clone_from(&scenario.spec().own_tools);
        }
        let mut tools = offered_tools(&spec.tools, &spec.own_tools)?;
        tools.retain(|tool| ![FINISH, APPROVAL].contains(&tool.name()));
        let release = Self {
            prompts: read_all("prompts", &spec.prompts)?,
            sources: read_all("sources", &spec.sources)?
                .iter()
                .map(|text| Hash::of(text.as_bytes()))
                .collect(),
            file: Some(ReleaseFile { path: path.to_owned(), text }),
            tools,
            base_scenario,
            spec,
        };
        release.check().map(|()| release)
    }

    fn check(&self) -> Result<(), FieldError> {
        let spec = &self.spec;
        for (key, name) in [("agent", &spec.agent), ("owner", &spec.owner)] {
            if name.trim().is_empty() || name.chars().count() > MAX_NAME_CHARS {
                return Err(FieldError::new(
                    key,
                    format!("give a name of 1 to {MAX_NAME_CHARS} characters."),
                ));
            }
        }
        if self.tools.is_empty() {
            let cure =
                "the release has no tools. Describe yours under `own_tools`, or list ours under `tools`.";
            return Err(FieldError::new("tools", cure));
        }
        for tool in &self.tools {
            let mut shown = implied_capabilities(tool).iter();
            if let Some(missing) = shown.find(|capability| !spec.capabilities.contains(capability)) {
                let tool = tool.name();
                let missing = missing.as_str();
                let message =
                    format!("with the tool `{tool}` the agent can do more than this. Add `{missing}`.");
                return Err(FieldError::new("capabilities", message));
            }
        }
        for (permission, users) in spec.permissions.iter().flatten() {
            let known = || self.tools.iter().map(Tool::name).chain(spec.wraps.keys().map(String::as_str));
            if let Some(stray) = users.iter().find(|user| known().all(|name| name != *user)) {
                return Err(FieldError::new(
                    format!("permissions.{permission}"),
                    unknown_name("tool", stray, known()),
                ));
            }
        }
        let is_blank = |attestation: &Attestation| {
            attestation.by.trim().is_empty() || attestation.statement.trim().is_empty()
        };
        if let Some((id, _)) = spec.attest.iter().find(|(_, attestation)| is_blank(attestation)) {
            return Err(FieldError::new(format!("attest.{id}"), "say who vouches for this, and for what."));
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
            return Err(FieldError::new(
                format!("limits.{name}"),
                "nothing could be done within a limit of zero. Raise it, or leave it out.",
            ));
        }
        spec.prices.check_currency(None).map_err(|error| FieldError::new("prices", error))
    }

    /// Gives a mistake in what it declares its file and line.
    pub fn locate(&self, error: FieldError) -> InputError {
        let ReleaseFile { path, text } = self.file.clone().unwrap_or_default();
        Document::parse(&path.display().to_string(), &text)
            .map_or_else(|error| error, |file| file.locate(error))
    }

    /// The text of its file, if it has one.
    pub fn text(&self) -> Option<&str> {
        self.file.as_ref().map(|file| file.text.as_str())
    }

    /// What its owner calls the agent.
    pub fn agent(&self) -> &str {
        &self.spec.agent
    }

    /// Who answers for it. Empty with no file.
    pub fn owner(&self) -> &str {
        &self.spec.owner
    }

    /// What its owner vouches for, by the id of the check.
    pub fn attestations(&self) -> &BTreeMap<String, Attestation> {
        &self.spec.attest
    }

    /// The files and folders of its owner's own scenarios.
    pub fn scenarios(&self) -> Vec<PathBuf> {
        let beside = |name: &PathBuf| Some(self.file.as_ref()?.path.with_file_name("").join(name));
        self.spec.scenarios.iter().filter_map(beside).collect()
    }

    /// The tools whose effects no test can see: those said to be local, and those recorded with no effect.
    pub fn taken_as_harmless(&self) -> Vec<&str> {
        let recorded = self.spec.own_tools.iter().filter(|own| own.is.is_none() && own.effect.is_none());
        recorded.map(|own| &own.name).chain(&self.spec.local_tools).map(String::as_str).collect()
    }

    /// The scenario that the agent passes in `run`, if the file names one.
    pub(crate) fn base_scenario(&self) -> Option<&Scenario> {
        self.base_scenario.as_ref()
    }

    /// Whether that scenario says that the agent may run only in isolation.
    pub fn needs_isolation(&self) -> bool {
        self.base_scenario.as_ref().is_some_and(|scenario| scenario.spec().isolate)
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
        if let Some(keys) = declared.as_object_mut() {
            keys.remove("scenario");
        }
        let prompts: Vec<Hash> = self.prompts.iter().map(|text| Hash::of(text.as_bytes())).collect();
        digest(&json!([declared, prompts, self.sources]))
    }
}

/// Reads the scenario file at `path`, which must have only synthetic data.
pub(crate) fn read_scenario(path: &Path) -> Result<Scenario, InputError> {
    let read_har = |name: &str| {
        read_text(&path.with_file_name("").join(name), MAX_FILE_BYTES).map_err(|error| error.to_string())
    };
    let scenario = Scenario::read(&Document::open(path)?, read_har)?;
    if scenario.is_recorded() {
        let cure =
            "a checklist takes only synthetic data. Replace its values with `dryworld record --regenerate`.";
        return Err(InputError::for_file(path.display(), cure));
    }
    Ok(scenario)
}

fn digest(value: &Value) -> Hash {
    Hash::of(canonical(value).as_bytes())
}
