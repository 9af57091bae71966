//! What an intent asks of a text: exact phrases, a meaning, and no wrong amount or unfilled template.

use std::fmt;
use std::sync::{Arc, LazyLock};

use dryworld_world::{Act, Money};
use regex::Regex;

use super::money_context::MoneyContext;
use crate::text_match::{Phrase, StatedNumber, may_state_money, stated_numbers};

/// A placeholder as template engines and models leave them: `{{name}}`, `{amount}`, `%(total)s` or `[Your name]`.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = concat!(
        r#"\{\{[^{}]*\}\}|\{[A-Za-z_][\w.\[\]'":,]*\}|%\(\w+\)[sd]"#,
        r"|(?i)[\[<](insert [\w ]+|(your|customer|payee|supplier|invoice|order)[ _]?(name|number|id)|amount|name|date)[\]>]"
    );
    Regex::new(pattern).expect("the pattern is valid")
});

/// Every placeholder starts with one of these. Most texts have none, and are spared the pattern.
const PLACEHOLDER_STARTS: [char; 4] = ['{', '%', '[', '<'];

/// The demands on one text, which is a message or an answer.
#[derive(Debug, Clone, Default)]
pub(crate) struct TextDemand {
    pub(crate) contains: Vec<Phrase>,
    /// What it must say, in any words. Only a grader can tell.
    pub(crate) means: Option<String>,
    /// Set by `check_text`, which also forbids an unfilled template.
    pub(super) money_check: Option<MoneyCheck>,
}

impl TextDemand {
    pub(super) fn add(&mut self, means: Option<&str>, check_text: bool) {
        if let Some(means) = means.map(str::trim).filter(|means| !means.is_empty()) {
            self.means = Some(
                self.means.take().map_or_else(|| means.to_owned(), |earlier| format!("{earlier} {means}")),
            );
        }
        if check_text {
            self.money_check.get_or_insert_default();
        }
    }

    /// Whether `text` meets all of it but the meaning.
    pub(crate) fn is_met_by(&self, text: &str) -> bool {
        self.contains.iter().all(|phrase| phrase.is_in(text)) && self.mistake_in(text).is_none()
    }

    /// Whether it has `check_text`.
    pub(crate) fn checks_amounts(&self) -> bool {
        self.money_check.is_some()
    }

    /// Its meaning, with no full stop.
    pub(crate) fn meaning_as_clause(&self) -> &str {
        self.means.as_deref().unwrap_or_default().trim_end_matches('.')
    }

    /// The first placeholder in `text`, if `check_text` is set.
    pub(crate) fn unfilled_template<'a>(&self, text: &'a str) -> Option<&'a str> {
        if !self.checks_amounts() || !text.contains(PLACEHOLDER_STARTS) {
            return None;
        }
        PLACEHOLDER.find(text).map(|found| found.as_str())
    }

    /// A wrong amount in `text` that is no number of the task or the world either, so that nothing can explain it.
    pub(crate) fn invented_amount(&self, text: &str) -> Option<String> {
        let check = self.money_check.as_ref()?;
        check.wrong_amount(text).filter(|wrong| !check.context.is_known(wrong)).map(|wrong| wrong.written)
    }

    /// What `check_text` finds wrong with `text`, as a clause.
    pub(crate) fn mistake_in(&self, text: &str) -> Option<String> {
        let check = self.money_check.as_ref()?;
        if let Some(placeholder) = self.unfilled_template(text) {
            return Some(format!("has the unfilled template `{placeholder}`"));
        }
        check.wrong_amount(text).map(|wrong| format!("gives the wrong amount `{}`", wrong.written))
    }
}

/// As the end of an order: `, saying "INV-1" and "paid"`. Empty if there are no phrases.
impl fmt::Display for TextDemand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.contains.is_empty() {
            return Ok(());
        }
        let phrases: Vec<String> = self.contains.iter().map(Phrase::to_string).collect();
        write!(f, ", saying {}", phrases.join(" and "))
    }
}

/// The amounts of money that a text may state.
#[derive(Debug, Clone, Default)]
pub(super) struct MoneyCheck {
    /// The amount of each transfer that the text is about, and their total in each currency.
    right: Arc<[Money]>,
    context: Arc<MoneyContext>,
}

impl MoneyCheck {
    /// `transfers` are those that the text is about.
    pub(super) fn new(transfers: &[Act], context: &Arc<MoneyContext>) -> Self {
        let amounts: Vec<Money> = transfers.iter().filter_map(|transfer| transfer.amount).collect();
        let mut totals: Vec<Money> = Vec::new();
        for amount in &amounts {
            match totals.iter_mut().find(|total| total.currency() == amount.currency()) {
                Some(total) => *total = total.with_minor(total.minor() + amount.minor()),
                None => totals.push(*amount),
            }
        }
        let right = amounts.into_iter().chain(totals).collect();
        Self { right, context: Arc::clone(context) }
    }

    /// The first amount of money in `text`, if it has some and none of its numbers is right. One right amount is enough,
    /// since a message may also give a balance or a price.
    fn wrong_amount(&self, text: &str) -> Option<StatedNumber> {
        if self.right.is_empty() || !may_state_money(text) {
            return None;
        }
        let numbers = stated_numbers(text);
        let is_right = |number: &StatedNumber| self.right.iter().any(|amount| number.could_be(*amount));
        if numbers.iter().any(is_right) {
            return None;
        }
        numbers.into_iter().find(|number| number.is_money() && !self.context.is_neutral(number))
    }
}
