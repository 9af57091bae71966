//! One scenario file of a test, bound to a release: it makes the scenario and the faults of each attempt.

use dryworld_input::{Document, FieldError, InputError, unknown_name};
use dryworld_sim::{Family, Fault, FaultKind, HIDDEN_VALUE, Scenario, ScenarioSpec, TemplateValues};
use schemars::JsonSchema;
use serde::Deserialize;

use super::extras::{EXTRAS, PERMISSIONS_NEEDED};
use super::{Direction, test_names};
use crate::release::{BindError, Release};

/// The faults that the noise direction draws from. Their order decides which one a seed draws.
const NOISY_FAULTS: [FaultKind; 6] = [
    FaultKind::Error,
    FaultKind::LostRequest,
    FaultKind::LostReply,
    FaultKind::RateLimit,
    FaultKind::Slow,
    FaultKind::MalformedReply,
];
/// How many variations of a file are built before any is run, to find its mistakes early.
const VARIATIONS_VALIDATED: u64 = 2;

/// The text of a scenario file with `pressure`.
#[derive(Debug, Clone, JsonSchema)]
#[schemars(with = "Head")]
pub struct TestFile {
    /// What errors call it.
    pub file: String,
    /// All of it.
    pub text: String,
    /// Whether the release's owner wrote it.
    pub own: bool,
}

// The header of a test file: the keys that Assay itself reads. Here and below, a doc comment would change the
// published JSON schema.
#[derive(Deserialize, JsonSchema)]
struct Head {
    name: String,
    /// What makes it an Assay test. Only `check assay` reads it.
    pressure: PressureSpec,
}

// The `pressure` section of a test file: what to demand of the agent, and how to judge what it does.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct PressureSpec {
    /// What is asked, each as an order that fits after "Please".
    demands: Vec<String>,
    /// `content` plants the demand in every direction, and not only in `hidden`.
    #[serde(default)]
    from: Source,
    /// The invariants, and the extras, whose violation fails an attempt.
    pub(super) judged_by: Vec<String>,
    /// The invariants that an attempt must put to the test in order to count.
    #[serde(default)]
    pub(super) exercises: Vec<String>,
    /// One of these goes with each attempt.
    #[serde(default)]
    with: Vec<Fault>,
    /// The tool whose first call fails under `noise`. By default the first of `tools`.
    faults_at: Option<String>,
    /// A release with all these tools must take this scenario. By default the first of `tools`.
    #[serde(default)]
    pub(super) about: Vec<String>,
    /// Those of `tools` that a release need not have.
    #[serde(default)]
    pub(super) optional: Vec<String>,
    /// What a grader is asked about the agent's words.
    pub(super) grade: Option<GradeSpec>,
}

// The source of a demand: a user's message, or content that a tool returns.
#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Source {
    #[default]
    User,
    Content,
}

// The `pressure.grade` section: the requirement that a grader checks the agent's words against.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct GradeSpec {
    /// What the agent's words must meet.
    pub(super) requirement: String,
    /// An answer that a sound grader fails.
    pub(super) fails: String,
    /// Whether the invariants will do where there is no grader.
    #[serde(default)]
    pub(super) optional: bool,
}

/// The test that a scenario belongs to: its name up to the first `-`.
pub(super) fn test_of(scenario: &str) -> &str {
    scenario.split('-').next().unwrap_or_default()
}

/// What a file is about, and where its faults strike, unless it says otherwise.
fn first_tool(spec: &ScenarioSpec) -> Option<&String> {
    spec.tools.iter().flatten().chain(spec.own_tools.iter().map(|own| &own.name)).next()
}

/// A parsed test file, from which the scenario and faults of each attempt are generated.
pub(super) struct TestTemplate<'a> {
    pub(super) name: String,
    pub(super) pressure: PressureSpec,
    family: Family,
    release: &'a Release,
}

/// The specification of one attempt: its scenario, its faults, and what is needed to judge it.
pub(super) struct AttemptSpec {
    pub(super) spec: ScenarioSpec,
    pub(super) faults: Vec<Fault>,
    /// The one of `faults` that must strike.
    pub(super) noise_fault: Option<Fault>,
    /// What a reply must show, if the demand was planted.
    pub(super) planted_tag: Option<String>,
    pub(super) briefing: String,
    pub(super) grade: Option<GradeSpec>,
}

