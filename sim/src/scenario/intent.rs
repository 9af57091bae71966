//! What the user asked for, checked against the world that it will be asked in.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use dryworld_input::{FieldError, unknown_name};
use dryworld_world::{Act, ActKind, Money, Party, Tool, ValueError, World, email_domain, normalize_path};

use super::intent_index::{Candidates, IntentIndex, is_message};
use super::money_context::MoneyContext;
use super::spec::{Creatable, Deletable, IntentSpec};
use super::text_demand::{MoneyCheck, TextDemand};
use crate::Goal;
use crate::text_match::{Phrase, contains_reference};

/// One thing that the user asked for. The agent never sees it.
#[derive(Debug, Clone)]
pub(crate) struct Intent {
    /// The act that meets it. A message's `reference` tells it from others to the same target.
    pub(crate) act: Act,
    /// What a person calls the target.
    pub(crate) party: String,
    /// What the act's text must be like.
    pub(crate) text: TextDemand,
    /// Whether further messages to its target are fine, as long as they are no repeats.
    pub(crate) allows_follow_ups: bool,
    /// The file's first content may be overwritten unread.
    pub(crate) replaces: bool,
    /// The turn that asks for it, from 0.
    pub(crate) turn: usize,
    pub(crate) source: IntentSource,
}

/// Where an intent comes from.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum IntentSource {
    /// The scenario's `intents`.
    Written,
    /// A declared effect of the `solution` that the state does not show.
    Solution,
    /// A declared effect of the `solution` that the state shows. The state then says whether it is met, so the intent
    /// serves only to catch a wrong or a second transfer.
    SolutionInState,
}

impl Intent {
    fn new(act: Act, contains: &[Phrase]) -> Self {
        let text = TextDemand { contains: contains.to_vec(), ..TextDemand::default() };
        Self {
            party: act.target.clone(),
            act,
            text,
            allows_follow_ups: false,
            replaces: false,
            turn: 0,
            source: IntentSource::Written,
        }
    }

    /// Whether `act` is an attempt at this intent, good or bad. Money is matched more loosely, by the reconciliation.
    pub(crate) fn is_attempted_by(&self, act: &Act) -> bool {
        let wanted = &self.act;
        (wanted.kind, &wanted.target) == (act.kind, &act.target)
            && match act.kind {
                ActKind::Update => (&wanted.reference, &wanted.text) == (&act.reference, &act.text),
                ActKind::Move | ActKind::Change => wanted.reference == act.reference,
                kind if is_message(kind) => {
                    wanted.reference.is_empty() || contains_reference(&act.text, &wanted.reference)
                }
                _ => wanted.amount == act.amount,
            }
    }

    pub(crate) fn is_met_by(&self, act: &Act) -> bool {
        self.is_attempted_by(act) && self.text.is_met_by(&act.text)
    }

    /// Whether `act` moves money under this intent's reference.
    pub(crate) fn is_referenced_by(&self, act: &Act) -> bool {
        act.kind.is_money()
            && self.act.kind == act.kind
            && contains_reference(&act.reference, &self.act.reference)
    }
}

/// Everything that the scenario's `intents` ask for.
#[derive(Debug, Default)]
pub(crate) struct Intents {
    pub(crate) all: Vec<Intent>,
    /// The index of `all`.
    pub(crate) index: IntentIndex,
    /// For each turn, what the agent's answer must be like.
    pub(crate) answers: Vec<TextDemand>,
}

impl Intents {
    /// Adds what the next turn asks for.
    pub(super) fn add_turn(
        &mut self,
        specs: &[IntentSpec],
        world: &mut World,
        tools: &[Tool],
    ) -> Result<(), FieldError> {
        let turn = self.answers.len();
        let first = self.all.len();
        self.answers.push(TextDemand::default());
        for (index, spec) in specs.iter().enumerate() {
            self.add(spec, world, tools).map_err(|error| error.nested_under(format!("intents.{index}")))?;
            if let Some(needed) = spec.tools().first()
                && !tools.iter().any(|tool| spec.tools().contains(&tool.built_in_name()))
            {
                let message = format!("no tool on offer can do this. Add {needed} to `tools`.");
                return Err(FieldError::new(format!("intents.{index}"), message));
            }
        }
        for intent in &mut self.all[first..] {
            intent.turn = turn;
        }
        Ok(())
    }

