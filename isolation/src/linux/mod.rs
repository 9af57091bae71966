//! The sandbox on Linux 5.14 or later.

mod files;
mod filter;
mod fork;
mod holder;
mod interceptor;
mod network;
mod sandbox;
mod spawn;
mod sys;

use std::fmt::Display;
use std::io;

pub use fork::exec_fork_server;
pub use holder::hold;
pub use interceptor::Interceptor;
pub use sandbox::{Sandbox, check};
pub use spawn::spawn_in;

/// An extension of `Result` that puts the step that failed in front of an error, which otherwise says little
/// more than "Operation not permitted".
trait Context<T> {
    fn context(self, step: impl Display) -> io::Result<T>;
}

impl<T, E: Into<io::Error>> Context<T> for Result<T, E> {
    fn context(self, step: impl Display) -> io::Result<T> {
        self.map_err(|error| {
            let error = error.into();
            io::Error::new(error.kind(), format!("{step}: {error}"))
        })
    }
}