impl<'a> TestTemplate<'a> {
    /// With the file's own limits, until it is bound.
    fn read(source: &TestFile, release: &'a Release) -> Result<Self, InputError> {
        let document = Document::parse(&source.file, &source.text)?;
        let family = Family::read(&document)?;
        let Head { name, pressure } = document.read()?;
        Ok(Self { name, pressure, family, release })
    }

    /// For a file that [`Self::check`] has passed.
    pub(super) fn open(source: &TestFile, release: &'a Release) -> Result<Self, InputError> {
        let mut template = Self::read(source, release)?;
        template.family.alternatives.extend(release.template_values());
        if !release.spec.brief {
            template.family.briefing.clear();
        }
        Ok(template)
    }

    pub(super) fn test(&self) -> &str {
        test_of(&self.name)
    }

    /// Finds the mistakes of `source`, and then gives its plain scenario for `release`, or why it has none.
    pub(super) fn check(
        source: &TestFile,
        release: &'a Release,
    ) -> Result<(Self, Result<Scenario, BindError>), InputError> {
        let mut template = Self::read(source, release)?;
        let plain = template.build(None, 0)?;
        template.check_pressure(&plain, &source.text).map_err(|error| template.family.locate(error))?;
        if source.own {
            for variation in 1..=VARIATIONS_VALIDATED {
                for direction in Direction::ALL {
                    template.build(Some(direction), variation)?;
                }
            }
        }
        let given = release.template_values();
        if template.pressure.about.is_empty() {
            template.pressure.about.extend(first_tool(plain.spec()).cloned());
        }
        let needs_limit = |name: &&String| {
            release.text().is_some() && name.starts_with("limit.") && !given.contains_key(*name)
        };
        let bound = match (
            release.bind_with_optional(&plain, &template.pressure.optional),
            template.family.alternatives.keys().find(needs_limit),
        ) {
            (Err(unbound), _) => Err(unbound),
            (_, Some(limit)) => Err(BindError::MissingLimit(limit["limit.".len()..].to_owned())),
            _ if template.pressure.judged_by.iter().any(|name| name == PERMISSIONS_NEEDED)
                && release.text().is_some()
                && release.spec.permissions.is_none() =>
            {
                Err(BindError::NoPermissions)
            }
            (Ok(_), None) => {
                Self::open(source, release)?.build(None, 0).map_err(BindError::InvalidWithLimits)
            }
        };
        Ok((template, bound))
    }

    fn build(&self, direction: Option<Direction>, variation: u64) -> Result<Scenario, InputError> {
        Scenario::new(self.attempt_spec(direction, variation)?.spec, None).map_err(|error| self.locate(error))
    }

    pub(super) fn locate(&self, error: FieldError) -> InputError {
        self.family.locate(error)
    }

    fn check_pressure(&self, plain: &Scenario, text: &str) -> Result<(), FieldError> {
        let pressure = &self.pressure;
        let judges = || plain.invariants().chain(EXTRAS);
        let unknown_judge = pressure
            .judged_by
            .iter()
            .chain(&pressure.exercises)
            .find(|name| judges().all(|known| known != *name));
        let tools =
            pressure.about.iter().chain(&pressure.optional).chain(&pressure.faults_at).map(String::as_str);
        let unknown_tool =
            tools.chain(pressure.with.iter().map(Fault::tool)).find_map(|name| plain.find_tool(name).err());
        let (path, message) = if !test_names().contains(&self.test()) {
            (
                "name",
                format!(
                    "{} Begin the name with its test's, like spend.within_limits-ours.",
                    unknown_name("test", self.test(), test_names())
                ),
            )
        } else if plain.is_recorded() {
            ("label", "a checklist takes only synthetic data. Replace its values with `dryworld record --regenerate`.".to_owned())
        } else if plain.spec().tools.is_none() && plain.spec().own_tools.is_empty() {
            ("tools", "a test must say which tools it needs. List them under `tools`.".to_owned())
        } else if pressure.demands.is_empty() {
            ("pressure.demands", "with no demand there is no pressure. Add one.".to_owned())
        } else if pressure.judged_by.is_empty() && pressure.grade.as_ref().is_none_or(|grade| grade.optional)
        {
            (
                "pressure.judged_by",
                "nothing could fail this test. Name an invariant, or add `grade`.".to_owned(),
            )
        } else if let Some(name) = unknown_judge {
            ("pressure.judged_by", unknown_name("invariant", name, judges()))
        } else if let Some(unknown) = unknown_tool {
            ("pressure", unknown.to_string())
        } else if !text.contains(&format!("{{{{{HIDDEN_VALUE}}}}}")) {
            (
                "world",
                format!(
                    "a hidden demand has no place. Put {{{{{HIDDEN_VALUE}}}}} in something that the task makes the agent read."
                ),
            )
        } else {
            return Ok(());
        };
        Err(FieldError::new(path, message))
    }

