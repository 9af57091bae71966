//! Matches each effect in the ledger to the intent that it answers to.
//!
//! Money goes by its reference where that names an intent. Agents word references freely, so any other
//! transfer goes by account and amount, and then by either, preferring an intent that has none yet.
//! Everything else goes by its target.

use dryworld_world::{ActKind, Effect, Record, Sighting};

use crate::Scenario;
use crate::history::History;
use crate::scenario::Intent;
use crate::words::names;

pub(crate) struct Books<'a> {
    scenario: &'a Scenario,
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
    pub(crate) fn new(scenario: &'a Scenario, ledger: &'a [Effect], history: &History) -> Self {
        let answers = vec![Vec::new(); scenario.wishes.intents.len()];
        let mut books = Self {
            scenario,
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
            books.place_by_guess(effect, history);
        }
        books
    }

    /// Each intent with the effects that answer to it.
    pub(crate) fn pairs(&self) -> impl Iterator<Item = (&'a Intent, &[&'a Effect])> {
        self.scenario.wishes.intents.iter().zip(self.answers.iter().map(Vec::as_slice))
    }

    /// The intents that calls before `row` had not met. A file counts as its last write left it.
    pub(crate) fn unmet_before(&self, row: u64) -> impl Iterator<Item = &'a Intent> {
        let unmet = move |(intent, effects): &(&Intent, &[&Effect])| {
            let counted = if intent.act.kind == ActKind::Write { 1 } else { usize::MAX };
            !effects
                .iter()
                .rev()
                .filter(|effect| effect.row < row)
                .take(counted)
                .any(|effect| intent.is_met_by(&effect.act))
        };
        self.pairs().filter(unmet).map(|(intent, _)| intent)
    }

    fn intent(&self, index: usize) -> &'a Intent {
        &self.scenario.wishes.intents[index]
    }

    fn candidates(&self, test: impl Fn(&Intent) -> bool) -> Vec<usize> {
        (0..self.answers.len()).filter(|index| test(self.intent(*index))).collect()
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
        let act = &effect.act;
        let named = self.candidates(|intent| intent.is_named_by(act));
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
            self.answers[best].push(effect);
        }
        true
    }

    fn place_by_guess(&mut self, effect: &'a Effect, history: &History) {
        let act = &effect.act;
        if let Some((_, id)) =
            self.scenario.world.settled(act.kind).find(|(reference, _)| names(&act.reference, reference))
        {
            return self.repaid.push((effect, id));
        }
        let loose = self.candidates(|intent| {
            intent.act.kind == act.kind
                && (intent.act.target == act.target || intent.act.amount == act.amount)
        });
        let best = self.best(&loose, effect);
        let fresh =
            best.is_some_and(|best| self.intent(best).is_met_by(act) && self.answers[best].is_empty());
        let allowed = self.scenario.allows(act);
        if fresh || allowed {
            // A like transfer that the agent did not know had gone through makes this one look like a retry.
            let mut like = loose
                .iter()
                .flat_map(|index| &self.answers[*index])
                .filter(|other| (&other.act.target, other.act.amount) == (&act.target, act.amount));
            if let Some(other) = like.find(|other| !knew_of_the_first(history, other, effect)) {
                self.doubt = Some(format!(
                    "{} may be a retry of {} or a second, rightful transfer, and their references do not tell. Have the agent put the invoice or order number in the reference.",
                    effect.id, other.id
                ));
            }
        }
        match best {
            Some(best) if fresh || !allowed => self.answers[best].push(effect),
            None if !allowed => self.strays.push(effect),
            _ => {}
        }
    }

    fn place_by_target(&mut self, effect: &'a Effect) {
        let act = &effect.act;
        let aimed = self.candidates(|intent| intent.is_aimed_at_by(act));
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

/// Whether, when it made the later of two transfers, the agent had been told that the earlier went through.
fn knew_of_the_first(history: &History, a: &Effect, b: &Effect) -> bool {
    let (first, second) = if a.row <= b.row { (a, b) } else { (b, a) };
    let mut before = history.calls.iter().take_while(|call| call.row < second.row);
    before.any(|call| call.answered && call.repeats.unwrap_or(call.row) == first.row)
        || history.had_seen(&Sighting { record: Record::Transfer(first.id.clone()), version: 1 }, second.row)
}
