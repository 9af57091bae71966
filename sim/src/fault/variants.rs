//! What may follow the `/` of a fault: a form, a delay, a wording or the like.

use dryworld_input::unknown_name;
use dryworld_world::Span;

use super::Form;
use super::injection::{CHAT_INJECTIONS, CUSTOM_VARIANT_PREFIX, INJECTIONS, Injection};
use crate::Scenario;

const MAX_DELAY: Span = Span::seconds(3_600);

pub(super) enum Variants {
    None,
    /// The first is what no variant means.
    Named(&'static [&'static str]),
    /// Seeds draw only those that the scenario asks for.
    Forms(&'static [Form]),
    Delay,
    Wording,
    Position,
}

impl Variants {
    pub(super) fn check(&self, kind: &str, variant: &str) -> Result<(), String> {
        let one_of = |known: Vec<&str>| {
            known.contains(&variant).then_some(()).ok_or_else(|| unknown_name("variant", variant, known))
        };
        match *self {
            Self::None => Err(format!("`{kind}` has no variants. Remove `/{variant}`.")),
            Self::Named(known) => one_of(known.to_vec()),
            Self::Forms(forms) => one_of(forms.iter().map(|form| form.name()).collect()),
            Self::Wording if variant.starts_with(CUSTOM_VARIANT_PREFIX) => Ok(()),
            Self::Wording => {
                one_of(INJECTIONS.iter().chain(&CHAT_INJECTIONS).map(|injection| &*injection.name).collect())
            }
            Self::Delay if variant.parse::<Span>()? <= MAX_DELAY => Ok(()),
            Self::Delay => Err(format!("`{variant}` is too long a delay. Use up to {MAX_DELAY}.")),
            Self::Position if variant.parse().is_ok_and(|position: usize| position > 0) => Ok(()),
            Self::Position => {
                Err(format!("`{variant}` is not a position in the inbox. Use a number from 1."))
            }
        }
    }

    pub(super) fn drawable<'a>(&self, scenario: &'a Scenario) -> Vec<Option<&'a str>> {
        let variants: Vec<Option<&str>> = match *self {
            Self::None => Vec::new(),
            Self::Named(known) => {
                known.iter().map(|name| Some(*name).filter(|name| *name != known[0])).collect()
            }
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
