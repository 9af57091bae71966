//! Everything that a person or a CI system reads.

mod checklist;
mod json;
mod junit;
pub(crate) mod terminal;
pub(crate) mod text;
mod timeline;

pub(crate) use checklist::Checklist;
pub(crate) use json::sweeps as sweeps_json;
pub(crate) use junit::Junit;
pub(crate) use timeline::{Departure, Timeline};