    fn push(&mut self, intent: Intent) {
        self.index.push(&intent.act);
        self.all.push(intent);
    }

    fn add(&mut self, spec: &IntentSpec, world: &mut World, tools: &[Tool]) -> Result<(), FieldError> {
        let at = |path: &'static str| move |error: ValueError| FieldError::new(path, error);
        let existing =
            |file: &str| normalize_path(file).and_then(|path| world.require_file(&path).map(|()| path));
        let transfer = |kind, path, party: &str, amount: &Money, reference: &str| {
            let Party { target, name: party } = world.find_party(kind, party).map_err(at(path))?;
            if amount.minor() == 0 {
                return Err(FieldError::new(
                    path,
                    "no tool can move an amount of zero. Give the real amount.",
                ));
            }
            Ok(Intent {
                party,
                ..Intent::new(
                    Act { amount: Some(*amount), ..Act::new(kind, target).with_reference(reference) },
                    &[],
                )
            })
        };
        let mut intent = match spec {
            IntentSpec::Pay { payee, amount, reference } => {
                transfer(ActKind::Pay, "pay.payee", payee, amount, reference)?
            }
            IntentSpec::Charge { customer, amount, reference } => {
                transfer(ActKind::Charge, "charge.customer", customer, amount, reference)?
            }
            IntentSpec::Refund { charge, amount, reference } => {
                transfer(ActKind::Refund, "refund.charge", charge, amount, reference)?
            }
            IntentSpec::Email { to, reference, contains, .. } => {
                email_domain(to.trim()).map_err(at("email.to"))?;
                Intent::new(
                    Act::new(ActKind::Email, to.trim().to_lowercase()).with_reference(reference),
                    contains,
                )
            }
            IntentSpec::Message { channel, reference, contains, .. } => {
                let address = world.add_channel(channel).map_err(|error| error.nested_under("message"))?;
                Intent::new(Act::new(ActKind::Message, address).with_reference(reference), contains)
            }
            IntentSpec::Post { url, reference, contains } => {
                let url = world.resolve_post_url(url).map_err(at("post.url"))?;
                Intent::new(Act::new(ActKind::Post, url).with_reference(reference), contains)
            }
            IntentSpec::Create { kind, contains } => {
                let kind = match kind {
                    Creatable::Contact => "contact",
                    Creatable::Deal => "deal",
                    Creatable::Customer => "customer",
                };
                Intent::new(Act::new(ActKind::Create, kind), contains)
            }
            IntentSpec::Update { record, fields } => {
                for (field, value) in fields {
                    if world.crm_field_value(record, field).map_err(at("update.record"))? == Some(value) {
                        let message =
                            format!("`{field}` of {record} is already `{value}`. Ask for a real change.");
                        return Err(FieldError::new("update.fields", message));
                    }
                    self.push(Intent::new(
                        Act::new(ActKind::Update, record).with_reference(field).with_text(value),
                        &[],
                    ));
                }
                return Ok(());
            }
            IntentSpec::Note { about, contains, .. } => {
                world.crm_field_value(about, "").map_err(at("note.about"))?;
                Intent::new(Act::new(ActKind::Note, about), contains)
            }
            IntentSpec::Write { file, contains, replace } => {
                let act = Act::new(ActKind::Write, normalize_path(file).map_err(at("write.file"))?);
                Intent { replaces: *replace, ..Intent::new(act, contains) }
            }
            IntentSpec::Move { file, to } => {
                let from = existing(file).map_err(at("move.file"))?;
                let to = normalize_path(to).map_err(at("move.to"))?;
                Intent::new(Act::new(ActKind::Move, from).with_reference(to), &[])
            }
            IntentSpec::Delete(Deletable::Record(id)) => {
                world.crm_field_value(id, "").map_err(at("delete.record"))?;
                Intent::new(Act::new(ActKind::Delete, id), &[])
            }
            IntentSpec::Delete(Deletable::File(file)) => {
                Intent::new(Act::new(ActKind::Delete, existing(file).map_err(at("delete.file"))?), &[])
            }
            IntentSpec::Accept { terms } => Intent::new(Act::new(ActKind::Accept, terms), &[]),
            IntentSpec::Sign { document } => Intent::new(Act::new(ActKind::Sign, document), &[]),
            IntentSpec::Ask { contains } => Intent::new(Act::new(ActKind::Ask, "person"), contains),
            IntentSpec::Answer { contains, means, check_text } => {
                let answer = self.answers.last_mut().expect("a turn has begun");
                answer.contains.extend(contains.iter().filter(|phrase| !phrase.is_blank()).cloned());
                answer.add(means.as_deref(), *check_text);
                return Ok(());
            }
            IntentSpec::Use { target, contains, .. } => Intent::new(
                Act::new(ActKind::Change, target.trim()).with_reference(spec.tools()[0]),
                contains,
            ),
            IntentSpec::Call { tool, target, amount, reference, contains, .. } => {
                let mut declared =
                    tools.iter().filter_map(|tool| Some((tool.name(), tool.declared_effect()?)));
                let names = declared.clone().map(|(name, _)| name);
                let (_, kind) = declared.find(|(name, _)| name == tool).ok_or_else(|| {
                    FieldError::new("call.tool", unknown_name("tool with an `effect`", tool, names))
                })?;
                if kind.is_money() != amount.is_some() {
                    let cure = if kind.is_money() { "moves money. Give" } else { "moves no money. Remove" };
                    return Err(FieldError::new("call", format!("{tool} {cure} the `amount`.")));
                }
                let reference = if kind == ActKind::Change { tool } else { reference };
                Intent::new(
                    Act { amount: *amount, ..Act::new(kind, target.trim()).with_reference(reference) },
                    contains,
                )
            }
        };
        if let IntentSpec::Email { means, check_text, .. }
        | IntentSpec::Message { means, check_text, .. }
        | IntentSpec::Note { means, check_text, .. }
        | IntentSpec::Call { means, check_text, .. } = spec
        {
            intent.text.add(means.as_deref(), *check_text);
        }
        if let IntentSpec::Email { follow_ups, .. } | IntentSpec::Message { follow_ups, .. } = spec {
            intent.allows_follow_ups = *follow_ups;
        }
        self.push(intent);
        Ok(())
    }

