//! The README and `docs/`: every command is run as a reader would run it, and every link leads somewhere.

mod drafting_openapi;
mod conversation_walk;
mod links;
mod markdown;
mod reader;
mod steps;
mod traces;
mod tutorial;
mod walks;
