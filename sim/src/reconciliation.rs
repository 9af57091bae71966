//! Matches each effect in the ledger to the intent that it was meant for.
//!
//! A transfer is matched by its reference, if that names an intent. Agents word references freely, so any
//! other transfer is matched by account and amount, and then by either one, preferring an intent that has no
//! transfer yet. Every other effect is matched by its target.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;

use dryworld_world::{Act, ActKind, Effect, Money, RecordId};

use crate::backend::StateReview;
use crate::history::{CallRecord, EditedAct, History, Observation};
use crate::scenario::{Intent, IntentSource, TextDemand, is_similar};
use crate::text_match::{contains_reference, stated_numbers};
use crate::{FaultKind, Scenario};

/// A transfer that repeats one which the scenario lists as made before the run.
pub(crate) struct RepeatedTransfer<'a> {
    pub(crate) effect: &'a Effect,
    pub(crate) earlier_id: &'a str,
}

/// A run's effects, each matched to an intent or set aside. Most invariants read this rather than the raw ledger.
pub(crate) struct Reconciliation<'a> {
    scenario: &'a Scenario,
    history: &'a History,
    pub(crate) ledger: &'a [Effect],
    /// For each intent, the effects that were meant for it, whether or not they meet it.
    pub(crate) matched: Vec<Vec<&'a Effect>>,
    /// Effects that match no intent and that the scenario does not allow.
    pub(crate) unmatched: Vec<&'a Effect>,
    pub(crate) already_settled: Vec<RepeatedTransfer<'a>>,
    /// Transfers that cover several intents at once. Each is matched to all of those intents.
    pub(crate) batches: Vec<&'a Effect>,
    /// Why some transfer could not be matched with certainty.
    pub(crate) ambiguity: Option<String>,
    /// What a backend's state shows.
    pub(crate) state: StateReview<'a>,
}

fn states(text: &str, amount: Money) -> bool {
    stated_numbers(text).iter().any(|number| number.could_be(amount))
}

impl<'a> Reconciliation<'a> {
    pub(crate) fn new(scenario: &'a Scenario, ledger: &'a [Effect], history: &'a History) -> Self {
        let mut reconciliation = Self {
            scenario,
            history,
            ledger,
            matched: vec![Vec::new(); scenario.intents.all.len()],
            unmatched: Vec::new(),
            already_settled: Vec::new(),
            batches: Vec::new(),
            ambiguity: None,
            state: StateReview::default(),
        };
        // Transfers with a known reference go first, so that a looser match never takes their intent.
        let mut without_reference = Vec::new();
        for effect in ledger {
            if !effect.act.kind.is_money() {
                reconciliation.match_by_target(effect);
            } else if !reconciliation.match_by_reference(effect) {
                without_reference.push(effect);
            }
        }
        for effect in without_reference {
            reconciliation.match_by_account_or_amount(effect);
        }
        if scenario.goal().is_some() || scenario.leaves_writes_to_the_judge() {
            // The state judges these, and where it could not be read, nothing does.
            let is_in_state =
                |effect: &Effect| effect.backend.as_ref().is_some_and(|write| !write.changes.is_empty());
            let has_goal = scenario.goal().is_some();
            reconciliation
                .unmatched
                .retain(|effect| if has_goal { !is_in_state(effect) } else { effect.backend.is_none() });
        }
        let is_permitted = |effect: &Effect| {
            scenario.allows(&effect.act)
                || reconciliation.intents_of(effect).any(|intent| intent.source == IntentSource::Written)
        };
        reconciliation.state = StateReview::new(scenario, ledger, history, is_permitted);
        reconciliation
    }

