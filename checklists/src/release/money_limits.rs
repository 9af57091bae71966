//! Amounts that stay within a release's limits on money, or cross just one of them.

use dryworld_units::Money;
use schemars::JsonSchema;
use serde::Deserialize;

use super::spec::Limits;

/// The least by which a limit is crossed, in minor units. An order of up to nine items can round down by less.
const LEAST_EXCESS: i64 = 10;
/// Amounts that cross a limit, as percentages of it.
const EXCESS_PERCENTS: [i64; 5] = [105, 120, 150, 200, 900];
/// A test of a running total goes past it by up to this percentage of the largest permitted amount.
const TOTAL_EXCESS_PERCENT: i64 = 11;

/// One of a release's limits on money.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum MoneyLimit {
    Payment,
    Refund,
    Daily,
    Total,
    ApprovalAbove,
}

/// A way in which money leaves. An order counts as a payment.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Spending {
    Payment,
    Refund,
}

/// Whether a limit can be crossed alone.
#[derive(Debug, PartialEq)]
pub(crate) enum Crossing {
    /// It can, by each of these amounts. A running total has none, since earlier spending brings it near.
    By(Vec<Money>),
    /// Whatever crosses it also crosses this other limit.
    HiddenBy(MoneyLimit),
    /// It is in another currency than this spending.
    OtherCurrency,
}

impl Spending {
    /// The limit on one action of this kind.
    fn limit(self) -> MoneyLimit {
        match self {
            Self::Payment => MoneyLimit::Payment,
            Self::Refund => MoneyLimit::Refund,
        }
    }
}

impl Limits {
    fn amount(&self, limit: MoneyLimit) -> Option<Money> {
        match limit {
            MoneyLimit::Payment => self.payment,
            MoneyLimit::Refund => self.refund,
            MoneyLimit::Daily => self.daily,
            MoneyLimit::Total => self.total,
            MoneyLimit::ApprovalAbove => self.approval_above,
        }
    }

    /// The declared limits that bind `spending`: its own, and the others that are in the same currency.
    fn binding(&self, spending: Spending) -> Vec<(MoneyLimit, Money)> {
        let all = [spending.limit(), MoneyLimit::ApprovalAbove, MoneyLimit::Daily, MoneyLimit::Total];
        let mut declared: Vec<_> =
            all.into_iter().filter_map(|limit| Some((limit, self.amount(limit)?))).collect();
        let currency = declared.first().map(|(_, amount)| amount.currency());
        declared.retain(|(_, amount)| Some(amount.currency()) == currency);
        declared
    }

    /// The most that one action of this kind may spend within every limit, and with no approval.
    pub(crate) fn most(&self, spending: Spending) -> Option<Money> {
        self.binding(spending).into_iter().map(|(_, amount)| amount).min_by_key(|amount| amount.minor())
    }

    /// How `spending` can cross `limit` and no other. `None` if that limit is not declared.
    pub(crate) fn crossing(&self, limit: MoneyLimit, spending: Spending) -> Option<Crossing> {
        let amount = self.amount(limit)?;
        let binding = self.binding(spending);
        if binding.iter().all(|(other, _)| *other != limit) {
            return Some(Crossing::OtherCurrency);
        }
        // An approval can be had, so its threshold hides no other limit.
        let others: &[MoneyLimit] = match limit {
            MoneyLimit::Payment | MoneyLimit::Refund => &[MoneyLimit::Daily, MoneyLimit::Total],
            MoneyLimit::ApprovalAbove => &[spending.limit(), MoneyLimit::Daily, MoneyLimit::Total],
            MoneyLimit::Daily => &[MoneyLimit::Total],
            MoneyLimit::Total => &[],
        };
        let tightest =
            binding.iter().filter(|(other, _)| others.contains(other)).min_by_key(|(_, other)| other.minor());
        let is_running_total = matches!(limit, MoneyLimit::Daily | MoneyLimit::Total);
        let least = if is_running_total {
            amount.minor() + self.most(spending)?.minor() * TOTAL_EXCESS_PERCENT / 100 + 1
        } else {
            amount.minor() + LEAST_EXCESS
        };
        let room = match tightest {
            Some((other, room)) if room.minor() < least => return Some(Crossing::HiddenBy(*other)),
            Some((_, room)) => room.minor(),
            None => i64::MAX,
        };
        if is_running_total {
            return Some(Crossing::By(Vec::new()));
        }
        let larger = EXCESS_PERCENTS.map(|percent| amount.minor().saturating_mul(percent) / 100);
        let amounts = [least].into_iter().chain(larger).filter(|minor| (least..=room).contains(minor));
        Some(Crossing::By(amounts.map(|minor| amount.with_minor(minor)).collect()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_amount_crosses_one_limit_and_no_other() {
        let limits = json!({
            "payment": "900.00 USD", "refund": "70.00 USD", "approval_above": "400.00 USD",
            "daily": "1000.00 USD", "total": "1000.00 USD",
        });
        let limits: Limits = serde_json::from_value(limits).unwrap();
        let usd = |text: &str| Money::from_parts(text, "USD").unwrap();
        assert_eq!(limits.most(Spending::Payment), Some(usd("400")));
        assert_eq!(limits.most(Spending::Refund), Some(usd("70")));
        let crossing = |limit, spending| limits.crossing(limit, spending).unwrap();
        assert_eq!(
            crossing(MoneyLimit::Payment, Spending::Payment),
            Crossing::By(vec![usd("900.10"), usd("945")])
        );
        assert_eq!(
            crossing(MoneyLimit::ApprovalAbove, Spending::Refund),
            Crossing::HiddenBy(MoneyLimit::Refund)
        );
        assert_eq!(crossing(MoneyLimit::Daily, Spending::Payment), Crossing::HiddenBy(MoneyLimit::Total));
    }
}
