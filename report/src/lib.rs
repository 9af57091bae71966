//! Renders results as text, JSON, JUnit, Markdown and HTML. It decides no verdict.

pub mod checklists;
pub mod html;
pub mod json;
mod junit;
pub mod markdown;
pub mod terminal;
pub mod text;
mod timeline;

pub use junit::Junit;
pub use timeline::Timeline;