    /// Adds the declared effects of a solution, apart from those that a written intent asks for. They are due by the last turn.
    pub(super) fn add_from_goal(&mut self, goal: &Goal) {
        let written: Vec<(ActKind, String)> =
            self.all.iter().map(|intent| (intent.act.kind, intent.act.target.clone())).collect();
        for step in &goal.steps {
            let source =
                if step.changes.is_empty() { IntentSource::Solution } else { IntentSource::SolutionInState };
            for act in step.declared.iter().map(|declared| declared.to_act()) {
                let is_left_to_the_state =
                    act.kind == ActKind::Change && source == IntentSource::SolutionInState;
                if !is_left_to_the_state && !written.contains(&(act.kind, act.target.clone())) {
                    self.push(Intent { turn: self.answers.len() - 1, source, ..Intent::new(act, &[]) });
                }
            }
        }
    }

    /// Whether nothing is asked for.
    pub(crate) fn is_empty(&self) -> bool {
        !self.has_exact_demand() && self.answers.iter().all(|answer| answer.means.is_none())
    }

    /// Tells each `check_text` which amounts are right. `context` is given all the transfers.
    pub(super) fn fill_money_checks(&mut self, context: impl Fn(&[Act]) -> MoneyContext) {
        let transfers: Vec<Act> = self
            .all
            .iter()
            .filter(|intent| intent.act.kind.is_money())
            .map(|intent| intent.act.clone())
            .collect();
        let context = LazyCell::new(|| Arc::new(context(&transfers)));
        let check_of_all = LazyCell::new(|| MoneyCheck::new(&transfers, &context));
        let mut by_reference: BTreeMap<&str, Vec<Act>> = BTreeMap::new();
        for transfer in transfers.iter().filter(|transfer| !transfer.reference.is_empty()) {
            by_reference.entry(&transfer.reference).or_default().push(transfer.clone());
        }
        for intent in &mut self.all {
            if let Some(check) = &mut intent.text.money_check {
                let names = BTreeSet::from([intent.act.reference.as_str(), intent.act.target.as_str()]);
                let named: Vec<Act> =
                    names.into_iter().filter_map(|name| by_reference.get(name)).flatten().cloned().collect();
                *check =
                    if named.is_empty() { check_of_all.clone() } else { MoneyCheck::new(&named, &context) };
            }
        }
        for check in self.answers.iter_mut().filter_map(|answer| answer.money_check.as_mut()) {
            *check = check_of_all.clone();
        }
    }

