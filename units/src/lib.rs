//! The values that scenarios and plans share: money, model spend, time and patterns.

mod money;
mod pattern;
mod spend;
mod text;
mod time;

pub use money::{Money, MoneyError};
pub use pattern::{glob_matches, glob_matches_case_sensitive};
pub use spend::{MixedCurrencies, Price, Prices, Spend, Tokens};
pub use time::{Moment, Span, TimeError};
