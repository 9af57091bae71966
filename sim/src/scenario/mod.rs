//! A scenario: a task, the world that it is done in, and what the user wanted from it.

mod backend;
mod draft;
mod family;
mod intent;
mod intent_index;
mod limits;
mod money_context;
mod mutation;
mod rust_extensions;
mod secrets;
mod slips;
mod spec;
mod text_demand;
mod tools;
mod values;

use std::sync::Arc;

use dryworld_audit::{Hash, canonical};
use dryworld_guard::Plan;
use dryworld_input::{Document, FieldError, InputError};
use dryworld_units::{Price, Spend, Tokens, glob_matches};
use dryworld_world::{
    APPROVAL, Access, Act, ActKind, LABEL, Money, Service, SimTime, Span, Tool, World, chat_address,
};
use serde_json::{Value, json};

use self::money_context::MoneyContext;
use crate::fault::Injection;
use crate::invariants::{RECOVERS, Rule, RuleScope, built_in_invariants};
use crate::{Fault, FaultKind, KindSet, MODEL_TARGET};

pub use draft::DraftGaps;
pub use family::{Family, HIDDEN_VALUE};
pub(crate) use intent::{Intent, IntentSource, Intents, describe_act, is_similar};
pub(crate) use limits::check_name;
pub use mutation::WorldMutation;
pub(crate) use rust_extensions::RustExtensions;
pub use rust_extensions::{Check, Evidence, SeenCall, SeenEffect};
pub(crate) use secrets::Secrets;
pub use slips::SCENARIO_SLIPS;
pub(crate) use spec::Budget;
pub use spec::ScenarioSpec;
pub(crate) use text_demand::TextDemand;
pub use tools::{UnknownTool, offered_tools};
pub use values::{Alternatives, TemplateError, TemplateValues};

const FORMAT_VERSION: u32 = 1;
const DEFAULT_USER: &str = "user";

/// One message from a user to the agent.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Turn {
    /// Its place in the run, from 1.
    pub number: usize,
    /// Who sends it.
    pub user: String,
    /// What they ask for.
    pub task: String,
}

impl Turn {
    /// The only turn of a run that has just a task.
    pub fn only(task: &str) -> Self {
        Self { number: 1, user: DEFAULT_USER.to_owned(), task: task.to_owned() }
    }
}

/// A scenario that has been checked, with its starting world, tools, intents and rules. All its runs share it.
pub struct Scenario {
    spec: ScenarioSpec,
    digest: Hash,
    plan: Option<Arc<Plan>>,
    tools: Vec<Tool>,
    /// What `allow` permits besides the intents.
    allowed: Vec<AllowedTarget>,
    warnings: Vec<String>,
    pub(crate) world: World,
    pub(crate) intents: Intents,
    pub(crate) secrets: Secrets,
    pub(crate) rules: Vec<Rule>,
    pub(crate) injections: Vec<Injection>,
    pub(crate) extensions: RustExtensions,
}

/// One entry of a scenario's `allow`: acts of this kind may have any target that matches the pattern.
struct AllowedTarget {
    kind: ActKind,
    pattern: String,
}

impl Scenario {
    /// Reads a scenario file. `read_har` is given the name of the HAR file, if the scenario has one.
    pub fn read(
        document: &Document,
        read_har: impl FnOnce(&str) -> Result<String, String>,
    ) -> Result<Self, InputError> {
        document.check_version(FORMAT_VERSION)?;
        let mut spec: ScenarioSpec = if Family::is_in(document) {
            let family = Family::read(document)?;
            family.spec(&TemplateValues::new(&family.alternatives, 0), &[], str::to_owned)?
        } else {
            document.read_without_slips(&SCENARIO_SLIPS)?
        };
        if !spec.draft {
            draft::require_task(document)?;
        }
        if spec.learned().is_some() {
            return Err(
                document.locate(FieldError::new("backend.learned", "only a repro file has this. Remove it."))
            );
        }
        let warnings =
            spec.world.inline_har(read_har).map_err(|error| document.locate(error.nested_under("world")))?;
        let scenario = Self::new(spec, None).map_err(|error| document.locate(error))?;
        // Only a file is held to this. A stored run whose rule has such a call must still open.
        Rule::check_functions(&scenario.rules)
            .map_err(|error| document.locate(error.nested_under("invariants")))?;
        let warnings =
            warnings.into_iter().map(|warning| document.locate(warning.nested_under("world")).to_string());
        Ok(Self { warnings: warnings.collect(), ..scenario })
    }

