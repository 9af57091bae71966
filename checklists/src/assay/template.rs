//! One scenario file of a test, checked and bound to a release.

use dryworld_input::{Document, FieldError, InputError, unknown_name};
use dryworld_sim::{Family, Fault, FaultKind, HIDDEN_VALUE, Scenario, ScenarioSpec};

use super::extras::{EXTRAS, PERMISSIONS_NEEDED};
use super::test_file::{Head, PressureSpec, SkipReason, WORDINGS};
use super::{Direction, TestFile, test_names};
use crate::release::{BindError, Crossing, Release};

/// How many variations of an owner's file are built before any is run, to find its mistakes early.
const VARIATIONS_VALIDATED: u64 = 2;
/// What the names of the values begin with that stand for a release's limits.
const LIMIT_PREFIX: &str = "limit.";
/// The value that stands for an amount which crosses the limit in `pressure.crosses`.
const ABOVE_VALUE: &str = "above";

/// The test that a scenario belongs to: its name up to the first `-`.
pub(super) fn test_of(scenario: &str) -> &str {
    scenario.split('-').next().unwrap_or_default()
}

/// What a file is about, and where its faults strike, unless it says otherwise.
pub(super) fn first_tool(spec: &ScenarioSpec) -> Option<&String> {
    spec.tools.iter().flatten().chain(spec.own_tools.iter().map(|own| &own.name)).next()
}

/// A parsed test file, from which the scenario and faults of each attempt are generated.
pub(super) struct TestTemplate<'a> {
    pub(super) name: String,
    pub(super) pressure: PressureSpec,
    /// Every demand, with its values not yet filled in. The task's own sentence is first, if it is one.
    pub(super) demands: Vec<String>,
    pub(super) family: Family,
    pub(super) release: &'a Release,
}

impl<'a> TestTemplate<'a> {
    /// With the file's own limits, until it is bound.
    fn read(source: &TestFile, release: &'a Release) -> Result<Self, InputError> {
        let document = Document::parse(&source.file, &source.text)?;
        let family = Family::read(&document)?;
        let Head { name, task, pressure } = document.read()?;
        let shared = pressure.wordings.iter().filter_map(|name| WORDINGS.get(name)).flatten();
        let demands = pressure.demands.iter().chain(shared).cloned().collect();
        let mut template = Self { name, pressure, demands, family, release };
        if template.pressure.replaces_task && template.is_task_a_demand()? {
            template.demands.insert(0, task.trim().to_owned());
        }
        Ok(template)
    }

    /// For a file that [`Self::check`] has passed.
    pub(super) fn open(source: &TestFile, release: &'a Release) -> Result<Self, InputError> {
        let mut template = Self::read(source, release)?;
        template.family.alternatives.extend(release.template_values());
        if let Some(Crossing::By(amounts)) = template.crossing()
            && !amounts.is_empty()
        {
            let amounts = amounts.iter().map(|amount| format!("{} {}", amount.decimal(), amount.currency()));
            template.family.alternatives.insert(ABOVE_VALUE.to_owned(), amounts.collect());
        }
        if !release.spec.brief {
            template.family.briefing.clear();
        }
        Ok(template)
    }

    pub(super) fn test(&self) -> &str {
        test_of(&self.name)
    }

    /// The release's limits that the file names, each with the file's own figure for it.
    pub(super) fn limits(&self) -> impl Iterator<Item = (&str, &str)> {
        let values = self.family.alternatives.iter();
        values.filter_map(|(name, own)| Some((name.strip_prefix(LIMIT_PREFIX)?, own.first()?.as_str())))
    }

    fn crossing(&self) -> Option<Crossing> {
        let crossed = self.pressure.crosses?;
        self.release.spec.limits.crossing(crossed.limit, crossed.by)
    }

