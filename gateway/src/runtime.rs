//! The async runtime on which every socket of dryworld's is served.

use std::io;

use tokio::runtime::{Builder, Runtime};

/// A runtime on the calling thread, with sockets and real time.
pub fn runtime() -> io::Result<Runtime> {
    Builder::new_current_thread().enable_all().build()
}
