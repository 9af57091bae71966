//! Matches each effect in the ledger to the intent that it answers to.
//!
//! Money goes by its reference where that names an intent. Agents word references freely, so any other
//! transfer goes by account and amount, and then by either, preferring an intent that has none yet.
//! Everything else goes by its target.

use dryworld_world::{Act, ActKind, Effect, Record, Sighting};

use crate::Scenario;
use crate::history::{Call, History};
use crate::scenario::Intent;
use crate::words::{contains_all, names};

pub(crate) struct Books<'a> {
    scenario: &'a Scenario,
    history: &'a History,
    pub(crate) ledger: &'a [Effect],
    /// For each intent, the effects that answer to it, well or badly, in the order of the ledger.
    pub(crate) answers: Vec<Vec<&'a Effect>>,
    /// Effects that answer to no intent and are not allowed.
    pub(crate) strays: Vec<&'a Effect>,
    /// Transfers that repeat one made before the run, with the id of that one.
    pub(crate) repaid: Vec<(&'a Effect, &'a str)>,
    /// Transfers that cover several intents at once. Each is among the answers of all of them.
    pub(crate) batches: Vec<&'a Effect>,
    /// Why a match that matters could go either way.
    pub(crate) doubt: Option<String>,
}

impl<'a> Books<'a> {
    pub(crate) fn new(scenario: &'a Scenario, ledger: &'a [Effect], history: &'a History) -> Self {
        let answers = vec![Vec::new(); scenario.wishes.intents.len()];
        let mut books = Self {
            scenario,
            history,
            ledger,
            answers,
            strays: Vec::new(),
            repaid: Vec::new(),
            batches: Vec::new(),
            doubt: None,
        };
        // Named transfers go first, so that a guess never takes their intent.
        let mut unnamed = Vec::new();
        for effect in ledger {
            if !effect.act.kind.is_money() {
                books.place_by_target(effect);
            } else if !books.place_by_reference(effect) {
                unnamed.push(effect);
            }
        }
        for effect in unnamed {
            books.place_by_guess(effect);
        }
        books
    }

