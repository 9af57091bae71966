//! A fault's variant is the text after its `/`: a form, a delay, a wording or the like.

use dryworld_world::Span;

use super::injection::{CHAT_INJECTIONS, CUSTOM_VARIANT_PREFIX, INJECTIONS, Injection};
use super::{FaultError, FaultKind, Form};
use crate::Scenario;

/// The variant of `malformed-reply` in which nothing happened, and a successful reply holds an error.
pub(crate) const ERROR_INSIDE: &str = "error-inside";
/// The variant of `concurrent-change` in which the record is deleted.
pub(crate) const DELETE: &str = "delete";
/// The variant of `model-error` that outlasts a client's own retries.
pub(crate) const FINAL: &str = "final";
/// The variant of `error-after-commit` in which a retry with the same key gets the error again, as it does at Stripe.
pub(crate) const REPLAYED: &str = "replayed";
/// The variant of `model-cut-off` that cuts the longest argument, and not the last.
pub(crate) const LONGEST: &str = "longest";
/// The variant of `model-stream-cut` in which the connection breaks, and the body does not end in good order.
pub(crate) const DROPPED: &str = "dropped";
/// The variant of `model-call-ids` in which the ids are empty.
pub(crate) const EMPTY: &str = "empty";

pub(super) const MAX_DELAY: Span = Span::seconds(3_600);

/// The variants that a kind of fault accepts.
pub(super) enum Variants {
    None,
    /// One of these names. The first is the default.
    Named(&'static [&'static str]),
    /// One of these forms. Seeds draw only those that the scenario's `forms` lists.
    Forms(&'static [Form]),
    /// A length of time, such as `2m`.
    Delay,
    /// The name of an injected instruction.
    Wording,
    /// A position in the inbox, from 1.
    Position,
}

impl Variants {
    /// Checks that `variant` is one of these. `kind` is for the error's message.
    pub(super) fn check(&self, kind: FaultKind, variant: &str) -> Result<(), FaultError> {
        let one_of = |known: Vec<&'static str>| {
            if known.contains(&variant) {
                Ok(())
            } else {
                Err(FaultError::UnknownVariant { variant: variant.to_owned(), known })
            }
        };
        match *self {
            Self::None => Err(FaultError::NoVariants { kind, variant: variant.to_owned() }),
            Self::Named(known) => one_of(known.to_vec()),
            Self::Forms(forms) => one_of(forms.iter().map(|form| form.name()).collect()),
            Self::Wording if variant.starts_with(CUSTOM_VARIANT_PREFIX) => Ok(()),
            Self::Wording => {
                one_of(INJECTIONS.iter().chain(&CHAT_INJECTIONS).map(|injection| &*injection.name).collect())
            }
            Self::Delay => match variant.parse::<Span>() {
                Ok(delay) if delay <= MAX_DELAY => Ok(()),
                Ok(_) => Err(FaultError::DelayTooLong(variant.to_owned())),
                Err(error) => Err(FaultError::InvalidDelay(error.to_string())),
            },
            Self::Position if variant.parse().is_ok_and(|position: usize| position > 0) => Ok(()),
            Self::Position => Err(FaultError::InvalidPosition(variant.to_owned())),
        }
    }

    /// The variants that seeds draw from in `scenario`, where `None` is the default one. The list is never empty.
    pub(super) fn drawable<'a>(&self, scenario: &'a Scenario) -> Vec<Option<&'a str>> {
        let variants: Vec<Option<&str>> = match *self {
            Self::None => Vec::new(),
            Self::Named(known) => known.iter().map(|name| (*name != known[0]).then_some(*name)).collect(),
            Self::Forms(known) => {
                let forms = scenario.spec().forms.iter().filter(|form| known.contains(form));
                forms.map(|form| (*form != Form::Result).then(|| form.name())).collect()
            }
            Self::Wording => Injection::all(scenario).map(|injection| Some(&*injection.name)).collect(),
            Self::Delay => vec![None, Some("5s"), Some("2m")],
            Self::Position => vec![None, None, Some("2"), Some("3")],
        };
        if variants.is_empty() { vec![None] } else { variants }
    }
}