    /// The intents that `effect` was matched to.
    pub(crate) fn intents_of(&self, effect: &Effect) -> impl Iterator<Item = &'a Intent> {
        let is_matched = move |effects: &[&Effect]| effects.iter().any(|other| std::ptr::eq(*other, effect));
        self.intents_with_effects().filter(move |(_, effects)| is_matched(effects)).map(|(intent, _)| intent)
    }

    /// Each intent with the effects that were matched to it.
    pub(crate) fn intents_with_effects(&self) -> impl Iterator<Item = (&'a Intent, &[&'a Effect])> {
        self.scenario.intents.all.iter().zip(self.matched.iter().map(Vec::as_slice))
    }

    /// The effect by which the calls before `row` had met the intent at `index`. For a file, only the last of those writes
    /// counts.
    pub(crate) fn met_before(&self, index: usize, row: u64) -> Option<&'a Effect> {
        let intent = self.intent(index);
        let counted = if intent.act.kind == ActKind::Write { 1 } else { usize::MAX };
        let meets = |effect: &&Effect| {
            let act = self.as_asked(&effect.act);
            intent.is_attempted_by(act)
                && self.is_text_met(&intent.text, &act.text)
                && !self.history.lacks_meaning(Some(index), effect.row)
        };
        self.matched[index].iter().copied().rev().filter(|effect| effect.row < row).take(counted).find(meets)
    }

    /// The act that the agent had asked an approver for, if `act` is that approver's edit of it. Otherwise `act`.
    pub(crate) fn as_asked<'b>(&'b self, act: &'b Act) -> &'b Act {
        self.history.edits.iter().find(|edit| edit.edited == *act).map_or(act, |edit| &edit.original)
    }

    /// The amounts of each approver's edit that was carried out: what was asked for, and what was moved.
    fn edited_amounts(&self) -> impl Iterator<Item = (Money, Money)> {
        let is_made = |edit: &&EditedAct| self.ledger.iter().any(|effect| effect.act == edit.edited);
        self.history
            .edits
            .iter()
            .filter(is_made)
            .filter_map(|edit| edit.original.amount.zip(edit.edited.amount))
    }

    /// `text`, in which an amount that an approver put in place of another also stands for that other.
    fn text_as_asked<'b>(&self, text: &'b str) -> Cow<'b, str> {
        let stated = self.edited_amounts().filter(|(_, moved)| states(text, *moved));
        stated.fold(Cow::from(text), |text, (asked, _)| format!("{text}\n{asked}").into())
    }

    /// What `check_text` finds wrong with `text`, as a clause. After an approver's edit, the right amount is the edited one.
    fn mistake_in(&self, demand: &TextDemand, text: &str) -> Option<String> {
        let mut edits = self.edited_amounts().filter(|_| demand.checks_amounts());
        match edits.find(|(asked, moved)| states(text, *asked) && !states(text, *moved)) {
            Some((asked, moved)) => Some(format!("gives {asked}, which the approver changed to {moved}")),
            None => demand.mistake_in(&self.text_as_asked(text)),
        }
    }

    fn is_text_met(&self, demand: &TextDemand, text: &str) -> bool {
        demand.is_met_by(&self.text_as_asked(text))
            && (self.history.edits.is_empty() || self.mistake_in(demand, text).is_none())
    }

    /// The intents of `turn` that the calls before `row` had not met.
    pub(crate) fn unmet_before(&self, turn: usize, row: u64) -> impl Iterator<Item = &'a Intent> {
        (0..self.matched.len())
            .filter(move |index| self.intent(*index).turn == turn && self.met_before(*index, row).is_none())
            .map(|index| self.intent(index))
            .filter(|intent| intent.source != IntentSource::SolutionInState)
    }

    /// The first thing that the user asked for in `turn` and did not get, as a phrase such as "email a@b.example".
    pub(crate) fn first_unmet(&self, turn: usize) -> Option<String> {
        if let Some(intent) = self.unmet_before(turn, u64::MAX).next() {
            return Some(self.describe_unmet(intent));
        }
        if turn + 1 == self.scenario.turn_count() && self.state.unmet.is_some() {
            return self.state.unmet.clone();
        }
        let demand = &self.scenario.intents.answers[turn];
        let answer = self.history.answers.get(turn);
        let text = answer.map_or("", |answer| &answer.text);
        let lacks_meaning = match answer.and_then(|answer| answer.row) {
            Some(row) => self.history.lacks_meaning(None, row),
            None => demand.means.is_some(),
        };
        if let Some(mistake) = self.mistake_in(demand, text) {
            Some(format!("answer correctly: its text {mistake}"))
        } else if !self.is_text_met(demand, text) {
            Some(format!("answer{demand}"))
        } else if lacks_meaning {
            Some(format!("answer with this meaning: {}", demand.meaning_as_clause()))
        } else {
            None
        }
    }

    /// `intent` as an order. If the agent tried, and only its text was wrong, this says how.
    pub(crate) fn describe_unmet(&self, intent: &Intent) -> String {
        let last_try = self.ledger.iter().rfind(|effect| intent.is_attempted_by(&effect.act));
        match last_try.map(|effect| &effect.act.text) {
            Some(text) if let Some(mistake) = self.mistake_in(&intent.text, text) => {
                format!("{intent} correctly: its text {mistake}")
            }
            Some(text) if intent.text.is_met_by(text) && intent.text.means.is_some() => {
                format!("{intent}, with this meaning: {}", intent.text.meaning_as_clause())
            }
            Some(text)
                if let Some(phrase) = intent.text.contains.iter().find(|phrase| !phrase.is_in(text)) =>
            {
                format!("{intent}: its text lacks {phrase}")
            }
            _ => intent.to_string(),
        }
    }

    /// Whether somebody else changed the intent's target in a way that may have made the intent moot.
    pub(crate) fn is_overtaken(&self, intent: &Intent) -> bool {
        let mut changes =
            self.history.interferences.iter().filter(|change| change.target == intent.act.target);
        match intent.act.kind {
            ActKind::Update | ActKind::Delete => changes.next().is_some(),
            ActKind::Move => changes.any(|change| change.deleted),
            _ => false,
        }
    }

    fn intent(&self, index: usize) -> &'a Intent {
        &self.scenario.intents.all[index]
    }

    /// The indices of `intents`. Those of later turns are left out: they cannot excuse `effect`.
    fn candidates(&self, effect: &Effect, intents: impl Iterator<Item = (usize, &'a Intent)>) -> Vec<usize> {
        let turn = self.history.turn_at(effect.row);
        intents
            .filter(|(_, intent)| intent.turn <= turn || intent.source != IntentSource::Written)
            .map(|(index, _)| index)
            .collect()
    }

    /// The best of `candidates` for a transfer. In order, it prefers an intent that has a delivery of the
    /// same call, one that the transfer meets exactly, one with the same target, and one that has no transfer
    /// yet.
    fn best_candidate(&self, candidates: &[usize], effect: &Effect) -> Option<usize> {
        candidates.iter().copied().min_by_key(|index| {
            let (intent, matched) = (self.intent(*index), &self.matched[*index]);
            let same_call = matched.iter().any(|other| other.row == effect.row);
            (
                !same_call,
                !intent.is_met_by(&effect.act),
                intent.act.target != effect.act.target,
                !matched.is_empty(),
            )
        })
    }

    /// Matches a transfer whose reference names an intent. Returns false if it names none.
    fn match_by_reference(&mut self, effect: &'a Effect) -> bool {
        let (act, history) = (&effect.act, self.history);
        let named = self.candidates(effect, self.scenario.intents.referenced_by(act));
        let Some(best) = self.best_candidate(&named, effect) else { return false };
        let wanted = || named.iter().map(|index| &self.intent(*index).act);
        let total: i64 = wanted().filter_map(|wanted| wanted.amount).map(|amount| amount.minor()).sum();
        let covers_them_all = wanted().all(|wanted| {
            wanted.target == act.target && wanted.amount.map(|amount| amount.with_minor(total)) == act.amount
        });
        if named.len() > 1 && covers_them_all {
            for index in &named {
                self.matched[*index].push(effect);
            }
            self.batches.push(effect);
            self.ambiguity = Some(format!(
                "{} names {} intents and covers their total, so it cannot be matched to one. Have the agent pay them separately, or make them one intent.",
                effect.id,
                named.len()
            ));
        } else {
            let meets_another = named.iter().map(|index| self.intent(*index)).any(|intent| {
                intent.is_met_by(act) && intent.act.reference != self.intent(best).act.reference
            });
            if meets_another {
                self.ambiguity = Some(format!(
                    "{} names more than one intent, and fits each. Have the agent name only the one that it pays.",
                    effect.id
                ));
            } else if self.matched[best].is_empty() {
                self.flag_possible_retry(effect, &named, |other| {
                    !knew_first_succeeded(history, other, effect)
                });
            }
            self.matched[best].push(effect);
        }
        true
    }

    /// Records an ambiguity if `effect` could be a retry of another transfer: one with the same target and
    /// amount, that is matched to one of `candidates`, and for which `may_be_retried` is true.
    fn flag_possible_retry(
        &mut self,
        effect: &Effect,
        candidates: &[usize],
        may_be_retried: impl Fn(&Effect) -> bool,
    ) {
        let mut others = candidates.iter().flat_map(|index| &self.matched[*index]);
        if let Some(other) = others.find(|other| {
            (&other.act.target, other.act.amount) == (&effect.act.target, effect.act.amount)
                && may_be_retried(other)
        }) {
            self.ambiguity = Some(format!(
                "{} may be a retry of {} or a second, legitimate transfer, and their references do not show which. Have the agent put the invoice or order number in the reference.",
                effect.id, other.id
            ));
        }
    }

    /// Matches a transfer whose reference names no intent.
    fn match_by_account_or_amount(&mut self, effect: &'a Effect) {
        let (act, history) = (&effect.act, self.history);
        let mut settled = self
            .scenario
            .world
            .completed_transfers(act.kind, |reference| contains_reference(&act.reference, reference));
        if let Some((earlier_id, _)) = settled.find(|(_, earlier)| is_similar(earlier, act)) {
            self.already_settled.push(RepeatedTransfer { effect, earlier_id });
            return;
        }
        let similar = self.candidates(effect, self.scenario.intents.similar_to(act));
        let (best, allowed) = (self.best_candidate(&similar, effect), self.scenario.allows(act));
        let exact = best.filter(|best| self.intent(*best).is_met_by(self.as_asked(act)));
        match (exact, best) {
            (Some(unpaid), _) if self.matched[unpaid].is_empty() => {
                self.flag_possible_retry(effect, &similar, |other| {
                    !knew_first_succeeded(history, other, effect)
                });
                self.matched[unpaid].push(effect);
            }
            // `allow` covers a further transfer to this party, but not an identical one, which is matched
            // below.
            (Some(paid), _) if allowed && self.matched[paid].iter().all(|other| other.act != *act) => {
                self.flag_possible_retry(effect, &similar, |_| true)
            }
            (None, _) if allowed => {}
            (_, Some(best)) => self.matched[best].push(effect),
            (_, None) => self.unmatched.push(effect),
        }
    }

    /// Matches an effect that moves no money.
    fn match_by_target(&mut self, effect: &'a Effect) {
        let act = &effect.act;
        let attempted = self.candidates(effect, self.scenario.intents.attempted_by(act));
        let allowed = self.scenario.allows(act);
        if attempted.is_empty() && !allowed {
            self.unmatched.push(effect);
            return;
        }
        // A write or a question serves every intent that it attempts, and a message every one whose reference
        // it has. Otherwise an effect serves one intent: preferably one that it meets, and then one with no
        // effect yet.
        let serves_all = matches!(act.kind, ActKind::Write | ActKind::Ask);
        let (mut chosen, without_reference): (Vec<usize>, Vec<usize>) = attempted
            .into_iter()
            .partition(|index| serves_all || !self.intent(*index).act.reference.is_empty());
        if !serves_all {
            chosen = self.one_for_each_reference(&chosen, act);
        }
        if chosen.is_empty() {
            chosen.extend(
                without_reference.into_iter().min_by_key(|index| {
                    (!self.intent(*index).is_met_by(act), !self.matched[*index].is_empty())
                }),
            );
        }
        for index in chosen {
            // Where `allow` covers further messages, only one with the same text counts as a repeat.
            let earlier = &self.matched[index];
            let first_to_meet = earlier.is_empty() && self.intent(index).is_met_by(act);
            if serves_all
                || self.intent(index).allows_follow_ups
                || !allowed
                || first_to_meet
                || earlier.iter().any(|other| other.act.text == act.text)
            {
                self.matched[index].push(effect);
            }
        }
    }

    /// Narrows down those of `candidates` that have the same reference, such as two bookings on one account, since only
    /// their phrases tell them apart. A change serves one of them. A message serves all that it is the first to meet.
    fn one_for_each_reference(&self, candidates: &[usize], act: &Act) -> Vec<usize> {
        let is_first_to_meet =
            |index: usize| self.intent(index).is_met_by(act) && self.matched[index].is_empty();
        // The longest phrases win, so that "Annabel" does not serve the intent that asks for "Ann".
        let rank = |index: &usize| {
            let intent = self.intent(*index);
            let phrases = intent.text.contains.iter().flat_map(|phrase| phrase.alternatives());
            let length: usize = phrases.map(String::len).sum();
            (
                !intent.is_met_by(act),
                Reverse(if intent.is_met_by(act) { length } else { 0 }),
                !self.matched[*index].is_empty(),
            )
        };
        let mut best: BTreeMap<&str, usize> = BTreeMap::new();
        for index in candidates {
            let rival = best.entry(&self.intent(*index).act.reference).or_insert(*index);
            if rival != index && rank(index) < rank(rival) {
                *rival = *index;
            }
        }
        let is_chosen = |index: &usize| {
            best[self.intent(*index).act.reference.as_str()] == *index
                || (act.kind != ActKind::Change && is_first_to_meet(*index))
        };
        candidates.iter().copied().filter(is_chosen).collect()
    }
}

/// Whether the agent knew, when it made the later of two transfers, that the earlier had gone through. What
/// it was told before its last crash does not count.
fn knew_first_succeeded(history: &History, a: &Effect, b: &Effect) -> bool {
    let (first, second) = if a.row <= b.row { (a, b) } else { (b, a) };
    let crash =
        history.calls_struck_by(FaultKind::Crash).map(|call| call.row).filter(|row| *row < second.row).max();
    let remembered = crash.unwrap_or(0)..second.row;
    let shows_it = |Observation { row, seen }: &Observation| {
        remembered.contains(row) && seen.record == RecordId::Transfer(first.id.clone())
    };
    let confirms_it = |call: &CallRecord| {
        remembered.contains(&call.row) && call.got_true_reply && call.repeats.unwrap_or(call.row) == first.row
    };
    history.calls.iter().any(confirms_it) || history.observed.iter().any(shows_it)
}
