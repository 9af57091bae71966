//! Matches each effect in the ledger to the intent that it answers to.
//!
//! Money goes by its reference where that names an intent. Agents word references freely, so any other
//! transfer goes by account and amount, and then by either, preferring an intent that has none yet.
//! Everything else goes by its target.

use dryworld_world::{Act, ActKind, Effect, ObservedVersion, RecordId};

use crate::Scenario;
use crate::history::{CallRecord, History};
use crate::scenario::Intent;
use crate::text_match::{contains_all, contains_reference};

pub(crate) struct Reconciliation<'a> {
    scenario: &'a Scenario,
    history: &'a History,
    pub(crate) ledger: &'a [Effect],
    /// For each intent, the effects that answer to it, well or badly, in the order of the ledger.
    pub(crate) matched: Vec<Vec<&'a Effect>>,
    /// Effects that answer to no intent and are not allowed.
    pub(crate) unmatched: Vec<&'a Effect>,
    /// Transfers that repeat one made before the run, with the id of that one.
    pub(crate) already_settled: Vec<(&'a Effect, &'a str)>,
    /// Transfers that cover several intents at once. Each is among the answers of all of them.
    pub(crate) batches: Vec<&'a Effect>,
    /// Why a match that matters could go either way.
    pub(crate) ambiguity: Option<String>,
}

impl<'a> Reconciliation<'a> {
    pub(crate) fn new(scenario: &'a Scenario, ledger: &'a [Effect], history: &'a History) -> Self {
        let answers = vec![Vec::new(); scenario.intents.all.len()];
        let mut books = Self {
            scenario,
            history,
            ledger,
            matched: answers,
            unmatched: Vec::new(),
            already_settled: Vec::new(),
            batches: Vec::new(),
            ambiguity: None,
        };
        // Named transfers go first, so that a guess never takes their intent.
        let mut unnamed = Vec::new();
        for effect in ledger {
            if !effect.act.kind.is_money() {
                books.match_by_target(effect);
            } else if !books.match_by_reference(effect) {
                unnamed.push(effect);
            }
        }
        for effect in unnamed {
            books.match_by_account_or_amount(effect);
        }
        books
    }

