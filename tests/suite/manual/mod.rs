//! The README and `docs/`: every command is run as a reader would run it, and every link leads somewhere.

mod conversation_walk;
mod drafting_openapi;
mod links;
mod markdown;
mod reader;
mod steps;
mod traces;
mod tutorial;
mod walks;