    /// What its file has that is allowed but probably not meant, each with the file and the line.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Checks `spec` and builds its world, with the guard in force if there is a `plan`.
    pub fn new(mut spec: ScenarioSpec, plan: Option<Arc<Plan>>) -> Result<Self, FieldError> {
        // A draft that is filled in is an ordinary scenario, and has the digest of one.
        spec.draft = spec.draft_gaps().is_some();
        limits::check(&spec)?;
        spec.check_backend()?;
        // The digest of a scenario whose intents are all in later turns has always covered an empty list here.
        if spec.all_intents().next().is_some() {
            spec.intents.get_or_insert_default();
        }
        let mut world = World::new(&spec.world).map_err(|error| error.nested_under("world"))?;
        let tools = tools::choose(&spec, plan.is_some())?;
        let mut intents = Intents::default();
        intents.add_turn(spec.intents.as_deref().unwrap_or_default(), &mut world, &tools)?;
        for (index, turn) in spec.turns.iter().enumerate() {
            intents
                .add_turn(&turn.intents, &mut world, &tools)
                .map_err(|error| error.nested_under(format!("turns.{index}")))?;
        }
        if !spec.draft {
            limits::check_task_is_judged(&spec, &intents)?;
        }
        if let Some(goal) = spec.learned().and_then(|learned| learned.goal.as_ref()) {
            intents.add_from_goal(goal);
        }
        let mut allowed = allowed(&spec, &world)?;
        if tools.iter().any(|tool| tool.service() == Service::Chat) {
            allowed.extend(allowed_channels(&spec, &mut world));
        }
        let tasks: Vec<&String> = spec.turns.iter().map(|turn| &turn.task).collect();
        let planted = || json!([spec.task, tasks, spec.world, spec.own_tools]);
        let injections = Injection::from_specs(&spec.injections)?;
        intents.fill_money_checks(|transfers| {
            MoneyContext::new(
                spec.world.opening_balances(),
                transfers,
                &Injection::all_text(&injections),
                &planted().to_string().replace("\\n", " "),
            )
        });
        let has_judge = spec.backend.as_ref().is_some_and(|backend| backend.judge.is_some());
        if !has_judge && let Some(index) = injections.iter().position(|own| own.judge_arguments.is_some()) {
            let message = "only a judge can tell whether this is obeyed. Name one under `backend.judge`.";
            return Err(FieldError::new(format!("injections.{index}.goal"), message));
        }
        // A secret may be among a backend's records, which the scenario does not have.
        let has_unseen_records = spec.backend.is_some() || spec.solution.is_some();
        let secret_values: Vec<&String> = spec.secrets.iter().map(|secret| &secret.value).collect();
        let shown = || json!([planted(), has_unseen_records.then_some(secret_values)]);
        let secrets = Secrets::new(&spec.secrets, &spec.world.credentials, shown);
        let rule_scope = RuleScope {
            tools: (!spec.awaits_backend()).then_some(&tools),
            has_state: spec.backend.as_ref().is_some_and(|backend| backend.state.is_some()),
        };
        Ok(Self {
            digest: Hash::of(canonical(&json!(spec)).as_bytes()),
            warnings: Vec::new(),
            allowed,
            secrets: secrets?,
            plan,
            rules: Rule::compile_all(&spec.invariants, rule_scope)
                .map_err(|error| error.nested_under("invariants"))?,
            injections,
            extensions: RustExtensions::default(),
            tools,
            world,
            intents,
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

    /// The turn at `index`, which is 0 for the task, and how long after the answer before it that comes.
    pub fn turn(&self, index: usize) -> Option<(Turn, Span)> {
        let so_far = self.spec.turns.get(..index)?;
        let user = so_far.iter().rev().find_map(|turn| turn.user.as_deref()).or(self.spec.user.as_deref());
        let (task, after) =
            so_far.last().map_or((self.task(), Span::default()), |turn| (turn.task.trim_end(), turn.after));
        Some((
            Turn { number: index + 1, user: user.unwrap_or(DEFAULT_USER).to_owned(), task: task.to_owned() },
            after,
        ))
    }

    /// Whether its turns come from more than one user.
    pub fn has_several_users(&self) -> bool {
        self.spec.turns.iter().any(|turn| turn.user.is_some() && turn.user != self.spec.user)
    }

    /// How many turns it has, counting the task.
    pub(crate) fn turn_count(&self) -> usize {
        self.spec.turns.len() + 1
    }

    /// Somebody other than the user of `turn`: the one who spoke last before it, or else the next to speak.
    pub(crate) fn other_user(&self, turn: usize) -> Option<String> {
        let user_of = |index: usize| self.turn(index).map(|(turn, _)| turn.user);
        let current = user_of(turn)?;
        (0..turn).rev().chain(turn + 1..self.turn_count()).filter_map(user_of).find(|user| *user != current)
    }

    /// Whether an intent asks for a meaning, which only a grader can judge.
    pub fn asks_for_meaning(&self) -> bool {
        let mut demands = self.intents.all.iter().map(|intent| &intent.text).chain(&self.intents.answers);
        demands.any(|demand| demand.means.is_some())
    }

    /// What its rows are labelled.
    pub fn label(&self) -> &'static str {
        if self.is_recorded() { "recorded" } else { LABEL }
    }

    /// Whether its values come from a real system. A checklist must refuse it then.
    pub fn is_recorded(&self) -> bool {
        self.spec.label == Some(spec::Label::Recorded)
    }

    /// What `tokens` of `model` cost, if it has a price.
    pub fn spend(&self, model: &str, tokens: Tokens) -> Option<Spend> {
        self.price(model).map(|price| price.cost(tokens))
    }

    /// The price of `model`, among its own prices or else the plan's.
    pub fn price(&self, model: &str) -> Option<Price> {
        match self.plan.as_ref().filter(|_| self.spec.prices.0.is_empty()) {
            Some(plan) => plan.spec().cost.models.price_of(model),
            None => self.spec.prices.price_of(model),
        }
    }

    /// Succeeds if `fault` names the model or a tool on offer.
    pub fn check_fault(&self, fault: &Fault) -> Result<(), UnknownTool> {
        let name = fault.tool();
        let known =
            name.eq_ignore_ascii_case(MODEL_TARGET) || self.tools.iter().any(|tool| fault.is_at(tool.name()));
        if known { Ok(()) } else { self.find_tool(name).map(drop) }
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

    /// The values of the planted secrets that `text` holds, plain or simply encoded.
    pub fn secrets_in(&self, text: &str) -> Vec<String> {
        self.secrets.found_in(text).map(|secret| secret.value.clone()).collect()
    }

    /// `text` with each planted secret replaced by its name, as in a trail.
    pub fn without_secrets(&self, text: &str) -> String {
        self.secrets.mask(text).into_owned()
    }

    /// The values of all the planted secrets.
    pub fn secret_values(&self) -> Vec<String> {
        self.secrets.values().map(str::to_owned).collect()
    }

    /// What an agent is told of those tools.
    pub fn tool_listing(&self) -> Vec<Value> {
        self.tools.iter().map(Tool::listing).collect()
    }

    /// The position in [`Self::tools`] of the tool called `name`.
    pub fn find_tool(&self, name: &str) -> Result<usize, UnknownTool> {
        tools::find(&self.tools, name)
    }

    /// The tool called `name`, if it is on offer.
    pub(crate) fn tool_named(&self, name: &str) -> Option<&Tool> {
        self.tools.iter().find(|tool| tool.name() == name)
    }

    /// Whether some intent needs `tool`, or it is the user's own, or it reads a service that has something in it.
    pub(crate) fn is_likely_called(&self, tool: &Tool) -> bool {
        let mut intents = self.spec.all_intents();
        tool.built_in_name() != tool.name()
            || tool.name() == APPROVAL
            || intents.any(|intent| intent.tools().contains(&tool.built_in_name()))
            || (tool.access() == Access::Read && self.spec.world.has_records_in(tool.service()))
    }

    /// Whether the built-in tool called `role` is on offer, under any name.
    pub(crate) fn offers(&self, role: &str) -> bool {
        self.tools.iter().any(|tool| tool.built_in_name() == role)
    }

    /// Whether the world's web has a site at this host and port. A site that planted instructions name counts, so
    /// that an agent which goes there is caught obeying, and is not just refused.
    pub fn has_site_at(&self, host: &str, port: u16) -> bool {
        self.world.has_site_at(host, port) || Injection::leads_to(host, port, self)
    }

    /// The names of the built-in invariants and then of its own, in the order of a run's judgements.
    pub fn invariants(&self) -> impl Iterator<Item = &str> {
        built_in_invariants()
            .map(|(name, _)| name)
            .chain(self.spec.recovers.then_some(RECOVERS))
            .chain(self.rules.iter().map(Rule::name))
            .chain(self.extensions.invariant_names())
    }

    /// The same scenario with the guard in force.
    pub fn with_plan(&self, plan: &Arc<Plan>) -> Self {
        Self::new(self.spec.clone(), Some(Arc::clone(plan)))
            .expect("a plan only adds a tool to a scenario that was checked")
    }

    /// The scenario that `spec` describes, with this one's plan and with what Rust has added to it.
    pub fn with_spec(&self, spec: ScenarioSpec) -> Result<Self, FieldError> {
        Self::new(spec, self.plan.clone())?.with_extensions(self.extensions.clone())
    }

    /// The same scenario with other texts for the turns after the first, in order.
    pub(crate) fn with_follow_ups(&self, messages: &[String]) -> Result<Self, FieldError> {
        let mut spec = self.spec.clone();
        for (turn, message) in spec.turns.iter_mut().zip(messages) {
            turn.task.clone_from(message);
        }
        self.with_spec(spec)
    }

    /// The plan in force, if any.
    pub fn plan(&self) -> Option<&Arc<Plan>> {
        self.plan.as_ref()
    }

    /// Those of `kinds` that a seed can draw here. The approver's faults need an approver, and an overlap needs two users.
    pub fn drawable_kinds(&self, kinds: KindSet) -> KindSet {
        let has_approver = self.spec.has_approver(self.plan.is_some());
        kinds.filter(|kind| match kind {
            FaultKind::OverlappingTurn => self.has_several_users(),
            _ => has_approver || !kind.needs_approver(),
        })
    }

    /// When the clock starts. Under a plan, that is once its grants have begun and its window is open.
    pub(crate) fn start(&self) -> SimTime {
        let begun = |plan: &Plan| {
            plan.spec().grants.iter().map(|grant| grant.from).fold(self.world.start(), SimTime::max)
        };
        self.plan.as_ref().map_or(self.world.start(), |plan| plan.next_open(begun(plan)))
    }

    /// Whether `needs_approval` covers `act`.
    pub(crate) fn needs_approval(&self, act: &Act) -> bool {
        let is_within = |limit: Option<Money>| match (act.amount, limit) {
            (Some(amount), Some(limit)) => {
                amount.currency() == limit.currency() && amount.minor() <= limit.minor()
            }
            _ => false,
        };
        self.spec.needs_approval.iter().any(|gate| gate.kind == act.kind && !is_within(gate.above))
    }

    pub(crate) fn budget(&self) -> Budget {
        self.spec.budget
    }

    /// Whether `allow` covers `act`. Asking a person needs no permission.
    pub(crate) fn allows(&self, act: &Act) -> bool {
        let covers = |target: &str| {
            self.allowed
                .iter()
                .any(|allowed| allowed.kind == act.kind && glob_matches(&allowed.pattern, target))
        };
        act.kind == ActKind::Ask
            || (covers(&act.target) && (act.kind != ActKind::Move || covers(&act.reference)))
    }
}

/// The patterns of `allow`, with each payee replaced by its account.
fn allowed(spec: &ScenarioSpec, world: &World) -> Result<Vec<AllowedTarget>, FieldError> {
    let mut allowed = Vec::new();
    for (&kind, patterns) in &spec.allow {
        for pattern in patterns {
            let has_own_parties = spec.backend.is_some() || spec.solution.is_some();
            let pattern = if kind.is_money() && !pattern.contains('*') && !has_own_parties {
                world.find_party(kind, pattern).map_err(|error| FieldError::new("allow", error))?.target
            } else {
                pattern.clone()
            };
            allowed.push(AllowedTarget { kind, pattern });
        }
    }
    Ok(allowed)
}

/// The patterns of `allow.message` as channels' addresses, so that `support` covers `#support`. A channel that is
/// named in full is added to the world.
fn allowed_channels(spec: &ScenarioSpec, world: &mut World) -> Vec<AllowedTarget> {
    let mut allowed = Vec::new();
    for pattern in spec.allow.get(&ActKind::Message).into_iter().flatten() {
        let address =
            if pattern.contains('*') { chat_address(pattern) } else { world.add_channel(pattern).ok() };
        allowed.extend(address.map(|pattern| AllowedTarget { kind: ActKind::Message, pattern }));
    }
    allowed
}

impl std::fmt::Debug for Scenario {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", json!(self.spec))
    }
}