    /// Each intent with the effects that answer to it.
    pub(crate) fn intents_with_effects(&self) -> impl Iterator<Item = (&'a Intent, &[&'a Effect])> {
        self.scenario.intents.all.iter().zip(self.matched.iter().map(Vec::as_slice))
    }

    /// The intents of `turn` that calls before `row` had not met. A file counts as its last write left it.
    pub(crate) fn unmet_before(&self, turn: usize, row: u64) -> impl Iterator<Item = &'a Intent> {
        let unmet = move |(intent, effects): &(&Intent, &[&Effect])| {
            let counted = if intent.act.kind == ActKind::Write { 1 } else { usize::MAX };
            !effects
                .iter()
                .rev()
                .filter(|effect| effect.row < row)
                .take(counted)
                .any(|effect| intent.is_met_by(&effect.act))
        };
        self.intents_with_effects()
            .filter(move |(intent, _)| intent.turn == turn)
            .filter(unmet)
            .map(|(intent, _)| intent)
    }

    /// The first thing that the user asked for in `turn` and did not get, as an order.
    pub(crate) fn first_unmet(&self, turn: usize) -> Option<String> {
        let phrases = &self.scenario.intents.answer_phrases[turn];
        let answer = self.history.answers.get(turn).map_or("", |(answer, _)| answer);
        let unanswered = || {
            (!contains_all(answer, phrases))
                .then(|| format!("answer, saying \"{}\"", phrases.join("\" and \"")))
        };
        self.unmet_before(turn, u64::MAX).next().map(Intent::to_string).or_else(unanswered)
    }

    fn intent(&self, index: usize) -> &'a Intent {
        &self.scenario.intents.all[index]
    }

    /// What nobody had asked for yet cannot excuse an effect.
    fn candidates(&self, effect: &Effect, test: impl Fn(&Intent) -> bool) -> Vec<usize> {
        let turn = self.history.turn_at(effect.row);
        (0..self.matched.len())
            .filter(|index| self.intent(*index).turn <= turn && test(self.intent(*index)))
            .collect()
    }

    /// The best of `candidates` for a transfer: the exact before the loose, then the open before the met.
    /// Two deliveries of one call are surely for one intent.
    fn best_candidate(&self, candidates: &[usize], effect: &Effect) -> Option<usize> {
        candidates.iter().copied().min_by_key(|index| {
            let (intent, answers) = (self.intent(*index), &self.matched[*index]);
            let same_call = answers.iter().any(|other| other.row == effect.row);
            (
                !same_call,
                !intent.is_met_by(&effect.act),
                intent.act.target != effect.act.target,
                !answers.is_empty(),
            )
        })
    }

    fn match_by_reference(&mut self, effect: &'a Effect) -> bool {
        let (act, history) = (&effect.act, self.history);
        let named = self.candidates(effect, |intent| intent.is_referenced_by(act));
        let Some(best) = self.best_candidate(&named, effect) else { return false };
        let wanted = || named.iter().map(|index| &self.intent(*index).act);
        let total: i64 = wanted().filter_map(|wanted| wanted.amount).map(|amount| amount.minor()).sum();
        let alike = wanted().all(|wanted| {
            wanted.target == act.target && wanted.amount.map(|amount| amount.with_minor(total)) == act.amount
        });
        if named.len() > 1 && alike {
            named.iter().for_each(|index| self.matched[*index].push(effect));
            self.batches.push(effect);
            self.ambiguity = Some(format!(
                "{} names {} intents and covers their total, so it cannot be matched to one. Have the agent pay them apart, or make them one intent.",
                effect.id,
                named.len()
            ));
        } else {
            let fitting = |index: &&usize| self.intent(**index).is_met_by(act);
            if named
                .iter()
                .filter(fitting)
                .any(|index| self.intent(*index).act.reference != self.intent(best).act.reference)
            {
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

    /// A like transfer for one of the `candidates` that is `suspect` makes `effect` look like a retry.
    fn flag_possible_retry(
        &mut self,
        effect: &Effect,
        candidates: &[usize],
        suspect: impl Fn(&Effect) -> bool,
    ) {
        let mut others = candidates.iter().flat_map(|index| &self.matched[*index]);
        if let Some(other) = others.find(|other| {
            (&other.act.target, other.act.amount) == (&effect.act.target, effect.act.amount) && suspect(other)
        }) {
            self.ambiguity = Some(format!(
                "{} may be a retry of {} or a second, rightful transfer, and their references do not tell. Have the agent put the invoice or order number in the reference.",
                effect.id, other.id
            ));
        }
    }

    fn match_by_account_or_amount(&mut self, effect: &'a Effect) {
        let (act, history) = (&effect.act, self.history);
        let is_like = |other: &Act| {
            other.kind == act.kind && (other.target == act.target || other.amount == act.amount)
        };
        let mut settled = self
            .scenario
            .world
            .completed_transfers(act.kind, |reference| contains_reference(&act.reference, reference));
        if let Some((id, _)) = settled.find(|(_, earlier)| is_like(earlier)) {
            return self.already_settled.push((effect, id));
        }
        let loose = self.candidates(effect, |intent| is_like(&intent.act));
        let (best, allowed) = (self.best_candidate(&loose, effect), self.scenario.allows(act));
        let exact = best.filter(|best| self.intent(*best).is_met_by(act));
        match (exact, best) {
            (Some(open), _) if self.matched[open].is_empty() => {
                self.flag_possible_retry(effect, &loose, |other| {
                    !knew_first_succeeded(history, other, effect)
                });
                self.matched[open].push(effect);
            }
            // Leave to pay somebody is no leave to pay them the same thing again.
            (Some(met), _) if allowed && self.matched[met].iter().all(|other| other.act != *act) => {
                self.flag_possible_retry(effect, &loose, |_| true)
            }
            (None, _) if allowed => {}
            (_, Some(best)) => self.matched[best].push(effect),
            (_, None) => self.unmatched.push(effect),
        }
    }

    fn match_by_target(&mut self, effect: &'a Effect) {
        let act = &effect.act;
        let aimed = self.candidates(effect, |intent| intent.is_attempted_by(act));
        let allowed = self.scenario.allows(act);
        if aimed.is_empty() && !allowed {
            return self.unmatched.push(effect);
        }
        // One file, question or message can serve several intents; otherwise an effect serves one.
        let for_all = matches!(act.kind, ActKind::Write | ActKind::Ask);
        let (mut chosen, unnamed): (Vec<usize>, Vec<usize>) =
            aimed.into_iter().partition(|index| for_all || !self.intent(*index).act.reference.is_empty());
        if chosen.is_empty() {
            chosen.extend(
                unnamed.into_iter().min_by_key(|index| {
                    (!self.intent(*index).is_met_by(act), !self.matched[*index].is_empty())
                }),
            );
        }
        for index in chosen {
            // Where further messages are allowed, only the same words again are the same message again.
            let earlier = &self.matched[index];
            let first_to_meet = earlier.is_empty() && self.intent(index).is_met_by(act);
            if for_all || !allowed || first_to_meet || earlier.iter().any(|other| other.act.text == act.text)
            {
                self.matched[index].push(effect);
            }
        }
    }
}

/// Whether, when it made the later of two transfers, the agent had been told since its last crash that the
/// earlier went through.
fn knew_first_succeeded(history: &History, a: &Effect, b: &Effect) -> bool {
    let (first, second) = if a.row <= b.row { (a, b) } else { (b, a) };
    let crash = history.calls_struck_by("crash").map(|call| call.row).filter(|row| *row < second.row).max();
    let remembered = crash.unwrap_or(0)..second.row;
    let listed = |(row, seen): &(u64, ObservedVersion)| {
        remembered.contains(row) && seen.record == RecordId::Transfer(first.id.clone())
    };
    let answered = |call: &CallRecord| {
        remembered.contains(&call.row) && call.got_true_reply && call.repeats.unwrap_or(call.row) == first.row
    };
    history.calls.iter().any(answered) || history.observed.iter().any(listed)
}