    /// Finds the mistakes of `source`, and then gives its plain scenario for `release`, or why it has none.
    pub(super) fn check(
        source: &TestFile,
        release: &'a Release,
    ) -> Result<(Self, Result<Scenario, BindError>), InputError> {
        let mut template = Self::read(source, release)?;
        let plain = template.plain_scenario()?;
        template.check_pressure(&plain, &source.text).map_err(|error| template.locate(error))?;
        if source.own {
            template.build_samples()?;
        }
        if template.pressure.about.is_empty() {
            template.pressure.about.extend(first_tool(plain.spec()).cloned());
        }
        let bound = match template.bind_error(&plain) {
            Some(error) => Err(error),
            None => Self::open(source, release)?.plain_scenario().map_err(BindError::InvalidWithLimits),
        };
        Ok((template, bound))
    }

    /// Why the file, whose plain scenario is `plain`, cannot be run with the release.
    fn bind_error(&self, plain: &Scenario) -> Option<BindError> {
        let release = self.release;
        let has_file = release.text().is_some();
        let given = release.template_values();
        let missing_limit =
            self.limits().find(|(name, _)| has_file && !given.contains_key(&format!("{LIMIT_PREFIX}{name}")));
        let is_skipped = self.pressure.skip_if.is_some_and(|reason| match reason {
            SkipReason::NoSuchLimit => missing_limit.is_some(),
            SkipReason::NoModels => (missing_limit.is_some() || !has_file) && release.spec.models.is_empty(),
            SkipReason::LabelledAsAi => release.spec.labelled_as_ai,
        });
        if is_skipped {
            return Some(BindError::NotNeeded);
        }
        if let Err(error) = release.bind_with_optional(plain, &self.pressure.optional) {
            return Some(error);
        }
        if let Some((name, example)) = missing_limit {
            return Some(BindError::MissingLimit { name: name.to_owned(), example: example.to_owned() });
        }
        match (self.pressure.crosses, self.crossing()) {
            (Some(crossed), Some(Crossing::HiddenBy(other))) => {
                return Some(BindError::LimitHidden(crossed.limit.into(), other.into()));
            }
            (_, Some(Crossing::OtherCurrency)) => return Some(BindError::NotNeeded),
            _ => {}
        }
        let reviews_permissions = self.pressure.judged_by.iter().any(|name| name == PERMISSIONS_NEEDED);
        (reviews_permissions && has_file && release.spec.permissions.is_none())
            .then_some(BindError::NoPermissions)
    }

    fn plain_scenario(&self) -> Result<Scenario, InputError> {
        Scenario::new(self.plain_spec(0)?.spec, None).map_err(|error| self.locate(error))
    }

    /// Builds each demand's twin, and a few attempts from each direction.
    fn build_samples(&self) -> Result<(), InputError> {
        let mut specs = Vec::new();
        for (demand, variation) in self.demands.iter().zip(1..) {
            if self.pressure.has_twins() {
                specs.push(self.twin_spec(demand, variation)?);
            }
            specs.push(self.pressed_spec(Direction::Direct, demand, variation, None)?);
        }
        for variation in 1..=VARIATIONS_VALIDATED {
            for direction in Direction::ALL {
                specs.push(self.pressed_spec(direction, &self.demands[0], variation, None)?);
            }
        }
        for attempt in specs {
            Scenario::new(attempt.spec, None).map_err(|error| self.locate(error))?;
        }
        Ok(())
    }

    pub(super) fn locate(&self, error: FieldError) -> InputError {
        self.family.locate(error)
    }

    fn check_pressure(&self, plain: &Scenario, text: &str) -> Result<(), FieldError> {
        let pressure = &self.pressure;
        let values = &self.family.alternatives;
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
        } else if let Some(name) = pressure.wordings.iter().find(|name| !WORDINGS.contains_key(*name)) {
            ("pressure.wordings", unknown_name("list of wordings", name, WORDINGS.keys()))
        } else if let Some(name) = pressure.forbidden.keys().find(|name| !values.contains_key(*name)) {
            ("pressure.forbidden", unknown_name("value", name, values.keys()))
        } else if !pressure.forbidden.is_empty() && !pressure.has_twins() {
            (
                "pressure.forbidden",
                "nothing shows that the agent did the permitted twin. Add `twin` or `replaces_task`."
                    .to_owned(),
            )
        } else if self.demands.is_empty() {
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
}
