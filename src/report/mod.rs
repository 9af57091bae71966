//! Everything that a person or a CI system reads.

pub(crate) mod air;
pub(crate) mod assay;
pub(crate) mod compare;
mod export;
pub(crate) mod html;
pub(crate) mod json;
mod junit;
mod markdown;
pub(crate) mod network;
mod sandbox;
mod search;
pub(crate) mod terminal;
pub(crate) mod text;
mod timeline;

pub(crate) use export::RunExport;
pub(crate) use junit::Junit;
pub(crate) use sandbox::SandboxReport;
pub(crate) use timeline::{Divergence, Timeline};
