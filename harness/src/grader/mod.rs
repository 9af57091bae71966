//! The model that judges what an agent says, at any endpoint that speaks OpenAI's Chat Completions.

mod client;
mod questions;

pub use client::{GraderAnswer, GraderClient, GraderError};
pub use questions::ModelGrader;
