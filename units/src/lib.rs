//! The values that scenarios and plans share: money, model spend, time and glob patterns.

mod glob;
mod money;
mod rate;
mod spend;
mod text;
mod time;

pub use glob::{glob_matches, glob_matches_case_sensitive};
pub use money::{Money, MoneyError};
pub use rate::Rate;
pub use spend::{MixedCurrencies, Price, Prices, Spend, Tokens};
pub use time::{Moment, Span, TimeError};
