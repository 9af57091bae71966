//! The values that scenarios and plans share: money, time and patterns.

mod money;
mod pattern;
mod time;

pub use money::{Money, MoneyError};
pub use pattern::{fits, fits_exactly};
pub use time::{Moment, Span};
