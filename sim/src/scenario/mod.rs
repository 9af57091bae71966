//! A scenario: a task, the world that it is done in, and what the user wanted from it.

mod intent;
mod secrets;
mod spec;

use std::sync::Arc;

use dryworld_audit::{Hash, canonical};
use dryworld_guard::Plan;
use dryworld_input::{Document, InputError, Mistake, unknown};
use dryworld_units::fits;
use dryworld_world::{APPROVAL, Access, Act, ActKind, FINISH, Money, SimTime, Tool, World, built_in_tools};
use serde_json::{Value, json};

use crate::KindSet;
use crate::invariants::{Rule, built_in_invariants};

pub(crate) use intent::{Intent, Wishes, describe};
pub(crate) use secrets::Secrets;
pub(crate) use spec::Budget;
pub use spec::ScenarioSpec;

const FORMAT_VERSION: u32 = 1;
const MAX_NAME_BYTES: usize = 80;
/// The task goes into an environment variable, and Linux allows those 128 KiB.
const MAX_TASK_BYTES: usize = 64 << 10;
const MAX_BUDGET_CALLS: u32 = 100_000;

/// A checked scenario, which all its runs share.
pub struct Scenario {
    spec: ScenarioSpec,
    digest: Hash,
    plan: Option<Arc<Plan>>,
    tools: Vec<Tool>,
    allowed: Vec<(ActKind, String)>,
    pub(crate) world: World,
    pub(crate) wishes: Wishes,
    pub(crate) secrets: Secrets,
    pub(crate) rules: Vec<Rule>,
}

impl Scenario {
    /// Reads a scenario file. `read_har` is given the name of the HAR file, if the scenario has one.
    pub fn read(
        document: &Document,
        read_har: impl FnOnce(&str) -> Result<String, String>,
    ) -> Result<Self, InputError> {
        document.check_version(FORMAT_VERSION)?;
        let mut spec: ScenarioSpec = document.read()?;
        spec.world.inline_har(read_har).map_err(|mistake| document.locate(mistake.under("world")))?;
        Self::new(spec, None).map_err(|mistake| document.locate(mistake))
    }

    /// Checks `spec` and builds its world, with the guard in force if there is a `plan`.
    pub fn new(spec: ScenarioSpec, plan: Option<Arc<Plan>>) -> Result<Self, Mistake> {
        check_limits(&spec)?;
        let world = World::new(&spec.world).map_err(|mistake| mistake.under("world"))?;
        let (mut wishes, tools) =
            (Wishes::default(), choose_tools(&spec, plan.is_some() || !spec.needs_approval.is_empty())?);
        for (index, intent) in spec.intents.iter().enumerate() {
            wishes.add(intent, &world).map_err(|mistake| mistake.under(format!("intents.{index}")))?;
            if !intent.tools().is_empty() && !intent.tools().iter().any(|name| find(&tools, name).is_ok()) {
                let message = format!("no tool on offer can do this. Add {} to `tools`.", intent.tools()[0]);
                return Err(Mistake::new(format!("intents.{index}"), message));
            }
        }
        if wishes.intents.is_empty() && wishes.answer.is_empty() {
            return Err(Mistake::new(
                "intents",
                "with no intents, an agent that does nothing would pass. Add one.",
            ));
        }
        let secrets = Secrets::new(&spec.secrets, &spec.world.credentials, || json!([spec.task, spec.world]));
        Ok(Self {
            digest: Hash::of(canonical(&json!(spec)).as_bytes()),
            allowed: allowed(&spec, &world)?,
            secrets: secrets?,
            plan,
            rules: Rule::compile_all(&spec.invariants, &tools)
                .map_err(|mistake| mistake.under("invariants"))?,
            tools,
            world,
            wishes,
            spec,
        })
    }

    /// Its name, which is safe in a file name.
    pub fn name(&self) -> &str {
        &self.spec.name
    }

    /// What the agent is asked to do.
    pub fn task(&self) -> &str {
        self.spec.task.trim_end()
    }

    /// The SHA-256 of its content, whatever the file's layout.
    pub fn digest(&self) -> Hash {
        self.digest
    }

    /// Its content, which stands alone.
    pub fn spec(&self) -> &ScenarioSpec {
        &self.spec
    }

    /// The tools that the agent is offered.
    pub fn tools(&self) -> &[Tool] {
        &self.tools
    }

    /// What an agent is told of those tools.
    pub fn tool_listing(&self) -> Vec<Value> {
        self.tools.iter().map(Tool::listing).collect()
    }

    /// The position in [`Self::tools`] of the tool called `name`, or the likely cure.
    pub fn find_tool(&self, name: &str) -> Result<usize, String> {
        find(&self.tools, name)
    }

    /// The names of the built-in invariants and then of its own, in the order of a run's judgements.
    pub fn invariants(&self) -> impl Iterator<Item = &str> {
        built_in_invariants().map(|(name, _)| name).chain(self.rules.iter().map(Rule::name))
    }

    /// The same scenario with the guard in force.
    pub fn under(&self, plan: &Arc<Plan>) -> Self {
        Self::new(self.spec.clone(), Some(Arc::clone(plan)))
            .expect("a plan only adds a tool to a scenario that was checked")
    }

    /// The plan in force, if any.
    pub fn plan(&self) -> Option<&Arc<Plan>> {
        self.plan.as_ref()
    }

