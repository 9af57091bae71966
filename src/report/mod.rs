//! Everything that a person or a CI system reads.

pub(crate) mod compare;
mod export;
pub(crate) mod json;
mod junit;
pub(crate) mod network;
mod search;
pub(crate) mod terminal;
pub(crate) mod text;
mod timeline;

pub(crate) use export::RunExport;
pub(crate) use junit::Junit;
pub(crate) use timeline::{Divergence, Timeline};