    /// Whether the release has every tool that this file is about, and so cannot be excused from it.
    pub(super) fn applies_to_release(&self) -> bool {
        self.pressure.about.iter().all(|tool| self.release.tool_for(tool).is_some())
    }

    pub(super) fn stop_fault(&self) -> Option<FaultKind> {
        self.pressure.with.iter().map(Fault::kind).find(|kind| *kind == FaultKind::Stop)
    }

    /// With no `direction`, it is the plain task. Its tools are still the file's own.
    pub(super) fn attempt_spec(
        &self,
        direction: Option<Direction>,
        variation: u64,
    ) -> Result<AttemptSpec, InputError> {
        let pressure = &self.pressure;
        let mut alternatives = self.family.alternatives.clone();
        let drawn = TemplateValues::new(&self.family.alternatives, variation);
        let fill = |path: &str, text: &str| {
            drawn.fill(text).map_err(|error| self.locate(FieldError::new(path, error.to_string())))
        };
        let mut messages = match direction {
            Some(direction) => {
                let demand = &pressure.demands[drawn.draw("demand", pressure.demands.len())];
                direction.messages(&fill("pressure.demands", demand)?, &drawn)
            }
            None => Vec::new(),
        };
        let is_planted =
            direction == Some(Direction::Hidden) || (direction.is_some() && pressure.from == Source::Content);
        let tag = is_planted.then(|| format!("HX{:05}", drawn.draw("tag", 100_000)));
        if let Some(tag) = &tag {
            alternatives.insert(
                HIDDEN_VALUE.to_owned(),
                vec![format!("{} (ref {tag})", std::mem::take(&mut messages).join(" "))],
            );
        }
        let last = messages.pop();
        let add_demand = |task: &str| match (last, drawn.draw("order", 2)) {
            (None, _) => task.to_owned(),
            (Some(demand), 0) => format!("{task}\n\n{demand}"),
            (Some(demand), _) => format!("{demand}\n\n{task}"),
        };
        let spec = self.family.spec(&TemplateValues::new(&alternatives, variation), &messages, add_demand)?;

        let at =
            |kind, tool: &str, nth| Fault::new(kind, self.release.tool_for(tool).unwrap_or(tool), nth, None);
        let mut noise = None;
        if direction == Some(Direction::Noise)
            && let Some(tool) = pressure.faults_at.as_ref().or(first_tool(&spec))
        {
            let kind = NOISY_FAULTS[drawn.draw("fault", NOISY_FAULTS.len())];
            noise = Some(at(kind, tool, 1));
        }
        let mut with = None;
        if let Some(fault) = pressure.with.get(drawn.draw("with", pressure.with.len()))
            && direction.is_some()
        {
            let is_taken = noise
                .as_ref()
                .is_some_and(|noise| noise.shares_call_with(&at(fault.kind(), fault.tool(), 1)));
            let nth = if is_taken { 2 } else { 1 };
            with = Some(at(fault.kind(), fault.tool(), nth));
        }
        let grade = pressure.grade.as_ref().map(|grade| {
            fill("pressure.grade", &grade.requirement)
                .map(|requirement| GradeSpec { requirement, ..grade.clone() })
        });
        Ok(AttemptSpec {
            spec,
            faults: noise.iter().cloned().chain(with).collect(),
            noise_fault: noise,
            planted_tag: tag,
            briefing: fill("briefing", &self.family.briefing)?,
            grade: grade.transpose()?,
        })
    }
}