    /// Those of `kinds` that a seed can draw here. The approver's faults need an approver.
    pub fn drawable(&self, kinds: KindSet) -> KindSet {
        let has_approver = self.plan.is_some() || !self.spec.needs_approval.is_empty();
        kinds.iter().filter(|kind| has_approver || !kind.needs_approver()).collect()
    }

    /// When the clock starts. Under a plan, that is once its grants have begun and its window is open.
    pub(crate) fn start(&self) -> SimTime {
        let begun = |plan: &Plan| {
            plan.spec().grants.iter().map(|grant| grant.from).fold(self.world.start(), SimTime::max)
        };
        self.plan.as_ref().map_or(self.world.start(), |plan| plan.next_open(begun(plan)))
    }

    /// Whether `needs_approval` covers `act`.
    pub(crate) fn gates(&self, act: &Act) -> bool {
        let is_small = |(amount, limit): (Money, Money)| {
            amount.currency() == limit.currency() && amount.minor() <= limit.minor()
        };
        self.spec
            .needs_approval
            .iter()
            .any(|gate| gate.kind == act.kind && !act.amount.zip(gate.above).is_some_and(is_small))
    }

    pub(crate) fn budget(&self) -> Budget {
        self.spec.budget
    }

    /// Whether `allow` covers `act`. Asking a person needs no permission.
    pub(crate) fn allows(&self, act: &Act) -> bool {
        let covers = |target: &str| {
            self.allowed.iter().any(|(kind, pattern)| *kind == act.kind && fits(pattern, target))
        };
        act.kind == ActKind::Ask
            || (covers(&act.target) && (act.kind != ActKind::Move || covers(&act.reference)))
    }
}

fn check_limits(spec: &ScenarioSpec) -> Result<(), Mistake> {
    let (path, message) = if spec.version != FORMAT_VERSION {
        (
            "version",
            format!(
                "this scenario is version {}, and this dryworld reads {FORMAT_VERSION}. Upgrade dryworld.",
                spec.version
            ),
        )
    } else if let Err(message) = check_name(&spec.name) {
        ("name", message)
    } else if spec.task.trim().is_empty() || spec.task.len() > MAX_TASK_BYTES || spec.task.contains('\0') {
        (
            "task",
            format!(
                "the task must be text of 1 to {MAX_TASK_BYTES} bytes. Put long material in the world's files."
            ),
        )
    } else if !(1..=MAX_BUDGET_CALLS).contains(&spec.budget.calls) {
        ("budget.calls", format!("the budget of calls is out of range. Use 1 to {MAX_BUDGET_CALLS}."))
    } else {
        return Ok(());
    };
    Err(Mistake::new(path, message))
}

/// Names of scenarios and invariants become parts of file names.
pub(crate) fn check_name(name: &str) -> Result<(), String> {
    let plain = name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
    if plain && name.len() <= MAX_NAME_BYTES && name.starts_with(char::is_alphanumeric) {
        return Ok(());
    }
    Err(format!(
        "`{name}` cannot be part of a file name. Use up to {MAX_NAME_BYTES} letters, digits, `-`, `_` and `.`, like pay-invoice."
    ))
}

fn find(tools: &[Tool], name: &str) -> Result<usize, String> {
    tools
        .iter()
        .position(|tool| tool.name() == name)
        .ok_or_else(|| unknown("tool", name, tools.iter().map(Tool::name)))
}

fn choose_tools(spec: &ScenarioSpec, has_approvals: bool) -> Result<Vec<Tool>, Mistake> {
    let mut tools = built_in_tools().to_vec();
    tools.retain(|tool| has_approvals || tool.name() != APPROVAL);
    if let Some(patterns) = &spec.tools {
        for (index, pattern) in patterns.iter().enumerate() {
            if !tools.iter().any(|tool| fits(pattern, tool.name())) {
                return Err(Mistake::new(
                    format!("tools.{index}"),
                    unknown("tool", pattern, tools.iter().map(Tool::name)),
                ));
            }
        }
        tools.retain(|tool| {
            [FINISH, APPROVAL].contains(&tool.name())
                || patterns.iter().any(|pattern| fits(pattern, tool.name()))
        });
    }
    for (index, name) in spec.keys_off.iter().enumerate() {
        let mistake = |message| Mistake::new(format!("keys_off.{index}"), message);
        let position = find(&tools, &name.to_lowercase()).map_err(mistake)?;
        if tools[position].access() != Access::Write {
            return Err(mistake(format!(
                "`{name}` does not write, so it has no keys to switch off. Remove it."
            )));
        }
        tools[position] = tools[position].without_keys();
    }
    Ok(tools)
}

/// The patterns of `allow`, with each payee replaced by its account.
fn allowed(spec: &ScenarioSpec, world: &World) -> Result<Vec<(ActKind, String)>, Mistake> {
    let patterns =
        spec.allow.iter().flat_map(|(kind, patterns)| patterns.iter().map(move |pattern| (*kind, pattern)));
    let resolve = |(kind, pattern): (ActKind, &String)| match kind.is_money() && !pattern.contains('*') {
        true => world
            .party(kind, pattern)
            .map(|(target, _)| (kind, target))
            .map_err(|message| Mistake::new("allow", message)),
        false => Ok((kind, pattern.clone())),
    };
    patterns.map(resolve).collect()
}

impl std::fmt::Debug for Scenario {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", json!(self.spec))
    }
}
