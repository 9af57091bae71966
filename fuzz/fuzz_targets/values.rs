//! Money, spans and faults parse back from the text that they are stored as. Adding `*` to a pattern never
//! makes it match less.

#![no_main]

use std::fmt::{Debug, Display};
use std::str::FromStr;

use dryworld_sim::{Fault, KindSet};
use dryworld_units::{Moment, Money, Span, glob_matches};

fn reads_back<T: FromStr + Display + PartialEq + Debug>(text: &str) {
    if let Ok(value) = text.parse::<T>() {
        assert_eq!(value.to_string().parse::<T>().ok(), Some(value));
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(money) = text.parse::<Money>() {
        // Its printed form may have a lone comma, which is refused as ambiguous.
        assert_eq!(String::from(money).parse::<Money>().ok(), Some(money));
    }
    reads_back::<Span>(text);
    reads_back::<Fault>(text);
    drop((text.parse::<KindSet>(), Moment::try_from(text.to_owned()), dryworld_audit::redacted(text)));
    let (pattern, rest) = text.split_once(' ').unwrap_or_default();
    assert!(glob_matches(&format!("{pattern}*"), rest) || !glob_matches(pattern, rest));
});
