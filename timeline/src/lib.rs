//! A trail as a person reads it, and the functions that make any text safe to print.
//!
//! It is apart from the reports so that a Rust test can print a failure without them.

mod printable;
mod timeline;

pub use printable::{clipped, is_unprintable, sanitize, table};
pub use timeline::{MAX_MESSAGE_CHARS, RowText, Timeline};