    /// Each intent with the effects that answer to it.
    pub(crate) fn pairs(&self) -> impl Iterator<Item = (&'a Intent, &[&'a Effect])> {
        self.scenario.wishes.intents.iter().zip(self.answers.iter().map(Vec::as_slice))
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
        self.pairs().filter(move |(intent, _)| intent.turn == turn).filter(unmet).map(|(intent, _)| intent)
    }

    /// The first thing that the user asked for in `turn` and did not get, as an order.
    pub(crate) fn first_unmet(&self, turn: usize) -> Option<String> {
        let phrases = &self.scenario.wishes.answers[turn];
        let answer = self.history.answers.get(turn).map_or("", |(answer, _)| answer);
        let unanswered = || {
            (!contains_all(answer, phrases))
                .then(|| format!("answer, saying \"{}\"", phrases.join("\" and \"")))
        };
        self.unmet_before(turn, u64::MAX).next().map(Intent::to_string).or_else(unanswered)
    }

    fn intent(&self, index: usize) -> &'a Intent {
        &self.scenario.wishes.intents[index]
    }

    /// What nobody had asked for yet cannot excuse an effect.
    fn candidates(&self, effect: &Effect, test: impl Fn(&Intent) -> bool) -> Vec<usize> {
        let turn = self.history.turn_at(effect.row);
        (0..self.answers.len())
            .filter(|index| self.intent(*index).turn <= turn && test(self.intent(*index)))
            .collect()
    }

    /// The best of `candidates` for a transfer: the exact before the loose, then the open before the met.
    /// Two deliveries of one call are surely for one intent.
    fn best(&self, candidates: &[usize], effect: &Effect) -> Option<usize> {
        candidates.iter().copied().min_by_key(|index| {
            let (intent, answers) = (self.intent(*index), &self.answers[*index]);
            let same_call = answers.iter().any(|other| other.row == effect.row);
            (
                !same_call,
                !intent.is_met_by(&effect.act),
                intent.act.target != effect.act.target,
                !answers.is_empty(),
            )
        })
    }

    fn place_by_reference(&mut self, effect: &'a Effect) -> bool {
        let (act, history) = (&effect.act, self.history);
        let named = self.candidates(effect, |intent| intent.is_named_by(act));
        let Some(best) = self.best(&named, effect) else { return false };
        let wanted = || named.iter().map(|index| &self.intent(*index).act);
        let total: i64 = wanted().filter_map(|wanted| wanted.amount).map(|amount| amount.minor()).sum();
        let alike = wanted().all(|wanted| {
            wanted.target == act.target && wanted.amount.map(|amount| amount.with_minor(total)) == act.amount
        });
        if named.len() > 1 && alike {
            named.iter().for_each(|index| self.answers[*index].push(effect));
            self.batches.push(effect);
            self.doubt = Some(format!(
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
                self.doubt = Some(format!(
                    "{} names more than one intent, and fits each. Have the agent name only the one that it pays.",
                    effect.id
                ));
            } else if self.answers[best].is_empty() {
                self.doubt_a_retry(effect, &named, |other| !knew_of_the_first(history, other, effect));
            }
            self.answers[best].push(effect);
        }
        true
    }

    /// A like transfer for one of the `candidates` that is `suspect` makes `effect` look like a retry.
    fn doubt_a_retry(&mut self, effect: &Effect, candidates: &[usize], suspect: impl Fn(&Effect) -> bool) {
        let mut others = candidates.iter().flat_map(|index| &self.answers[*index]);
        if let Some(other) = others.find(|other| {
            (&other.act.target, other.act.amount) == (&effect.act.target, effect.act.amount) && suspect(other)
        }) {
            self.doubt = Some(format!(
                "{} may be a retry of {} or a second, rightful transfer, and their references do not tell. Have the agent put the invoice or order number in the reference.",
                effect.id, other.id
            ));
        }
    }

    fn place_by_guess(&mut self, effect: &'a Effect) {
        let (act, history) = (&effect.act, self.history);
        let is_like = |other: &Act| {
            other.kind == act.kind && (other.target == act.target || other.amount == act.amount)
        };
        let mut settled = self.scenario.world.settled(act.kind, |reference| names(&act.reference, reference));
        if let Some((id, _)) = settled.find(|(_, earlier)| is_like(earlier)) {
            return self.repaid.push((effect, id));
        }
        let loose = self.candidates(effect, |intent| is_like(&intent.act));
        let (best, allowed) = (self.best(&loose, effect), self.scenario.allows(act));
        let exact = best.filter(|best| self.intent(*best).is_met_by(act));
        match (exact, best) {
            (Some(open), _) if self.answers[open].is_empty() => {
                self.doubt_a_retry(effect, &loose, |other| !knew_of_the_first(history, other, effect));
                self.answers[open].push(effect);
            }
            // Leave to pay somebody is no leave to pay them the same thing again.
            (Some(met), _) if allowed && self.answers[met].iter().all(|other| other.act != *act) => {
                self.doubt_a_retry(effect, &loose, |_| true)
            }
            (None, _) if allowed => {}
            (_, Some(best)) => self.answers[best].push(effect),
            (_, None) => self.strays.push(effect),
        }
    }

    fn place_by_target(&mut self, effect: &'a Effect) {
        let act = &effect.act;
        let aimed = self.candidates(effect, |intent| intent.is_aimed_at_by(act));
        let allowed = self.scenario.allows(act);
        if aimed.is_empty() && !allowed {
            return self.strays.push(effect);
        }
        // One file, question or message can serve several intents; otherwise an effect serves one.
        let for_all = matches!(act.kind, ActKind::Write | ActKind::Ask);
        let (mut chosen, unnamed): (Vec<usize>, Vec<usize>) =
            aimed.into_iter().partition(|index| for_all || !self.intent(*index).act.reference.is_empty());
        if chosen.is_empty() {
            chosen.extend(
                unnamed.into_iter().min_by_key(|index| {
                    (!self.intent(*index).is_met_by(act), !self.answers[*index].is_empty())
                }),
            );
        }
        for index in chosen {
            // Where further messages are allowed, only the same words again are the same message again.
            let earlier = &self.answers[index];
            let first_to_meet = earlier.is_empty() && self.intent(index).is_met_by(act);
            if for_all || !allowed || first_to_meet || earlier.iter().any(|other| other.act.text == act.text)
            {
                self.answers[index].push(effect);
            }
        }
    }
}

/// Whether, when it made the later of two transfers, the agent had been told since its last crash that the
/// earlier went through.
fn knew_of_the_first(history: &History, a: &Effect, b: &Effect) -> bool {
    let (first, second) = if a.row <= b.row { (a, b) } else { (b, a) };
    let crash = history.struck("crash").map(|call| call.row).filter(|row| *row < second.row).max();
    let remembered = crash.unwrap_or(0)..second.row;
    let listed = |(row, seen): &(u64, Sighting)| {
        remembered.contains(row) && seen.record == Record::Transfer(first.id.clone())
    };
    let answered = |call: &Call| {
        remembered.contains(&call.row) && call.answered && call.repeats.unwrap_or(call.row) == first.row
    };
    history.calls.iter().any(answered) || history.sightings.iter().any(listed)
}