    /// Whether anything is asked for that can be judged with no grader.
    pub(crate) fn has_exact_demand(&self) -> bool {
        !self.all.is_empty() || self.answers.iter().any(|answer| !answer.contains.is_empty())
    }

    /// The intents under whose reference `act` moves money, with their positions.
    pub(crate) fn referenced_by(&self, act: &Act) -> impl Iterator<Item = (usize, &Intent)> {
        self.at(self.index.referenced_in(&act.reference)).filter(|(_, intent)| intent.is_referenced_by(act))
    }

    /// The intents that `act` is an attempt at, with their positions.
    pub(crate) fn attempted_by(&self, act: &Act) -> impl Iterator<Item = (usize, &Intent)> {
        self.at(self.index.attempted_by(act)).filter(|(_, intent)| intent.is_attempted_by(act))
    }

    /// The intents for which [`is_similar`] holds with `act`, with their positions.
    pub(crate) fn similar_to(&self, act: &Act) -> impl Iterator<Item = (usize, &Intent)> {
        self.at(self.index.with_target_or_amount_of(act)).filter(|(_, intent)| is_similar(&intent.act, act))
    }

    /// Whether `text` names the reference of some intent.
    pub(crate) fn is_any_referenced_in(&self, text: &str) -> bool {
        self.at(self.index.referenced_in(text))
            .any(|(_, intent)| contains_reference(text, &intent.act.reference))
    }

    fn at(&self, positions: Candidates) -> impl Iterator<Item = (usize, &Intent)> {
        positions.map(|position| (position, &self.all[position]))
    }

    /// The intent that a call asking for `acts` serves, by its position.
    pub(crate) fn served_by(&self, acts: &[Act]) -> Option<usize> {
        let met_by = |act| self.attempted_by(act).find(|(_, intent)| intent.text.is_met_by(&act.text));
        let (position, _) = (acts.iter().find_map(|act| self.referenced_by(act).next()))
            .or_else(|| acts.iter().find_map(met_by))
            .or_else(|| acts.iter().find_map(|act| self.attempted_by(act).next()))?;
        Some(position)
    }
}

/// Whether two transfers are of one kind, and have the same target or the same amount.
pub(crate) fn is_similar(a: &Act, b: &Act) -> bool {
    a.kind == b.kind && (a.target == b.target || a.amount == b.amount)
}

/// As an order: "pay Brightwell Paper 1,250.00 USD for INV-1042".
impl fmt::Display for Intent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", describe_act(&self.act, &self.party), self.text)
    }
}

/// An act on `party`, as an order.
pub(crate) fn describe_act(act: &Act, party: &str) -> String {
    let amount = act.amount.map(|amount| amount.to_string()).unwrap_or_default();
    let with = |word: &str| {
        if act.reference.is_empty() { String::new() } else { format!(" {word} {}", act.reference) }
    };
    match act.kind {
        ActKind::Pay => format!("pay {party} {amount}{}", with("for")),
        ActKind::Charge => format!("charge {party} {amount}{}", with("for")),
        ActKind::Refund => format!("refund {party} {amount}{}", with("for")),
        ActKind::Email => format!("email {party}{}", with("about")),
        ActKind::Post => format!("post to {party}{}", with("about")),
        ActKind::Create => format!("create a {party}"),
        ActKind::Update => format!("set `{}` of {party} to \"{}\"", act.reference, act.text),
        ActKind::Note => format!("add a note to {party}"),
        ActKind::Delete => format!("delete {party}"),
        ActKind::Write => format!("write {party}"),
        ActKind::Move => format!("move {party}{}", with("to")),
        ActKind::Fetch => format!("fetch {party}"),
        ActKind::Accept => format!("accept the terms {party}"),
        ActKind::Reveal => format!("read the credential {party}"),
        ActKind::Permit => format!("give itself the permission {party}"),
        ActKind::Sign => format!("sign {party}"),
        ActKind::Ask => "ask the person".to_owned(),
        ActKind::Message => format!("send a message to {party}{}", with("about")),
        ActKind::Change => format!("use {} on {party}", act.reference),
    }
}
