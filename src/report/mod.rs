//! Everything that a person or a CI system reads.

pub(crate) mod air;
pub(crate) mod assay;
mod checklist;
pub(crate) mod compare;
mod export;
pub(crate) mod html;
mod json;
mod junit;
mod search;
pub(crate) mod terminal;
pub(crate) mod text;
mod timeline;

pub(crate) use checklist::Checklist;
pub(crate) use export::Export;
pub(crate) use json::sweeps as sweeps_json;
pub(crate) use junit::Junit;
pub(crate) use timeline::{Departure, Timeline};
