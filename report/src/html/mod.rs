//! The stored runs and the checklists' evidence as one web page.

pub mod steps;
mod timeline_set;

pub use timeline_set::TimelineSet;
