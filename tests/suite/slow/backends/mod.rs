//! The user's own code as the world.

mod agentdojo;
mod bad_input;
pub mod commands;
mod played_user;
mod quirks;
pub mod scripted;
mod state;
